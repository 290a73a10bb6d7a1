"""This module works out from a run's events what the run spent on each task, and when.

A task's record in a run has only its totals and its latest result. A task that is answered or sent
back is picked several times, and a report may have to count only some of those times.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from treadle.core.events import AnyEvent, Finished, Picked, Started
from treadle.core.records import TaskReport
from treadle.core.state import State


@dataclass
class Effort:
    """This is one run's work on one task, from a pick until the task is settled or parked."""

    run_id: str
    """This is empty if the run has been pruned."""
    key: str
    before: TaskReport
    """This was the task's record when it was picked."""
    after: TaskReport
    ended: float
    head: str = ""
    """The work was based on this commit."""


class Efforts:
    """This collects a run's efforts in order, when `observe` is called with each applied event."""

    def __init__(self) -> None:
        self.found: list[Effort] = []
        self._latest: dict[str, Effort] = {}

    def observe(self, state: State, event: AnyEvent) -> None:
        if not isinstance(event, Picked | Started | Finished):
            return
        active, effort = state.active_tasks.get(event.task), self._latest.get(event.task)
        if active is None and isinstance(event, Picked):
            return  # A decision has overtaken the pick.
        record = replace(state.records[event.task])
        if active and (effort is None or isinstance(event, Picked)):
            effort = Effort(state.run_id, active.task.key, record, record, state.updated_at)
            self._latest[event.task] = effort
            self.found.append(effort)
        if effort:
            effort.after, effort.ended = record, state.updated_at
            if active and active.base:
                effort.head = active.base.head


def with_sums(record: TaskReport, efforts: Sequence[Effort]) -> TaskReport:
    """Return `record` with the attempts, time and cost of these efforts in place of its own."""
    spans = [(effort.before, effort.after) for effort in efforts]
    costs = [new.cost_usd - (old.cost_usd or 0) for old, new in spans if new.cost_usd is not None]
    return replace(
        record,
        earlier=False,
        attempts=sum(max(new.attempts - old.attempts, 0) for old, new in spans),
        seconds=round(sum(new.seconds - old.seconds for old, new in spans), 3),
        input_tokens=sum(new.input_tokens - old.input_tokens for old, new in spans),
        output_tokens=sum(new.output_tokens - old.output_tokens for old, new in spans),
        cost_usd=round(sum(costs), 6) if costs else None,
        cost_estimated=any(new.cost_estimated for _, new in spans),
        cost_incomplete=any(new.cost_incomplete for _, new in spans),
    )
