"""This module adds a person's event to a run, on either engine, whether it is at work or not."""

import time
from enum import Enum, auto

from treadle.core.errors import TreadleError
from treadle.core.events import AnyEvent, Decided, encode
from treadle.core.state import State
from treadle.runs import liveness
from treadle.store.journal import Run
from treadle.store.project import Project

POLL_SECONDS = 0.1
START_SECONDS = 30.0
"""A workflow that is being started gets this long before it must take a signal."""
REPLY_SECONDS = 5.0


class Delivery(Enum):
    RECORDED = auto()
    """The run's journal has the event."""
    TOO_LATE = auto()
    """The event is a decision about a task that is active, so it has had no effect."""
    NOT_YET = auto()
    """The journal lacks the event, because no worker has answered or the run is starting."""


def deliver(project: Project, run: Run, event: AnyEvent) -> Delivery:
    journal = project.writable_journal()
    if project.is_remote(run):
        if delivery := _signal(project, run, event):
            return delivery
        # The process that submits a run counts its events, so no other may add one meanwhile.
        if project.home.run_lock(run.id).is_held():
            return Delivery.NOT_YET
    state = journal.replay(run.id)
    journal.record(run, state, event, time.time())
    return _effect(state, event)


def _effect(state: State, event: AnyEvent) -> Delivery:
    is_too_late = isinstance(event, Decided) and event.task in state.active_tasks
    return Delivery.TOO_LATE if is_too_late else Delivery.RECORDED


def _is_open(project: Project, run: Run) -> bool:
    """Tell whether the run is at work. If no process watches it, this copies its new events."""
    is_alive = liveness.is_alive(project, project.find_run(run.id))
    return is_alive and not project.journal.replay(run.id).closed


def _signal(project: Project, run: Run, event: AnyEvent) -> Delivery | None:
    """Send the event to the run's workflow on Temporal. Return None if the run is not at work."""
    give_up_at = time.monotonic() + START_SECONDS
    while _is_open(project, run):
        from treadle.engines.temporal import client, mirror  # The SDK is an optional extra.

        project.secrets.refuse_for_temporal("the task", encode(event).decode())
        earlier_events = project.journal.event_count(run.id)
        if client.send_event(mirror.load_ref(project, run), event):
            return _await_copy(project, run, event, earlier_events)
        if time.monotonic() > give_up_at:
            raise TreadleError(f"run {run.id} has no workflow on Temporal yet", "Try again.")
        time.sleep(POLL_SECONDS)
    return None


def _await_copy(project: Project, run: Run, event: AnyEvent, earlier_events: int) -> Delivery:
    """Wait until the workflow has recorded the event, and the journal has a copy of it."""
    effects: list[Delivery | None] = []

    def note(state: State, recorded: AnyEvent) -> None:
        effects.append(_effect(state, event) if recorded == event else None)

    give_up_at = time.monotonic() + REPLY_SECONDS
    while time.monotonic() < give_up_at:
        liveness.check(project, run)
        effects.clear()
        project.journal.replay(run.id, note)
        if effect := next(filter(None, effects[earlier_events:]), None):
            return effect
        time.sleep(POLL_SECONDS)
    return Delivery.NOT_YET
