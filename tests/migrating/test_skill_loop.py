"""These tests cover arguments that skill-loop passed to an agent, and that Treadle sets itself."""

import json

import pytest

from tests.support.rig import Rig
from treadle.config.skill_loop import load


def flow(runtime, args):
    agent = json.dumps({"runtime": runtime, "args": args})
    return f"default_entrypoint: work\nskills:\n  work:\n    agent: {agent}\n"


@pytest.mark.parametrize(
    ("runtime", "ignored", "kept"),
    [
        ("claude", "--output-format text", "--max-turns 9"),
        ("claude", "--output-format=json", "--verbose"),
        ("codex", "--json", "-o last.txt"),
        ("codex", "--experimental-json", "--full-auto"),
        ("opencode", "--format default", "--auto"),
        ("gemini", "-o text", "--yolo"),
        ("gemini", "--output-format json", "--yolo"),
    ],
)
def test_an_output_format_is_ignored_with_a_warning(project, runtime, ignored, kept):
    project.write(".claude/skills/work/SKILL.md", "Do the work.\n")
    path = project.write("flow.yml", flow(runtime, f"{ignored} {kept}".split()))

    script, warnings = load(path, project.root, project.root)

    assert script.skills["work"].runtime.args == tuple(kept.split())
    reason = f"Treadle sets the output format of {runtime} itself"
    assert warnings == [f'flow.yml:4: "{ignored}" is ignored, because {reason}.']


def test_the_real_claude_finishes_a_skill_that_asks_for_plain_text(project, tmp_path):
    project.write(".claude/skills/work/SKILL.md", "Do the work.\n")
    project.write("skill-loop.yml", flow("claude", ["--output-format", "text"]))
    rules = [{"match": "Do the work.", "steps": [{"say": "It is done."}]}]

    rig = Rig(tmp_path / "rig", "claude")
    done = rig.run(["treadle", "flow", "--foreground", "--json"], rules, cwd=project.root)

    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["tasks"][0]["summary"] == "It is done."
