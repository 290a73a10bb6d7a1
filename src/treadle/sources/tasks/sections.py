"""This module finds the prose around the tasks of a Markdown file, and divides it into sections.

Each heading with tasks below it opens a section. What stands under any other heading is a part of
the section around it if it comes before that section's tasks, or if the heading announces rules.
"""

import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from treadle.core.briefing import CONTEXT_LIMIT
from treadle.core.model import Section, digest
from treadle.core.text import one_line
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.markdown import Line, clear_boxes, strip_markup
from treadle.sources.text.outline import Outline, Part

_RULES_HEADING = re.compile(
    r"\b(?:rules|conventions|constraints|guidelines|guardrails|instructions)\b|^\W*notes\W*$", re.I
)
_DIVIDER = re.compile(r"[-*_= ]{3,}")


def add_sections(result: ParseResult, outline: Outline) -> None:
    """Give `result` the sections of the file, and give each task the key of its own."""
    starts = {entry.line_numbers[0] for entry in result.entries}
    prose = _Prose(outline, starts, {n for entry in result.entries for n in entry.line_numbers})
    key_by_line: dict[int, str] = {}
    pending = [(outline.root, "")]
    while pending:
        part, key = pending.pop()
        if part.heading.number not in prose.taken:
            section = Section(strip_markup(part.text), kept_text(prose.of(part)), key)
            key = add_section(result, outline.document.name, section)
        numbers = (line.number for line in (part.heading, *part.lines))
        key_by_line.update((number, key) for number in numbers if number in starts)
        pending += [(each, key) for each in reversed(part.children) if each in prose.with_tasks]
    for entry in result.entries:
        entry.task = replace(entry.task, section=key_by_line[entry.line_numbers[0]])


def add_section(result: ParseResult, name: str, section: Section) -> str:
    """Add a section of the file `name`, and return its key, which no edit of its text changes."""
    heading = one_line(section.heading, 100)
    key = f"{name}#{heading[:40]} {digest(section.parent)[:4]}" if section.parent else name
    if key in result.sections:
        key += f"#{len(result.sections)}"
    result.sections[key] = replace(section, heading=heading)
    return key


def text_around(outline: Outline, part: Part) -> str:
    """Return what a file says outside `part`: its opening, and its rules."""
    boxes = {line.number for line in outline.lines if line.box is not None}
    prose = _Prose(outline, {part.heading.number}, boxes)
    around = [outline.root, *reversed(list(part.ancestors()))]
    return kept_text("\n\n".join(prose.of(each, only_rules=True) for each in around))


def kept_text(text: str) -> str:
    """Return as much of `text` as a prompt could show, without dividers and spare blank lines."""
    lines = text.lstrip()[: 2 * CONTEXT_LIMIT].splitlines()
    text = "\n".join("" if _DIVIDER.fullmatch(line) else line.rstrip() for line in lines)
    return clear_boxes(re.sub(r"\n{3,}", "\n\n", text)).strip()[:CONTEXT_LIMIT]


class _Prose:
    """This finds the text that belongs to no task."""

    def __init__(self, outline: Outline, starts: Collection[int], taken: Collection[int]) -> None:
        """Tasks begin on the lines `starts`, and stand on the lines `taken`."""
        self._starts = starts
        self.taken = taken
        self.with_tasks = {outline.root}
        for part in outline.parts:
            if any(line.number in starts for line in (part.heading, *part.lines)):
                self.with_tasks.update((part, *part.ancestors()))

    def of(self, part: Part, *, only_rules: bool = False) -> str:
        """Return the part's own text. With `only_rules`, no other introduction below it counts."""
        texts = self._free(part.lines)
        precedes_tasks = not any(line.number in self._starts for line in part.lines)
        for child in part.children:
            if child in self.with_tasks:
                precedes_tasks = False
            elif child.heading.number in self.taken:
                continue
            elif _RULES_HEADING.search(child.text) or (precedes_tasks and not only_rules):
                below = self._free(child.all_lines())
                if precedes_tasks or any(map(str.strip, below)):
                    texts += [child.heading.raw, *below]
        return "\n".join(texts)

    def _free(self, lines: Iterable[Line]) -> list[str]:
        return [line.raw for line in lines if line.number not in self.taken]
