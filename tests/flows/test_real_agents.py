"""These tests cover flows with the real agent CLIs against a scripted model."""

import json

from tests.support.rig import Rig

FLOW = ["treadle", "flow", "--foreground", "--json", "--prompt", "Add a logout route"]
TWO_SKILLS = """\
default_entrypoint: 1-impl
skills:
  1-impl:
    agent: {runtime: claude, model: claude-sonnet-4-5, args: [--dangerously-skip-permissions]}
    next: [{skill: 2-review}]
  2-review:
    agent: {runtime: codex, model: gpt-5.3-codex, args: [--full-auto]}
    next:
      - {when: <REVIEW_OK>, criteria: The work is good enough., skill: <DONE>}
      - {skill: 1-impl}
"""


def skill(project, folder, name, header=""):
    text = f"---\nname: {name}\ndescription: A step.\n{header}---\nText of {name}.\n"
    project.write(f"{folder}/skills/{name}/SKILL.md", text)


def test_claude_builds_and_codex_sends_the_work_back_once(project, tmp_path):
    project.write("skill-loop.yml", TWO_SKILLS)
    for name in ("1-impl", "2-review"):
        skill(project, ".claude", name)
    rules = [
        {"match": "Added the test", "steps": [{"shell": "touch seen"}, {"say": "<REVIEW_OK>"}]},
        {"match": "Text of 2-review.", "steps": [{"say": "It lacks a test."}]},
        {"match": "It lacks a test", "steps": [{"shell": "touch test"}, {"say": "Added the test"}]},
        {"match": "Text of 1-impl.", "steps": [{"shell": "touch route"}, {"say": "Added it."}]},
    ]

    done = Rig(tmp_path / "rig", "claude", "codex").run(FLOW, rules, cwd=project.root)

    assert done.returncode == 0, done.stdout + done.stderr
    firsts = [request for request in done.requests if not request["tool_results"]]
    assert [request["model"] for request in firsts] == ["claude-sonnet-4-5", "gpt-5.3-codex"] * 2
    for request, name in zip(firsts, ["1-impl", "2-review"] * 2, strict=True):
        assert f"Text of {name}." in request["prompt"]
        assert "Add a logout route" in request["prompt"]
    assert all(map(project.exists, ("route", "test", "seen")))


def test_a_skill_arrives_whether_or_not_its_cli_knows_the_name(project, tmp_path):
    """claude has commands of its own called review and status, and runs no hidden skill."""
    cases = {
        "known": ("claude", ".claude"),
        "review": ("claude", ".agents"),
        "status": ("claude", ".codex"),
        "hidden": ("claude", ".claude", "user-invocable: false\n"),
        "absent": ("claude",),
        "own": ("codex", ".agents"),
        "diff": ("codex", ".claude"),
        "shared": ("opencode", ".claude"),
        "init": ("opencode", ".codex"),
    }
    steps = {}
    for (name, (runtime, *where)), to in zip(cases.items(), [*cases, "<DONE>"][1:], strict=True):
        steps[name] = {"agent": {"runtime": runtime}, "next": [{"skill": to}]}
        if where:
            skill(project, where[0], name, *where[1:])
    project.write("skill-loop.yml", json.dumps({"default_entrypoint": "known", "skills": steps}))
    rig = Rig(tmp_path / "rig", "claude", "codex", "opencode")
    done = rig.run(FLOW, [{"match": "logout", "steps": [{"say": "Did it."}]}], cwd=project.root)

    assert done.returncode == 0, done.stdout + done.stderr
    prompts = dict(zip(cases, (request["prompt"] for request in done.requests), strict=True))
    assert [name for name in cases if f"Text of {name}." not in prompts[name]] == ["absent"]
    assert [name for name in cases if "Base directory for this skill" in prompts[name]] == ["known"]
    # Nothing follows what Treadle said, so no command of the CLI's own has taken over.
    assert all(prompts[name].rstrip().endswith("Did it.") for name in list(cases)[1:])
