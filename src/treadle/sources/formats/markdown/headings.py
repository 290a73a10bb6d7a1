"""This module reads Markdown with a heading for each task, like `## [ ] 2 — Export invoices`.

Most headings in a document are not tasks. One counts if it has a box, a task's id, a status, or a
field such as "Verify". Plain headings count only where the user or the file's name says that the
text is a backlog.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from treadle.core.model import Task
from treadle.ports import Mark
from treadle.sources.formats.filenames import LIST_NAME
from treadle.sources.formats.markdown import checklist
from treadle.sources.formats.markdown.specs import rank_by_position
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields, field_name, full_item_texts
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.sections import add_sections
from treadle.sources.tasks.slots import (
    Slot,
    box_slot,
    find_status_line,
    most_used_words,
    new_box,
    remark_slot,
    words_for_marks,
)
from treadle.sources.tasks.statuses import heading_state, match_status_word
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import Line, clear_boxes, parse_lines, strip_markup

_TASK_NAME = re.compile(r"\W*(?:(?i:task|issue|ticket|story) #?\d|T\d|[A-Z]{1,10}-\d|[A-Z]\d{3})")
_GROUP_HEADING = re.compile(
    r"\W*(?:phase|milestone|sprint|stage|wave|week|notes?\W*$|legend\W*$)", re.I
)
_DETAIL_HEADING = re.compile(
    r"\W*(?:notes?|legend|links|references|overview|about|context|description|details)\W*", re.I
)


@dataclass
class _Block:
    """A block is a heading with the lines up to the next heading."""

    heading: Line
    lines: list[Line]
    title_slot: Slot
    """This is the slot in the heading itself, which is a box or a remark."""
    text: str
    """This is the heading's text without that box or remark."""
    has_box: bool
    status_field: Slot | None
    """This is the slot of a status field below the heading."""
    status_heading: str = ""
    """This is the nearest heading above that states a status, such as "Completed"."""

    @property
    def level(self) -> int:
        return self.heading.level


@dataclass
class _TaskBlock:
    block: _Block
    group: str
    """This is the nearest heading above that is not a task or the document's title."""
    parent: int | None
    lines: list[Line]
    """These are the block's lines, and those of the blocks below it that are not tasks."""


def read(document: Document) -> ParseResult | None:
    """Read the headings that show themselves to be tasks."""
    lines, blocks = _parse(document)
    tasks = _evident_tasks(blocks, lines, document.name)
    if tasks and not checklist.find_items(lines, document.name):
        # One task that states a field must not hide its plain neighbours under "Active".
        levels = {block.level for block in tasks}
        plain_tasks, _ = _plain_tasks(blocks)
        tasks += [block for block in plain_tasks if block.level in levels and block.status_heading]
    return _result(document, lines, blocks, tasks)


def read_section(document: Document) -> ParseResult | None:
    """Read a section that the user has named. Its topmost headings are the tasks by default."""
    lines, blocks = _parse(document)
    tasks = _evident_tasks(blocks, lines, document.name)
    if not tasks:
        top_level = min((block.level for block in blocks), default=0)
        tasks = [block for block in blocks if block.level == top_level and block.text]
    return _result(document, lines, blocks, tasks)


def read_plain(document: Document) -> ParseResult | None:
    """Read plain headings as tasks, but only in a file that is named as a backlog."""
    if not LIST_NAME.fullmatch(document.stem):
        return None
    lines, blocks = _parse(document)
    tasks, unread = _plain_tasks(blocks)
    result = _result(document, lines, blocks, tasks)
    if result:
        remedy = "Give a task a heading of its own"
        result.warnings += checklist.unread_lines_warning(document, unread, remedy)
    return result


def _parse(document: Document) -> tuple[list[Line], list[_Block]]:
    check_count(document.text.count("\n#"), document.name)
    checklist.count_boxes(document)
    lines = parse_lines(document)
    starts = [index for index, line in enumerate(lines) if line.kind == "heading"]
    blocks = []
    for start, end in pairwise([*starts, len(lines)]):
        heading, below = lines[start], lines[start + 1 : end]
        boxed = box_slot(heading.text, heading.text_at)
        slot, text = boxed or remark_slot(heading.text, heading.text_at)
        status_field = None if boxed or slot.text else find_status_line(document.text, below)
        blocks.append(_Block(heading, below, slot, text, bool(boxed), status_field))
    return lines, blocks


def _evident_tasks(blocks: list[_Block], lines: list[Line], name: str) -> list[_Block]:
    """Return the blocks that are certainly tasks, and those on their levels that look alike."""
    candidates = [block for block in blocks if _may_be_task(block)]
    certain = _certain_tasks(candidates, lines, name)
    levels = {block.level for block in certain}
    numbers = {block.heading.number for block in certain}
    return [
        block
        for block in candidates
        if block.heading.number in numbers or (block.level in levels and _looks_like_task(block))
    ]


def _may_be_task(block: _Block) -> bool:
    if not block.text:
        return False
    if block.has_box:
        return True
    return block.level > 1 and not field_name(block.text) and not _GROUP_HEADING.match(block.text)


def _certain_tasks(blocks: list[_Block], lines: list[Line], name: str) -> list[_Block]:
    """Return the blocks that have the strongest sign of being tasks that occurs in the file."""
    if boxed := [block for block in blocks if block.has_box]:
        return boxed
    with_status = [
        block
        for block in blocks
        if block.status_field and match_status_word(block.status_field.text)
    ]
    if named := [block for block in with_status if _TASK_NAME.match(block.text)]:
        return named
    # Above boxes that are tasks, any other heading is only their group.
    if any(item.section.tests_level <= 2 for item in checklist.find_items(lines, name)):
        return []
    others = [block for block in blocks if _TASK_NAME.match(block.text) or _has_task_field(block)]
    return with_status + others


def _looks_like_task(block: _Block) -> bool:
    explicit_id, _ = split_id(block.text)
    return bool(explicit_id or block.status_field or _has_task_field(block))


def _has_task_field(block: _Block) -> bool:
    return any(
        re.match(r"\W*(?:verify|blocked.by|depends.on)\**:", line.text, re.I)
        for line in block.lines
        if line.kind in ("text", "item")
    )


def _plain_tasks(blocks: list[_Block]) -> tuple[list[_Block], list[Line]]:
    """Return the blocks that do not group others, and the lines outside them that may be work.

    This also sets the `status_heading` of those blocks.
    """
    blocks = [block for block in blocks if block.level > 1 and block.text]
    top_level = min((block.level for block in blocks), default=0)
    tasks: list[_Block] = []
    unread: list[Line] = []
    groups: list[_Block] = []
    # The headings below a task, or below a heading such as "Notes", are a part of it.
    enclosing: _Block | None = None
    for block, following in zip_longest(blocks, blocks[1:]):
        if enclosing and block.level > enclosing.level:
            continue
        enclosing = block
        groups = [group for group in groups if group.level < block.level]
        if _is_detail(block.text):
            continue
        content = [line for line in block.lines if line.kind in ("text", "item")]
        has_subheading = (
            following and following.level > block.level and not _is_detail(following.text)
        )
        is_named_as_group = _status_in_heading(block.text) or _GROUP_HEADING.match(block.text)
        if is_named_as_group:
            is_group = has_subheading or block.level == top_level
        else:
            is_group = has_subheading and not (content and groups)
        if is_group:
            unread += [line for line in content if line.kind == "item" or not has_subheading]
            groups.append(block)
            enclosing = None
        else:
            statuses = (_status_in_heading(group.text) for group in reversed(groups))
            block.status_heading = next(filter(None, statuses), "")
            tasks.append(block)
    if not any(block.status_heading for block in tasks) and any(map(_opens_with_list, tasks)):
        return [], []  # The bullets are as likely the work as their headings are.
    return tasks, unread


def _opens_with_list(block: _Block) -> bool:
    first_line = next((line for line in block.lines if line.kind != "blank"), None)
    return first_line is not None and first_line.kind == "item"


def _status_in_heading(heading: str) -> str:
    """Return the status that a heading states for all that is below it, or the empty string."""
    if heading_state(heading):
        return heading
    return "on hold" if checklist.Section().under_heading(heading, 2).hold else ""


def _is_detail(heading: str) -> bool:
    return bool(field_name(heading) or _DETAIL_HEADING.fullmatch(heading))


def _result(
    document: Document, lines: list[Line], blocks: list[_Block], tasks: list[_Block]
) -> ParseResult | None:
    """Return the result in which `tasks`, which are among `blocks`, are the tasks."""
    if not tasks:
        return None
    task_lines = {block.heading.number for block in tasks}
    uses_boxes = any(block.has_box for block in tasks)
    usual_words = most_used_words(block.status_field.text for block in tasks if block.status_field)
    entries = []
    nested = _nest(blocks, task_lines)
    for position, task in enumerate(nested):
        slot = _status_slot(task.block, uses_boxes, usual_words)
        slot = slot.under_heading(task.block.status_heading or task.group)
        entries.append(_entry(document, task, slot, position))
    result = ParseResult(entries)
    starts = [task.block.heading.number for task in nested]
    taken = {line.number for task in nested for line in task.lines}
    add_sections(result, document.name, lines, starts, taken)
    # Ids such as T001 come from spec-kit, where the order is a part of the plan.
    if all(re.fullmatch(r"T\d{3}\w?", entry.task.id) for entry in entries):
        rank_by_position(result, document.name, list(_phases_and_texts(blocks, task_lines)))
    return result


def _nest(blocks: list[_Block], task_lines: set[int]) -> list[_TaskBlock]:
    """Find each task's group, parent and lines. `task_lines` numbers the headings of tasks."""
    tasks: list[_TaskBlock] = []
    open_tasks: list[int] = []
    groups: list[Line] = []
    for block in blocks:
        groups = [group for group in groups if group.level < block.level]
        while open_tasks and tasks[open_tasks[-1]].block.level >= block.level:
            open_tasks.pop()
        parent = open_tasks[-1] if open_tasks else None
        if block.heading.number in task_lines:
            group = groups[-1].text if groups and groups[-1].level > 1 else ""
            open_tasks.append(len(tasks))
            tasks.append(_TaskBlock(block, group, parent, list(block.lines)))
        else:
            groups.append(block.heading)
            if parent is not None:
                tasks[parent].lines += [block.heading, *block.lines]
    return tasks


def _phases_and_texts(blocks: list[_Block], task_lines: set[int]) -> Iterator[tuple[int, str]]:
    """Yield the phase and text of each task. Any other heading starts a new phase."""
    phase = 0
    for block in blocks:
        if block.heading.number in task_lines:
            yield phase, block.text
        else:
            phase += 1


def _status_slot(block: _Block, uses_boxes: bool, usual_words: dict[Mark, str]) -> Slot:
    """Return the slot of the block's status, or a new one like those of the other tasks."""
    if field := block.status_field:
        return field._replace(words=words_for_marks(field.text, usual_words))
    if block.has_box or block.title_slot.text:
        return block.title_slot
    if uses_boxes:
        return new_box(block.heading.text_at)
    if usual_words:
        end = block.heading.end
        return Slot("", (end, end), ("\nStatus: ", ""), words=words_for_marks("", usual_words))
    return block.title_slot


def _entry(document: Document, source: _TaskBlock, slot: Slot, position: int) -> Entry:
    block, lines = source.block, source.lines
    explicit_id, text = split_id(block.text)
    fields = Fields()
    fields.add_inline(text, title=True)
    items = fields.add_lines(lines)
    if not fields.acceptance:
        fields.acceptance = full_item_texts(lines, [item for item in items if item.box is not None])
    explicit_id = explicit_id or fields.scalars.get("id", "")
    title = strip_markup(text) or text
    if block.status_field:
        status_at, _ = block.status_field.span
        lines = [line for line in lines if not line.start <= status_at <= line.end]
    body = clear_boxes("\n".join(line.raw for line in lines))
    task = Task(
        id=explicit_id or slug(title),
        title=title,
        body=body.strip().removesuffix("---").strip(),
        priority=(fields.rank_or_default, position),
        location=f"{document.name}:{block.heading.number}",
    )
    entry = slot.make_entry(task, fields, has_explicit_id=bool(explicit_id))
    entry.parent_index = source.parent
    entry.heading = source.group
    return entry
