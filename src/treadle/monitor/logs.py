"""A step's log, a piece at a time, with the agents' JSON events put into words."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from treadle.agents.json_object import JsonObject
from treadle.agents.transcript import describe
from treadle.core.text import inert
from treadle.monitor.records import Log, LogLine

MOST_BYTES = 512 << 10
MOST_LINES = 1000
LONGEST_LINE = 4000
LONGEST_OUTPUT = 600
_BOOKKEEPING = frozenset(
    {"system", "rate_limit_event", "stream_event", "init", "step_start", "step_finish"}
    | {"thread.started", "turn.started", "turn.completed", "item.updated"}
)


class LogFile(NamedTuple):
    path: Path
    growing: bool
    events: bool
    """It may hold an agent's events. A gate's JSON is only output."""


def read(log: LogFile, after: int) -> Log:
    """What follows the offset `after`, or the end of that if it is too much."""
    try:
        with log.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = max(min(after, size), size - MOST_BYTES)
            file.seek(start)
            data = file.read(size - start)
    except FileNotFoundError:
        why = (
            "Nothing has been written here yet. On Temporal, the log is on the worker."
            if log.growing
            else "This log is not on this machine."
        )
        return Log((), after, note=why)
    if log.growing and (b"\n" in data or start <= after):
        data = data[: data.rfind(b"\n") + 1]  # Half an event cannot be read.
    raw = data.removesuffix(b"\n").split(b"\n") if data else []
    if start > after and len(raw) > 1:
        del raw[0]
    lines = [_capped(line) for one in raw[-MOST_LINES:] for line in _told(one, log.events)]
    return Log(tuple(lines), start + len(data), cut=start > after or len(raw) > MOST_LINES)


def _capped(line: LogLine) -> LogLine:
    most = LONGEST_OUTPUT if line.kind == "output" else LONGEST_LINE
    more = len(line.text) - most
    rest = f" … ({more:,} more characters)" if more > 0 else ""
    return LogLine(line.kind, inert(line.text[:most]).rstrip() + rest)


def _told(raw: bytes, events: bool) -> list[LogLine]:
    # A progress bar redraws its line; the last drawing is what a terminal would show.
    plain = LogLine("text", raw.rstrip(b"\r").rpartition(b"\r")[2].decode(errors="replace"))
    if not (events and raw.startswith(b"{") and (event := JsonObject.parse(raw))):
        return [plain]
    if event.text("type") in _BOOKKEEPING:
        return []
    found = list(_lines(event.text("type"), event))
    return [line for line in found if line.text.strip()] if found else [plain]


def _lines(kind: str, event: JsonObject) -> Iterator[LogLine]:
    """Nothing for an event of an unknown kind. No two agents use one kind in conflicting ways."""
    problem = event.text("error.data.message") or event.text("error.message") or event.text("error")
    match kind:
        case "assistant" | "user":  # claude
            yield LogLine("text", "")
            yield from map(_block, event.each("message.content"))
        case "item.started" | "item.completed":  # codex
            yield _item(event.at("item"), begins=kind == "item.started")
        case "tool_call":  # cursor
            yield LogLine("action", _call(event) if event.text("subtype") == "started" else "")
        case "message":  # gemini
            yield LogLine("message", event.text("content") * (event.text("role") == "assistant"))
        case "tool_use" if event.get("tool_name"):
            yield LogLine("action", describe(event.text("tool_name"), event.at("parameters")))
        case "tool_result":
            yield LogLine("error", problem) if problem else LogLine("output", event.text("output"))
        case "tool_use":  # opencode
            yield LogLine("action", describe(event.text("part.tool"), event.at("part.state.input")))
            yield LogLine("output", event.text("part.state.output"))
            yield LogLine("error", event.text("part.state.error"))
        case "text" if event.get("part"):
            yield LogLine("message", event.text("part.text"))
        case "result":
            failed = problem or event.get("is_error")
            yield LogLine("error" if failed else "result", problem or event.text("result"))
        case "error" | "turn.failed" if problem or event.text("message"):
            yield LogLine("error", problem or event.text("message"))


def _block(block: JsonObject) -> LogLine:
    match block.text("type"):
        case "tool_use":
            return LogLine("action", describe(block.text("name"), block.at("input")))
        case "tool_result":
            parts = (part.text("text") for part in block.each("content"))
            text = block.text("content") or "\n".join(parts)
            return LogLine("error" if block.get("is_error") else "output", text)
    return LogLine("message", block.text("text"))


def _call(event: JsonObject) -> str:
    calls = event.get("tool_call")
    name = next((k for k in calls if k.endswith("ToolCall")), "") if isinstance(calls, dict) else ""
    return describe(name.removesuffix("ToolCall"), event.at("tool_call").at(name).at("args"))


def _item(item: JsonObject, *, begins: bool) -> LogLine:
    if item.text("type") == "error":
        return LogLine("error", item.text("message"))
    if item.get("text"):
        return LogLine("message", "" if begins else item.text("text"))
    if not begins:
        return LogLine("output", item.text("aggregated_output"))
    paths = ", ".join(change.text("path") for change in item.each("changes"))
    return LogLine(
        "action", f"edit: {paths}" if paths else describe(item.text("tool") or "run", item)
    )
