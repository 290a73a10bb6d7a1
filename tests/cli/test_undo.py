"""These tests cover `undo`, and reverts that a person makes by hand."""

import os
import signal

import pytest

from tests.support.project import wait_for

HOLDS = 'touch "$STAGE/busy"; await go; work'


def states(project):
    plan = project.treadle("plan", "TODO.md", "--json").report
    return [task["state"] for task in plan["tasks"]]


def test_undo_reverts_the_task_and_leaves_the_users_work(project):
    project.backlog("Add a", "Add b")
    users_work = project.dirty()
    project.run()
    before, head = users_work(), project.git("rev-parse", "HEAD")
    undone = project.treadle("undo", "1", "--json").task("1")
    assert undone["reverted_by"] == project.git("rev-parse", "HEAD")
    assert (project.git("rev-parse", "HEAD^"), project.subjects()[-1]) == (head, 'Revert "Add a"')
    assert (project.exists("1.txt"), users_work()) == (False, before)
    assert project.run().outcomes == {"1": "skipped", "2": "completed"}
    assert "already undone" in project.treadle("undo", "1").stderr
    project.treadle("retry", "1")
    assert (project.run().code, project.read("1.txt")) == (0, "1\n")
    assert states(project) == ["done", "done"]


def test_undo_takes_the_mark_and_every_correction_back(project):
    project.backlog("Add a", "Add b")
    project.run("--mark")
    project.treadle("redo", "1", "More.")
    project.run("--mark")
    assert project.treadle("undo", "1").code == 0
    assert (project.exists("1.txt"), project.status()) == (False, "")
    assert project.read("TODO.md") == "- [ ] **#1** Add a\n- [x] **#2** Add b\n"


def test_undo_leaves_the_users_edit_of_the_backlog_uncommitted(project):
    project.backlog("Add a")
    project.run("--mark")
    project.write("TODO.md", "- [x] **#1** Add a\n- [ ] **#2** Add b\n")
    assert project.treadle("undo", "1").code == 0
    assert project.read("TODO.md") == "- [ ] **#1** Add a\n- [ ] **#2** Add b\n"
    assert (project.files_in(), project.status()) == (["1.txt", "TODO.md"], " M TODO.md")
    assert project.git("show", "HEAD:TODO.md") == "- [ ] **#1** Add a"


def test_undo_minds_the_dependants(project):
    project.backlog("Add a", "Add b (depends on 1)", "Add c (depends on 2)", "Add d")
    project.agent("work; echo $TREADLE_TASK_ID >> log.txt")
    project.agent("work", task="4")
    project.run("--mark")
    refused = project.treadle("undo", "1")
    assert (refused.code, len(project.subjects())) == (2, 4)
    assert "2, 3 are done and depend on 1" in refused.stderr
    assert project.treadle("undo", "1", "--with-dependants").code == 0
    assert project.git("ls-files").split() == ["4.txt", "TODO.md"]
    assert states(project) == ["skipped", "skipped", "skipped", "done"]


@pytest.mark.parametrize("committed", [False, True])
def test_undo_is_refused_where_other_work_is_in_the_way(project, committed):
    project.backlog("Add a")
    project.run()
    project.write("1.txt", "mine\n")
    if committed:
        project.commit(message="Mine")
    head = project.git("rev-parse", "HEAD")
    refused = project.treadle("undo", "1")
    assert (refused.code, "1.txt" in refused.stderr) == (2, True)
    assert (project.git("rev-parse", "HEAD"), project.read("1.txt")) == (head, "mine\n")
    assert states(project) == ["done"]


@pytest.mark.parametrize("flags", [(), ("--workers", "2")])
def test_a_live_run_makes_the_revert_before_the_dependant_can_start(project, flags):
    project.backlog("Add a", "Add b", "Add c (depends on 1, 2)")
    project.agent(HOLDS, task="2")
    running = project.start_run(*flags, until="busy")
    wait_for(lambda: project.treadle("status", "--json").outcomes["1"] == "completed")
    assert project.treadle("undo", "1").code == 0
    assert project.exists("1.txt") == (not flags)
    (project.stage / "go").touch()
    done = project.finish(running)
    assert done.outcomes == {"1": "skipped", "2": "completed", "3": "waiting"}
    assert (project.git("ls-files").split(), project.status()) == (["2.txt", "TODO.md"], "")
    assert project.files_in(done.task("2")["commit"]) == ["2.txt"]


def kill_run_while_undo_waits(project):
    project.backlog("Add a", "Add b")
    project.agent(HOLDS, task="2")
    running = project.start_run(until="busy")
    project.treadle("undo", "1")
    os.kill(running.pid, signal.SIGKILL)
    project.finish(running)
    (project.stage / "go").touch()


@pytest.mark.parametrize("repeated", [False, True])
def test_an_undo_that_waits_for_the_run_survives_a_kill(project, repeated):
    kill_run_while_undo_waits(project)
    if repeated:
        assert project.treadle("undo", "1").code == 0
    assert project.run().outcomes == {"1": "skipped", "2": "completed"}
    assert project.subjects() == ["Add a", 'Revert "Add a"', "Add b"]
    assert project.git("ls-files").split() == ["2.txt", "TODO.md"]


def test_a_retry_after_a_kill_does_not_cancel_the_undo_that_waits(project):
    kill_run_while_undo_waits(project)
    project.treadle("retry", "1")
    assert (project.run().code, project.read("1.txt")) == (0, "1\n")


def test_a_revert_that_the_running_task_has_made_impossible_is_reported(project):
    project.backlog("Add a", "Add b", "Add c")
    project.agent(f"{HOLDS}; echo changed > 1.txt", task="3")
    running = project.start_run(until="busy")
    project.treadle("undo", "1")
    project.treadle("undo", "2")
    (project.stage / "go").touch()
    done = project.finish(running)
    assert (done.outcomes["1"], project.read("1.txt")) == ("completed", "changed\n")
    assert "1: the undo failed" in done.gaps
    assert (done.outcomes["2"], project.exists("2.txt")) == ("skipped", False)


def test_a_task_that_the_live_run_has_not_listed_yet_can_be_undone(project):
    project.backlog("Add a")
    project.run()
    project.commit({"TODO.md": "- [ ] **#2** Add b\n"})
    project.agent(HOLDS)
    running = project.start_run("--isolate", until="busy")
    project.backlog("Add a", "Add b")
    assert project.treadle("undo", "1").code == 0
    (project.stage / "go").touch()
    done = project.finish(running)
    assert (done.outcomes, "None" in done.gaps) == ({"1": "skipped", "2": "completed"}, False)
    assert not project.exists("1.txt")


def test_undo_reverts_at_once_while_the_run_waits_for_its_next_start(project):
    project.backlog("Add a", "Add b")
    project.treadle("tick", "TODO.md", "--reschedule", "3600")
    try:
        assert project.treadle("undo", "1", "--json").task("1")["reverted_by"]
    finally:
        project.treadle("runs", "stop")


def test_undo_takes_out_a_correction_whose_first_commit_was_reverted_by_hand(project):
    project.backlog("Add a")
    project.run()
    project.treadle("redo", "1", "More.")
    project.agent("echo > more.txt")
    project.run()
    project.git("revert", "--no-edit", "HEAD^")
    assert (project.treadle("undo", "1").code, project.git("ls-files")) == (0, "TODO.md")
    assert "already undone" in project.treadle("undo", "1").stderr


def test_a_revert_by_hand_holds_up_the_dependants(project):
    project.backlog("Add a", "Add b (depends on 1)")
    project.run("--max-tasks", "1")
    project.treadle("skip", "--done", "1")
    project.git("revert", "--no-edit", "HEAD")
    assert project.run().outcomes == {"1": "skipped", "2": "waiting"}
    project.treadle("skip", "--done", "1")
    assert project.run().code == 0


def test_a_live_run_notices_a_revert_by_hand(project):
    project.backlog("Add a", "Add b", "Add c (depends on 1, 2)")
    project.agent(HOLDS, task="2")
    running = project.start_run("--isolate", until="busy")
    project.git("revert", "--no-edit", "HEAD")
    (project.stage / "go").touch()
    assert project.finish(running).outcomes == {"1": "skipped", "2": "completed", "3": "waiting"}


FAMILY = """tasks:
  - id: p
    title: Parent
    status: todo
    subtasks: [{id: a, title: Add a, status: todo}, {id: b, title: Add b, status: todo}]
  - {id: c, title: Add c, status: todo, depends_on: [p]}
"""


def test_a_parent_is_open_again_once_its_child_is_undone(project):
    project.commit({"tasks.yaml": FAMILY})
    first, second, last = project.run("--mark", "--max-tasks", "2", source="tasks.yaml").outcomes
    assert project.treadle("undo", first).code == 0
    assert (project.read("tasks.yaml").count("done"), project.status()) == (1, "")
    outcomes = project.run("--mark", source="tasks.yaml").outcomes
    assert outcomes == {first: "skipped", second: "completed", last: "waiting"}


def test_undo_moves_an_issues_file_back_with_what_was_added_to_it(project):
    project.commit({"issues/done/1-a.md": "# A\n", "issues/2-b.md": "# B\n"})
    project.run("--mark", source="issues")
    project.commit({"issues/done/2-b.md": project.read("issues/done/2-b.md") + "A note.\n"})
    assert project.treadle("undo", "2").code == 0
    assert project.git("ls-files").split() == ["issues/2-b.md", "issues/done/1-a.md"]
    assert ("A note." in project.read("issues/2-b.md"), project.status()) == (True, "")


def test_undo_commits_the_mark_of_a_backlog_behind_a_link(project):
    project.write("docs/plan.md", "- [ ] **#1** Add a\n- [ ] **#2** Add b\n")
    (project.root / "TODO.md").symlink_to("docs/plan.md")
    project.commit()
    project.run("--mark")
    assert (project.treadle("undo", "1").code, project.status()) == (0, "")
    assert project.read("TODO.md") == "- [ ] **#1** Add a\n- [x] **#2** Add b\n"


def test_the_suggested_commands_can_be_pasted_for_an_id_like_an_option(project):
    tasks = '[{"id": "-a", "title": "A"}, {"id": "b", "title": "B", "blocked_by": ["-a"]}]'
    project.commit({"tasks.json": tasks})
    project.run(source="tasks.json")
    assert "treadle undo --with-dependants -- -a" in project.treadle("undo", "--", "-a").stderr
    assert (
        "treadle retry -- -a b" in project.treadle("undo", "--with-dependants", "--", "-a").stdout
    )
    assert project.treadle("retry", "--", "-a", "b").code == 0
