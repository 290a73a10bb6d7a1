"""A person's decisions reach a run that is at work on Temporal, watched or not."""

import pytest

from tests.support.project import wait_for

HOLDS = 'touch "$STAGE/busy"; await go; work'


def status(project):
    return project.treadle("status", "--json")


@pytest.mark.parametrize("watched", [True, False])
def test_a_live_workflow_acts_on_every_kind_of_decision(project, cluster, watched):
    project.backlog("A", "B", "C", "D", "E")
    project.agent("echo draft > draft.txt; say 'status: blocked\\nfollow-up: Which?'", task="1")
    project.agent(HOLDS, task="4")
    cluster.push()
    cluster.add_workers(1)
    # A short history makes the workflow continue as new, and so drop the finished tasks' text.
    env = {"TREADLE_HISTORY_LIMIT": "40"}
    submitter = project.start_run(*cluster.args, "--workers", "1", until="busy", env=env)
    wait_for(lambda: status(project).outcomes["4"] == "running")
    if not watched:
        submitter.kill()
        submitter.wait()
    project.agent("work", task="1")
    decisions = [("answer", "1", "Left."), ("redo", "2", "Twice."), ("undo", "3"), ("skip", "5")]
    for args in (*decisions, ("say", "Be brief.")):
        done = project.treadle(*args)
        assert done.code == 0, done.stderr
    assert "being worked" in project.treadle("skip", "4").stderr
    (project.stage / "go").touch()
    wait_for(lambda: status(project).report["status"] != "running")
    project.finish(submitter)
    outcomes = list(status(project).outcomes.values())
    assert outcomes == ["completed", "completed", "skipped", "completed", "skipped"]
    cluster.pull()
    assert project.git("ls-files").split() == ["1.txt", "2.txt", "4.txt", "TODO.md", "draft.txt"]
    later = "".join(project.prompts("worker")[4:])
    assert [later.count(text) for text in ("Left.", "Twice.", "Be brief.")] == [1, 1, 2]


def test_a_workflow_pauses_after_its_running_task(project, cluster):
    project.backlog("A", "B")
    project.agent(HOLDS, task="1")
    cluster.push()
    cluster.add_workers(1)
    submitter = project.start_run(*cluster.args, "--workers", "1", until="busy")
    assert project.treadle("runs", "pause").code == 0
    (project.stage / "go").touch()
    paused = project.finish(submitter)
    assert (paused.code, paused.outcomes) == (3, {"1": "completed", "2": "pending"})
