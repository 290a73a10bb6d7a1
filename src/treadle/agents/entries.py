"""This module defines entries, which say what an agent did in terms that every CLI shares.

Each agent decodes its own events into entries, in `Transcript.decode`. The live activity line and
the dashboard's log page both show entries, so neither needs to know any CLI's format.
"""

from typing import Literal, NamedTuple

from treadle.agents.json_object import JsonObject
from treadle.core.text import one_line

_MAIN_ARGUMENTS = (
    "command",
    "file_path",
    "filePath",
    "pattern",
    "path",
    "url",
    "query",
    "description",
)


class Entry(NamedTuple):
    """An entry is one thing that an agent reported. One without text is not shown.

    message  The model wrote this text.
    piece    The model wrote this text, which continues any piece just before it.
    action   The model called a tool.
    output   A tool returned this text.
    result   The turn ended with this final message.
    error    A tool, a request or the whole turn failed.
    """

    kind: Literal["message", "piece", "action", "output", "result", "error"]
    text: str
    call_id: str = ""
    """An agent that reports one tool call several times gives its id with each action."""


def tool_call(tool: str, arguments: JsonObject) -> Entry:
    """Return an action that names the tool and its main argument, such as "Bash: make test"."""
    for name in _MAIN_ARGUMENTS:
        if argument := arguments.text(name):
            return Entry("action", one_line(f"{tool}: {argument}", 120))
    return Entry("action", one_line(tool, 120))


def turn_result(event: JsonObject) -> Entry:
    """Return the entry for an event of type `result`, which several CLIs print alike."""
    error = error_message(event)
    if error or event.get("is_error"):
        return Entry("error", error or event.text("result"))
    return Entry("result", event.text("result"))


def error_message(event: JsonObject) -> str:
    """Return the text of the event's `error` field, which may be a string or an object."""
    return event.text("error.data.message") or event.text("error.message") or event.text("error")
