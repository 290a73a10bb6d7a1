"""This module makes the calls to a Temporal server that start, stop and read a run's workflow.

Apart from `connect`, each public function blocks, and opens a connection of its own. It raises
`Unreachable` if the server does not answer.
"""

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
from treadle.core.events import AnyEvent, Stopping
from treadle.core.results import Result
from treadle.engines.temporal import failures, parts, wire
from treadle.system.stop_flag import StopFlag
from treadle.system.stopwatch import Stopwatch

TIMEOUT_SECONDS = 10.0
_UNSTARTED_HISTORY_LENGTH = 4
"""A workflow that no worker has taken up has at most this many events in its history."""
_POLLER_SECONDS = 70
"""A live worker asks for work at least this often."""
Value = TypeVar("Value")


class Unreachable(TreadleError):
    """The server cannot be reached, or did not answer in time."""


class WorkflowRef(Struct):
    """This is stored with a run. It names the run's workflow, and how far that has been read."""

    address: str
    workflow_id: str
    invocation: str = msgspec.field(name="stint")  # The stored key must stay as it is.
    """This random text tells one start of the run from others under the same workflow id."""
    events_before: int = msgspec.field(name="before")
    """The journal held this many events of the run when the workflow started."""
    execution: str = ""
    """This is Temporal's run id for the execution that is being read. A long run has several."""
    cursor: int = 0
    """The history of that execution has been read up to the event with this id."""


@dataclass
class Update:
    """This is what one poll of a workflow has found."""

    running: bool = False
    batches: list[wire.Batch] = field(default_factory=list)
    actions: dict[str, str] = field(default_factory=dict)
    """Each task maps to a line with its worker's name and latest action."""
    failure: str = ""
    """If the workflow's task fails each time that it is tried, this says why."""
    end_reason: str = ""
    """If the workflow was terminated or has failed, this says why."""


async def connect(address: str, identity: str | None = None) -> Client:
    """Connect to the server. The namespace, TLS and API key come from the SDK's settings."""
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
    """Return a runtime that logs only errors. The default one warns of every poll that fails."""
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="ERROR")))


def _unreachable(address: str, error: Exception) -> Unreachable:
    cause = str(error)[:300] or "no answer"
    if "refused" in str(error):
        cause = "connection refused"
    return Unreachable(
        f"Temporal at {address} cannot be reached: {cause}",
        "Check --temporal, the server, and the TEMPORAL_* variables.",
    )


def _call(
    address: str,
    action: Callable[[Client], Awaitable[Value]],
    limit: float | None = TIMEOUT_SECONDS,
) -> Value:
    """Connect, and return the result of `action`, which may take up to `limit` seconds."""

    async def connected() -> Value:
        client = await connect(address)
        try:
            return await asyncio.wait_for(action(client), limit)
        except (RPCError, TimeoutError) as error:
            raise _unreachable(address, error) from error

    return asyncio.run(connected())


async def polling_workers(client: Client, queue: str) -> list[str]:
    """Return the identities of the workers that the server sees on the queue."""
    request = api.DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=wire.agent_queue(queue)),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    pollers = (await client.workflow_service.describe_task_queue(request, retry=True)).pollers
    since = time.time() - _POLLER_SECONDS
    return [poller.identity for poller in pollers if poller.last_access_time.seconds > since]


def capacity(address: str, queue: str) -> int:
    """Return how many tasks the workers that now serve the queue can take at once."""

    async def count(client: Client) -> int:
        # A worker's identity ends in "*" and its number of slots.
        slots = [identity.rpartition("*")[2] for identity in await polling_workers(client, queue)]
        return sum(int(number) for number in slots if number.isdecimal())

    return _call(address, count)


def running_run_id(address: str, workflow_id: str) -> str:
    """Return the id of the run that is at work under `workflow_id`, or an empty string."""

    async def describe(client: Client) -> str:
        try:
            description = await client.get_workflow_handle(workflow_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return ""
        running = description.status == WorkflowExecutionStatus.RUNNING
        return str(await description.memo_value(wire.RUN_ID_KEY, "?")) if running else ""

    return _call(address, describe)


def try_gates(
    address: str, queue: str, name: str, data: bytes, stop_flag: StopFlag
) -> Result | None:
    """Have a worker run the gates. Return None if no worker takes that up."""

    async def wait(client: Client) -> Result | None:
        result: Result | None
        handle = await client.start_workflow(
            wire.TRIAL_WORKFLOW, data, id=name, task_queue=queue, result_type=bytes
        )
        completion, stopwatch = asyncio.ensure_future(handle.result()), Stopwatch()
        while not (await asyncio.wait([completion], timeout=0.1))[0]:
            if stop_flag:
                await handle.cancel()
                return Result("halt")
            if stopwatch.read() < TIMEOUT_SECONDS:
                continue
            stopwatch, description = Stopwatch(), await handle.describe()
            failure = failures.task_failure((await handle.fetch_history()).events)
            if failure and _is_stuck(description):
                result = Result("pause", f"no worker could try the gates: {failure}")
            elif not failure and description.history_length <= _UNSTARTED_HISTORY_LENGTH:
                result = None
            else:
                continue
            completion.cancel()
            await handle.terminate()
            return result
        try:
            return wire.unpack(completion.result(), list[Result])[0]
        except WorkflowFailureError as error:
            return Result("pause", f"no worker could try the gates: {error.cause}")

    return _call(address, wait, None)


def _is_stuck(description: WorkflowExecutionDescription) -> bool:
    return description.raw_description.pending_workflow_task.attempt >= failures.STUCK_AT_ATTEMPT


async def _pack_within_limits(client: Client, workflow_input: wire.WorkflowInput) -> bytes:
    """Pack the input for the size limits that the server reports. An older server reports none."""
    request = api.DescribeNamespaceRequest(namespace=client.namespace)
    namespace = await client.workflow_service.describe_namespace(request, retry=True)
    limits = MessageToDict(namespace.namespace_info).get("limits", {})
    # A quarter of each limit is left free as a margin.
    payload, memo = (
        min(int(limits.get(name, 2 * wire.LARGEST_PAYLOAD)) * 3 // 4, wire.LARGEST_PAYLOAD)
        for name in ("blobSizeLimitError", "memoSizeLimitError")
    )
    workflow_input.payload_limit, workflow_input.memo_limit = payload, min(payload, memo)
    data = wire.pack_workflow_input(workflow_input)
    if len(data) > payload:
        raise TreadleError(
            f"{workflow_input.state.source_name} is too large for this Temporal server: it takes "
            f"{len(data):,} bytes, and there is room for {payload:,}",
            "Split the backlog, or raise the server's limit.blobSize.error.",
        )
    return data


def start(ref: WorkflowRef, queue: str, run_id: str, packed_input: bytes) -> None:
    """Start the run's workflow, and set `ref.execution`."""

    async def begin(client: Client) -> None:
        data = await _pack_within_limits(client, wire.unpack(packed_input, wire.WorkflowInput))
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


def stop(ref: WorkflowRef, stopping: Stopping) -> None:
    _signal(ref, wire.STOP_SIGNAL, stopping)


def send_event(ref: WorkflowRef, event: AnyEvent) -> bool:
    """Have the workflow record a person's event. Return False if it is not running."""
    return _signal(ref, wire.EVENT_SIGNAL, event)


def _signal(ref: WorkflowRef, name: str, event: AnyEvent) -> bool:
    """Signal the workflow, unless it has ended, or its id belongs to another start by now."""

    async def signal(client: Client) -> bool:
        handle = client.get_workflow_handle(ref.workflow_id)
        try:
            invocation = await (await handle.describe()).memo_value(wire.INVOCATION_KEY, "")
            if invocation != ref.invocation:
                return False
            await handle.signal(name, wire.pack(event))
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        return True

    return _call(ref.address, signal)


def terminate(ref: WorkflowRef, reason: str) -> None:
    """End a workflow that cannot answer a request to stop."""

    async def end(client: Client) -> None:
        handle = client.get_workflow_handle(ref.workflow_id, run_id=ref.execution)
        await handle.terminate(reason=reason)

    _call(ref.address, end)


def poll(ref: WorkflowRef) -> Update:
    """Return what has happened since the cursor in `ref`, and advance that cursor."""

    async def read(client: Client) -> Update:
        update = Update()
        try:
            while await _read_execution(client, ref, update):
                pass
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        return update

    return _call(ref.address, read, 60)


async def _read_execution(client: Client, ref: WorkflowRef, update: Update) -> bool:
    """Add one execution's new events to `update`. Return whether there is another to read."""
    handle = client.get_workflow_handle(ref.workflow_id, run_id=ref.execution or None)
    description = await handle.describe(rpc_timeout=timedelta(seconds=TIMEOUT_SECONDS))
    if not ref.execution:  # The submitter died before it could save the execution's id.
        ref.execution = description.raw_info.first_run_id
        if await description.memo_value(wire.INVOCATION_KEY, "") == ref.invocation:
            return True
        ref.execution = ""
        return False
    next_execution, reader = "", parts.MemoReader()
    events = []
    if description.history_length > ref.cursor:
        events = await _events_after_cursor(client, ref)
    for event in events:
        memo = event.workflow_properties_modified_event_attributes.upserted_memo.fields
        if wire.EVENTS_KEY in memo:
            (data,) = await client.data_converter.decode([memo[wire.EVENTS_KEY]], [bytes])
            if text := reader.add(data):
                update.batches.append(wire.decode_batch(text))
                ref.cursor = event.event_id
        continued = event.workflow_execution_continued_as_new_event_attributes
        next_execution = continued.new_execution_run_id
    if next_execution:
        ref.execution, ref.cursor = next_execution, 0
        return True
    update.running = description.status == WorkflowExecutionStatus.RUNNING
    if update.running and _is_stuck(description):
        update.failure = failures.task_failure(events)
    update.end_reason = failures.end_reason(events)
    for activity in description.raw_description.pending_activities:
        heartbeat = await client.data_converter.decode(activity.heartbeat_details.payloads)
        if heartbeat:  # It holds the task's id and its action.
            update.actions[heartbeat[0]] = heartbeat[1]
    return False


async def _events_after_cursor(client: Client, ref: WorkflowRef) -> list[HistoryEvent]:
    """Return the history's new events. It is read backwards, so a poll costs only what is new."""
    request = api.GetWorkflowExecutionHistoryReverseRequest(
        namespace=client.namespace,
        execution=WorkflowExecution(workflow_id=ref.workflow_id, run_id=ref.execution),
        maximum_page_size=50,
    )
    events: list[HistoryEvent] = []
    while True:
        page = await client.workflow_service.get_workflow_execution_history_reverse(
            request, retry=True
        )
        events += page.history.events
        if not page.next_page_token or (events and events[-1].event_id <= ref.cursor):
            return [event for event in reversed(events) if event.event_id > ref.cursor]
        request.next_page_token = page.next_page_token
