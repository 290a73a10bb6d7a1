"""Finding the fields of an agent's report, whether it wrote them as lines, headings or a table."""

import re
from dataclasses import dataclass
from typing import Literal

from treadle.core.text import own_lines

LINE_LIMIT = 8000
_DECORATION = r"[\s*_`]*+"
_NAMES = r"status|summary|verification|follow[- ]?ups?|changed files|commit hash"
_FIELD = re.compile(
    rf"^[ \t]*(?:#+|[-*+•]|\d+[.)])?{_DECORATION}({_NAMES}){_DECORATION}:(?:[*_]+(?=\s|$))?(.*)$",
    re.IGNORECASE,
)
_HEADING = re.compile(rf"(?:#+|\*\*|__){_DECORATION}({_NAMES})[\s*_`#]*", re.IGNORECASE)
_CELL = re.compile(rf"{_DECORATION}({_NAMES})[\s*_`:]*", re.IGNORECASE)
_TASK_CELL = re.compile(r"\W*(?:task|id|title)\W*", re.IGNORECASE)
_TABLE_RULE = re.compile(r"\s*:?-+:?\s*")
_INDENT = re.compile(r"([ \t]*)((?:[-*+•]|\d+[.)])\s)?")


@dataclass(frozen=True)
class Line:
    text: str
    name: str = ""
    """The field that the line begins, in lower case. It is empty for any other line."""
    value: str = ""
    layout: Literal["line", "heading", "table"] = "line"

    @property
    def depth(self) -> int:
        """This grows with the line's indentation, and with a bullet."""
        found = _INDENT.match(self.text)
        assert found
        return 2 * len(found[1].expandtabs(4)) + bool(found[2])


def report_lines(message: str) -> list[Line]:
    """Return the message's lines, without the statuses that it only quotes in a code fence."""
    texts = own_lines(message, lambda text: _line(text).name == "status")
    lines: list[Line] = []
    place = 0
    while place < len(texts):
        if columns := _columns(texts[place : place + 4]):
            lines += columns
            place += 3
            continue
        if not (lines and lines[-1].layout == "table" and _is_table_rule(texts[place])):
            lines.append(_line(texts[place]))
        place += 1
    return lines


def _line(text: str) -> Line:
    if ":" in text[:60] and (found := _FIELD.match(text[:LINE_LIMIT])):
        return Line(text, _name(found[1]), found[2], "line" if found[2].strip() else "heading")
    if found := _HEADING.fullmatch(text.strip()):
        return Line(text, _name(found[1]), layout="heading")
    cells = _cells(text)
    if len(cells) >= 2 and (found := _CELL.fullmatch(cells[0])):
        return Line(text, _name(found[1]), "|".join(cells[1:]).strip(), "table")
    return Line(text)


def _columns(texts: list[str]) -> list[Line]:
    """Read a table that has the fields as columns and one row.

    A table with more rows or other columns describes parts of the work, and is no report.
    """
    if len(texts) < 3 or not _is_table_rule(texts[1]) or any(map(_cells, texts[3:])):
        return []
    header, row = _cells(texts[0]), _cells(texts[2])
    if len(header) != len(row):
        return []
    lines = []
    for title, value in zip(header, row, strict=True):
        if found := _CELL.fullmatch(title):
            lines.append(Line(f"{title.strip()}: {value}", _name(found[1]), value, "table"))
        elif not _TASK_CELL.fullmatch(title):
            return []
    return lines


def _cells(text: str) -> list[str]:
    row = text[:LINE_LIMIT].strip()
    return row[1:].removesuffix("|").split("|") if row.startswith("|") else []


def _is_table_rule(text: str) -> bool:
    cells = _cells(text)
    return bool(cells) and all(map(_TABLE_RULE.fullmatch, cells))


def _name(written: str) -> str:
    name = written.lower()
    return "follow-up" if name.startswith("follow") else name
