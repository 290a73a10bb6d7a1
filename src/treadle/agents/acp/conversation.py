"""This module takes an ACP agent through one turn, with the protocol's official SDK.

The SDK is asynchronous, but the process belongs to `supervise`, which is not. So the event loop
runs in short bursts from the supervisor's callbacks, and the SDK gets a transport that leads to
the supervisor's pipes.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from treadle.agents.acp.permissions import Grants, is_granted
from treadle.agents.acp.transcript import NO_SESSION, AcpTranscript, error_text, fault_of_error
from treadle.agents.faults import Fault
from treadle.agents.json_object import JsonObject
from treadle.core.text import join_names, one_line, replace_undecodable
from treadle.system.pipes import OpenInput
from treadle.system.stopwatch import Stopwatch

OPENING_SECONDS = 120.0
"""A program that has no session by then is waiting for a person. npx may download it first."""
REPLAY_SECONDS = 0.3
"""An agent may go on replaying a session after it has loaded it, until it is silent this long."""
_OPTION_KINDS = ("allow_once", "allow_always", "reject_once", "reject_always")
_T = TypeVar("_T")
_BURST = 20
"""A message needs fewer passes of the event loop than this. The next burst would do the rest."""

# Without a handler, the SDK would print a traceback for each message that it finds malformed.
logging.getLogger("acp").addHandler(logging.NullHandler())


class _Refused(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class _Transport:
    """The SDK sends and receives whole messages through this."""

    def __init__(self, stdin: OpenInput) -> None:
        self._stdin = stdin
        self.last_request_id: object = None
        self.received: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def send(self, message: dict[str, Any]) -> None:
        if "method" in message:
            self.last_request_id = message.get("id", self.last_request_id)
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any]:
        return await self.received.get()

    async def close(self) -> None:
        self._stdin.close()


class Conversation:
    """Give `stdin`, `on_line` and `advance` to `supervise`, and call `close` afterwards."""

    def __init__(self, transcript: AcpTranscript, session: str, model: str, grants: Grants) -> None:
        """`session` is the one to resume, and `model` the one to select. Either may be empty."""
        self._transcript = transcript
        self._model = model
        self._grants = grants
        self._prompted_session: str | None = None
        self._is_cancelled = False
        self._stopwatch = Stopwatch()
        self._last_line_at = 0.0
        self.stdin = OpenInput(on_interrupt=self._cancel)
        self._transport = _Transport(self.stdin)
        self._loop = asyncio.new_event_loop()
        self._thread = ThreadPoolExecutor(1)
        self._agent = self._run(self._connect())
        self._turn = self._loop.create_task(self._take_turn(session))

    def on_line(self, line: bytes) -> None:
        self._last_line_at = self._stopwatch.read()
        self._transcript.on_stdout(line)
        # The transcript alone reads the notifications, which have neither of these.
        message = JsonObject.parse(line) if b'"id"' in line or b'"error"' in line else None
        if message and message.text("jsonrpc"):
            for_sdk = _for_sdk(message, self._transport.last_request_id)
            if for_sdk.get("id") is not None:
                self._transport.received.put_nowait(for_sdk)
                self.advance()

    def advance(self) -> None:
        """Let the SDK and the turn do whatever they can do now."""
        self._run(_burst())
        if self._turn.done():
            self._turn.result()  # An unexpected exception must not go unseen.
        if self._stopwatch.read() > OPENING_SECONDS and self._prompted_session is None:
            self._transcript.gave_up = True

    def close(self) -> None:
        self._turn.cancel()
        self._run(asyncio.wait([self._turn]))
        self._run(self._agent.close())
        self._loop.close()
        self._thread.shutdown()

    def _run(self, work: Awaitable[_T]) -> _T:
        """Wait for the loop in another thread, as the caller's may have a loop of its own."""
        return self._thread.submit(self._loop.run_until_complete, work).result()

    async def _connect(self) -> acp.core.ClientSideConnection:
        # The SDK answers "method not found" for each method of a client that this class lacks.
        return acp.connect_to_agent(cast(acp.Client, self), self._transport)

    async def _take_turn(self, earlier_session: str) -> None:
        transcript, fault = self._transcript, None
        try:
            can_load = await self._initialize()
            session, options = await self._open_session(earlier_session)
            transcript.session = session if can_load else ""
            if self._model:
                await self._select_model(session, options)
            self._prompted_session = session
            transcript.begin_turn(session)
            text = replace_undecodable(transcript.call.prompt)
            await self._agent.prompt(session, [schema.TextContentBlock(type="text", text=text)])
        except _Refused as refused:
            fault = refused.fault
        except acp.RequestError as error:
            fault = fault_of_error(error.code, str(error))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, ("result", *first["loc"])))
            state = "is missing" if first["type"] == "missing" else "is not valid"
            detail = f"its {one_line(field, 100)} {state}"
            fault = Fault("other", f"an answer does not follow the protocol: {detail}")
        if fault and fault.kind == "other" and transcript.fault and self._prompted_session is None:
            fault = Fault("setup", f"{transcript.fault.cause}: {fault.cause}")
        if not transcript.finished:  # The transcript itself reads the end of a turn.
            transcript.finish(fault or Fault("other", "the turn ended without a reason"))
        self.stdin.close()

    async def _initialize(self) -> bool:
        """Agree on the protocol's version, and return whether the agent can load a session."""
        client = schema.Implementation(name="treadle", version=version("treadle"))
        answer = await self._agent.initialize(acp.PROTOCOL_VERSION, client_info=client)
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            versions = f"{answer.protocol_version}, and Treadle {acp.PROTOCOL_VERSION}"
            raise _Refused(Fault("setup", f"it speaks the protocol's version {versions}"))
        self._transcript.fault = Fault("setup", NO_SESSION)
        return bool(answer.agent_capabilities and answer.agent_capabilities.load_session)

    async def _open_session(self, session: str) -> tuple[str, list[Any]]:
        """Load `session`, or start a new one. Return its id and its options."""
        folder = str(self._transcript.call.spec.cwd.absolute())
        if not session:
            new = await self._agent.new_session(folder)
            return new.session_id, new.config_options or []
        loaded = await self._agent.load_session(folder, session)
        while self._stopwatch.read() - self._last_line_at < REPLAY_SECONDS:
            await asyncio.sleep(0.05)
        return session, loaded.config_options or []

    async def _select_model(self, session: str, options: list[Any]) -> None:
        offered = []
        for option in options:
            if option.category != "model" or option.type != "select":
                continue
            # The choices may be in groups.
            for choice in (c for each in option.options for c in getattr(each, "options", [each])):
                if self._model in (choice.value, choice.name):
                    await self._agent.set_config_option(option.id, session, choice.value)
                    return
                offered.append(choice.value)
        known = f"offers only {join_names(offered, 10)}" if offered else "offers no choice of model"
        raise _Refused(Fault("model", f'the model is to be "{self._model}", but the agent {known}'))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **meta: Any,
    ) -> schema.RequestPermissionResponse:
        """Answer the agent. The SDK calls this method by its name."""
        known = self._transcript.tool_call(tool_call.tool_call_id)
        if self._is_cancelled:
            return _outcome(None)
        if is_granted(self._grants, tool_call.kind or known.kind):
            # An agent may save a lasting answer in its settings, so that is the last choice.
            if chosen := _first(options, "allow_once") or _first(options, "allow_always"):
                return _outcome(chosen)
            self._transcript.record_denial(known.action, "the agent offered no way to allow it")
        else:
            self._transcript.record_denial(known.action, "grant it with --yolo")
        return _outcome(_first(options, "reject_once"))

    def _cancel(self) -> None:
        """Ask the agent to stop, so that it can end its commands and save the conversation."""
        if self._prompted_session is None:
            self.stdin.close()
            return
        self._is_cancelled = True
        self._run(self._agent.cancel(self._prompted_session))


def _for_sdk(message: JsonObject, last_request_id: object) -> dict[str, Any]:
    """Return the message without those departures from the protocol that have a clear meaning."""
    fields = dict(message.as_dict())
    if message.get("error") and not message.get("method"):
        # Treadle has one request open at a time, so an error without an id answers that one.
        request_id = last_request_id if message.get("id") is None else message.get("id")
        error = {"code": message.get("error.code"), "message": error_text(message)}
        return {"id": request_id, "error": error}
    if offered := message.each("params.options"):
        known = [each.as_dict() for each in offered if each.text("kind") in _OPTION_KINDS]
        fields["params"] = {**message.at("params").as_dict(), "options": known}
    return fields


async def _burst() -> None:
    for _ in range(_BURST):
        await asyncio.sleep(0)


def _first(options: list[schema.PermissionOption], kind: str) -> schema.PermissionOption | None:
    return next((option for option in options if option.kind == kind), None)


def _outcome(chosen: schema.PermissionOption | None) -> schema.RequestPermissionResponse:
    if chosen is None:
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
    selected = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
    return schema.RequestPermissionResponse(outcome=selected)
