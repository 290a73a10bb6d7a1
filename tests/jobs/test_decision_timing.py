"""A skip or a retry holds, or is refused, at whatever instant of a run it arrives."""

import pytest

from tests.support.project import wait_for
from treadle.core import events
from treadle.core.flow import standard
from treadle.core.fold import apply
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.core.records import TaskReport
from treadle.core.state import State

# `treadle`, which waits for $STAGE/$HOLD.go just before it first records an event of that type.
HELD = """
import os, pathlib, time
from treadle.cli import main
from treadle.store.journal import Journal

def record(self, run, state, event, at, write=Journal.record):
    held = pathlib.Path(os.environ["STAGE"], os.environ["HOLD"])
    if type(event).__name__ == held.name and not held.exists():
        held.touch()
        while not held.with_suffix(".go").exists():
            time.sleep(0.01)
    write(self, run, state, event, at)

Journal.record = record
main()
"""


def held_before(project, event, *args):
    """Start a command, and hold it before `event`. Return a function that lets it finish."""
    launcher = ("python", "-P", project.write(project.stage / "held.py", HELD))
    process = project.start(*args, env={"HOLD": event}, launcher=launcher)
    wait_for(lambda: (project.stage / event).exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()

    def finish():
        (project.stage / f"{event}.go").touch()
        return project.finish(process)

    return finish


@pytest.mark.parametrize("event", ["Opened", "Listed", "Picked"])
def test_an_item_that_is_skipped_as_its_job_starts_never_runs(project, event):
    items = project.write(project.stage / "items", "a\nb\n")
    runner = 'echo "$AGENT_SPACE_TODO_TEXT" >> log'
    project.treadle("jobs", "add", "j", "--runner", runner, "--items", items)
    finish = held_before(project, event, "jobs", "start", "j", "--foreground")
    assert project.treadle("jobs", "skip", "j", "1").code == 0
    assert (finish().code, project.read("log")) == (0, "b\n")
    shown = project.treadle("jobs", "show", "j", "--json").report
    assert [item["status"] for item in shown["items"]] == ["skipped", "done"]


@pytest.mark.parametrize("event", ["Listed", "Picked"])
def test_a_task_that_is_retried_as_a_run_resumes_goes_before_its_dependant(project, event):
    project.backlog("Add a", "Add b (depends on 1)")
    project.run("--max-tasks", "1")
    finish = held_before(project, event, *project.run_args())
    assert project.treadle("retry", "1").code == 0
    assert (finish().code, project.subjects()) == (0, ["Add a", "Add a", "Add b"])


def test_an_outdated_listing_does_not_undo_a_skip(project):
    project.backlog("Add a", "Add b")
    project.treadle("retry", "1", "--source", "TODO.md")
    finish = held_before(project, "Listed", *project.run_args())
    assert project.treadle("skip", "1").code == 0
    assert finish().outcomes == {"1": "skipped", "2": "completed"}


def test_a_task_that_is_added_or_reworded_during_a_run_can_be_skipped(project):
    project.backlog("Add a", "Add b")
    project.agent('touch "$STAGE/busy"; await go; work')
    running = project.start_run(until="busy")
    project.write("TODO.md", project.read("TODO.md").replace("Add b", "Add d\n- [ ] **#3** Add c"))
    assert project.treadle("skip", "2", "3").code == 0
    (project.stage / "go").touch()
    project.finish(running)
    assert project.calls() == [("1", 1)]


def test_a_skip_that_a_pick_overtakes_is_refused_and_not_stored(project):
    project.backlog("Add a")
    project.agent('touch "$STAGE/busy"; await go; work')
    finish_run = held_before(project, "Picked", *project.run_args())
    finish_skip = held_before(project, "Decided", "skip", "1")
    (project.stage / "Picked.go").touch()
    wait_for((project.stage / "busy").exists)
    refused = finish_skip()
    assert (refused.code, "being worked now" in refused.stderr) == (2, True)
    assert project.treadle("plan", "TODO.md", "--json").task("1")["state"] == "ready"
    (project.stage / "go").touch()
    assert finish_run().outcomes == {"1": "completed"}


def test_a_skip_reaches_a_run_that_was_opened_while_the_skip_was_being_stored(project):
    project.backlog("Add a")
    project.run()
    project.backlog("Add a", "Add b", "Add c")
    project.agent('touch "$STAGE/busy"; await go; work')
    finish_skip = held_before(project, "Decided", "skip", "3")
    running = project.start_run(until="busy")
    assert finish_skip().code == 0
    (project.stage / "go").touch()
    assert project.finish(running).outcomes["3"] == "skipped"


def test_a_journal_in_which_a_skipped_task_was_worked_still_replays():
    task, state = Task("1", "Add a"), State("run")
    skip = events.Decided("1", events.StoredOutcome(TaskReport("1", "Add a", "skipped"), task.key))
    for event in (events.Opened(Policy(), standard(), "s"), events.Listed((task,)), skip):
        apply(state, event, 0)
    apply(state, events.Picked("1"), 0)
    assert (state.active_tasks, state.records["1"].outcome) == ({}, "skipped")
    apply(state, events.Started("1", "begin"), 0)
    assert (list(state.active_tasks), state.records["1"].outcome) == (["1"], "running")
