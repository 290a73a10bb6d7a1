"""The same loop as the local engine's, with each step an activity on whichever worker is free.

Temporal replays this code against old histories, and so also `core.machine` and `core.fold`. A
change to what they decide must go behind `workflow.patched`, or it strands runs in flight.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

from treadle.core.events import (
    AnyEvent,
    Closed,
    Finished,
    Listed,
    Result,
    Started,
    Stopping,
    Unlisted,
    encoded,
)
from treadle.core.flow import AGENT_KINDS, PARK
from treadle.core.fold import apply
from treadle.core.machine import Refresh, Wait, next_action
from treadle.core.state import State
from treadle.engines.temporal import parts, wire
from treadle.steps.listing import History, listing

LARGEST_HISTORY = 20_000_000
"""In bytes. Temporal ends a workflow at 50 MB, or at 51,200 events."""
MOST_EVENTS = 40_000
_RETRY = RetryPolicy(maximum_interval=timedelta(seconds=5), maximum_attempts=20)


async def _call(name: str, order: bytes, queue: str) -> bytes:
    answer: bytes = await workflow.execute_activity(
        name,
        order,
        task_queue=queue,
        result_type=bytes,
        start_to_close_timeout=timedelta(days=30),  # A step keeps its own time limits.
        heartbeat_timeout=timedelta(seconds=wire.HEARTBEAT_SECONDS),
        retry_policy=_RETRY,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return answer


@workflow.defn(name=wire.TRIAL)
class Trial:
    """The gates, before a run's first task."""

    @workflow.run
    async def run(self, order: bytes) -> bytes:
        return await _call(wire.STEP, order, workflow.info().task_queue)


@workflow.defn(name=wire.RUN)
class Run:
    @workflow.init
    def __init__(self, data: bytes) -> None:
        self._leg = wire.unpack(data, wire.Leg)
        self._state: State = wire.revived(self._leg.state)
        self._unsent: list[tuple[float, AnyEvent]] = []
        self._running: dict[str, asyncio.Task[bytes]] = {}
        self._finished: list[str] = []
        self._stop: Stopping | None = None
        self._known = ""
        self._parts = parts.Store(self._leg.payload_limit)
        self._next_try = 0
        """The length of the history before which it is not continued as a new one."""

    @workflow.query(name=parts.FETCH)
    def fetch_part(self, key: str, number: int) -> bytes:
        return self._parts.part(key, number)

    @workflow.signal(name=parts.DELIVER)
    def deliver_part(self, key: str, number: int, part: bytes) -> None:
        self._parts.receive(key, number, part)

    @workflow.signal(name=wire.STOP)
    def stop(self, data: bytes) -> None:
        self._stop = self._stop or wire.unpack(data, Stopping)

    @workflow.run
    async def run(self, data: bytes) -> None:
        state = self._state
        while action := next_action(state, workflow.time()):
            if self._finished:
                self._finish(self._finished.pop(0))
            elif self._stop:
                self._stop_flag(self._stop)
            elif self._is_long() and not self._running:
                self._continue_as_new()
            elif self._is_long():  # Nothing more starts until the running steps have ended.
                await self._wait(None)
            elif isinstance(action, Wait):
                await self._wait(action.until)
            elif isinstance(action, Refresh):
                self._record(await self._refresh())
            else:
                if isinstance(action, Closed):
                    await self._sweep()
                self._record(action)
                if isinstance(action, Started):
                    self._start(action)
        self._send()

    def _record(self, event: AnyEvent) -> None:
        self._unsent.append((workflow.time(), event))
        apply(self._state, event, workflow.time())

    def _send(self) -> None:
        if self._unsent:
            text, size = encoded(wire.Batch(self._leg.recorded, self._unsent)), self._leg.memo_limit
            if len(text) > size and not workflow.patched("split-memos"):
                size = len(text)
            for memo in parts.memos(text, size):
                workflow.upsert_memo({wire.EVENTS: memo})
            self._leg.recorded += len(self._unsent)
            self._unsent = []

    def _continue_as_new(self) -> None:
        """If the state is too large for that, go on in this history and try again later."""
        self._send()
        info, leg = workflow.info(), wire.carried(self._leg)
        length = info.get_current_history_length()
        # A size may differ between workers and releases, so a replay goes by the marker alone.
        too_large = workflow.unsafe.is_replaying() or len(leg) > self._leg.payload_limit
        if not (too_large and workflow.patched(f"too-large-at-{length}")):
            workflow.continue_as_new(leg)
        self._next_try = length + min(self._leg.history_limit // 4, 500) + 1
        if length > MOST_EVENTS or info.get_current_history_size() > 2 * LARGEST_HISTORY:
            reason = (
                "its state is over Temporal's payload limit. "
                "Split the backlog into smaller runs, or raise the limit on the Temporal server"
            )
            self._record(Stopping("paused", 3, reason))

    def _is_long(self) -> bool:
        info = workflow.info()
        if info.get_current_history_length() < self._next_try:
            return False
        long = info.get_current_history_length() > self._leg.history_limit
        return (long or info.get_current_history_size() > LARGEST_HISTORY) and not self._state.stop

    def _stop_flag(self, stop: Stopping) -> None:
        self._stop = None
        if not self._state.stop:
            self._record(stop)
        for name, running in self._running.items():
            if self._state.active_tasks[name].step != PARK:
                running.cancel()

    async def _wait(self, until: float | None) -> None:
        self._send()
        seconds = None if until is None else max(until - workflow.time(), 0.01)
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: bool(self._finished or self._stop), timeout=seconds
            )

    def _start(self, started: Started) -> None:
        queue = workflow.info().task_queue
        if self._state.flow.steps[started.step].kind in AGENT_KINDS:
            queue = wire.agent_queue(queue)
        step = asyncio.create_task(self._perform(wire.STEP, self._order(started.task), queue))
        step.add_done_callback(lambda _: self._finished.append(started.task))
        self._running[started.task] = step

    def _order(self, task: str = "") -> bytes:
        return wire.order(self._state, task, self._known, self._leg.payload_limit)

    async def _perform(self, name: str, order: bytes, queue: str) -> bytes:
        with self._parts.offered(order) as payload:
            return self._parts.result(await _call(name, payload, queue))

    def _finish(self, name: str) -> None:
        first, *following = _results(self._running.pop(name))
        self._record(Finished(name, first))
        for result in following:
            self._record(Started(name, self._state.active_tasks[name].step))
            self._record(Finished(name, result))

    async def _refresh(self) -> Listed | Unlisted:
        """Only GitHub is within the workers' reach. Any other backlog came with the run."""
        state = self._state
        if state.source_name.startswith("github:"):
            self._send()
            try:
                data = await self._perform(wire.LIST, self._order(), workflow.info().task_queue)
            except ActivityError as error:
                return Unlisted(str(error.cause))
            reading = wire.unpack(data, wire.Reading)
            if reading.failure:
                return reading.failure
            if reading.backlog:
                self._known = reading.digest
                return listing(state, reading.backlog, History({}, {}), first=False)
        return Listed(warnings=state.warnings, errors=state.errors)

    async def _sweep(self) -> None:
        """Remove the refs that carried work between steps, unless a resume will need them."""
        state = self._state
        if not state.active_tasks and not any(active.handover for active in state.parked.values()):
            self._send()
            with suppress(ActivityError):
                await self._perform(wire.SWEEP, self._order(), workflow.info().task_queue)


def _results(step: "asyncio.Task[bytes]") -> list[Result]:
    error = None if step.cancelled() else step.exception()
    if step.cancelled() or isinstance(getattr(error, "cause", None), CancelledError):
        return [Result("halt")]
    if error:
        return [Result("pause", f"no worker could finish the step: {error.__cause__ or error}")]
    return wire.unpack(step.result(), list[Result])
