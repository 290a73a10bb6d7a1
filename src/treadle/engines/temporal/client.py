"""Starting a run's workflow, stopping it, and reading back what it has recorded."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from typing import TypeVar

import msgspec
from google.protobuf.json_format import MessageToDict
from msgspec import Struct
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
)
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from treadle.core.errors import TreadleError
from treadle.core.events import Stopping
from treadle.core.results import Result
from treadle.engines.temporal import failures, parts, wire
from treadle.system.stop_flag import StopFlag
from treadle.system.stopwatch import Stopwatch

TIMEOUT_SECONDS = 10.0
_UNSTARTED_HISTORY_LENGTH = 4
"""The most events in the history of a workflow that no worker has taken up."""
POLLER_SECONDS = 70
"""A live worker asks for work at least this often."""
Value = TypeVar("Value")


class Unreachable(TreadleError):
    pass


class WorkflowRef(Struct):
    """Where a run is on Temporal, and how far its history has been read."""

    address: str
    workflow_id: str
    invocation: str = msgspec.field(name="stint")
    """Tells this start of the run from others under the same workflow id."""
    before: int
    """How many events the journal held of the run by then."""
    execution: str = ""
    cursor: int = 0


@dataclass
class Update:
    running: bool = False
    batches: list[wire.Batch] = field(default_factory=list)
    actions: dict[str, str] = field(default_factory=dict)
    """By task: its worker, and that worker's latest action."""
    failure: str = ""
    """Why the workflow's task fails each time, if it does."""
    end_reason: str = ""
    """Why the workflow was terminated or has failed, if that is so."""


async def connect(address: str, identity: str | None = None) -> Client:
    """The namespace, TLS and API key come from the SDK's own variables and file."""
    try:
        config = ClientConfig.load_client_connect_config()
        config["target_host"] = address
        return await asyncio.wait_for(
            Client.connect(**config, identity=identity, runtime=_runtime()), TIMEOUT_SECONDS
        )
    except (RuntimeError, ValueError, OSError) as error:
        raise _unreachable(address, error) from error


@cache
def _runtime() -> Runtime:
    """The SDK would print a warning for each poll that fails while the server is away."""
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="ERROR")))


def _unreachable(address: str, error: Exception) -> Unreachable:
    cause = "connection refused" if "refused" in str(error) else str(error)[:300] or "no answer"
    return Unreachable(
        f"Temporal at {address} cannot be reached: {cause}",
        "Check --temporal, the server, and the TEMPORAL_* variables.",
    )


def _call(
    address: str, act: Callable[[Client], Awaitable[Value]], limit: float | None = TIMEOUT_SECONDS
) -> Value:
    async def connected() -> Value:
        client = await connect(address)
        try:
            return await asyncio.wait_for(act(client), limit)
        except (RPCError, TimeoutError) as error:
            raise _unreachable(address, error) from error

    return asyncio.run(connected())


def capacity(address: str, queue: str) -> int:
    """How many tasks the workers that are there now can take at once."""

    async def count(client: Client) -> int:
        asked = api.DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=wire.agent_queue(queue)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        pollers = (await client.workflow_service.describe_task_queue(asked, retry=True)).pollers
        since = time.time() - POLLER_SECONDS
        slots = (
            p.identity.rpartition("*")[2] for p in pollers if p.last_access_time.seconds > since
        )
        return sum(int(number) for number in slots if number.isdecimal())

    return _call(address, count)


def running_run_id(address: str, workflow_id: str) -> str:
    """The id of the run that is at work under `workflow_id`, if one is."""

    async def look(client: Client) -> str:
        try:
            seen = await client.get_workflow_handle(workflow_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return ""
        running = seen.status == WorkflowExecutionStatus.RUNNING
        return str(await seen.memo_value(wire.RUN_ID_KEY, "?")) if running else ""

    return _call(address, look)


def try_gates(
    address: str, queue: str, name: str, order: bytes, stop_flag: StopFlag
) -> Result | None:
    """Have a worker run the gates. Return None if no worker takes that up."""

    async def wait(client: Client) -> Result | None:
        result: Result | None
        handle = await client.start_workflow(
            wire.TRIAL_WORKFLOW, order, id=name, task_queue=queue, result_type=bytes
        )
        ending, stopwatch = asyncio.ensure_future(handle.result()), Stopwatch()
        while not (await asyncio.wait([ending], timeout=0.1))[0]:
            if stop_flag:
                await handle.cancel()
                return Result("halt")
            if stopwatch.read() < TIMEOUT_SECONDS:
                continue
            stopwatch, seen = Stopwatch(), await handle.describe()
            why = failures.task_failure((await handle.fetch_history()).events)
            if why and _is_stuck(seen):
                result = Result("pause", f"no worker could try the gates: {why}")
            elif not why and seen.history_length <= _UNSTARTED_HISTORY_LENGTH:
                result = None
            else:
                continue
            ending.cancel()
            await handle.terminate()
            return result
        try:
            return wire.unpack(ending.result(), list[Result])[0]
        except WorkflowFailureError as error:
            return Result("pause", f"no worker could try the gates: {error.cause}")

    return _call(address, wait, None)


def _is_stuck(seen: WorkflowExecutionDescription) -> bool:
    return seen.raw_description.pending_workflow_task.attempt >= failures.STUCK_AT_ATTEMPT


async def _pack_within_limits(client: Client, leg: wire.WorkflowInput) -> bytes:
    """Pack `leg` for the limits that the server reports. An older server reports none."""
    asked = api.DescribeNamespaceRequest(namespace=client.namespace)
    namespace = await client.workflow_service.describe_namespace(asked, retry=True)
    limits = MessageToDict(namespace.namespace_info).get("limits", {})
    payload, memo = (
        min(int(limits.get(name, 2 * wire.LARGEST_PAYLOAD)) * 3 // 4, wire.LARGEST_PAYLOAD)
        for name in ("blobSizeLimitError", "memoSizeLimitError")
    )
    leg.payload_limit, leg.memo_limit = payload, min(payload, memo)
    if len(data := wire.pack_workflow_input(leg)) > payload:
        raise TreadleError(
            f"{leg.state.source_name} is too large for this Temporal server: it takes "
            f"{len(data):,} bytes, and there is room for {payload:,}",
            "Split the backlog, or raise the server's limit.blobSize.error.",
        )
    return data


def start(ref: WorkflowRef, queue: str, run_id: str, leg: bytes) -> None:
    async def begin(client: Client) -> None:
        data = await _pack_within_limits(client, wire.unpack(leg, wire.WorkflowInput))
        try:
            handle = await client.start_workflow(
                wire.RUN_WORKFLOW,
                data,
                id=ref.workflow_id,
                task_queue=queue,
                memo={wire.INVOCATION_KEY: ref.invocation, wire.RUN_ID_KEY: run_id},
                task_timeout=timedelta(seconds=wire.HEARTBEAT_SECONDS),
            )
        except WorkflowAlreadyStartedError:
            raise TreadleError("another run has just started on this backlog and branch") from None
        ref.execution = handle.result_run_id or ""

    _call(ref.address, begin)


def stop(ref: WorkflowRef, why: Stopping) -> None:
    async def signal(client: Client) -> None:
        handle = client.get_workflow_handle(ref.workflow_id)
        if await (await handle.describe()).memo_value(wire.INVOCATION_KEY, "") == ref.invocation:
            try:
                await handle.signal(wire.STOP_SIGNAL, wire.pack(why))
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:  # It has ended meanwhile.
                    raise

    _call(ref.address, signal)


def terminate(ref: WorkflowRef, reason: str) -> None:
    """End a workflow that cannot answer a request to stop."""

    async def end(client: Client) -> None:
        handle = client.get_workflow_handle(ref.workflow_id, run_id=ref.execution)
        await handle.terminate(reason=reason)

    _call(ref.address, end)


def poll(ref: WorkflowRef) -> Update:
    """What has happened since the ref's cursor, which is moved on."""

    async def gather(client: Client) -> Update:
        found = Update()
        try:
            while await _read_execution(client, ref, found):
                pass
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        return found

    return _call(ref.address, gather, 60)


async def _read_execution(client: Client, ref: WorkflowRef, found: Update) -> bool:
    """Returns whether another leg follows."""
    handle = client.get_workflow_handle(ref.workflow_id, run_id=ref.execution or None)
    seen = await handle.describe(rpc_timeout=timedelta(seconds=TIMEOUT_SECONDS))
    if not ref.execution:  # Its submitter died as it started.
        ref.execution = seen.raw_info.first_run_id
        if await seen.memo_value(wire.INVOCATION_KEY, "") == ref.invocation:
            return True
        ref.execution = ""
        return False
    following, reader = "", parts.MemoReader()
    events = await _events_after_cursor(client, ref) if seen.history_length > ref.cursor else []
    for event in events:
        memo = event.workflow_properties_modified_event_attributes.upserted_memo.fields
        if wire.EVENTS_KEY in memo:
            (data,) = await client.data_converter.decode([memo[wire.EVENTS_KEY]], [bytes])
            if text := reader.add(data):
                found.batches.append(wire.decode_batch(text))
                ref.cursor = event.event_id
        following = event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
    if following:
        ref.execution, ref.cursor = following, 0
        return True
    found.running = seen.status == WorkflowExecutionStatus.RUNNING
    found.failure = failures.task_failure(events) if found.running and _is_stuck(seen) else ""
    found.end_reason = failures.end_reason(events)
    for activity in seen.raw_description.pending_activities:
        if beat := await client.data_converter.decode(activity.heartbeat_details.payloads):
            found.actions[beat[0]] = beat[1]
    return False


async def _events_after_cursor(client: Client, ref: WorkflowRef) -> list[HistoryEvent]:
    """Read from the end, so that a poll costs only what is new."""
    asked = api.GetWorkflowExecutionHistoryReverseRequest(
        namespace=client.namespace,
        execution=WorkflowExecution(workflow_id=ref.workflow_id, run_id=ref.execution),
        maximum_page_size=50,
    )
    events: list[HistoryEvent] = []
    while True:
        page = await client.workflow_service.get_workflow_execution_history_reverse(
            asked, retry=True
        )
        events += page.history.events
        if not page.next_page_token or (events and events[-1].event_id <= ref.cursor):
            return [event for event in reversed(events) if event.event_id > ref.cursor]
        asked.next_page_token = page.next_page_token
