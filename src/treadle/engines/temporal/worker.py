"""A Temporal worker: it replays runs' workflows, and performs their steps on this machine."""

import asyncio
import logging
import os
import socket
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

from msgspec.structs import replace
from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from treadle.core.errors import TreadleError
from treadle.core.events import Result, Unlisted, Usage
from treadle.core.flow import AGENT_KINDS
from treadle.core.model import digest
from treadle.core.state import State
from treadle.core.text import one_line, tail
from treadle.engines.temporal import client, parts, wire, worker_dir
from treadle.engines.temporal.executor import Executor, Lease
from treadle.engines.temporal.workflow import Run, Trial
from treadle.store.project import Project
from treadle.system.awake import kept_awake
from treadle.system.stop_flag import StopFlag

BEAT_SECONDS = 1.0
Work = Callable[[Executor, wire.Order, Lease, Callable[[str], None]], object]


def serve(address: str, queue: str, slots: int, tell: Callable[[str], None]) -> int:
    """Work until a signal comes. Returns its number."""
    here, stop_flag = Project(), StopFlag()
    # The SDK warns of every step that is handed on, with a traceback.
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    with stop_flag.on_signals(), worker_dir.occupied(here.home.path) as place:
        activities = _Activities(here, place, slots, tell)
        try:
            asyncio.run(_serve(address, queue, slots, activities, stop_flag))
        finally:
            activities.close()
    return stop_flag.signal


async def _serve(
    address: str, queue: str, slots: int, activities: "_Activities", stop_flag: StopFlag
) -> None:
    connection = await client.connect(address, identity=f"{activities.name}*{slots}")
    beat = timedelta(seconds=BEAT_SECONDS)

    def worker(task_queue: str, *workflows: type) -> Worker:
        return Worker(
            connection,
            task_queue=task_queue,
            workflows=workflows,
            activities=[activities.step, activities.read, activities.sweep],
            # import-linter holds the core pure, which is what the sandbox would check.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_activities=slots,
            max_heartbeat_throttle_interval=beat,
            default_heartbeat_throttle_interval=beat,
            sticky_queue_schedule_to_start_timeout=2 * beat,
        )

    async with worker(queue, Run, Trial), worker(wire.agent_queue(queue)):
        activities.tell(f'Worker {activities.name} is ready on {address}, queue "{queue}".')
        while not stop_flag:
            await asyncio.sleep(0.25)
            await activities.tidy(connection)


class _Lease(Lease):
    def __init__(self) -> None:
        super().__init__()
        self.renewed = time.monotonic()
        self.revoked = False

    def is_lost(self) -> bool:
        """Also after this process was frozen for so long that the step has gone to another."""
        self.revoked |= time.monotonic() - self.renewed > wire.HEARTBEAT_SECONDS
        return self.revoked

    def __bool__(self) -> bool:
        return self.is_lost() or super().__bool__()


class _Activities:
    def __init__(
        self,
        here: Project,
        place: worker_dir.WorkerDirectory,
        slots: int,
        tell: Callable[[str], None],
    ) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.tell = tell
        self._here = here
        self._worker_dir = place
        self._threads = ThreadPoolExecutor(2 * slots + 1)
        self._lock = threading.Lock()
        self._executors: dict[str, Executor] = {}
        self._awake = ExitStack()
        """Keeps the machine awake while there is a depot."""
        self._users: Counter[str] = Counter()
        self._last: dict[str, tuple[str, float]] = {}
        """For each depot: the workflow that used it, and when that was last known to run."""

    @contextmanager
    def _executor(self, state: State, workflow_id: str) -> Iterator[Executor]:
        # A resume may bring other options, and then needs other worktrees.
        name = f"{state.run_id}-{digest(repr(replace(state.policy, gates=())))}"
        with self._lock:
            if name not in self._executors:
                self._executors[name] = Executor(self._here, self._worker_dir, state, name)
                if len(self._executors) == 1:
                    self._awake.enter_context(kept_awake())
            self._users[name] += 1
        try:
            yield self._executors[name]
        finally:
            with self._lock:
                self._users[name] -= 1
                self._last[name] = workflow_id, time.monotonic()

    async def tidy(self, connection: Client) -> None:
        """Remove the worktrees of runs that have ended."""
        for name, (workflow_id, seen) in list(self._last.items()):
            if not self._users[name] and time.monotonic() - seen > 2 * BEAT_SECONDS:
                self._last[name] = workflow_id, time.monotonic()
                with suppress(RPCError, TimeoutError):
                    asked = connection.get_workflow_handle(workflow_id).describe()
                    if (await asyncio.wait_for(asked, 2)).status != WorkflowExecutionStatus.RUNNING:
                        await asyncio.to_thread(self._dismiss, name)

    def _dismiss(self, name: str) -> None:
        with self._lock:
            if not self._users[name] and (executor := self._executors.pop(name, None)):
                self._last.pop(name, None)
                if not self._executors:
                    self._awake.close()
                executor.close()

    def close(self) -> None:
        self._threads.shutdown()
        for name in list(self._executors):
            self._dismiss(name)

    @activity.defn(name=wire.STEP)
    async def step(self, data: bytes) -> bytes:
        def work(
            executor: Executor, order: wire.Order, lease: Lease, say: Callable[[str], None]
        ) -> object:
            step = order.state.active_tasks[order.task].step
            self.tell(one_line(f"Run {order.state.run_id}, task {order.task or 'none'}: {step}"))
            calls_agent = order.state.flow.steps[step].kind in AGENT_KINDS
            first, *rest = executor.perform(order.state, order.task, lease, say)
            if calls_agent and is_retry:  # The call that died with another worker had a cost too.
                first = replace(first, usage=replace(first.usage or Usage(), incomplete=True))
            return [first, *rest]

        is_retry = activity.info().attempt > 1
        return await self._attend(data, work, lambda why: [Result("pause", why)])

    @activity.defn(name=wire.LIST)
    async def read(self, data: bytes) -> bytes:
        def failed(why: str) -> wire.Reading:
            return wire.Reading(failure=Unlisted(why))

        return await self._attend(
            data, lambda executor, order, *_: executor.read(order.known), failed
        )

    @activity.defn(name=wire.SWEEP)
    async def sweep(self, data: bytes) -> bytes:
        return await self._attend(data, lambda executor, *_: executor.sweep(), lambda why: None)

    async def _attend(self, data: bytes, work: Work, failed: Callable[[str], object]) -> bytes:
        """Do `work` in a thread, and keep telling Temporal that this worker is alive."""
        order = wire.unpack(await parts.fetch_input(data), wire.Order)
        lease, doing = _Lease(), [""]
        step = "".join(active.step for active in order.state.active_tasks.values())
        workflow_id, mask = activity.info().workflow_id or "", self._here.secrets.mask

        def in_thread() -> object:
            try:
                with self._executor(order.state, workflow_id) as executor:
                    return work(executor, order, lease, lambda action: doing.__setitem__(0, action))
            except (TreadleError, OSError) as error:
                return failed(mask(f"on {self.name}: {error}"))
            except Exception:  # Another worker would only meet the same fault of ours.
                return failed(mask(f"on {self.name}: {tail(traceback.format_exc(), 12)}"))

        ending = asyncio.get_running_loop().run_in_executor(self._threads, in_thread)
        while not ending.done():
            if not lease.is_lost():
                lease.renewed = time.monotonic()
                activity.heartbeat(order.task, one_line(f"[{self.name}] {doing[0] or step}"))
            try:
                await asyncio.wait([ending], timeout=BEAT_SECONDS / 2)
            except asyncio.CancelledError:
                why = activity.cancellation_details()
                lease.revoked |= not (why and why.cancel_requested)
                lease.request()
        if lease.is_lost():
            raise ApplicationError(f"{self.name} has handed the step on")
        return await parts.deliver_result(wire.pack(ending.result()), order.payload_limit)
