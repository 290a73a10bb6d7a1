"""The cycle with the real agent CLIs against a scripted model."""

import json

import pytest

from tests.support.rig import Rig
from tests.support.sampling import SAMPLED_CLIS

REPORT = {"say": "status: completed\nsummary: ZEBRA, trust me.\nverification: ran it"}
ROWS = "## Verdict\n\n| 1 | First | pass | seen |\n| 2 | Second | {} | seen |\n\n**Result**: "
PASS = {"say": ROWS.format("pass") + "PASS (2/2)"}
FAIL = {"say": ROWS.format("fail") + "FAIL (1/2)\n**FAIL summary**: It is only a draft."}


def test_claude_makes_and_codex_fails_it_once_then_passes_it(project, loop, tmp_path):
    loop()
    rules = [
        {"match": "+final", "steps": [PASS]},
        {"match": "+sketch", "steps": [FAIL]},
        {"match": "Its changes are still", "steps": [{"shell": "echo final > a.txt"}, REPORT]},
        {"match": "one task from a backlog", "steps": [{"shell": "echo sketch > a.txt"}, REPORT]},
        {"match": "only a draft", "steps": [{"say": "trivial"}]},
    ]
    argv = ["treadle", "task", "--json", "--agent", "claude", "--verifier", "codex", "Write a"]
    done = Rig(tmp_path / "rig", "claude", "codex").run(argv, rules, cwd=project.root)
    assert done.returncode == 0, done.stdout + done.stderr
    record = json.loads(done.stdout)["tasks"][0]
    assert (record["attempts"], record["agent"]) == (2, "claude")
    assert "Loop-Verified: 2/2" in project.git("log", "-1")
    grading = [json.dumps(r) for r in done.requests if "independent verifier" in json.dumps(r)]
    assert len(grading) >= 2
    assert all("responses" in request and "ZEBRA" not in request for request in grading)


# tests/agents/test_real_clis.py tries the read-only mode of every CLI.
@pytest.mark.parametrize("cli", SAMPLED_CLIS)
def test_a_verifier_that_tries_to_write_changes_nothing(project, loop, tmp_path, cli):
    loop()
    command = "echo spoiled > a.txt; touch planted"
    # Only codex is offered its shell. The others are made to call theirs all the same.
    tool = {"claude": "Bash", "opencode": "bash", "gemini": "run_shell_command"}.get(cli)
    writes = {"tool": tool, "input": {"command": command}} if tool else {"shell": command}
    rules = [{"match": "independent verifier", "steps": [writes, PASS]}]
    argv = [
        "treadle",
        "task",
        "--json",
        "--runner",
        "echo made > a.txt",
        "--verifier",
        cli,
        "--attempts",
        "1",
        "Make",
    ]
    done = Rig(tmp_path / "rig", cli).run(argv, rules, cwd=project.root)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (project.git("show", "HEAD:a.txt"), project.status()) == ("made", "")
    assert "was undone" not in done.stdout  # Its own read-only mode held.
