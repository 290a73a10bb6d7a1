"""This module decides what the tasks of a Markdown or text file are, and says when that is unsure.

The clearest sign wins: the ids of a specification tool, a board, headings that show a status,
numbered headings, boxes, a table, and last plain bullets or headings. No rule here may depend on
whether a task is done, or a mark would change how the file is read.
"""

import re

from treadle.core.policy import Unit
from treadle.core.text import count
from treadle.sources.formats.filenames import LIST_NAME, TEXT
from treadle.sources.formats.markdown import board, plain, plan_status, specs, task_headings
from treadle.sources.formats.markdown.checklist import BOXED_LINE, unread_lines_warning
from treadle.sources.formats.markdown.dialects import NumberedHeadings
from treadle.sources.formats.markdown.readings import Readings, is_step_or_check, note_equivalents
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.sections import add_sections
from treadle.sources.text.document import Document
from treadle.sources.text.outline import Outline, Part

_PLAN_NAME = re.compile(r"plan|roadmap|progress", re.I)
_SUBTASK_NUMBER = re.compile(r"\W*(?:Step |[A-Z])?\d+\.\d", re.I)
_GENERAL_FORMATS = ("checklist", "headings", "table", "text")
# A file with less text than this outside its tasks has only an introduction there.
_INTRODUCTION_SIZE = 800
_BOTH_UNITS = "--unit heading or --unit box"


def read(document: Document, unit: Unit, is_section: bool) -> ParseResult | None:
    """Return the tasks of a file, or of a section that the user has named as the backlog."""
    check_count(len(BOXED_LINE.findall(document.text)), document.name)
    check_count(document.text.count("\n#"), document.name)
    outline = Outline(document)
    choice = _Choice(outline, is_section)
    result = choice.by_unit(unit) if unit else None
    if not result:
        result = choice.by_signs()
        if not result:
            return None
        result.warnings += choice.doubts(result, unit)
    if result.format not in ("spec-kit", "kiro", "openspec", "kanban"):
        plan_status.apply(result, outline)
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
        self._other_reading = ""
        """This says what else could be the tasks, and how to get that reading."""

    def by_unit(self, unit: Unit) -> ParseResult | None:
        readings = self._readings
        if board.is_declared(self._outline):
            return self.by_signs()
        by_headings = readings.headings(self._likeliest_headings())
        if unit == "heading":
            return by_headings
        result = specs.read(self._outline, self._items) or readings.boxes(with_steps=True)
        if result and by_headings:
            note_equivalents(result, by_headings)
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

    def by_signs(self) -> ParseResult | None:
        return (
            self._specification()
            or self._board()
            or self._readings.headings(self._evident_headings())
            or self._boxes_or_their_headings()
            or self._rows()
            or self._plain_list()
            or self._numbered_headings()
            or self._bullets_among_prose()
        )

    def _specification(self) -> ParseResult | None:
        result = specs.read(self._outline, self._items)
        if result and self._numbered and self._numbered.dialect.boxes == "steps":
            self._offer_headings()
        return result

    def _board(self) -> ParseResult | None:
        outline = self._outline
        has_other_signs = self._is_list or self._items or self._numbered
        looks_like_board = not has_other_signs and board.has_only_columns_of_headings(outline)
        if self._is_section or not (looks_like_board or board.is_declared(outline)):
            return None
        return board.read(outline, self._readings.blocks, self._items)

    def _evident_headings(self) -> list[Part]:
        parts = task_headings.evident_tasks(self._outline, self._readings.blocks, self._items)
        if not parts or self._are_stray(parts):
            return []
        numbered = self._numbered
        if numbered and numbered.dialect.boxes == "steps" and set(parts) < set(numbered.parts):
            return numbered.parts
        return parts

    def _are_stray(self, parts: list[Part]) -> bool:
        """Tell whether these headings are few, beside a table or phases that hold the work."""
        readings = self._readings
        rows = readings.rows()
        has_more_rows = rows is not None and len(rows.entries) > len(parts)
        blocks = [readings.blocks[part] for part in parts]
        if any(map(task_headings.is_named_as_task, blocks)):
            return has_more_rows and all(block.summary_cell for block in blocks)
        phases = self._numbered.parts if self._numbered else []
        in_phases = sum(1 for part in parts if part.heading.number in readings.part_by_line)
        return has_more_rows or (len(phases) > len(parts) and in_phases < len(phases))

    def _boxes_or_their_headings(self) -> ParseResult | None:
        numbered, readings = self._numbered, self._readings
        if not self._items:
            return None
        if numbered and self._headings_are_the_tasks(numbered):
            inside = [item for item in self._items if item.line.number in readings.part_by_line]
            if not numbered.dialect.name and not all(map(is_step_or_check, inside)):
                self._other_reading = f"its boxes could be instead. Choose with {_BOTH_UNITS}"
            return self._numbered_headings()
        if numbered and numbered.dialect.boxes != "tasks" and not readings.summary_boxes:
            self._offer_headings()
        return readings.boxes()

    def _headings_are_the_tasks(self, numbered: NumberedHeadings) -> bool:
        readings, headings = self._readings, len(numbered.parts)
        if len(readings.summary_boxes) * 2 >= headings:
            return False
        parts = [readings.part_by_line.get(item.line.number) for item in self._items]
        if numbered.dialect.boxes == "tasks":
            return not any(parts)
        if numbered.dialect.boxes == "steps":
            return parts.count(None) * 2 <= len(parts) or (headings > 1 and not self._is_list)
        # The boxes are the tasks if there are enough that stand on their own.
        pairs = zip(self._items, parts, strict=True)
        independent = [part for item, part in pairs if not is_step_or_check(item)]
        with_boxes = set(independent) - {None}
        is_enough = len(with_boxes) * 2 >= headings or len(independent) >= headings
        in_phases = (self._outline.lines[number - 1] for number in readings.part_by_line)
        others = sum(1 for line in in_phases if line.box is not None) - len(independent)
        if self._is_list:
            return not independent
        return not is_enough or others > 2 * len(independent)

    def _rows(self) -> ParseResult | None:
        readings, numbered = self._readings, self._numbered
        result = readings.rows()
        if not (result and numbered and readings.tables):
            return result
        summed_up = sum(1 for part in numbered.parts if readings.blocks[part].summary_cell)
        if summed_up == len(numbered.parts):
            return result
        is_in_phase = any(each.line_numbers[0] in readings.part_by_line for each in result.entries)
        if not summed_up and (is_in_phase or self._is_list or readings.tables.name_tasks):
            self._offer_headings()
            return result
        if len(result.entries) > summed_up:
            self._other_reading = (
                f"the rows of the table at {result.entries[0].task.location} could be instead."
                " To work those, name the table's section as FILE#Heading"
            )
        return self._numbered_headings()

    def _plain_list(self) -> ParseResult | None:
        """Read a text file, or Markdown that is known to be a list, as plain items or headings."""
        outline, result = self._outline, None
        if self._is_section:
            result = plain.read(outline, bullets_only=True)
        elif self._document.suffix in TEXT or (self._is_list and not plain.has_prose(outline)):
            result = plain.read(outline)
        if result:
            self._offer_headings()
        return result or (self._plain_headings() if self._is_list else None)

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

    def _numbered_headings(self) -> ParseResult | None:
        if not (self._numbered and (result := self._readings.headings(self._numbered.parts))):
            return None
        subheadings = (child for part in self._numbered.parts for child in part.children)
        subtasks = [part for part in subheadings if _SUBTASK_NUMBER.match(part.text)]
        if self._numbered.dialect.boxes != "steps" and len(subtasks) > len(result.entries):
            self._other_reading = self._other_reading or (
                f"the {len(subtasks)} numbered headings below them could be instead. To work those,"
                ' start each with "Task". To keep this reading, pass --unit heading'
            )
        is_named_as_plan = self._is_list or _PLAN_NAME.search(self._document.name)
        result.is_clearly_backlog = bool(
            is_named_as_plan or self._numbered.dialect.boxes != "either"
        )
        return result

    def _bullets_among_prose(self) -> ParseResult | None:
        """Read the bullets of a file of any name, if they are most of its text."""
        result = plain.read(self._outline, bullets_only=True)
        if not result or self._share_outside(result)[0] > 0.5:
            return None
        result.is_clearly_backlog = False
        if plain.has_prose(self._outline) and self._outline.parts[1:]:
            self._other_reading = "its headings could be instead. For those, pass --unit heading"
        return result

    def _offer_headings(self) -> None:
        if not self._numbered or len(self._numbered.parts) < 2:
            return
        headings = count(len(self._numbered.parts), self._numbered.description)
        self._other_reading = f"its {headings} could be instead."
        if self._items and (left_out := self._readings.without_boxes()):
            self._other_reading += (
                f" {len(left_out)} of them, the first on line {left_out[0].heading.number},"
                " have no box and will not be worked."
            )
        options = _BOTH_UNITS if self._items else "--unit heading"
        self._other_reading += f" Choose with {options}"

    def doubts(self, result: ParseResult, unit: Unit) -> list[str]:
        """Return a warning if the file could well be read in another way than `result` has it."""
        name, taken = self._document.name, result.reading.partition(",")[0]
        if unit:
            return [f"{name}: --unit {unit} has no effect, because no {unit} here could be a task"]
        if self._other_reading:
            return [f"{name}: {taken}, but {self._other_reading}"]
        share, size = self._share_outside(result)
        if result.format not in _GENERAL_FORMATS or share <= 0.5 or size < _INTRODUCTION_SIZE:
            return []
        by_headings = "pass --unit heading, or " if result.format != "headings" else ""
        return [
            f"{name}: {taken}, but {share:.0%} of the text is outside every task. If it describes"
            f" more work, {by_headings}have an agent list the tasks with: treadle draft"
        ]

    def _share_outside(self, result: ParseResult) -> tuple[float, int]:
        """Return the share of the text that belongs to no task, and its size in characters."""
        taken = {number for entry in result.entries for number in entry.line_numbers}
        lines = [line for line in self._outline.lines if line.kind in ("text", "item", "code")]
        outside = sum(len(line.raw) for line in lines if line.number not in taken)
        return outside / (sum(len(line.raw) for line in lines) or 1), outside
