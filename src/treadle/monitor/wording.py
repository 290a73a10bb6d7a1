"""Treadle's errors are worded for the command line. This module words them for the dashboard."""

import re

from treadle.config.option_table import OPTIONS
from treadle.config.options import key_of

_FIELDS = {
    "source": "Backlog",
    "commit": "Commit",
    "runner": "Runner command",
    "agents": "Agent",
    "gates": "Gates",
    "yolo": "Yolo",
    "sandbox": "Sandbox",
    "attempts": "Attempts",
    "cooldown": "Cooldown",
    "timeout": "Time limit",
    "workers": "Workers",
    "budget": "Budget",
    "deadline": "Deadline",
    "max_tasks": "Task limit",
    "branch": "Branch",
    "mark": "Mark",
    "allow_red": "Allow red",
}
"""The dashboard's forms have a field with this label for each of these options."""
# These remedies point to a command for something that the page itself shows or does.
_REMEDIES = {
    r"(?:See|To see its progress|Watch it): treadle (?:jobs|runs|run)\b.*": "",
    r"For another backlog, pass --source\.|Leave out --prompt\.": "",
    r"For example: treadle run .*": "Choose both.",
    r"Run: treadle retry .*": "Press Retry.",
    r"To (?:have it \w+|reopen it|tell its agent more|correct it)\b.*: treadle .*": "",
    r"To end it: treadle runs stop .*": "To end it, press Stop.",
    r"To remove that option too, .*": "To remove that option too, untick it under More options.",
    r" \(--commit or --no-commit\)": "",
}
# This matches a quotation or a command, which must stay as it is, or else a flag.
_KEPT_OR_FLAG = re.compile(
    r"""`[^`]*`|"[^"]*"|'[^'\s][^']*'(?!\w)|\b(?:treadle|git|gh) [a-z].*?(?=\. |$)"""
    r"|(?:\b(?P<verb>[Pp]ass) )?(?<!\S)--(?P<flag>[a-z][a-z-]*)"
)


def split(text: str) -> tuple[str, str]:
    """Return the cause and the remedy in the text of an error, both worded for the page.

    Lines between the first and the remedy are a program's output, and stay as they are.
    """
    cause, separator, remedy = text.rpartition("\n  ")
    if not separator or "\n" in remedy:
        cause, remedy = text, ""
    first_line, newline, output = cause.partition("\n")
    return _reworded(first_line) + newline + output, _reworded(remedy).strip()


def for_page(text: str) -> str:
    """Return the text of an error, with its remedy, worded for the page."""
    return "\n  ".join(filter(None, split(text)))


def _reworded(line: str) -> str:
    for pattern, replacement in _REMEDIES.items():
        line = re.sub(pattern, replacement, line)
    return _KEPT_OR_FLAG.sub(_name_of_option, line)


def _name_of_option(match: re.Match[str]) -> str:
    key = key_of(match["flag"] or "")
    if key not in OPTIONS:
        return match[0]
    verb = {"Pass": "Set ", "pass": "set "}.get(match["verb"], "")
    return f"{verb}“{_FIELDS.get(key, key)}”"
