"""This module finds the prose around the tasks of a Markdown file, and divides it into sections.

Each heading with tasks below it opens a section. What stands under any other heading is a part of
the section around it if it comes before that section's tasks, or if the heading announces rules.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from treadle.core.briefing import CONTEXT_LIMIT
from treadle.core.model import Section, digest
from treadle.core.text import one_line
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.markdown import Line, clear_boxes, strip_markup

_RULES_HEADING = re.compile(
    r"\b(?:rules|conventions|constraints|guidelines|guardrails|instructions)\b|^\W*notes\W*$", re.I
)
_DIVIDER = re.compile(r"[-*_= ]{3,}")


@dataclass
class _Part:
    """A part is a heading with all that stands under it. The whole file is a part too."""

    heading: Line | None = None
    content: "list[Line | _Part]" = field(default_factory=list)
    has_tasks: bool = False
    introduces_tasks: bool = True
    """The part comes before the first task of the part around it."""
    task_lines: list[int] = field(default_factory=list)
    """The tasks that stand directly in this part begin on these lines."""


def add_sections(
    result: ParseResult,
    name: str,
    lines: Sequence[Line],
    starts: Sequence[int],
    taken: Collection[int] = (),
) -> None:
    """Give `result` the sections of the file `name`, and give each task the key of its own.

    `starts` has the first line of each entry, and `taken` has the tasks' other lines.
    """
    key_by_line: dict[int, str] = {}
    pending = [(_outline(lines, set(starts), taken), "")]
    while pending:
        part, parent = pending.pop()
        heading = strip_markup(part.heading.text) if part.heading else ""
        section = Section(heading, kept_text(_prose(part)), parent)
        key = add_section(result, name, section)
        key_by_line.update(dict.fromkeys(part.task_lines, key))
        inner = [each for each in part.content if isinstance(each, _Part) and each.has_tasks]
        pending += [(each, key) for each in reversed(inner)]
    for entry, start in zip(result.entries, starts, strict=True):
        entry.task = replace(entry.task, section=key_by_line[start])


def add_section(result: ParseResult, name: str, section: Section) -> str:
    """Add a section of the file `name`, and return its key, which no edit of its text changes."""
    heading = one_line(section.heading, 100)
    key = f"{name}#{heading[:40]} {digest(section.parent)[:4]}" if section.parent else name
    if key in result.sections:
        key += f"#{len(result.sections)}"
    result.sections[key] = replace(section, heading=heading)
    return key


def text_around(lines: Sequence[Line], heading: Line) -> str:
    """Return what a file says outside the section under `heading`: its opening, and its rules."""
    boxes = {line.number for line in lines if line.box is not None}
    part: _Part | None = _outline(lines, {heading.number}, boxes, opens_section=heading)
    texts = []
    while part and part.heading is not heading:
        texts.append(_prose(part, only_rules=True))
        inner = (each for each in part.content if isinstance(each, _Part) and each.has_tasks)
        part = next(inner, None)
    return kept_text("\n\n".join(texts))


def kept_text(text: str) -> str:
    """Return as much of `text` as a prompt could show, without dividers and spare blank lines."""
    lines = text.lstrip()[: 2 * CONTEXT_LIMIT].splitlines()
    text = "\n".join("" if _DIVIDER.fullmatch(line) else line.rstrip() for line in lines)
    return clear_boxes(re.sub(r"\n{3,}", "\n\n", text)).strip()[:CONTEXT_LIMIT]


def _outline(
    lines: Sequence[Line],
    starts: Collection[int],
    taken: Collection[int],
    opens_section: Line | None = None,
) -> _Part:
    """Return the file as nested parts. A task's heading opens none, unless it `opens_section`."""
    open_parts = [_Part()]
    for line in lines:
        is_prose = line.number not in starts and line.number not in taken
        if line.kind == "heading":
            while (last := open_parts[-1].heading) and last.level >= line.level:
                open_parts.pop()
            if is_prose or line is opens_section:
                part = _Part(line, introduces_tasks=not open_parts[-1].has_tasks)
                open_parts[-1].content.append(part)
                open_parts.append(part)
        elif is_prose:
            open_parts[-1].content.append(line)
        if line.number in starts:
            open_parts[-1].task_lines.append(line.number)
            for part in open_parts:
                part.has_tasks = True
    return open_parts[0]


def _prose(part: _Part, *, only_rules: bool = False) -> str:
    """Return the part's own text. With `only_rules`, no other introduction below it counts."""
    lines: list[str] = []
    for each in part.content:
        if isinstance(each, Line):
            lines.append(each.raw)
        elif not each.has_tasks:
            states_rules = each.heading and _RULES_HEADING.search(each.heading.text)
            if states_rules or (each.introduces_tasks and not only_rules):
                heading, *below = _all_lines(each)
                if each.introduces_tasks or any(map(str.strip, below)):
                    lines += [heading, *below]
    return "\n".join(lines)


def _all_lines(part: _Part) -> Iterator[str]:
    if part.heading:
        yield part.heading.raw
    for each in part.content:
        if isinstance(each, Line):
            yield each.raw
        else:
            yield from _all_lines(each)
