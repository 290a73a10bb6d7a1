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
_TITLE = re.compile(r"(#+) .*|(\*\*)[^*]+\*\*:?\s*")
_STATUS_WORD = re.compile(r"\W*(?:completed|blocked|failed)(?![^\W_])", re.IGNORECASE)
# The status is a sentence's subject in "status: failed is stored".
_SUBJECT = re.compile(r"\W*\w+[`*_\"']* (?:now )?(?:is|are|means|gets|becomes|shows|triggers)\b")
_CODE_SPAN = re.compile(r"`status: \w+` +\w", re.IGNORECASE)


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


@dataclass(frozen=True)
class Field:
    first: Line
    lines: list[str]
    nested: bool
    """It is a list item under another field, so it may only be part of that field's text."""

    @property
    def name(self) -> str:
        return self.first.name

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()

    @property
    def value(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def below(self) -> list[str]:
        return self.text.split("\n")[1:]


def report_fields(message: str) -> tuple[list[str], list[Field]]:
    """Return the lines before the first field that are not blank, and the fields."""
    before: list[str] = []
    fields: list[Field] = []
    outer: Line | None = None
    for line in _lines(message):
        parent = outer if outer and _is_under(line, outer) else None
        if line.name and not _is_only_text(line, parent):
            fields.append(Field(line, [line.value], nested=parent is not None))
            outer = parent or line
        elif fields:
            fields[-1].lines.append(line.text)
        elif line.text.strip():
            before.append(line.text)
    return before, fields


def is_final_report(message: str, before: list[str], fields: list[Field]) -> bool:
    """Tell whether the fields speak for the whole message, and not for a step or a quoted file."""
    names = [each.name for each in fields if not each.nested]
    after = [line for each in fields for line in each.below]
    if not names or len(names) != len(set(names)) or _levels(before) & _levels(after):
        return False
    first, last = fields[0].first, fields[-1]
    described = {"summary", "verification"}.intersection(names)
    if not described:
        set_off = first.depth > 1 or message.rstrip().endswith(("```", "~~~"))
        quoted = bool(before) and (set_off or before[-1].rstrip(" *_").endswith(":"))
        return not quoted and not any(each.below for each in fields)
    if last.name == "status":
        return not last.below
    opens = not before and first.layout != "table"
    return opens or len(described) == 2 or _is_all_its_own(last)


def _is_all_its_own(field: Field) -> bool:
    """Tell whether the lines below a field surely belong to it."""
    if field.first.layout == "heading" and _TITLE.fullmatch(field.first.text):
        return True
    return all(Line(text).depth > field.first.depth for text in field.below if text.strip())


def _levels(texts: list[str]) -> set[str]:
    """Return the kinds of heading. One kind on both sides of a field puts it in a section."""
    return {found[1] or found[2] for text in texts if (found := _TITLE.fullmatch(text))}


def _is_under(line: Line, outer: Line) -> bool:
    if outer.name == "status":
        return line.name == "status" and line.depth > outer.depth
    return line.depth > outer.depth or (line.layout == "table" and outer.layout != "table")


def _is_only_text(line: Line, parent: Line | None) -> bool:
    """Tell whether a line that looks like a field surely describes the work instead."""
    if line.layout == "table":
        return parent is not None
    if line.name != "status" or line.layout == "heading":
        return False
    if parent and (_CODE_SPAN.search(line.text) or not _STATUS_WORD.match(line.value)):
        return True
    return bool(line.depth and _SUBJECT.match(line.value))


def _lines(message: str) -> list[Line]:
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
