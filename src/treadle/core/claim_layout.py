"""This module finds the fields of an agent's report, written as lines, headings or a table.

The prompt asks an agent to end with fields such as "status: completed" and "summary: ...". Agents
lay these out in many ways, and the same words also occur in the files that they quote and in their
notes on single steps. This module works out the layout, and `treadle.core.claim` decides what the
values mean.
"""

import re
from dataclasses import dataclass
from typing import Literal

from treadle.core.text import unquoted_lines

LINE_LIMIT = 8000
"""Only this many characters of a line are searched for a field."""
_DECORATION = r"[\s*_`]*+"
_MAIN_NAMES = r"status|summary|verification|follow[- ]?ups?|changed files|commit hash"
_OPTIONAL_NAMES = r"questions?|notes|commit(?: subject| message)?"
_NAMES = rf"{_MAIN_NAMES}|{_OPTIONAL_NAMES}"
OPTIONAL_FIELDS = ("question", "notes", "commit")
"""These words are common in prose, so they begin a field only within a report."""
_OTHER_SPELLINGS = {"questions": "question", "commit subject": "commit", "commit message": "commit"}
# This matches "name: value", also after a bullet, a number or "#", and with Markdown emphasis.
_FIELD_LINE = re.compile(
    rf"^[ \t]*(?:#+|[-*+•]|\d+[.)])?{_DECORATION}({_NAMES}){_DECORATION}:(?:[*_]+(?=\s|$))?(.*)$",
    re.IGNORECASE,
)
# This matches a name that is a heading, such as "## Status" or "**Summary**".
_FIELD_HEADING = re.compile(rf"(?:#+|\*\*|__){_DECORATION}({_NAMES})[\s*_`#]*", re.IGNORECASE)
# These match the cells of a table: a field's name, the title of a column that names the task,
# and the ":---" below a title.
_FIELD_CELL = re.compile(rf"{_DECORATION}({_NAMES})[\s*_`:]*", re.IGNORECASE)
_TASK_CELL = re.compile(r"\W*(?:task|id|title)\W*", re.IGNORECASE)
_TABLE_RULE = re.compile(r"\s*:?-+:?\s*")
# This captures a line's indentation, and its bullet or number if it has one.
_INDENT = re.compile(r"([ \t]*)((?:[-*+•]|\d+[.)])\s)?")
# This captures the style of a heading: "##" in "## Step 1", or "**" in "**Step 1**".
_ANY_HEADING = re.compile(r"(#+) .*|(\*\*)[^*]+\*\*:?\s*")
_STATUS_WORD = re.compile(r"\W*(?:completed|blocked|failed)(?![^\W_])", re.IGNORECASE)
# The status is a sentence's subject in "status: failed is stored".
_STATUS_AS_SUBJECT = re.compile(
    r"\W*\w+[`*_\"']* (?:now )?(?:is|are|means|gets|becomes|shows|triggers)\b"
)
# The status is only mentioned in "`status: failed` now shows in red".
_STATUS_IN_CODE_SPAN = re.compile(r"`status: \w+` +\w", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    """This is one line of the message, with the field that it begins, if it begins one."""

    text: str
    name: str = ""
    """This is the field's name in lower case. It is empty if the line begins no field."""
    value: str = ""
    layout: Literal["line", "heading", "table"] = "line"

    @property
    def depth(self) -> int:
        """Return a number that grows with the line's indentation, and by one with a bullet."""
        match = _INDENT.match(self.text)
        assert match
        return 2 * len(match[1].expandtabs(4)) + bool(match[2])


@dataclass(frozen=True)
class Field:
    """This is a field of the report. `lines` holds its value and the lines up to the next field."""

    first: Line
    lines: list[str]
    nested: bool
    """The field is a list item under another field, so it may only be part of that field's text."""

    @property
    def name(self) -> str:
        return self.first.name

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()

    @property
    def value(self) -> str:
        """Return the first line of the field's text."""
        return self.text.partition("\n")[0]

    @property
    def below(self) -> list[str]:
        """Return the lines of the field's text after the first."""
        return self.text.split("\n")[1:]


def report_fields(message: str, *, optional: bool = False) -> tuple[list[str], list[Field]]:
    """Return the lines before the first field that are not blank, and the fields.

    Without `optional`, the lines of the optional fields count as text of the field above them.
    """
    preamble: list[str] = []
    fields: list[Field] = []
    outer: Line | None = None  # This begins the latest field that is not nested.
    lines = _parse_lines(message)
    report_start = _start_of_report(lines) if optional else len(lines)
    for index, line in enumerate(lines):
        parent = outer if outer and _is_nested_under(line, outer) else None
        out_of_place = line.name in OPTIONAL_FIELDS and (index < report_start or parent is not None)
        if line.name and not out_of_place and not _is_prose(line, parent):
            fields.append(Field(line, [line.value], nested=parent is not None))
            outer = parent or line
        elif fields:
            fields[-1].lines.append(line.text)
        elif line.text.strip():
            preamble.append(line.text)
    return preamble, fields


def _start_of_report(lines: list[Line]) -> int:
    """Return the index of the first main field, or of the optional fields directly above it."""
    is_main = (bool(line.name) and line.name not in OPTIONAL_FIELDS for line in lines)
    start = next((index for index, found in enumerate(is_main) if found), 0)
    while start and lines[start - 1].name:
        start -= 1
    return start


def is_final_report(message: str, preamble: list[str], fields: list[Field]) -> bool:
    """Tell whether the fields are about the whole task, and not about a step or a quoted file.

    A loose status, such as "Status: Done", counts only in a final report. A wrong yes could accept
    unfinished work, while a wrong no only costs a second question, so an unclear case gets a no.
    In the examples below, " / " stands for a line break.
    """
    names = [field.name for field in fields if not field.nested]
    if not names:
        return False

    # A repeated field suggests a report for each step: "Summary: step 1 / Summary: I gave up".
    if len(names) != len(set(names)):
        return False

    # The same style of heading before and after a field puts the field in one section of several:
    # "## Step 1 / Status: Done / ## Step 2".
    later_lines = [line for field in fields for line in field.below]
    if _heading_styles(preamble) & _heading_styles(later_lines):
        return False

    # A status without a description is also what a task's file holds. So it must not look quoted,
    # as in "The file has: / status: done", or have more text below it, as in
    # "Status: complete / Now moving on to step 2."
    first, last = fields[0].first, fields[-1]
    descriptions = {"summary", "verification"}.intersection(names)
    if not descriptions:
        return not _looks_quoted(message, preamble, first) and not later_lines

    # A status takes one line, so any text below a closing status means that the agent went on:
    # "Summary: I read the code. / Status: done / Next I will implement it."
    if last.name == "status":
        return not last.below

    # The last field is free text, and the lines below it may not be its own, as in
    # "Step 1 / Status: Done / Summary: ... / Step 2 / I gave up". So one more sign of a report is
    # needed. A table at the top is no such sign, because its row may describe a single step.
    opens_message = not preamble and first.layout != "table"
    has_summary_and_verification = len(descriptions) == 2
    return opens_message or has_summary_and_verification or _owns_lines_below(last)


def _looks_quoted(message: str, preamble: list[str], first: Line) -> bool:
    """Tell whether other text introduces the `first` field as a quotation or as a detail."""
    if not preamble:
        return False
    is_indented = first.depth > 1  # A bullet without indentation has the depth 1.
    ends_in_code_fence = message.rstrip().endswith(("```", "~~~"))
    follows_colon = preamble[-1].rstrip(" *_").endswith(":")
    return is_indented or ends_in_code_fence or follows_colon


def _owns_lines_below(field: Field) -> bool:
    """Tell whether the lines below a field belong to it, being under its heading or indented."""
    if field.first.layout == "heading" and _ANY_HEADING.fullmatch(field.first.text):
        return True
    return all(Line(text).depth > field.first.depth for text in field.below if text.strip())


def _heading_styles(texts: list[str]) -> set[str]:
    """Return the styles of heading among the lines, such as "##" or "**"."""
    headings = map(_ANY_HEADING.fullmatch, texts)
    return {heading[1] or heading[2] for heading in headings if heading}


def _is_nested_under(line: Line, outer: Line) -> bool:
    """Tell whether a line lies within the text of the field that `outer` begins.

    A status has no long text, so a summary that is indented below it is a field of its own.
    """
    if outer.name == "status":
        return line.name == "status" and line.depth > outer.depth
    return line.depth > outer.depth or (line.layout == "table" and outer.layout != "table")


def _is_prose(line: Line, parent: Line | None) -> bool:
    """Tell whether a line that looks like a field surely describes the work instead.

    Examples are a table inside a summary, and the list item "- status: failed is stored".
    """
    if line.layout == "table":
        return parent is not None
    if line.name != "status" or line.layout == "heading":
        return False
    if parent and (_STATUS_IN_CODE_SPAN.search(line.text) or not _STATUS_WORD.match(line.value)):
        return True
    return bool(line.depth and _STATUS_AS_SUBJECT.match(line.value))


def _parse_lines(message: str) -> list[Line]:
    """Return the message's lines, without the statuses that it only quotes in a code fence."""
    texts = unquoted_lines(message, lambda text: _parse_line(text).name == "status")
    texts_outside_fences = set(
        unquoted_lines(message, lambda text: _parse_line(text).name in ("status", *OPTIONAL_FIELDS))
    )
    lines: list[Line] = []
    index = 0
    while index < len(texts):
        # A table takes three lines. The fourth shows whether it has a second row.
        if columns := _fields_in_columns(texts[index : index + 4]):
            lines += columns
            index += 3
            continue
        if not (lines and lines[-1].layout == "table" and _is_table_rule(texts[index])):
            line = _parse_line(texts[index])
            is_quoted = line.name in OPTIONAL_FIELDS and line.text not in texts_outside_fences
            lines.append(Line(line.text) if is_quoted else line)
        index += 1
    return lines


def _parse_line(text: str) -> Line:
    """Read a line as "Status: done", "## Status" or "| Status | done |", or else as plain text."""
    if ":" in text[:60]:
        match = _FIELD_LINE.match(text[:LINE_LIMIT])
        if match:
            name, value = _canonical_name(match[1]), match[2]
            return Line(text, name, value, "line" if value.strip() else "heading")
    if match := _FIELD_HEADING.fullmatch(text.strip()):
        return Line(text, _canonical_name(match[1]), layout="heading")
    cells = _cells(text)
    if len(cells) >= 2:
        match = _FIELD_CELL.fullmatch(cells[0])
        if match:
            return Line(text, _canonical_name(match[1]), "|".join(cells[1:]).strip(), "table")
    return Line(text)


def _fields_in_columns(texts: list[str]) -> list[Line]:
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
        match = _FIELD_CELL.fullmatch(title)
        # A column of notes is also what a table of steps has.
        if match and (name := _canonical_name(match[1])) not in OPTIONAL_FIELDS:
            lines.append(Line(f"{title.strip()}: {value}", name, value, "table"))
        elif not _TASK_CELL.fullmatch(title):
            return []
    return lines


def _cells(text: str) -> list[str]:
    row = text[:LINE_LIMIT].strip()
    return row[1:].removesuffix("|").split("|") if row.startswith("|") else []


def _is_table_rule(text: str) -> bool:
    cells = _cells(text)
    return bool(cells) and all(map(_TABLE_RULE.fullmatch, cells))


def _canonical_name(written: str) -> str:
    name = written.lower()
    if name.startswith("follow"):
        return "follow-up"
    return _OTHER_SPELLINGS.get(name, name)
