"""This module reads a step's log in pieces for the dashboard, and puts agents' events into words.

The log holds the raw output of the step's processes. Each agent decodes its own events, so nothing
here depends on the format of any CLI.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from treadle.agents import TABLE
from treadle.agents.entries import Entry
from treadle.agents.json_object import JsonObject
from treadle.core.text import printable
from treadle.monitor.records import Log, LogLine

MAX_BYTES = 512 << 10
MAX_LINES = 1000
LONGEST_LINE = 4000
LONGEST_OUTPUT = 600
"""A tool's output is shortened more than other lines, because there is so much of it."""
_SHARED = "An earlier release of Treadle wrote the output of several attempts to this log."


class LogFile(NamedTuple):
    path: Path
    growing: bool
    """The step is still running."""
    events: bool
    """The log may hold an agent's events. JSON that a gate prints is ordinary output."""
    shared: bool = False
    """Several attempts have written to the file."""


def read(log: LogFile, after: int) -> Log:
    """Return the lines that follow the byte offset `after`, or only the last if they are many."""
    try:
        with log.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = max(min(after, size), size - MAX_BYTES)
            file.seek(start)
            data = file.read(size - start)
    except FileNotFoundError:
        return Log((), after, note=_why_missing(log))
    skipped_bytes = start > after
    if log.growing and (b"\n" in data or not skipped_bytes):
        data = data[: data.rfind(b"\n") + 1]  # An unfinished line is left for the next request.
    raw_lines = data.removesuffix(b"\n").split(b"\n") if data else []
    if skipped_bytes and len(raw_lines) > 1:
        del raw_lines[0]  # The start of this line was skipped.
    parts = (part for raw in raw_lines[-MAX_LINES:] for part in _decode(raw, log.events))
    lines = list(map(_shorten, _joined(parts)))
    cut = skipped_bytes or len(raw_lines) > MAX_LINES
    return Log(tuple(lines), start + len(data), cut, note=_SHARED if log.shared else None)


def _why_missing(log: LogFile) -> str:
    if log.growing:
        return "Nothing has been written here yet. On Temporal, the log is on the worker."
    return "This log is not on this machine."


def _decode(raw: bytes, may_be_event: bool) -> Iterable[Entry | LogLine]:
    """Return what to show for one line of the file."""
    if may_be_event and raw.startswith(b"{"):
        event = JsonObject.parse(raw)
        entries = _entries(event) if event else None
        if entries is not None:
            return entries
    # A progress bar redraws its line. A terminal would show only the last version.
    last_version = raw.rstrip(b"\r").rpartition(b"\r")[2]
    return [LogLine("text", last_version.decode(errors="replace"))]


def _entries(event: JsonObject) -> list[Entry] | None:
    """Return the entries to show for an event, or None if no agent recognises it.

    One log can hold the output of several agents, or of a runner that starts one. So every agent
    is tried, and the first that finds some text in the event is used.
    """
    recognised = False
    for agent in TABLE:
        transcript = agent.transcript
        kind = event.text(transcript.type_field)
        entries = list(transcript.decode(kind, event))
        if with_text := [entry for entry in entries if entry.kind == "piece" or entry.text.strip()]:
            return with_text
        if entries or kind in transcript.quiet_types:
            recognised = True
    return [] if recognised else None


def _joined(parts: Iterable[Entry | LogLine]) -> Iterator[LogLine]:
    """Yield one line for a message that came in pieces, and one for each tool call."""
    for (kind, call_id), group in groupby(parts, lambda p: (p.kind, getattr(p, "call_id", ""))):
        texts = [part.text for part in group]
        if kind != "piece":
            yield from (LogLine(kind, text) for text in (texts[-1:] if call_id else texts))
        elif message := "".join(texts).strip():
            yield LogLine("message", message)


def _shorten(line: LogLine) -> LogLine:
    """Cut the line to its limit, and remove anything that a terminal would act on."""
    limit = LONGEST_OUTPUT if line.kind == "output" else LONGEST_LINE
    text = printable(line.text[:limit]).rstrip()
    if len(line.text) > limit:
        text += f" … ({len(line.text) - limit:,} more characters)"
    return LogLine(line.kind, text)
