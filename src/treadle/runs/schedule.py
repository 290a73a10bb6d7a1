"""Runs that start again by themselves. The wait is in the journal, and holds no tree."""

import atexit
import time
from contextlib import ExitStack
from functools import cache

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import Closed, Opened, Scheduled, Stopping
from treadle.core.policy import Policy
from treadle.core.request import Request
from treadle.core.state import State
from treadle.engines.local import session as running
from treadle.ports import Observer
from treadle.store.journal import Run
from treadle.store.paths import Home
from treadle.store.project import Project
from treadle.system.stop_flag import StopFlag

_FOR_LIFE = ExitStack()
atexit.register(_FOR_LIFE.close)


def schedule(
    project: Project, run_id: str, due: float | None, reason: str = ""
) -> tuple[State, Scheduled]:
    journal = project.writable_journal()
    state, event = journal.replay(run_id), Scheduled(due, reason) if reason else Scheduled(due)
    journal.record(project.find_run(run_id), state, event, time.time())
    return state, event


def wait(project: Project, run_id: str, due: float, observer: Observer) -> int:
    """Show the run as scheduled until `due`. Returns the signal that called it off, if one did."""
    stop_flag = _keep_watch(run_id)
    project.home.progress_log(run_id).touch()
    observer.event(*schedule(project, run_id, due))
    while not stop_flag and (left := due - time.time()) > 0:
        stop_flag.sleep(min(left, 1))
    if stopped := stop_flag.signal:
        observer.event(*schedule(project, run_id, None))
    return stopped


@cache
def _keep_watch(run_id: str) -> StopFlag:
    """From now on: between a wait and a stint, the run must not look dead or miss a signal."""
    stop_flag = StopFlag()
    _FOR_LIFE.enter_context(stop_flag.on_signals())
    _FOR_LIFE.enter_context(Home().alive(run_id))
    return stop_flag


def next_tick(policy: Policy, now: float) -> float | None:
    if not policy.schedule:
        return None
    from treadle.config.schedule import next_time

    return next_time(policy.schedule, now)


def next_due(state: State, now: float) -> float | None:
    """When a run that has just closed starts again, if it does."""
    stop, policy = state.stop, state.policy
    if not stop or stop.exit_code > 128 or bool(state.unanswered()):
        return None
    if policy.repeat_after and stop.exit_code == 0 and state.ready():
        return now + policy.repeat_after
    return next_tick(policy, now)


def again(request: Request, run_id: str, due: float) -> Request:
    return replace(request, run_id=run_id, due=due, answer=None, notes=(), anew=False)


def enrol(project: Project, request: Request) -> Request:
    """Give a run that is not yet due its id, and its place in the journal."""
    journal, name = project.writable_journal(), request.policy.source
    if run := running.resumable(project, name, request):
        if project.is_alive(run):
            raise TreadleError(f"run {run.id} already keeps this schedule", "See: treadle runs ls")
        if journal.replay(run.id).active_tasks:  # A tick that was cut short goes on at once.
            return replace(request, run_id=run.id, due=None)
        return replace(request, run_id=run.id)
    run = Run(running.new_run_id(), project.tree, name, request.kind)
    state = State(run.id)
    opened = Opened(request.policy, request.flow, name, notes=request.notes, kind=request.kind)
    for event in (opened, Stopping("done", 0), Closed()):
        journal.record(run, state, event, time.time())
    return replace(request, run_id=run.id)
