"""These tests cover a whole run, with the real agent CLIs against a scripted model."""

import json

import pytest

from tests.support.rig import Rig
from tests.support.sampling import SAMPLED_CLIS

REPORT = {"say": "status: completed\nsummary: Done.\nverification: ran it"}


# tests/sandbox/test_real_agents.py takes every CLI through a backlog.
@pytest.mark.parametrize("cli", SAMPLED_CLIS)
def test_three_tasks_with_a_dependency_and_a_red_gate_end_in_three_commits(project, tmp_path, cli):
    project.backlog("Write the middle (depends on 2)", "Write the start", "Write the end")
    users_work = project.dirty()
    before = users_work()
    rules = [
        {"match": "middle.txt:broken", "steps": [{"shell": "echo mended > middle.txt"}, REPORT]},
        {"match": "2: Write the start", "steps": [{"shell": "echo fine > start.txt"}, REPORT]},
        {"match": "1: Write the middle", "steps": [{"shell": "echo broken > middle.txt"}, REPORT]},
        {"match": "3: Write the end", "steps": [{"shell": "echo fine > end.txt"}, REPORT]},
    ]
    argv = ["treadle", *project.run_args("--agent", cli, "--gate", "! grep -H broken *.txt")]
    done = Rig(tmp_path / "rig", cli).run(argv, rules, cwd=project.root)

    assert done.returncode == 0, done.stdout + done.stderr
    tasks = json.loads(done.stdout)["tasks"]
    assert [(task["attempts"], project.files_in(task["commit"])) for task in tasks] == [
        (2, ["middle.txt"]),
        (1, ["start.txt"]),
        (1, ["end.txt"]),
    ]
    assert len(project.subjects()) == 3
    assert all(task["input_tokens"] for task in tasks)
    assert all(task["cost_usd"] for task in tasks)
    assert "echo fine > start.txt" in done.stderr
    assert users_work() == before
