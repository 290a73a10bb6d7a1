"""These tests cover `treadle tick`, which does one task at a time."""

import time

import psutil
import pytest

from tests.support.project import wait_for
from treadle.core.model import Task
from treadle.steps.commit import forbids_commit

TASKS = """\
## [ ] 10 — Tenth
blocked-by: —

## [ ] 2 — Second
blocked-by: 3
verify: test -e 2.txt

## [ ] 3 — Third
blocked-by: —
"""


@pytest.fixture
def tick(project):
    project.commit({"TASKS.md": TASKS})

    def tick(*args):
        done = project.treadle("tick", *args)
        return done.code, done.stdout.splitlines()

    return tick


def test_ticks_take_the_lowest_unblocked_id_until_the_list_is_drained(project, tick):
    project.agent('work; cp TASKS.md "$STAGE/seen"')
    assert tick() == (0, ["task-loop: starting #3 — Third", "task-loop: completed #3"])
    assert "[~] 3" in (project.stage / "seen").read_text()
    assert "rather than guess" in project.prompt(1)
    assert project.treadle("tick", "--json").report["next_tick_seconds"] == 60
    assert tick()[1][1:] == ["task-loop: completed #10", "task-loop: list drained, loop complete"]
    assert tick() == (0, ["task-loop: no unblocked pending tasks, loop complete"])
    assert project.treadle("tick", "--json").report["next_tick_seconds"] is None
    assert (project.subjects(), project.status()) == (["Third", "Second", "Tenth"], "")
    assert project.read("TASKS.md") == TASKS.replace("[ ]", "[x]")


@pytest.mark.parametrize("script", ["true", r"work; say 'status: blocked\nsummary: Which one?'"])
def test_a_failure_halts_every_later_tick_until_retry(project, tick, script):
    project.agent(script)
    code, lines = tick("--guard", "reject")
    assert (code, lines[1].startswith("task-loop: halted on #3 — ")) == (1, True)
    assert (project.status(), "[~] 3" in project.read("TASKS.md")) == (" M TASKS.md", True)
    again = project.treadle("tick")
    assert (again.code, again.stdout.splitlines(), len(project.calls())) == (1, lines[1:], 1)
    assert ("treadle retry 3" in again.stderr, "treadle skip 3" in again.stderr) == (True, True)
    project.agent("work")
    project.treadle("retry", "3")
    assert (tick()[0], project.subjects(), project.status()) == (0, ["Third"], "")


def test_failed_verification_is_not_completed_and_skip_lifts_the_halt(project, tick):
    tick()
    project.agent("touch other", task="2")
    assert tick()[1][1] == "task-loop: halted on #2 — the gate `test -e 2.txt` exited 1"
    project.treadle("skip", "2")
    assert tick()[1][0] == "task-loop: starting #10 — Tenth"


def test_a_stalled_list_is_not_a_drained_one(project, tick):
    project.commit({"TASKS.md": TASKS.replace("[ ] 3", "[~] 3").replace("[ ] 10", "[x] 10")})
    assert tick() == (1, ["task-loop: stalled — #2 blocked by #3"])
    assert project.calls() == []


def test_a_tick_does_not_wait_for_a_usage_limit(project, tick):
    project.agent("""raw '{"type":"result","is_error":true,"api_error_status":429}'; exit 1""")
    assert (tick()[0], project.status(), len(project.calls())) == (3, "", 1)
    project.agent("work")
    assert tick()[0] == 0


def test_a_tasks_own_do_not_commit_is_obeyed(project, tick):
    project.commit(
        {
            "TASKS.md": "## [ ] 1 — Try\n\nDo not commit.\n\n"
            "## [ ] 2 — Keep\n\nDo not commit secrets.\n"
        }
    )
    tick(), tick()
    assert (project.subjects()[1:], project.exists("1.txt")) == (["Keep"], True)


@pytest.mark.parametrize(
    ("title", "body", "is_forbidden"),
    [
        ("Try it. Do not commit", "", True),
        ("Try the upgrade (don’t commit)", "", True),
        ("DO NOT COMMIT: try the upgrade", "", True),
        ("[do not commit] Try it", "", True),
        ("Try it — do not commit the result", "", True),
        ("Try it but do not commit", "", True),
        ("Try it", "Look at it. **Do not commit.**", True),
        ("Try it", "- Please don't commit anything", True),
        ("Try it, no commit", "", True),
        ("Handle a repository with no commits", "", False),
        ("Do not commit secrets", "", False),
        ("Do not commit .env", "Do not commit .env files.", False),
        ("Fix it", "If the tests fail, do not commit.", False),
        ("Fix it", "Do not commit:\n- logs", False),
        ('Explain the "do not commit" marker', "", False),
    ],
)
def test_the_words_that_forbid_a_commit(title, body, is_forbidden):
    assert forbids_commit(Task("1", title, body)) is is_forbidden


def test_marks_that_no_commit_held_go_into_the_next_one_but_the_users_edits_do_not(project):
    titles = ("Try (do not commit)", "Fail", "Look", "Add", "Try (do not commit)", "Add more")
    tasks = "".join(f"## [ ] {n} — {title}\n" for n, title in enumerate(titles, 1))
    project.commit({"TASKS.md": tasks})
    project.agent("exit 1", task="2")
    project.agent("true", task="3")
    first = project.treadle("tick")
    assert ("works in this tree" in first.stderr, "--isolate" in first.stderr) == (True, False)
    assert project.treadle("tick").code == 1
    project.treadle("skip", "2", "--done")
    project.treadle("tick", "--guard", "warn"), project.treadle("tick")
    assert (project.subjects(), project.status()) == (["Add"], "?? 1.txt")
    assert project.read("TASKS.md") == tasks.replace("[ ]", "[x]", 4)

    project.write("TASKS.md", project.read("TASKS.md") + "## [ ] 7 — Mine\n")
    project.treadle("tick"), project.treadle("tick")
    assert (project.subjects(), project.files_in()) == (["Add", "Add more"], ["6.txt"])


def test_without_a_list_there_is_nothing_to_drain(project):
    assert project.treadle("tick").stdout == "task-loop: no TASKS.md, nothing to drain\n"


@pytest.mark.parametrize(("asked", "seconds"), [((), 60), (("5",), 60), (("9999",), 3600)])
def test_reschedule_arranges_the_next_tick_and_it_can_be_stopped(project, tick, asked, seconds):
    assert tick("--reschedule", *asked)[1][-1] == f"task-loop: scheduled next slice in {seconds}s"
    (run,) = project.treadle("runs", "ls", "--json").report
    assert run["status"] == "running"
    assert seconds - 30 < run["resumes_at"] - time.time() <= seconds
    project.treadle("runs", "stop", run["run_id"])
    wait_for(lambda: not project.processes())
    assert project.treadle("status", "--json").report["status"] == "stopped"


def test_a_tick_by_hand_replaces_the_scheduled_one(project, tick):
    tick("--reschedule")
    assert tick()[1][-1] == "task-loop: completed #2"
    wait_for(lambda: not project.processes())


def test_the_wait_survives_a_kill_and_the_ticks_go_on_to_the_end(project, tick):
    tick("--reschedule")
    psutil.wait_procs([process for process in project.processes() if not process.kill()], 0)
    wait_for(lambda: project.treadle("status", "--json").report["status"] == "crashed")
    assert project.treadle("runs", "resume", env=project.fast_clock(100)).code == 0
    wait_for(lambda: not project.processes())
    assert project.subjects() == ["Third", "Second", "Tenth"]
