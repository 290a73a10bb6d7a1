"""This module decides what the tasks of a Markdown or text file are, and says when that is unsure.

The clearest sign wins: the ids of a specification tool, a board, headings that show a status,
numbered headings, boxes, a table, and last plain bullets or headings.
"""

import re
from typing import NamedTuple

from treadle.core.policy import Unit
from treadle.core.text import count
from treadle.sources.formats.filenames import LIST_NAME, TEXT
from treadle.sources.formats.markdown import board, plain, plan_status, specs, task_headings, units
from treadle.sources.formats.markdown.checklist import BOXED_LINE, unread_lines_warning
from treadle.sources.formats.markdown.readings import Readings, is_step_or_check
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.sections import add_sections
from treadle.sources.text.document import Document
from treadle.sources.text.outline import Outline, Part

_PLAN_NAME = re.compile(r"plan|roadmap|progress", re.I)
_SUBTASK_NUMBER = re.compile(r"\W*(?:Step |[A-Z])?\d+\.\d", re.I)
# Two such headings show that a file's bullets describe a product, and do not list tasks.
_CHAPTER = re.compile(
    r"[\W\d]*(?:[\w-]+ ){0,2}(?:overview|introduction|background|goals|requirements|architecture"
    r"|problem(?: statement)?|scope|summary|personas|risks|metrics|assumptions|installation|usage)"
    r"(?:\W*$| ?[(&/:]| and )",
    re.I,
)
_GENERAL_FORMATS = ("checklist", "headings", "table", "text")
# A file with less text than this outside its tasks has only an introduction there.
_INTRODUCTION_SIZE = 800
_BOTH_UNITS = "--unit heading or --unit box"


class _Chosen(NamedTuple):
    result: ParseResult
    alternative: str = ""
    """This says what else could be the tasks, and how to get that reading."""


def read(document: Document, unit: Unit, is_section: bool) -> ParseResult | None:
    """Return the tasks of a file, or of a section that the user has named as the backlog."""
    check_count(len(BOXED_LINE.findall(document.text)), document.name)
    check_count(document.text.count("\n#"), document.name)
    outline = Outline(document)
    choice = _Choice(outline, is_section)
    result = choice.by_unit(unit) if unit else None
    if not result:
        chosen = choice.by_signs()
        if not chosen:
            return None
        result = chosen.result
        result.warnings += _doubts(chosen, outline, unit)
    if result.format not in ("spec-kit", "kiro", "openspec", "kanban"):
        plan_status.apply(result, outline)
    result.warnings += _coloured_lines_warning(result, outline)
    add_sections(result, outline)
    return result


class _Choice:
    def __init__(self, outline: Outline, is_section: bool) -> None:
        self._outline = outline
        self._document = document = outline.document
        self._readings = Readings(outline)
        self._items, self._numbered = self._readings.items, self._readings.numbered
        self._is_section = is_section
        # The user or the file's name says that the text lists tasks, so plain ones count too.
        self._is_list = is_section or bool(LIST_NAME.fullmatch(document.stem))

    def by_unit(self, unit: Unit) -> ParseResult | None:
        readings = self._readings
        if board.is_declared(self._outline):
            return board.read(self._outline, readings.blocks, self._items)
        if unit == "heading":
            return readings.headings(self._likeliest_headings())
        result = specs.read(self._outline, self._items) or readings.boxes(steps_are_tasks=True)
        if result:
            readings.note_equivalent_headings(result, self._likeliest_headings())
        return result

    def _likeliest_headings(self) -> list[Part]:
        outline, blocks = self._outline, self._readings.blocks
        if evident := self._evident_headings():
            return evident
        if self._numbered:
            return self._numbered.parts
        box_lines = {item.line.number for item in self._items}
        above_boxes = [
            part
            for part in outline.parts
            if part is not outline.title and any(line.number in box_lines for line in part.lines)
        ]
        return above_boxes or task_headings.plain_tasks(outline, blocks)[0]

    def by_signs(self) -> _Chosen | None:
        return (
            self._specification()
            or self._board()
            or _chosen(self._readings.headings(self._evident_headings()))
            or self._boxes_or_their_headings()
            or self._rows()
            or self._plain_list()
            or self._numbered_headings()
            or self._bullets_among_prose()
        )

    def _specification(self) -> _Chosen | None:
        names_tasks = self._numbered and self._numbered.dialect.boxes == "steps"
        result = specs.read(self._outline, self._items)
        return _chosen(result, self._headings_as_alternative() if result and names_tasks else "")

    def _board(self) -> _Chosen | None:
        outline = self._outline
        has_other_signs = self._is_list or self._items or self._numbered
        looks_like_board = not has_other_signs and board.has_only_columns_of_headings(outline)
        if self._is_section or not (looks_like_board or board.is_declared(outline)):
            return None
        return _chosen(board.read(outline, self._readings.blocks, self._items))

    def _evident_headings(self) -> list[Part]:
        parts = task_headings.evident_tasks(self._outline, self._readings.blocks, self._items)
        if not parts or self._are_stray(parts):
            return []
        numbered = self._numbered
        if numbered and numbered.dialect.boxes == "steps" and set(parts) < set(numbered.parts):
            return numbered.parts
        return parts

    def _are_stray(self, parts: list[Part]) -> bool:
        """Tell whether a table or the phases hold the work, and outnumber these headings."""
        readings = self._readings
        rows = readings.rows()
        has_more_rows = rows is not None and len(rows.entries) > len(parts)
        blocks = [readings.blocks[part] for part in parts]
        if any(map(task_headings.is_named_as_task, blocks)):
            return has_more_rows and all(block.summary_cell for block in blocks)
        phases = self._numbered.parts if self._numbered else []
        in_phases = sum(1 for part in parts if part.heading.number in readings.part_by_line)
        return has_more_rows or (len(phases) > len(parts) and in_phases < len(phases))

    def _boxes_or_their_headings(self) -> _Chosen | None:
        numbered, readings = self._numbered, self._readings
        if not self._items:
            return None
        if not numbered:
            return _chosen(readings.boxes())
        if units.headings_are_the_tasks(readings, numbered, self._is_list):
            is_sure = numbered.dialect.name or all(map(is_step_or_check, readings.items_inside))
            alternative = f"its boxes could be the tasks instead. Choose with {_BOTH_UNITS}"
            return self._numbered_headings("" if is_sure else alternative)
        result = readings.boxes()
        # An earlier run may have been given --unit heading.
        if result:
            readings.note_equivalent_headings(result, numbered.parts)
        is_sure = numbered.dialect.boxes == "tasks" or bool(readings.summary_boxes)
        return _chosen(result, "" if is_sure else self._headings_as_alternative())

    def _rows(self) -> _Chosen | None:
        readings, numbered = self._readings, self._numbered
        result = readings.rows()
        if not (result and numbered and readings.tables):
            return _chosen(result)
        summed_up = sum(1 for part in numbered.parts if readings.blocks[part].summary_cell)
        if summed_up == len(numbered.parts):
            return _Chosen(result)
        is_in_phase = any(each.line_numbers[0] in readings.part_by_line for each in result.entries)
        if not summed_up and (is_in_phase or self._is_list or readings.tables.have_task_column):
            return _Chosen(result, self._headings_as_alternative())
        alternative = (
            f"the rows of the table at {result.entries[0].task.location} could be the tasks"
            " instead. To work those, name the table's section as FILE#Heading"
        )
        return self._numbered_headings(alternative if len(result.entries) > summed_up else "")

    def _plain_list(self) -> _Chosen | None:
        """Read a text file, or Markdown that is known to be a list, as plain items or headings."""
        outline, result = self._outline, None
        if self._is_section:
            result = plain.read(outline, bullets_only=True)
        elif self._document.suffix in TEXT or (self._is_list and not plain.has_prose(outline)):
            result = plain.read(outline)
        if result:
            return _Chosen(result, self._headings_as_alternative())
        return _chosen(self._plain_headings()) if self._is_list else None

    def _plain_headings(self) -> ParseResult | None:
        outline = self._outline
        parts, unread = task_headings.plain_tasks(outline, self._readings.blocks)
        if self._is_section:
            top_level = min((part.level for part in outline.parts), default=0)
            parts, unread = [p for p in outline.parts if p.level == top_level and p.text], []
        elif task_headings.bullets_may_be_the_work(parts):
            return None
        if result := self._readings.headings(parts):
            result.reading = "each heading that does not group others is a task"
            remedy = "Give a task a heading of its own"
            result.warnings += unread_lines_warning(self._document, unread, remedy)
        return result

    def _numbered_headings(self, alternative: str = "") -> _Chosen | None:
        numbered = self._numbered
        if not (numbered and (result := self._readings.headings(numbered.parts))):
            return None
        is_named_as_plan = self._is_list or _PLAN_NAME.search(self._document.name)
        result.is_clearly_backlog = bool(is_named_as_plan or numbered.dialect.boxes != "either")
        subheadings = (child for part in numbered.parts for child in part.children)
        subtasks = [part for part in subheadings if _SUBTASK_NUMBER.match(part.text)]
        if numbered.dialect.boxes != "steps" and len(subtasks) > len(result.entries):
            alternative = alternative or (
                f"the {len(subtasks)} numbered headings below them could be the tasks instead."
                ' To work those, start each with "Task". To keep this reading, pass --unit heading'
            )
        return _Chosen(result, alternative)

    def _bullets_among_prose(self) -> _Chosen | None:
        """Read the bullets of a file of any name, if they are most of its text."""
        outline = self._outline
        if sum(1 for part in outline.parts if _CHAPTER.match(part.text)) > 1:
            return None
        result = plain.read(outline, bullets_only=True)
        if not result or _share_outside(result, outline)[0] > 0.5:
            return None
        result.is_clearly_backlog = False
        alternative = "its headings could be the tasks instead. For those, pass --unit heading"
        return _Chosen(
            result, alternative if plain.has_prose(outline) and outline.parts[1:] else ""
        )

    def _headings_as_alternative(self) -> str:
        if not self._numbered or len(self._numbered.parts) < 2:
            return ""
        headings = count(len(self._numbered.parts), self._numbered.description)
        text = f"its {headings} could be the tasks instead."
        if self._items and (left_out := self._readings.without_boxes()):
            first_line = left_out[0].heading.number
            text += f" Those without a box, as on line {first_line}, will not be worked."
        return f"{text} Choose with {_BOTH_UNITS if self._items else '--unit heading'}"


def _chosen(result: ParseResult | None, alternative: str = "") -> _Chosen | None:
    return _Chosen(result, alternative) if result else None


def _doubts(chosen: _Chosen, outline: Outline, unit: Unit) -> list[str]:
    """Return a warning if the file could well be read in another way than the chosen one."""
    result, name = chosen.result, outline.document.name
    taken = result.reading.partition(",")[0]
    if unit:
        return [f"{name}: --unit {unit} has no effect, because no {unit} here could be a task"]
    if chosen.alternative:
        return [f"{name}: {taken}, but {chosen.alternative}"]
    share, size = _share_outside(result, outline)
    if result.format not in _GENERAL_FORMATS or share <= 0.5 or size < _INTRODUCTION_SIZE:
        return []
    by_headings = "pass --unit heading, or " if result.format != "headings" else ""
    return [
        f"{name}: {taken}, but {share:.0%} of the text is outside every task. If it describes"
        f" more work, {by_headings}have an agent list the tasks with: treadle draft"
    ]


def _coloured_lines_warning(result: ParseResult, outline: Outline) -> list[str]:
    """Warn of lines that were pasted from a terminal, whose codes hide a heading or a bullet."""
    starts = {entry.line_numbers[0] for entry in result.entries}
    coloured = (line for line in outline.lines if line.text.startswith("\x1b"))
    hidden = [line for line in coloured if line.kind == "text" and line.number not in starts]
    remedy = "If it is one, remove the colour codes from its start"
    return unread_lines_warning(outline.document, hidden, remedy)


def _share_outside(result: ParseResult, outline: Outline) -> tuple[float, int]:
    """Return the share of the text that belongs to no task, and its size in characters."""
    taken = {number for entry in result.entries for number in entry.line_numbers}
    lines = [line for line in outline.lines if line.kind in ("text", "item", "code")]
    outside = sum(len(line.raw) for line in lines if line.number not in taken)
    return outside / (sum(len(line.raw) for line in lines) or 1), outside
