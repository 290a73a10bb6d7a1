"""This module reads plain text with one task on each line, and Markdown lists without boxes."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import NamedTuple

from treadle.core.model import Task
from treadle.sources.formats.filenames import LIST_NAME
from treadle.sources.formats.markdown.checklist import (
    BOXED_LINE,
    split_title,
    unread_lines_warning,
)
from treadle.sources.formats.markdown.context import LABEL_LEVEL, Context
from treadle.sources.formats.markdown.dialects import label_of
from treadle.sources.formats.markdown.holds import is_for_a_person
from treadle.sources.limits import check_count, check_depth
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.remarks import done_style, split_remark
from treadle.sources.tasks.slots import Slot, box_slot, new_box, remark_slot
from treadle.sources.tasks.statuses import State, heading_state
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import BOX, Line, clear_boxes, strip_markup
from treadle.sources.text.outline import Outline

_LIST_TITLE = re.compile(r"\W*(?:\w+ ){0,2}?(?:to[ -]?dos?|tasks|backlog)(?: list)?\W*", re.I)
_NOTES_HEADING = re.compile(
    r"\W*(?:(?:\w+ )?(?:notes?|learnings)|links|references|resources|guidelines|notas)\W*", re.I
)
_NO_ITEMS = re.compile(r"\W*(?:none|nothing|n/a|empty)(?: (?:yet|pending|so far))?\W*", re.I)
_TODO_TXT_PRIORITY = re.compile(r"\(([A-Z])\) +(?:\d{4}-\d\d-\d\d +)?")


class _Item(NamedTuple):
    line: Line
    context: Context
    heading: str
    group_state: State | None
    """A heading above, such as "Completed", gives its items this state."""
    details: list[Line]
    """These are the indented lines below the item."""


def has_prose(outline: Outline) -> bool:
    """Tell whether any line is neither a heading nor a part of a list."""
    return any(map(_is_unindented_text, outline.lines))


def read(outline: Outline, *, bullets_only: bool = False) -> ParseResult | None:
    """Read a task from each line, or with `bullets_only` from each list item."""
    document, lines = outline.document, outline.lines
    check_count(len(re.findall(r"^[^\s#]", document.text, re.M)), document.name)
    if BOXED_LINE.search(document.text):
        return None  # The checklist reader has found that the boxes are examples or criteria.
    items, unread = _choose_items(lines, bullets_only, document.name)
    if not items:
        return None
    if not bullets_only:
        unread += _labels_without_list(lines, items)
    unread.sort(key=lambda line: line.number)
    remedy = "If it is one, write it like the other items, with no colon at its end"
    kind = "list item" if all(_is_list_item(item.line) for item in items) else "line"
    return ParseResult(
        _entries(document, items),
        warnings=unread_lines_warning(document, unread, remedy),
        is_clearly_backlog=bool(LIST_NAME.fullmatch(document.stem)),
        format="text",
        reading=f"each {kind} is a task",
    )


def _is_list_item(line: Line) -> bool:
    """Tell whether the line opens with a bullet, a number or a box."""
    return line.kind == "item" or (line.kind == "text" and bool(BOX.match(line.text)))


def _is_unindented_text(line: Line) -> bool:
    return line.kind == "text" and not line.indent and not _is_list_item(line)


def _choose_items(
    lines: list[Line], bullets_only: bool, name: str
) -> tuple[list[_Item], list[Line]]:
    """Return the items that are tasks, and the plain lines that were left out."""
    items = list(_find_items(lines, bullets_only, name))
    plain_lines = [item.line for item in items if not _is_list_item(item.line)]
    if not plain_lines:
        return items, []
    bullet_count = sum(1 for item in items if item.line.kind == "item")
    if len(plain_lines) > bullet_count and not _is_prose([line.text for line in plain_lines]):
        return items, []
    # Among bullets, a few plain lines are more likely remarks or headings than work.
    first_line = next(line for line in lines if line.text)
    if plain_lines[0] is first_line and " " not in first_line.text:
        del plain_lines[0]  # One word at the top is the list's name.
    return list(_find_items(lines, True, name)), plain_lines


def _labels_without_list(lines: list[Line], items: list[_Item]) -> list[Line]:
    """Return the lines that a colon made headings of, though they read as work and head no list."""
    taken = {line.number for item in items for line in (item.line, *item.details)}
    visible = [line for line in lines if line.kind in ("text", "item")]
    labels = []
    for line, below in zip_longest(visible, visible[1:]):
        if line.number in taken or not line.text.endswith(":") or len(line.text.split()) <= 2:
            continue
        heads_list = below and (_is_list_item(below) or below.indent > line.indent)
        if not heads_list:
            labels.append(line)
    return labels


def _find_items(lines: list[Line], bullets_only: bool, name: str) -> Iterator[_Item]:
    headings: list[tuple[int, str, Context]] = [(0, "", Context())]
    item: _Item | None = None
    indents: list[int] = []
    visible = [line for line in lines if line.kind not in ("blank", "hidden")]
    for line in visible:
        if line.kind == "item":
            indents = [indent for indent in indents if indent < line.indent]
            indents.append(line.indent)
            check_depth(len(indents), f"{name}:{line.number}")
        if item and _is_detail_of(item, line):
            item.details.append(line)
        elif line.kind == "heading" or (line.text.endswith(":") and not _is_list_item(line)):
            item = None
            heading, level = strip_markup(line.text).strip(": "), line.level or LABEL_LEVEL
            # The document's title says nothing of the lists under its subheadings.
            headings = [each for each in headings if each[0] < level and each[0] != 1]
            context = headings[-1][2].under_heading(heading, line.level or 2)
            if _NOTES_HEADING.fullmatch(heading):
                context = replace(context, not_work=heading)
            headings.append((level, heading, context))
        elif not _is_list_item(line) and (bullets_only or line.kind != "text"):
            item = None
        elif has_words(line) and not headings[-1][2].not_work:
            if line is visible[0] and _is_list_title(line, lines):
                continue
            _, heading, context = headings[-1]
            states = (_state_of_heading(text) for _, text, _ in reversed(headings))
            item = _Item(line, context, heading, next(filter(None, states), None), [])
            yield item


def _state_of_heading(text: str) -> State | None:
    """Return what a heading such as "Completed" or "Phase 1 ✅" says of the items under it."""
    is_finished = label_of(text) and split_remark(text, is_numbered_heading=True)[1] == "done"
    return "done" if is_finished else heading_state(text)


def _is_detail_of(item: _Item, line: Line) -> bool:
    return line.kind == "code" or (line.kind != "heading" and line.indent > item.line.indent)


def has_words(line: Line) -> bool:
    """Tell whether the line is more than a divider, a comment or a word such as "None"."""
    if _NO_ITEMS.fullmatch(line.text):
        return False
    return bool(re.search(r"[^\W_]", line.text)) and not re.match(r"#(?!\d)|//", line.text)


def _is_list_title(line: Line, lines: list[Line]) -> bool:
    """Tell whether the first line is only "TODO", or is like "Shop tasks" and stands apart."""
    _, text = remark_slot(line.text, 0)
    if line.kind != "text" or not _LIST_TITLE.fullmatch(text):
        return False
    following = lines[line.number : line.number + 2]
    stands_apart = len(following) == 2 and following[0].kind == "blank"
    return stands_apart or bool(LIST_NAME.fullmatch(text.strip(" =*")))


def _is_prose(texts: list[str]) -> bool:
    """Tell whether these are sentences that run on from one long line to the next."""
    texts = [remark_slot(text, 0)[1] for text in texts]
    run_on_count = sum(
        1
        for text, following in pairwise(texts)
        if len(text) > 55 and text[-1] not in ".!?" and following[0].islower()
    )
    has_sentences = any(". " in text or text.endswith(".") for text in texts)
    return has_sentences and run_on_count * 3 > len(texts)


def _entries(document: Document, items: list[_Item]) -> list[Entry]:
    texts = [item.line.text for item in items]
    uses_boxes = any(map(BOX.match, texts))
    style = done_style(texts, todo_txt=any(map(_TODO_TXT_PRIORITY.match, texts)))
    entries = []
    for position, item in enumerate(items):
        line = item.line
        if boxed := box_slot(line.text, line.text_at):
            slot, text = boxed
        else:
            slot, text = remark_slot(line.text, line.text_at, style)
            if uses_boxes and line.kind == "text" and not slot.text:
                slot = new_box(line.text_at)
        entries.append(_entry(document, item, slot.in_group(item.group_state), text, position))
    # In a list without ids, "depends on 2" means the second item.
    if not any(entry.has_explicit_id for entry in entries):
        for number, (entry, item) in enumerate(zip(entries, items, strict=True), 1):
            entry.aliases = (item.line.ordinal or str(number),)
    return entries


def _entry(document: Document, item: _Item, slot: Slot, text: str, position: int) -> Entry:
    """Return the entry for an item. `text` is the item's text without its status."""
    priority_letter = _TODO_TXT_PRIORITY.match(text)
    if priority_letter:
        text = text[priority_letter.end() :] or text
    explicit_id, text = split_id(text)
    fields = Fields()
    fields.add_inline(text, title=True)
    fields.add_lines(item.details)
    explicit_id = explicit_id or fields.scalars.get("id", "")
    title, paragraphs = split_title(text)
    paragraphs.append(textwrap.dedent("\n".join(detail.raw for detail in item.details)))
    rank = fields.rank
    if priority_letter:
        # All the letters from A to Z come before the default rank of 2.
        rank = (ord(priority_letter[1]) - ord("A")) / 13
    task = Task(
        id=explicit_id or slug(title),
        title=title,
        body=clear_boxes("\n\n".join(filter(None, paragraphs))),
        priority=(item.context.rank if rank is None else rank, position),
        location=f"{document.name}:{item.line.number}",
    )
    hold = "it is for a person" if is_for_a_person(text) else item.context.hold
    entry = slot.make_entry(task, fields, has_explicit_id=bool(explicit_id), hold=hold)
    entry.heading = item.heading
    entry.line_numbers = [item.line.number, *(detail.number for detail in item.details)]
    return entry
