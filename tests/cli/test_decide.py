"""These tests cover `retry`, `skip`, and what later runs remember."""

from tests.support.project import wait_for


def fail_first(project):
    project.backlog("Add a", "Add b (depends on 1)")
    project.agent("echo draft > draft.txt; say 'status: failed'", task="1")
    project.run("--attempts", "1")
    project.agent("work", task="1")


def test_a_failed_task_stays_failed_until_it_is_retried(project):
    fail_first(project)
    again = project.run()
    assert (again.code, again.outcomes, len(project.calls())) == (
        1,
        {"1": "failed", "2": "waiting"},
        1,
    )
    assert project.treadle("retry", "--all").code == 0
    done = project.run()
    assert (done.code, done.task("1")["changed_files"]) == (0, ["1.txt"])


def test_retry_keep_starts_from_the_shelf(project):
    fail_first(project)
    project.treadle("retry", "1", "--keep")
    assert project.run().task("1")["changed_files"] == ["1.txt", "draft.txt"]


def test_changing_a_failed_tasks_text_reopens_it(project):
    fail_first(project)
    project.commit({"TODO.md": project.read("TODO.md").replace("a\n", "a\n  Try harder.\n", 1)})
    assert project.run().code == 0


def test_dependants_wait_for_a_skipped_task_unless_it_counts_as_done(project):
    fail_first(project)
    project.treadle("skip", "1")
    assert project.treadle("status", "--json").outcomes["1"] == "skipped"
    assert project.run().outcomes == {"1": "skipped", "2": "waiting"}
    project.treadle("skip", "1", "--done")
    assert (project.run().code, project.calls()[1:]) == (0, [("2", 1)])


def test_retry_redoes_a_committed_task(project):
    project.backlog("Add a")
    project.run()
    project.treadle("retry", "1")
    project.run()
    project.run()
    assert project.subjects() == ["Add a", "Add a"]


def test_a_vanished_commit_pauses_until_a_person_decides(project):
    project.backlog("Add a", "Add b")
    project.run()
    project.git("reset", "-q", "--hard", "HEAD~2")
    paused = project.run()
    assert (paused.code, "task 1, 2" in paused.report["reason"]) == (3, True)
    project.treadle("skip", "--done", "1")
    project.treadle("retry", "2")
    done = project.run()
    assert (done.code, project.subjects()) == (0, ["Add b"])
    assert done.report["run_id"] == paused.report["run_id"]


def test_a_rebased_commit_has_not_vanished(project):
    project.backlog("Add a")
    project.run()
    project.git("commit", "-q", "--amend", "--no-edit", "--date=2001-01-01T00:00:00")
    done = project.run()
    assert (done.code, done.task("1")["commit"]) == (0, project.git("rev-parse", "HEAD"))


def test_skip_reaches_a_run_that_is_under_way(project):
    project.backlog("Add a", "Add b")
    project.agent('touch "$STAGE/busy"; until [ -e "$STAGE/go" ]; do sleep 0.05; done; work')
    running = project.start_run(until="busy")
    live = wait_for(lambda: project.treadle("status", "--json"))
    assert (live.report["status"], live.outcomes) == ("running", {"1": "running", "2": "pending"})
    assert project.treadle("skip", "1").code == 2
    assert project.treadle("skip", "2").code == 0
    (project.stage / "go").touch()
    assert project.finish(running).outcomes == {"1": "completed", "2": "skipped"}
