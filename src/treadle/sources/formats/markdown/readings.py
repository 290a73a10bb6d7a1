"""This module offers each way in which one Markdown document can be read."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.sources.formats.markdown import checklist, dialects, headings, summaries
from treadle.sources.formats.markdown.blocks import Blocks, blocks_of
from treadle.sources.formats.markdown.checklist import Item, unread_lines_warning
from treadle.sources.formats.markdown.context import context_of
from treadle.sources.formats.markdown.dialects import NumberedHeadings, label_of
from treadle.sources.formats.markdown.steps import STEP
from treadle.sources.tasks import waves
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.linking import LinkedTasks
from treadle.sources.tasks.slots import box_state
from treadle.sources.tasks.statuses import DEFAULT_RANK
from treadle.sources.text.markdown import Line, strip_markup
from treadle.sources.text.outline import Outline, Part

if TYPE_CHECKING:
    from treadle.sources.formats.markdown.tables import Tables


class Readings:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._name = outline.document.name
        self.numbered = dialects.find(outline)
        not_work = self.numbered.dialect.not_work if self.numbered else ""
        parts = (part for part in outline.parts if not_work and part.text == not_work)
        left_out = {line.number for part in parts for line in part.lines}
        self._lines = [line for line in outline.lines if line.number not in left_out]
        self.items = checklist.find_items(self._lines, self._name)
        """These are the boxes that may be work."""

    @cached_property
    def tables(self) -> "Tables | None":
        if not self.outline.tables():
            return None
        from treadle.sources.formats.markdown.tables import Tables  # Few plans need it.

        return Tables(self.outline)

    @cached_property
    def blocks(self) -> Blocks:
        blocks = blocks_of(self.outline)
        cells = self.tables.status_cells() if self.tables else {}
        for block in blocks.values():
            if block.label and block.part in self._numbered_parts:
                block.summary_cell = cells.pop(block.label.key, None)
        return blocks

    @cached_property
    def _numbered_parts(self) -> set[Part]:
        return set(self.numbered.parts if self.numbered else ())

    @cached_property
    def part_by_line(self) -> dict[int, Part]:
        """Return the innermost numbered heading above each line that is under one."""
        parts = self.numbered.parts if self.numbered else []
        return {line.number: part for part in parts for line in part.all_lines()}

    @cached_property
    def items_inside(self) -> list[Item]:
        """Return the boxes that stand under a numbered heading."""
        return [item for item in self.items if item.line.number in self.part_by_line]

    @cached_property
    def summary_boxes(self) -> dict[Part, Item]:
        """Return the box, elsewhere in the plan, that stands for each numbered heading."""
        outside = (item for item in self.items if item.line.number not in self.part_by_line)
        boxes = {label.key: item for item in outside if (label := label_of(item.line.text))}
        return {part: boxes.pop(key) for part, key in self._keys.items() if key in boxes}

    @cached_property
    def _keys(self) -> dict[Part, tuple[str, str]]:
        parts = self.numbered.parts if self.numbered else []
        return {part: label.key for part in parts if (label := self.blocks[part].label)}

    def boxes(self, *, steps_are_tasks: bool = False) -> ParseResult | None:
        """Read each box as a task.

        If a box stands for a numbered heading, the steps under that heading are by default a part
        of its body.
        """
        items, numbered = self.items, self.numbered
        summaries_by_part = self.summary_boxes
        if numbered and summaries_by_part and not steps_are_tasks:
            items = self._without_steps(numbered)
        if not items:
            return None
        result = checklist.read(self.outline, items)
        index_by_line = {item.line.number: index for index, item in enumerate(items)}
        indexes = {part: index_by_line[box.line.number] for part, box in summaries_by_part.items()}
        summaries.join_sections(result, self.outline, self.blocks, indexes)
        summaries.hold_in_finished_or_blocked_phases(result, self.blocks)
        if numbered and numbered.dialect.boxes == "tasks":
            self._apply_dialect(result, numbered)
            result.reading = "each plan is a task, and so is each phase that has none"
            remedy = "Give the phase a box, or list its plans"
            lines = [part.heading for part in self.without_boxes()]
            result.warnings += unread_lines_warning(self.outline.document, lines, remedy)
        return result

    def _without_steps(self, numbered: NumberedHeadings) -> list[Item]:
        def is_step(line: Line) -> bool:
            is_summed_up = self.part_by_line.get(line.number) in self.summary_boxes
            return is_summed_up and (numbered.dialect.boxes == "steps" or line.number in steps)

        steps = {item.line.number for item in self.items if is_step_or_check(item)}
        lines = [line for line in self._lines if line.box is None or not is_step(line)]
        return checklist.find_items(lines, self._name)

    def without_boxes(self) -> list[Part]:
        """Return the unfinished numbered headings that no box stands for or stands under."""
        parts = {self.part_by_line.get(item.line.number) for item in self.items}
        covered = {each for part in parts if part for each in (part, *part.ancestors())}
        return [
            part
            for part in (self.numbered.parts if self.numbered else ())
            if not (
                part in covered or part in self.summary_boxes or self.blocks[part].is_stated_done
            )
        ]

    def rows(self) -> ParseResult | None:
        """Read each row of the tables as a task."""
        result = self.tables.read() if self.tables else None
        if not result:
            return None
        indexes: dict[tuple[str, str], int] = {}
        for index, entry in enumerate(result.entries):
            for label in filter(None, map(label_of, entry.aliases)):
                indexes.setdefault(label.key, index)
        by_part = {part: indexes.pop(key) for part, key in self._keys.items() if key in indexes}
        summaries.join_sections(result, self.outline, self.blocks, by_part)
        return result

    def headings(self, parts: list[Part]) -> ParseResult | None:
        """Read each of these headings as a task."""
        if not parts:
            return None
        result = headings.read(self.outline, self.blocks, parts)
        result.reading = "each heading with a status or a task's fields is a task"
        numbered = self.numbered
        if numbered and self._numbered_parts <= set(parts):
            self._apply_dialect(result, numbered)
            result.reading = f"each {numbered.description} is a task, with all that is under it"
            result.warnings += self._hidden_headings_warning(numbered)
            result.warnings += self._unnumbered_headings_warning(numbered, parts)
        taken = {number for entry in result.entries for number in entry.line_numbers}
        summing_up = {item.line.number for item in self.summary_boxes.values()}
        unread = [
            item.line
            for item in self.items
            if item.line.number not in taken and item.line.number not in summing_up
            if box_state(item.line.box or "") == "open"
        ]
        remedy = "Put it under a task's heading, or take the boxes as tasks with --unit box"
        result.warnings += unread_lines_warning(self.outline.document, unread, remedy)
        if self.items:
            _note_equivalents(result, checklist.read_items(self.outline, self.items))
        return result

    def note_equivalent_headings(self, boxes: ParseResult, parts: list[Part]) -> None:
        """Let the `boxes` count as done with the heading above them, if that was done as a task."""
        if parts:
            _note_equivalents(boxes, headings.read(self.outline, self.blocks, parts), is_part=True)

    def _apply_dialect(self, result: ParseResult, numbered: NumberedHeadings) -> None:
        result.format = numbered.dialect.name or result.format
        if numbered.dialect.ordered:
            entries = result.entries
            for entry in entries:
                entry.task = replace(entry.task, priority=(DEFAULT_RANK, *entry.task.priority[1:]))
            order = sorted(range(len(entries)), key=lambda index: entries[index].task.priority)
            waves.assign(entries, self._name, [(index, None) for index in order])

    def _unnumbered_headings_warning(
        self, numbered: NumberedHeadings, tasks: list[Part]
    ) -> list[str]:
        """Warn of headings such as "Final phase", and of any that stand between two tasks."""
        first, last = numbered.parts[0], numbered.parts[-1]
        named = re.compile(
            rf"(?!current |next )\w+ {re.escape(numbered.noun)}\s*(?:$|[:–—-])", re.I
        )
        known = {each for task in tasks for each in (task, *task.ancestors())}
        unread = [
            part.heading
            for part in (first.parent.children if first.parent and numbered.noun else ())
            if part not in known and part.level == first.level
            if part.heading.number > first.heading.number and not context_of(part).not_work
            if part.heading.number < last.heading.number or named.match(strip_markup(part.text))
        ]
        remedy = f'If it is one, start it with "{numbered.noun}" and a number'
        return unread_lines_warning(self.outline.document, unread, remedy)

    def _hidden_headings_warning(self, numbered: NumberedHeadings) -> list[str]:
        """Warn of tasks that a wrongly closed code block hides."""
        known = set(self._keys.values())
        prefix = "#" * numbered.parts[0].level + " "
        hidden = [
            line
            for line in self.outline.lines
            if line.kind == "code" and line.raw.startswith(prefix)
            if (label := label_of(line.raw, re.escape(numbered.noun))) and label.key not in known
        ]
        remedy = "It is inside a code block. If it is a task, close the block above it"
        return unread_lines_warning(self.outline.document, hidden, remedy)


def is_step_or_check(item: Item) -> bool:
    """Tell whether the box's text or label suggests that it is a part of a larger task."""
    return item.context.checks or bool(STEP.match(item.line.text))


def _note_equivalents(result: ParseResult, other: ParseResult, *, is_part: bool = False) -> None:
    """Give each task of `result` the keys of the open tasks of `other` that share its lines.

    With `is_part`, the task is only a part of the other, and may have been added to it later.
    """
    others_by_line: dict[int, list[Task]] = {}
    for entry, task in zip(other.entries, LinkedTasks(other.entries).tasks, strict=True):
        if task.status == "open" and not task.children:
            for number in entry.line_numbers:
                others_by_line.setdefault(number, []).append(task)
    for entry in result.entries:
        others = [task for number in entry.line_numbers for task in others_by_line.get(number, ())]
        if others:
            entry.task = replace(
                entry.task,
                equivalent_keys=tuple(dict.fromkeys(task.key for task in others)),
                equivalent_fingerprint=others[0].fingerprint if is_part else "",
            )
