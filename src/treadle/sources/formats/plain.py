"""Plain text with one item a line, and Markdown lists without boxes."""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from treadle.core.model import Task
from treadle.sources.formats.checklist import BOXED, Section, split_title, unread_lines_warning
from treadle.sources.formats.filenames import LIST_NAME
from treadle.sources.limits import check_count, check_depth
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.slots import Slot, box_slot, done_style, new_box, remark_slot
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import Line, clear_boxes, parse_lines, strip_markup

_TITLE = re.compile(r"\W*(?:\w+ ){0,2}?(?:to[ -]?dos?|tasks|backlog)(?: list)?\W*", re.I)
_NOTES = re.compile(r"\W*(?:notes?|links|references|resources)\W*", re.I)
_RANKED = re.compile(r"\(([A-Z])\) +(?:\d{4}-\d\d-\d\d +)?")

_Item = tuple[Line, Section, str, list[Line]]


def read_markdown(document: Document) -> ParseResult | None:
    """Bullets are usually remarks, so the file must be named as a backlog and hold only them."""
    return read(document, bare=True) if LIST_NAME.fullmatch(document.stem) else None


def read_section(document: Document) -> ParseResult | None:
    return read(document, bullets=True)


def read(document: Document, *, bullets: bool = False, bare: bool = False) -> ParseResult | None:
    check_count(len(re.findall(r"^[^\s#]", document.text, re.M)), document.name)
    if BOXED.search(document.text):
        return None  # The checklist reader found that they are examples or criteria.
    lines = parse_lines(document)
    prose = (line.kind == "text" and not (line.indent or box_slot(line.text, 0)) for line in lines)
    if bare and any(prose):
        return None
    items = list(_items(lines, bullets, document.name))
    loose = [line for line, *_ in items if not _is_listed(line)]
    listed = sum(line.kind == "item" for line, *_ in items)
    # Among bullets, a few plain lines are more likely remarks or headings than work.
    if loose and (len(loose) <= listed or _is_prose([line.text for line in loose])):
        items = list(_items(lines, True, document.name))
        if loose[0] is next(line for line in lines if line.text) and " " not in loose[0].text:
            del loose[0]  # One word at the top is the list's name.
    else:
        loose = []
    if not items:
        return None
    loose += [] if bullets else _lone_labels(lines, items)
    texts = [line.text for line, *_ in items]
    boxes = any(box_slot(text, 0) for text in texts)
    style = done_style(texts, todo_txt=any(map(_RANKED.match, texts)))
    entries: list[Entry] = []
    for line, section, filed, details in items:
        slot, text = box_slot(line.text, line.text_at) or remark_slot(
            line.text, line.text_at, style
        )
        if boxes and line.kind == "text" and not slot.text and not box_slot(line.text, 0):
            slot = new_box(line.text_at)
        slot = slot.under_heading(filed)
        entries.append(_entry(document, (line, section, filed, details), slot, text, len(entries)))
    if not any(entry.has_explicit_id for entry in entries):
        for position, (entry, (line, *_)) in enumerate(zip(entries, items, strict=True), 1):
            entry.aliases = (line.ordinal or str(position),)
    remedy = "If it is one, write it like the other items, with no colon at its end"
    warnings = unread_lines_warning(document, sorted(loose, key=lambda line: line.number), remedy)
    return ParseResult(
        entries, warnings=warnings, is_clearly_backlog=bool(LIST_NAME.fullmatch(document.stem))
    )


def _is_listed(line: Line) -> bool:
    return line.kind == "item" or (line.kind == "text" and bool(box_slot(line.text, 0)))


def _lone_labels(lines: list[Line], items: list[_Item]) -> list[Line]:
    """Lines taken for headings by their colon, though they read as work and head no list."""
    taken = {each.number for line, _, _, details in items for each in (line, *details)}
    shown = [line for line in lines if line.kind in ("text", "item")]
    return [
        line
        for line, below in zip_longest(shown, shown[1:])
        if line.number not in taken and line.text.endswith(":") and len(line.text.split()) > 2
        if not (below and (_is_listed(below) or below.indent > line.indent))
    ]


def _items(lines: list[Line], bullets: bool, name: str) -> Iterator[_Item]:
    section, heading = Section(), ""
    item: _Item | None = None
    indents: list[int] = []
    shown = [line for line in lines if line.kind not in ("blank", "hidden")]
    for line in shown:
        if line.kind == "item":
            indents = [*(indent for indent in indents if indent < line.indent), line.indent]
            check_depth(len(indents), f"{name}:{line.number}")
        if (
            item
            and line.kind != "heading"
            and (line.indent > item[0].indent or line.kind == "code")
        ):
            item[3].append(line)
        elif line.kind == "heading" or (line.text.endswith(":") and not _is_listed(line)):
            heading, item = strip_markup(line.text).strip(": "), None
            section = Section().under_heading(heading, line.level or 2)
        elif not _is_listed(line) and (bullets or line.kind != "text"):
            item = None
        elif re.search(r"[^\W_]", line.text) and not re.match(r"#(?!\d)|//", line.text):
            is_title = line is shown[0] and line.kind == "text" and _is_title(line, lines)
            if not (is_title or section.ignored or _NOTES.fullmatch(heading)):
                yield (item := (line, section, heading, []))


def _is_title(line: Line, lines: list[Line]) -> bool:
    """A first line that is only "TODO", or one such as "Shop tasks" that stands apart."""
    below = lines[line.number : line.number + 1]
    apart = bool(below) and below[0].kind == "blank" and len(lines) > line.number + 1
    text = remark_slot(line.text, 0)[1]
    return bool(_TITLE.fullmatch(text)) and (apart or bool(LIST_NAME.fullmatch(text.strip(" =*"))))


def _is_prose(texts: list[str]) -> bool:
    """Sentences that run on from one long line to the next are a paragraph."""
    texts = [remark_slot(text, 0)[1] for text in texts]
    run_on = sum(len(a) > 55 and a[-1] not in ".!?" and b[0].islower() for a, b in pairwise(texts))
    return run_on * 3 > len(texts) and any(". " in text or text.endswith(".") for text in texts)


def _entry(document: Document, item: _Item, slot: Slot, text: str, position: int) -> Entry:
    line, section, heading, details = item
    ranked = _RANKED.match(text)
    own, text = split_id(text[ranked.end() :] or text if ranked else text)
    fields = Fields()
    fields.add_inline(text, title=True)
    fields.add_lines(details)
    own = own or fields.scalars.get("id", "")
    title, body = split_title(text)
    body.append(textwrap.dedent("\n".join(detail.raw for detail in details)))
    rank = (ord(ranked[1]) - ord("A")) / 13 if ranked else fields.rank
    task = Task(
        id=own or slug(title),
        title=title,
        body=clear_boxes("\n\n".join(filter(None, body))),
        priority=(section.rank if rank is None else rank, position),
        location=f"{document.name}:{line.number}",
    )
    entry = slot.make_entry(task, fields, has_explicit_id=bool(own), hold=section.hold)
    entry.heading = heading
    return entry
