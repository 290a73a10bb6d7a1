"""This module says what the active tasks wait for, so that every view words that alike."""

from typing import Literal

from treadle.core import landing_queue
from treadle.core.active_task import ActiveTask
from treadle.core.events import Finished
from treadle.core.machine import is_at_capacity
from treadle.core.records import QueuedTask, QueueStatus
from treadle.core.results import Result
from treadle.core.state import State
from treadle.core.text import join_names

WaitsFor = Literal["worker", "gate_slot", "queue"]

_WAITS: dict[WaitsFor | None, str] = {
    "worker": "waiting for a worker",
    "gate_slot": "waiting for a gate slot",
    "queue": "waiting for the tasks ahead",
    None: "waiting",
}
_FAILURES = {"conflict": "has a conflict", "emptied": "adds nothing"}
_STATUSES: dict[QueueStatus, str] = {
    "rebasing": "rebasing",
    "gating": "running the gates",
    "passed": "ready to land",
    "landing": "landing",
}


def waits_for(state: State, active: ActiveTask) -> WaitsFor | None:
    """Return what the task waits for, if other tasks keep its next step from starting."""
    if active.phase != "ready" or state.stop:
        return None
    name = active.task.id
    following = landing_queue.next_step(state, name) if name in state.queue else active.step
    if following is None:
        return "queue"
    step = state.flow.steps.get(following)
    if step is None or not is_at_capacity(state, step.traits):
        return None
    return "gate_slot" if step.traits.runs_gates else "worker"


def describe_wait(state: State, active: ActiveTask) -> str:
    """Return the words for a task that is between two steps."""
    return _WAITS[waits_for(state, active)]


def queued_tasks(state: State) -> tuple[QueuedTask, ...]:
    """Return the landing queue, with the task that lands next first."""
    return tuple(
        QueuedTask(
            name, state.active_tasks[name].task.title, status, _describe(state, name, status)
        )
        for name, status in landing_queue.statuses(state).items()
    )


def _describe(state: State, name: str, status: QueueStatus) -> str:
    active, failure = state.active_tasks[name], state.queue[name].failure
    if status == "failed" and failure:
        is_first = name == landing_queue.first(state)
        return _what_failed(failure) + ("" if is_first else f", {_WAITS['queue']}")
    if status != "waiting":
        return _STATUSES[status]
    if active.phase != "running":
        return describe_wait(state, active)
    traits = state.step_of(active).traits
    return "cancelling outdated gates" if traits.runs_gates else traits.activity


def _what_failed(failure: Result) -> str:
    return _FAILURES.get(failure.signal, "fails a gate")


def is_provisional(state: State, event: Finished) -> bool:
    """Tell whether a step that has just ended has failed without that counting yet."""
    return event.task in state.queue and event.result.signal in landing_queue.FAILURES


def failure_behind_others(state: State, name: str) -> str:
    """Say how a queued task has failed on top of work that has yet to land, if it has."""
    failure, ahead = state.queue[name].failure, []
    if failure is None or landing_queue.statuses(state)[name] != "failed":
        return ""
    for other, entry in state.queue.items():
        if other == name:
            break
        if not entry.failure:
            ahead.append(other)
    if not ahead:
        return ""
    return (
        f"{_what_failed(failure)} on top of {join_names(ahead)}, "
        "which counts only if that work lands"
    )
