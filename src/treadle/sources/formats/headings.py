"""Markdown with a heading for each task: `## [ ] 2 — Export invoices` in TASKS.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from treadle.core.model import Task
from treadle.ports import Mark
from treadle.sources.formats import checklist
from treadle.sources.formats.filenames import LIST_NAME
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields, field_name, full_item_text
from treadle.sources.tasks.ids import slug, split_id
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

_NAMED = re.compile(r"\W*(?:(?i:task|issue|ticket|story) #?\d|T\d|[A-Z]{1,10}-\d|[A-Z]\d{3})")
_GROUP = re.compile(r"\W*(?:phase|milestone|sprint|stage|wave|week|notes?\W*$|legend\W*$)", re.I)
_ASIDE = re.compile(
    r"\W*(?:notes?|legend|links|references|overview|about|context|description|details)\W*", re.I
)


@dataclass
class _Part:
    """A heading and the lines up to the next one."""

    head: Line
    lines: list[Line]
    slot: Slot
    text: str
    boxed: bool
    status: Slot | None
    group: str = ""
    filed: str = ""
    """The nearest heading above that is a status, such as "Completed"."""

    @property
    def id(self) -> str:
        return split_id(self.text)[0]


def read(document: Document, *, every: bool = False, bare: bool = False) -> ParseResult | None:
    """With `every`, the topmost headings are tasks even if nothing else says so.

    With `bare`, so are plain headings that do not merely group others.
    """
    check_count(document.text.count("\n#"), document.name)
    checklist.count(document)
    lines = parse_lines(document)
    parts = list(_parts(document, lines))
    chosen = _tasks(parts, lines, document.name)
    if every and not chosen:
        top = min((part.head.level for part in parts), default=0)
        chosen = [part for part in parts if part.head.level == top and part.text]
    unread: list[Line] = []
    if bare:
        chosen, unread = _plain_tasks(parts)
    elif chosen and not every and not checklist.items(lines, document.name):
        # One task that states a field must not hide its plain neighbours under "Active".
        levels = {part.head.level for part in chosen}
        alike = (part for part in _plain_tasks(parts)[0] if part.head.level in levels)
        chosen += [part for part in alike if part.filed]
    heads = {part.head.number for part in chosen}
    owned: list[tuple[_Part, list[Line], int | None]] = []
    above: list[int] = []
    groups: list[Line] = []
    for part in parts:
        groups = [head for head in groups if head.level < part.head.level]
        part.group = groups[-1].text if groups and groups[-1].level > 1 else ""
        groups += [] if part.head.number in heads else [part.head]
        while above and owned[above[-1]][0].head.level >= part.head.level:
            above.pop()
        if part.head.number in heads:
            owned.append((part, list(part.lines), above[-1] if above else None))
            above.append(len(owned) - 1)
        elif above:
            owned[above[-1]][1].extend([part.head, *part.lines])
    boxes = any(part.boxed for part in chosen)
    used = most_used_words(part.status.text for part in chosen if part.status)
    entries: list[Entry] = []
    for part, details, parent in owned:
        slot = _slot(part, boxes, used).under_heading(part.filed or part.group)
        entries.append(_entry(document, part, details, slot, len(entries)))
        entries[-1].parent_index, entries[-1].heading = parent, part.group
    warnings = checklist.unread_lines_warning(document, unread, "Give a task a heading of its own")
    reading = ParseResult(entries, warnings=warnings)
    if entries and all(re.fullmatch(r"T\d{3}\w?", entry.task.id) for entry in entries):
        from treadle.sources.formats.specs import rank_by_position

        phases = accumulate(part.head.number not in heads for part in parts)
        marks = zip(phases, parts, strict=True)
        rank_by_position(
            reading, document.name, [(n, p.text) for n, p in marks if p.head.number in heads]
        )
    return reading if entries else None


def read_every(document: Document) -> ParseResult | None:
    return read(document, every=True)


def read_plain(document: Document) -> ParseResult | None:
    """Any document has headings, so the file must be named as a backlog."""
    return read(document, bare=True) if LIST_NAME.fullmatch(document.stem) else None


def _plain_tasks(parts: list[_Part]) -> tuple[list[_Part], list[Line]]:
    """The headings that group no others, and the lines outside them that may be work."""
    parts = [part for part in parts if part.head.level > 1 and part.text]
    top = min((part.head.level for part in parts), default=0)
    tasks: list[_Part] = []
    unread: list[Line] = []
    above: list[_Part] = []
    closed = 7
    for part, after in zip_longest(parts, parts[1:]):
        level = part.head.level
        if level > closed:
            continue
        above = [each for each in above if each.head.level < level]
        said = [line for line in part.lines if line.kind in ("text", "item")]
        heads = after and after.head.level > level and not _is_detail(after.text)
        names_group = _filing(part.text) or _GROUP.match(part.text)
        closed = level
        if _is_detail(part.text):
            continue
        if (heads and (names_group or not said or not above)) or (names_group and level == top):
            unread += [line for line in said if line.kind == "item" or not heads]
            above.append(part)
            closed = 7
        else:
            part.filed = next(filter(None, (_filing(each.text) for each in above[::-1])), "")
            tasks.append(part)
    openers = (next((n for n in part.lines if n.kind != "blank"), part.head) for part in tasks)
    if not any(part.filed for part in tasks) and any(line.kind == "item" for line in openers):
        return [], []  # The bullets are as likely the work as their headings are.
    return tasks, unread


def _filing(heading: str) -> str:
    """The heading, if it states the status of all below it."""
    if heading_state(heading):
        return heading
    return "on hold" if checklist.Section().under_heading(heading, 2).hold else ""


def _is_detail(heading: str) -> bool:
    return bool(field_name(heading) or _ASIDE.fullmatch(heading))


def _parts(document: Document, lines: list[Line]) -> Iterator[_Part]:
    starts = [index for index, line in enumerate(lines) if line.kind == "heading"]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        head, below = lines[start], lines[start + 1 : end]
        box = box_slot(head.text, head.text_at)
        slot, text = box or remark_slot(head.text, head.text_at)
        status = None if box or slot.text else find_status_line(document.text, below)
        yield _Part(head, below, slot, text, bool(box), status)


def _tasks(parts: list[_Part], lines: list[Line], name: str) -> list[_Part]:
    parts = [part for part in parts if part.text]
    sure = [part for part in parts if part.boxed]
    parts = [
        part
        for part in parts
        if part.boxed
        or not (part.head.level == 1 or field_name(part.text) or _GROUP.match(part.text))
    ]
    if not sure:
        stating = [part for part in parts if part.status and match_status_word(part.status.text)]
        sure = [part for part in stating if _NAMED.match(part.text)]
        # Above boxes that are tasks, any other heading is only their group.
        if not sure and all(item.section.tests > 2 for item in checklist.items(lines, name)):
            sure = stating + [p for p in parts if _NAMED.match(p.text) or _states_work(p)]
    levels = {part.head.level for part in sure}
    numbers = {part.head.number for part in sure}
    return [
        part
        for part in parts
        if part.head.number in numbers
        or (part.head.level in levels and (part.id or part.status or _states_work(part)))
    ]


def _states_work(part: _Part) -> bool:
    return any(
        re.match(r"\W*(?:verify|blocked.by|depends.on)\**:", line.text, re.I)
        for line in part.lines
        if line.kind in ("text", "item")
    )


def _slot(part: _Part, boxes: bool, used: dict[Mark, str]) -> Slot:
    """Where its status is, or else where the other headings have theirs."""
    if part.status:
        return part.status._replace(words=words_for_marks(part.status.text, used))
    if part.boxed or part.slot.text:
        return part.slot
    if boxes:
        return new_box(part.head.text_at)
    if used:
        end = part.head.start + len(part.head.raw)
        return Slot("", (end, end), ("\nStatus: ", ""), words=words_for_marks("", used))
    return part.slot


def _entry(document: Document, part: _Part, lines: list[Line], slot: Slot, position: int) -> Entry:
    own, text = split_id(part.text)
    fields = Fields()
    fields.add_inline(text, title=True)
    listed = fields.add_lines(lines)
    if not fields.acceptance:
        index = {line.number: n for n, line in enumerate(lines)}
        boxes = (line for line in listed if line.box is not None)
        fields.acceptance += [full_item_text(lines, index[line.number]) for line in boxes]
    own = own or fields.scalars.get("id", "")
    title = strip_markup(text) or text
    status_at = part.status.span[0] if part.status else -1
    body = [line.raw for line in lines if not 0 <= status_at - line.start <= len(line.raw)]
    task = Task(
        id=own or slug(title),
        title=title,
        body=clear_boxes("\n".join(body)).strip().removesuffix("---").strip(),
        priority=(fields.rank_or_default, position),
        location=f"{document.name}:{part.head.number}",
    )
    return slot.make_entry(task, fields, has_explicit_id=bool(own))
