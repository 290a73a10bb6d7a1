"""This module reads a Markdown list with checkboxes, such as TODO.md.

Each box is a task, unless it is in a legend or among acceptance criteria. A box that is indented
under another is a child of that task. Headings can set the priority of their tasks, or hold them.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.ports import Mark
from treadle.sources.formats.filenames import TEXT
from treadle.sources.limits import check_count, check_depth
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields, field_name, full_item_texts
from treadle.sources.tasks.globs import globs_in
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.sections import add_sections
from treadle.sources.tasks.slots import BOXES, box_state
from treadle.sources.tasks.statuses import (
    DEFAULT_RANK,
    State,
    parse_rank,
    state_of_status,
    state_of_word,
    with_status,
)
from treadle.sources.text.document import Document, Edit
from treadle.sources.text.markdown import Line, clear_boxes, parse_lines, strip_markup

BOXED_LINE = re.compile(r"^[ \t>]*(?:[-*+•]|\d+[.)])[ \t\xa0]*\[.{0,3}\]", re.M)
_LEGEND_HEADING = re.compile(
    r"(?:legend|(?:status|task) (?:legend|key|format|template|markers)"
    r"|(?:key|format|template|examples?)(?= ?:))\W*$",
    re.I,
)
_LEGEND_WORDS = {
    "done",
    "todo",
    "to do",
    "pending",
    "not started",
    "in progress",
    "completed",
    "blocked",
}
_HOLDING_HEADING = re.compile(
    r"(?:optional|future|nice[ -]to[ -]haves?|someday|later|deferred|icebox|on hold|blocked"
    r"|out of scope|non[ -]goals|won'?t (?:do|fix)|cancell?ed|stretch|maybe)"
    r"(?: (?:enhancements?|work|tasks?|items?|ideas?|features?|improvements?|goals?|plans?))?"
    r"(?:\W*$| ?[(:/–—]| - )",
    re.I,
)
_PRIORITY_HEADING = re.compile(
    r"\b(?:(\w+)[ -]priority|priority\W{1,3}(\w+)|(P\d))\b|^(\w+)\W*(?:\(.*)?$", re.I
)
_GENERIC_HEADING = re.compile(r"(?:tasks?|to ?dos?|checklist|plan|now|next)$", re.I)
_HOLD_WORD = r"SKIP(?:PED)?|WONTFIX|DEFERRED|BLOCKED(?! BY)|CANCELL?ED|ON HOLD|OPTIONAL"
# The word stands in brackets in any case, or in capitals at either end of the item.
_HOLD_REMARK = re.compile(
    rf"(?:^| )\*{{0,2}}[(\[](?i:({_HOLD_WORD}))(?:(?::| [-–—])[^()\[\]]*)?[)\]]\*{{0,2}}"
    rf"|^\*{{0,2}}({_HOLD_WORD})(?::\*{{0,2}}|\*\*:?| [-–—]|(?= )) "
    rf"| [-–—]{{1,2}} \*{{0,2}}({_HOLD_WORD})\b.*| \*{{0,2}}({_HOLD_WORD})\*{{0,2}}(?::.*)?$"
)
_STRUCK_THROUGH = re.compile(r"(?:\S+ )?(~~)[^~]+(~~)(?=$| ?[^\w\s]| [A-Z]{4})")
_FIELD_IN_TITLE = re.compile(
    r" ?[(\[](?:depends on|blocked by|(?:depends|deps|id|agent|model|verify|priority):"
    r"|(?P<allow>allow:))"
    r"(?:`[^`]*`|[^()\[\]`])*[)\]]",
    re.I,
)
_TITLE_LIMIT = 200
# A line such as "High priority:" counts as a heading that is below all real ones.
_LABEL_LEVEL = 7


@dataclass(frozen=True)
class Section:
    """This is what the headings above a list say about its items."""

    level: int = 0
    topic: str = ""
    """This is the nearest heading that names a subject, and not just a status or a priority."""
    rank: float = DEFAULT_RANK
    hold: str = ""
    """This is the reason not to work the items, if there is one."""
    ignored: bool = False
    """The boxes here are a legend or criteria, not tasks."""
    tests_level: int = 0
    """This is the level of an "Acceptance tests" heading above, or 0. Such tests are work of their
    own, unless the heading is so deep that it is a part of a task."""

    def under_heading(self, title: str, level: int) -> "Section":
        """Return the section that a heading opens within this one."""
        words = re.sub(r"^[\W\d_]+", "", strip_markup(title))
        section = replace(self, level=level)
        rank = _heading_rank(words)
        if rank is not None:
            section = replace(section, rank=rank)
        elif 1 < level < _LABEL_LEVEL and not (
            state_of_word(words) or _GENERIC_HEADING.match(words)
        ):
            section = replace(section, topic=strip_markup(title))
        has_holding_remark = re.search(r"\((?:optional|future|deferred)\)", words, re.I)
        if level > 1 and (_HOLDING_HEADING.match(words) or has_holding_remark):
            section = replace(section, hold=f'listed under "{words}"')
        if words.lower().startswith("acceptance test"):
            section = replace(section, tests_level=self.tests_level or level)
        elif _heads_non_tasks(words):
            section = replace(section, ignored=True)
        return section


@dataclass
class Item:
    """An item is a line with a box that stands for a task."""

    line: Line
    section: Section
    heading: str
    parent: int | None
    """This is the index of the item that this one is nested in."""
    details: list[Line] = field(default_factory=list)
    """These are the indented lines below the item that are not tasks themselves."""


class _Ancestor(NamedTuple):
    """An ancestor is a list item that encloses the line being read."""

    indent: int
    owner: int | None
    """This is the index of the task that the lines below describe."""
    heads_non_tasks: bool


def read(document: Document) -> ParseResult | None:
    if not count_boxes(document):
        return None
    lines = parse_lines(document)
    items = find_items(lines, document.name)
    if not items:
        return None
    result = read_items(document, lines, items)
    unread = _unread_lines(document, lines, items)
    result.warnings += unread_lines_warning(document, unread, 'Start a task with "- [ ]"')
    return result


def _unread_lines(document: Document, lines: list[Line], items: list[Item]) -> list[Line]:
    """Return the lines that may be meant as tasks, but lack a bullet or a box."""
    details = {line.number for item in items for line in item.details}
    is_text_file = document.suffix in TEXT
    unread = []
    for line in lines:
        if line.box is not None or line.kind not in ("text", "item") or line.number in details:
            continue
        lacks_bullet = line.kind == "text" and line.text.startswith("[ ] ")
        # In a text file, any line but the title and the labels may be a task.
        lacks_box = is_text_file and line is not lines[0] and re.search(r"\w.*[^:]$", line.text)
        if lacks_bullet or lacks_box:
            unread.append(line)
    return unread


def unread_lines_warning(document: Document, lines: list[Line], remedy: str) -> list[str]:
    """Return one warning that names the `lines` that may be work, or none if there are none."""
    if not lines:
        return []
    first, *others = lines
    warning = f'{document.name}:{first.number}: "{one_line(first.text, 60)}" is not read as a task'
    if others:
        numbers = ", ".join(str(line.number) for line in others[:20])
        if len(others) > 20:
            numbers += f" and {len(others) - 20} more"
        noun = "line" if len(others) == 1 else "lines"
        warning += f" (nor {noun} {numbers})"
    return [f"{warning}. {remedy}"]


def count_boxes(document: Document) -> int:
    """Count the lines that seem to have a box, and refuse too many before anything is parsed."""
    count = len(BOXED_LINE.findall(document.text))
    check_count(count, document.name)
    return count


def read_items(
    document: Document,
    lines: list[Line],
    items: list[Item],
    box_states: Mapping[str, State] | None = None,
    done_box: str = "x",
) -> ParseResult:
    """Return a result with an entry for each item.

    `box_states` says what a format means by boxes of its own, unless the file has a legend.
    `done_box` is written for a finished task if the file has no example.
    """
    legend = {**(box_states or {}), **_read_legend(lines, items)}

    def state_of_box(box: str) -> State:
        return legend.get(box.strip(" \t\xa0\ufe0f")) or box_state(box)

    words: dict[Mark, str] = {**BOXES, "done": done_box}
    if legend.get("~") == "held":
        words["started"] = "/"
    uses = Counter(item.line.box or " " for item in items) + Counter(list(legend))
    for mark in ("started", "done"):
        boxes = (box for box, _ in uses.most_common() if state_of_box(box) == mark)
        words[mark] = next(boxes, words[mark])
    entries: list[Entry] = []
    for item in items:
        entry = _entry(item, entries, document.name)
        box = item.line.box or ""
        entry.task = with_status(entry.task, box, state_of_box(box), entry.hold)
        entry.words = words
        entries.append(entry)
    # In a list without ids, "depends on 2" means the second item.
    if not any(entry.has_explicit_id for entry in entries):
        for number, (entry, item) in enumerate(zip(entries, items, strict=True), 1):
            if item.parent is None or not items[0].line.ordinal:
                entry.aliases = (item.line.ordinal or str(number),)
    result = ParseResult(entries, state_of_box, _unclosed_fence_warning(lines, document.name))
    details = {line.number for item in items for line in item.details}
    add_sections(result, document.name, lines, [item.line.number for item in items], details)
    return result


def find_items(lines: list[Line], name: str) -> list[Item]:
    """Return the boxes that are tasks, each with the lines that describe it."""
    items: list[Item] = []
    open_sections = [Section()]
    section, heading = open_sections[0], ""
    ancestors: list[_Ancestor] = []
    follows_blank = True
    for line in lines:
        if line.kind == "heading":
            section = _open_section(open_sections, line, follows_tasks=bool(items))
            heading = line.text
            ancestors.clear()
        elif line.kind in ("item", "text", "fence"):
            while ancestors and line.indent <= ancestors[-1].indent:
                ancestors.pop()
            # A label applies to the list below it, up to the next paragraph.
            if line.kind == "text" and not ancestors:
                if line.text.endswith((":", "**")):
                    section = open_sections[-1].under_heading(line.text, _LABEL_LEVEL)
                elif follows_blank:
                    section = open_sections[-1]
        owner, among_non_tasks = None, False
        if ancestors:
            _, owner, among_non_tasks = ancestors[-1]
        if line.box is not None and not (among_non_tasks or section.ignored or _is_example(line)):
            ancestors.append(_Ancestor(line.indent, len(items), False))
            items.append(Item(line, section, heading, owner))
        else:
            if owner is not None:
                items[owner].details.append(line)
            if line.kind == "item":
                heads_non_tasks = among_non_tasks or _heads_non_tasks(strip_markup(line.text))
                ancestors.append(_Ancestor(line.indent, owner, heads_non_tasks))
            elif line.kind == "text" and ancestors and _heads_non_tasks(strip_markup(line.text)):
                ancestors[-1] = ancestors[-1]._replace(heads_non_tasks=True)
        if line.kind == "item":
            check_depth(len(ancestors), f"{name}:{line.number}")
        follows_blank = line.kind == "blank"
    return items


def _open_section(open_sections: list[Section], heading: Line, *, follows_tasks: bool) -> Section:
    """Close the sections that `heading` ends, and add and return the one that it opens."""
    while open_sections[-1].level >= heading.level:
        open_sections.pop()
    outer = open_sections[-1]
    if outer.level <= 1:
        outer = Section(rank=outer.rank)
    section = outer.under_heading(heading.text, heading.level)
    # "# Future plans" at the top is the document's title. After other tasks, it holds its own.
    if heading.level == 1 and follows_tasks and _HOLDING_HEADING.match(heading.text):
        section = replace(section, hold=f'listed under "{heading.text}"')
    open_sections.append(section)
    return section


def _heading_rank(words: str) -> float | None:
    """Return the rank that a heading such as "High priority" states."""
    match = _PRIORITY_HEADING.search(words)
    return parse_rank(next(filter(None, match.groups()))) if match else None


def _heads_non_tasks(label: str) -> bool:
    """Tell whether the boxes under this label are a legend or acceptance criteria."""
    return bool(_LEGEND_HEADING.match(label)) or field_name(label) == "acceptance"


def _is_example(line: Line) -> bool:
    """Tell whether the line is a box without text, or explains a box, as `[x] = done` does."""
    text = line.text.lstrip("=:-–— ")
    return not text or line.text.startswith("= ") or text.lower() in _LEGEND_WORDS


def _read_legend(lines: list[Line], items: list[Item]) -> dict[str, State]:
    """Return what the file says that its unusual boxes mean."""
    task_lines = {item.line.number for item in items}
    legend: dict[str, State] = {}
    for line in lines:
        if "[" in line.raw and line.number not in task_lines:
            for box, explanation in re.findall(r"\[([~/>!?-])\]([^\[]*)", line.raw):
                state = state_of_status(explanation)
                if state in ("started", "held"):
                    legend[box] = state
    return legend


def _entry(item: Item, earlier_entries: list[Entry], name: str) -> Entry:
    """Return the entry for an item, without its status."""
    line = item.line
    text, hold, release_edits = _split_hold(line)
    explicit_id, text = split_id(text)
    fields = Fields()
    fields.add_inline(text, title=True)
    if bullets := fields.add_lines(item.details):
        fields.acceptance += full_item_texts(item.details, bullets)
    explicit_id = explicit_id or fields.scalars.get("id", "")
    title, paragraphs = split_title(text)
    paragraphs.append(textwrap.dedent("\n".join(detail.raw for detail in item.details)).strip("\n"))
    parent_title, rank = "", item.section.rank
    if item.parent is not None:
        parent = earlier_entries[item.parent]
        parent_title, rank = parent.task.title, parent.task.priority[0]
        hold = hold or parent.hold
        paragraphs.append(f"Part of: {parent_title}")
    elif item.section.topic:
        paragraphs.append(f"Section: {item.section.topic}")
    task = Task(
        id=explicit_id or slug(title, parent_title),
        title=title,
        body=clear_boxes("\n\n".join(filter(None, paragraphs))),
        priority=(rank if fields.rank is None else fields.rank, len(earlier_entries)),
        location=f"{name}:{line.number}",
    )
    return Entry(
        fields.apply_to(task),
        slot=(line.box_at, line.box_at + len(line.box or "")),
        hold=hold or item.section.hold,
        release_edits=release_edits,
        has_explicit_id=bool(explicit_id),
        heading=item.heading,
        blockers=fields.blockers,
        parents=fields.parents,
        parent_index=item.parent,
    )


def split_title(text: str) -> tuple[str, list[str]]:
    """Return an item's title, and the first paragraphs of its body.

    The body opens with the item's whole text if the title leaves out a field, a link or its end.
    """
    title = strip_markup(_FIELD_IN_TITLE.sub(_unless_field, text)) or text
    if len(title) > _TITLE_LIMIT:
        return title[:_TITLE_LIMIT].rsplit(" ", 1)[0] + "…", [text]
    if title != strip_markup(text) or "](" in text:
        return title, [text]
    return title, []


def _unless_field(note: re.Match[str]) -> str:
    """Return the note if it is a part of the title, as "(allow: guests to log in)" is."""
    is_prose = note["allow"] and not globs_in(note.string[note.end("allow") : note.end() - 1])
    return note[0] if is_prose else ""


def _split_hold(line: Line) -> tuple[str, str, tuple[Edit, ...]]:
    """Return an item's text without `SKIP` or the like, the reason, and the edits to remove it."""
    text, reason = line.text, ""
    spans: list[tuple[int, int]] = []
    if text.startswith(("* ", "\\* ")):
        # Kiro writes an optional task as "- [ ]* Title".
        reason = "optional"
        spans.append((0, text.index(" ")))
    elif remark := _HOLD_REMARK.search(text):
        if remark[0].strip(" *()[]").lower() == "optional":
            reason = "optional"
        else:
            reason = f'marked "{strip_markup(remark[0]).strip("()[]:-–— ")}"'
            start, end = remark.span()
            if start == 0 and text.startswith(" ", end):
                end += 1
            spans.append((start, end))
    if struck := _STRUCK_THROUGH.match(text):
        reason = reason or "struck through"
        for tildes in (struck.span(1), struck.span(2)):
            if not any(start <= tildes[0] < end for start, end in spans):
                spans.append(tildes)
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    edits = tuple(Edit(line.text_at + start, line.text_at + end, "") for start, end in spans)
    return text.strip() or line.text, reason, edits


def _unclosed_fence_warning(lines: list[Line], name: str) -> list[str]:
    """Return a warning if the file ends in a code block that holds boxes and is never closed."""
    hides_boxes = False
    for line in reversed(lines):
        if line.kind == "fence" and hides_boxes:
            return [f"{name}:{line.number}: this code fence is never closed and hides boxes"]
        if line.kind not in ("code", "blank"):
            break
        if BOXED_LINE.match(line.raw):
            hides_boxes = True
    return []
