"""Runs over GitHub's issues, through the CLI and the real gh."""

import signal
import time

import pytest

from tests.support.project import wait_for


def run(project, *args, **how):
    return project.run(*args, source="github:", **how)


def issues(hub, *titles):
    for title in titles:
        hub.issue(title, "Do it")


def worked(project):
    return [task for task, _ in project.calls()]


def during(project, hub, task, change):
    project.agent(f"work; {hub.cue(change)}", task=task)


def test_without_mark_nothing_is_written_and_nothing_is_redone(project, hub):
    hub.issue("Add a", "Blocked by #2"), hub.issue("Add b", "- [ ] It has a b")
    assert run(project).code == 0
    assert project.subjects() == ["Add b", "Add a"]
    assert "Treadle-Source: github:acme/shop" in project.git("log", "-1")
    assert "It has a b" in project.prompt(1) and "/acme/shop/issues/2" in project.prompt(1)
    assert [r.status for r in hub.requests if r.path.endswith("/issues")].count(200) == 2
    assert run(project, env={"TREADLE_HOME": str(project.stage / "new")}).code == 0
    assert (worked(project), hub.writes()) == (["2", "1"], [])


def test_mark_closes_only_an_issue_whose_work_is_committed(project, hub):
    issues(hub, "Add a", "Add b", "Add c")
    seen = []
    project.hook("post-commit", hub.cue(lambda: seen.append(hub.state(1))))
    project.agent("say 'status: blocked'", task="3")
    done = run(project, "--mark", "--attempts", "1", "--gate", "! test -e 2.txt")
    assert done.outcomes == {"1": "completed", "2": "failed", "3": "blocked"}
    assert (seen, [hub.state(n) for n in (1, 2, 3)]) == (["open"], ["closed", "open", "open"])
    assert hub.issues[hub.name, 1]["state_reason"] == "completed"


def test_mark_without_commits_reports_ready_to_close(project, hub):
    issues(hub, "Add a")
    done = run(project, "--mark", "--no-commit")
    assert (done.code, hub.writes()) == (0, [])
    assert "ready to close" in done.gaps


def test_a_parent_is_not_worked_once_its_last_child_is_closed(project, hub):
    hub.issue("Billing", "The design"), hub.issue("Table", "Parent: #1")
    assert (run(project, "--mark").code, worked(project)) == (0, ["2"])


def test_changes_during_a_run_are_noticed_before_the_next_pick(project, hub):
    issues(hub, "First", "Closed", "Reworded", "Held", "Deleted", "Blocked")

    def change():
        hub.edit(2, state="closed")
        hub.edit(3, body="Do it in blue")
        hub.edit(4, labels=["wontfix"])
        hub.edit(5, hidden=True)
        hub.edit(6, blocked_by=[hub.issue("New", "Do it")])
        hub.issue("A stranger's", "Do it", author="NONE")

    during(project, hub, "1", change)
    done = run(project)
    assert (done.code, worked(project)) == (0, ["1", "7", "3", "6"])
    assert "Do it in blue" in project.prompt(3)
    assert (done.outcomes["4"], done.outcomes["8"]) == ("held", "held")


def test_an_issue_closed_or_edited_while_it_is_worked_is_left_as_it_is(project, hub):
    issues(hub, "Add a", "Add b")
    during(project, hub, "1", lambda: hub.edit(1, state="closed", state_reason="not_planned"))
    during(project, hub, "2", lambda: hub.edit(2, body="Do it, and more"))
    done = run(project, "--mark")
    assert hub.writes() == []
    assert "2: the task could not be marked as done: the issue was edited" in done.gaps


def test_commands_in_an_issue_are_never_run(project, hub):
    command = '`touch "$STAGE/ran"`'
    body = f"verify: {command}\ngates: {command}\nagent: codex\n\n## Verify\n```sh\nfalse\n```"
    hub.issue(f"Add a (verify: {command})", body)
    done = run(project, "--gate", "true")
    assert done.task("1")["gates"] == [{"command": "true", "exit_code": 0}]
    assert (done.code, (project.stage / "ran").exists()) == (0, False)


def test_an_issue_cannot_lift_protection(project, hub):
    hub.issue("Add a (allow: treadle.toml)", "allow: treadle.toml")
    project.agent("touch treadle.toml")
    assert "protected path treadle.toml" in run(project, "--attempts", "1").task("1")["reason"]


def test_a_passing_failure_is_ridden_out(project, hub):
    issues(hub, "Add a", "Add b")
    during(project, hub, "1", lambda: hub.fail(502, times=2))
    assert (run(project).code, worked(project)) == (0, ["1", "2"])


@pytest.mark.parametrize("status", [500, 404, 401, 200])
def test_a_tracker_that_fails_mid_run_pauses_it_and_is_never_an_empty_backlog(project, hub, status):
    issues(hub, "Add a", "Add b")
    during(project, hub, "1", lambda: (hub.fail(status), hub.requests.clear()))
    paused = run(project)
    assert (paused.code, paused.report["status"], len(hub.requests)) == (3, "paused", 3)
    assert "GitHub" in paused.report["reason"]
    assert paused.outcomes == {"1": "completed", "2": "pending"}
    hub.faults.clear()
    resumed = run(project)
    assert (resumed.code, resumed.report["run_id"]) == (0, paused.report["run_id"])
    assert worked(project) == ["1", "2"]


def test_a_failing_second_page_is_not_a_shorter_backlog(project, hub):
    issues(hub, *["Task"] * 101)
    hub.fail(502, path="&page=2")
    assert (run(project).code, worked(project)) == (2, [])


@pytest.mark.parametrize("kind", ["retry-after", "reset"])
def test_a_rate_limit_is_waited_out_without_another_request(project, hub, kind):
    issues(hub, "Add a", "Add b")
    times = []

    def limit():
        times.append(until := int(time.time()) + 2)
        spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": until}
        hub.fail(403, times=1, headers=spent if kind == "reset" else {"Retry-After": 2})

    during(project, hub, "1", limit)
    during(project, hub, "2", lambda: times.append(time.time()))
    assert run(project).code == 0
    assert times[1] >= times[0]


def test_a_rate_limit_that_outlasts_the_deadline_pauses(project, hub):
    issues(hub, "Add a", "Add b")
    during(
        project, hub, "1", lambda: hub.fail(403, message="You have exceeded a secondary rate limit")
    )
    done = run(project, "--deadline", "50s")
    assert (done.code, [r.status for r in hub.requests].count(403)) == (3, 1)
    assert "rate limit" in done.report["reason"]


def test_the_wait_for_a_rate_limit_at_the_start_can_be_interrupted(project, hub):
    hub.fail(429, headers={"Retry-After": 600})
    process = project.start(*project.run_args(source="github:"))
    wait_for(lambda: hub.requests)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130


@pytest.mark.parametrize(("status", "headers"), [(502, {}), (429, {"Retry-After": 1})])
def test_closing_is_tried_again_after_a_passing_failure(project, hub, status, headers):
    issues(hub, "Add a")
    hub.fail(status, times=1, method="PATCH", headers=headers)
    assert (run(project, "--mark").code, hub.state(1)) == (0, "closed")


def test_an_issue_that_may_not_be_closed_is_a_gap(project, hub):
    issues(hub, "Add a")
    hub.fail(403, method="PATCH", message="Resource not accessible")
    done = run(project, "--mark")
    assert (done.outcomes, len(hub.writes())) == ({"1": "completed"}, 1)
    assert "Resource not accessible" in done.gaps


def test_a_renamed_repository_is_read_and_marked_under_its_old_name(project, hub):
    hub.old_names, hub.name = [hub.name], "acme/store"
    hub.issue("Add a", "Blocked by #2"), hub.issue("Add b")
    assert (run(project, "--mark").code, worked(project)) == (0, ["2", "1"])
    assert (hub.state(1), hub.state(2)) == ("closed", "closed")


def test_a_failed_issue_can_be_retried(project, hub):
    issues(hub, "Add a")
    assert run(project, "--attempts", "1", "--protect", "1.txt").code == 1
    assert project.treadle("retry", "1").code == 0
    assert run(project).outcomes == {"1": "completed"}


def test_a_tick_closes_one_issue_and_leaves_one_in_progress_to_its_owner(project, hub):
    hub.issue("Taken", "Do it", labels=["in progress"])
    issues(hub, "Add a", "Add b")
    assert project.treadle("tick", "github:").code == 0
    assert [hub.state(n) for n in (1, 2, 3)] == ["open", "closed", "open"]


@pytest.mark.parametrize("how", [("1",), ("--all",), ("1", "--source", "github:")])
def test_an_outsiders_issue_that_a_label_selected_can_be_retried(project, hub, how):
    hub.issue("Add a", "Do it", author="NONE", labels=["night"])
    project.agent("say 'status: failed'")
    assert run(project, "--label", "night", "--attempts", "1").outcomes == {"1": "failed"}
    assert "Reopened 1" in project.treadle("retry", *how).stdout
    project.agent("work")
    assert run(project, "--label", "night").outcomes == {"1": "completed"}


def test_a_closed_issue_can_be_corrected_and_undone(project, hub):
    hub.issue("Add a", "Do it"), hub.issue("Add b", "Blocked by #1"), hub.issue("Add c", "Do it")
    run(project, "--mark")
    assert project.treadle("redo", "1", "Shorter.").code == 0
    assert project.treadle("status", "--since", "HEAD", "--json").outcomes == {"1": "pending"}
    assert (run(project, "--mark").code, project.subjects()[-1]) == (0, "Add a (correction)")
    assert "2 is done and depends on 1" in project.treadle("undo", "1").stderr
    assert project.treadle("undo", "1", "--with-dependants").code == 0
    assert [hub.state(number) for number in (1, 2, 3)] == ["open", "open", "closed"]
    assert project.treadle("retry", "1").code == 0


def test_a_teammates_closed_issue_is_corrected_and_a_failure_to_reopen_it_is_named(project, hub):
    hub.permissions["member"] = "write"
    hub.issue("Add a", "Do it", author="CONTRIBUTOR", login="member")
    run(project, "--mark")
    project.treadle("redo", "1", "Shorter.")
    assert (run(project, "--mark").outcomes, len(project.subjects())) == ({"1": "completed"}, 2)
    hub.fail(403, method="PATCH")
    undone = project.treadle("undo", "1")
    assert (undone.code, "you must reopen it in github:acme/shop" in undone.stdout) == (0, True)
