"""The dashboard resumes a job that a shutdown ended, and none that a person paused."""

import os
import signal
import sys
import time
from types import SimpleNamespace

import msgspec
import pytest

from tests.support.project import wait_for
from treadle.core.events import Stopping
from treadle.monitor.jobs import was_cut_short

RUNNER = '[ -e go ] || { echo $$ > "$STAGE/busy"; sleep 600 & wait; }'
# What `treadle ui` does at its start.
RESUME = (
    "from treadle.commands.actions.jobs import Project, resume_cut_short;"
    "print(*resume_cut_short(Project()))"
)


def start(project, runner=RUNNER):
    """Return the job's process, and the pid of its runner."""
    items = project.write(project.stage / "items", "a\n")
    project.treadle("jobs", "add", "j", "--runner", runner, "--attempts", "1", "--items", items)
    return start_again(project)


def start_again(project):
    (busy := project.stage / "busy").write_text("")
    process = project.start("jobs", "start", "j", "--foreground")
    return process, int(wait_for(busy.read_text))


def shown(project):
    return project.treadle("jobs", "show", "j", "--json").report


def is_resumed(project):
    project.write("go", "")
    script = project.write(project.stage / "resume.py", RESUME)
    return "Resumed" in project.treadle(script, launcher=(sys.executable, "-P")).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_job_that_a_signal_ended_is_resumed_though_it_was_once_paused(project, number):
    process, _ = start(project)
    project.treadle("jobs", "pause", "j")
    project.finish(process)
    process, _ = start_again(project)
    process.send_signal(number)
    assert project.finish(process).code == 128 + number
    assert "cut short" in (shown(project)["last_error"] or "")
    assert is_resumed(project)
    wait_for(lambda: shown(project)["status"] == "done")


@pytest.mark.parametrize("how", ["pause", "stop", "ctrl-c", "pause afterwards"])
def test_a_job_that_a_person_paused_stays_paused(project, how):
    process, _ = start(project)
    if how == "ctrl-c":
        process.send_signal(signal.SIGINT)
    elif how == "pause afterwards":
        process.terminate()
        process.wait()
    if how != "ctrl-c":
        project.treadle(*(("runs", "stop") if how == "stop" else ("jobs", "pause", "j")))
    project.finish(process)
    assert (is_resumed(project), shown(project)["status"]) == (False, "paused")


@pytest.mark.parametrize("exits_0", [False, True])
def test_a_runner_that_the_same_shutdown_ends_has_neither_failed_nor_finished(project, exits_0):
    process, runner = start(project, "trap 'exit 0' TERM; " * exits_0 + RUNNER)
    if exits_0:
        process.send_signal(signal.SIGSTOP)  # So that it sees both at once.
    os.killpg(runner, signal.SIGTERM)
    time.sleep(0.1)
    process.terminate()
    process.send_signal(signal.SIGCONT)
    assert project.finish(process).code == 143
    (item,) = shown(project)["items"]
    assert (item["status"], item["attempts"]) == ("pending", 0)


@pytest.mark.parametrize(
    ("stored", "resumed"),
    [('"reason":"cut short by SIGTERM"', False), ('"reason":"other words","cut_short":true', True)],
)
def test_the_wording_of_a_stored_stop_does_not_decide_whether_to_resume(stored, resumed):
    event = f'{{"type":"Stopping","status":"stopped","exit_code":143,{stored}}}'
    state = SimpleNamespace(closed=True, stop=msgspec.json.decode(event, type=Stopping))
    assert was_cut_short(state) is resumed
