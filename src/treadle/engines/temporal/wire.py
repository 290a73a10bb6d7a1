"""What passes through Temporal. Runs in flight hold these, so fields are only ever added."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import msgspec
from msgspec import Struct

from treadle.core.events import AnyEvent, Finished, Result, Started, Unlisted, encoded
from treadle.core.flow import AGENT_KINDS, LANDING
from treadle.core.fold import apply
from treadle.core.machine import next_action
from treadle.core.model import Backlog, Task
from treadle.core.records import TaskReport
from treadle.core.state import ActiveTask, State

RUN, TRIAL = "treadle.run", "treadle.trial"
STEP, LIST, SWEEP = "treadle.step", "treadle.list", "treadle.sweep"
STOP = "stop"
EVENTS, STINT, RUN_ID = "events", "stint", "run"
"""Keys of a workflow's memo."""
HEARTBEAT_SECONDS = 10.0
"""A worker that is silent for so long is given up for dead."""
HISTORY_LIMIT = 8000
LARGEST = 1_500_000
"""By default, Temporal refuses a payload of 2 MB."""

Value = TypeVar("Value")


def agent_queue(queue: str) -> str:
    """Agents have a queue of their own, so that a landing never waits behind one."""
    return f"{queue}-agents"


def pack(value: object) -> bytes:
    return zlib.compress(encoded(value))


def unpack(data: bytes, kind: type[Value]) -> Value:
    return msgspec.json.decode(zlib.decompress(data), type=kind)


class Leg(Struct):
    """A workflow's input. A long run is many legs, so that no history grows without bound."""

    state: State
    recorded: int = 0
    """How many events the earlier legs have recorded."""
    history_limit: int = HISTORY_LIMIT
    payload_limit: int = LARGEST
    memo_limit: int = LARGEST
    """These two are the server's limits in bytes, less a margin."""


class Batch(Struct):
    """Events, as the history keeps them for any client to read, with or without a worker."""

    first: int
    events: list[tuple[float, AnyEvent]]


class Order(Struct):
    """An activity's input."""

    state: State
    task: str = ""
    known: str = ""
    """The digest of the backlog as it was last read."""
    payload_limit: int = LARGEST


class Reading(Struct):
    backlog: Backlog | None = None
    """None if it is as it was."""
    digest: str = ""
    failure: Unlisted | None = None


def order(state: State, task: str = "", known: str = "", limit: int = LARGEST) -> bytes:
    """With only what a step reads: its own flight and, for a runner, the list of items."""
    active_tasks = {task: state.active_tasks[task]} if task in state.active_tasks else {}
    tasks, records = {}, {}
    for name, item in state.tasks.items() if state.policy.runner and active_tasks and task else ():
        tasks[name] = Task(name, item.title, status=item.status, children=item.children)
        if record := state.records.get(name):
            records[name] = TaskReport(name, "", record.outcome)
    lean = replace(
        state,
        tasks=tasks,
        records=records,
        settled=set(),
        active_tasks=active_tasks,
        parked={},
        notes=[],
        warnings=(),
        errors=(),
        invocation=replace(state.invocation, picked=set()),
        stale=True,
    )
    return pack(Order(lean, task, known, limit))


def carried(leg: Leg) -> bytes:
    """Pack `leg` with only what the machine still needs, so that it does not grow with the run.

    The notes, and the reports and texts of settled tasks, are in the submitter's journal.
    """
    state = leg.state
    records = {
        name: TaskReport(name, "", record.outcome) if name in state.settled else record
        for name, record in state.records.items()
        if name not in state.active_tasks and name not in state.parked
    }
    tasks = dict(state.tasks)
    for name, task in state.tasks.items():
        closed = name in records and records[name].outcome in ("completed", "skipped")
        if closed or task.status == "done":
            tasks[name] = msgspec.structs.replace(task, body="", acceptance=(), verify=())
    lean = replace(
        state,
        tasks=tasks,
        records=records,
        active_tasks={
            n: _interrupted(f) if f.orphaned else f for n, f in state.active_tasks.items()
        },
        parked={name: _interrupted(active) for name, active in state.parked.items()},
        notes=[],
    )
    return pack(msgspec.structs.replace(leg, state=lean))


def _interrupted(active: ActiveTask) -> ActiveTask:
    """The changed files are listed again when the task's work is put back."""
    return replace(active, record=msgspec.structs.replace(active.record, changed_files=()))


def revived(state: State) -> State:
    """A flight and the state share one record, which decoding has made into two."""
    for name, active in (state.parked | state.active_tasks).items():
        state.records[name] = active.record
    return state


def run_on(state: State, task: str, perform: Callable[[], Result]) -> Iterator[Result]:
    """Perform a step, and then what the machine starts next, while the workflow has no say in it.

    It has one in whether an agent starts, and in who lands. And what an agent has done is on
    record before anything else is tried.
    """
    active = state.active_tasks[task]
    first = state.flow.steps[active.step].kind
    while True:
        yield (result := perform())
        if first == "trial":
            return
        apply(state, Finished(task, result), state.updated_at)
        following = next_action(state, state.updated_at) if task in state.active_tasks else None
        if first in AGENT_KINDS or result.signal == "halt" or not isinstance(following, Started):
            return
        kind = state.flow.steps[following.step].kind
        if following.agent or kind == "park" or (kind in LANDING) != (first in LANDING):
            return
        apply(state, following, state.updated_at)
