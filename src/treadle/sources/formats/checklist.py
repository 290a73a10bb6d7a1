"""A Markdown list with boxes: TODO.md, fix_plan.md."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.ports import Mark
from treadle.sources.formats.filenames import TEXT
from treadle.sources.limits import check_count, check_depth
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields, field_name, full_item_text
from treadle.sources.tasks.ids import slug, split_id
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

BOXED = re.compile(r"^[ \t>]*(?:[-*+•]|\d+[.)])[ \t\xa0]*\[.{0,3}\]", re.M)
_LEGEND = re.compile(
    r"(?:legend|(?:status|task) (?:legend|key|format|template|markers)"
    r"|(?:key|format|template|examples?)(?= ?:))\W*$",
    re.I,
)
_NOT_NOW = re.compile(
    r"(?:optional|future|nice[ -]to[ -]haves?|someday|later|deferred|icebox|on hold|blocked"
    r"|out of scope|non[ -]goals|won'?t (?:do|fix)|cancell?ed|stretch|maybe)"
    r"(?: (?:enhancements?|work|tasks?|items?|ideas?|features?|improvements?|goals?|plans?))?"
    r"(?:\W*$| ?[(:/–—]| - )",
    re.I,
)
_PRIORITY = re.compile(
    r"\b(?:(\w+)[ -]priority|priority\W{1,3}(\w+)|(P\d))\b|^(\w+)\W*(?:\(.*)?$", re.I
)
_GENERIC = re.compile(r"(?:tasks?|to ?dos?|checklist|plan|now|next)$", re.I)
_WORD = r"SKIP(?:PED)?|WONTFIX|DEFERRED|BLOCKED(?! BY)|CANCELL?ED|ON HOLD|OPTIONAL"
_HOLD = re.compile(
    rf"(?:^| )\*{{0,2}}[(\[](?i:({_WORD}))(?:(?::| [-–—])[^()\[\]]*)?[)\]]\*{{0,2}}"
    rf"|^\*{{0,2}}({_WORD})(?::\*{{0,2}}|\*\*:?| [-–—]|(?= )) "
    rf"| [-–—]{{1,2}} \*{{0,2}}({_WORD})\b.*| \*{{0,2}}({_WORD})\*{{0,2}}(?::.*)?$"
)
_STRUCK = re.compile(r"(?:\S+ )?(~~)[^~]+(~~)(?=$| ?[^\w\s]| [A-Z]{4})")
_NOTE = re.compile(
    r" ?[(\[](?:depends on|blocked by|(?:depends|deps|id|agent|model|verify|priority):)"
    r"(?:`[^`]*`|[^()\[\]`])*[)\]]",
    re.I,
)
_TITLE_LIMIT = 200


@dataclass(frozen=True)
class Section:
    """What a heading, or a label above a list, says of the boxes under it."""

    level: int = 0
    topic: str = ""
    rank: float = DEFAULT_RANK
    hold: str = ""
    ignored: bool = False
    tests: int = 0
    """The level of an "Acceptance tests" heading above: work, unless it is part of a task."""

    def under_heading(self, title: str, level: int) -> "Section":
        words = re.sub(r"^[\W\d_]+", "", strip_markup(title))
        ranked = _PRIORITY.search(words)
        word = next(filter(None, ranked.groups())) if ranked else ""
        stated_rank = parse_rank(word)
        held = _NOT_NOW.match(words) or re.search(r"\((?:optional|future|deferred)\)", words, re.I)
        generic = stated_rank is not None or state_of_word(words) or _GENERIC.match(words)
        tests = words.lower().startswith("acceptance test")
        return Section(
            level=level,
            topic=self.topic if generic or not 1 < level < 7 else strip_markup(title),
            rank=self.rank if stated_rank is None else stated_rank,
            hold=f'listed under "{words}"' if held and level > 1 else self.hold,
            ignored=self.ignored or (_is_aside(words) and not tests),
            tests=self.tests or level * tests,
        )


@dataclass
class Item:
    line: Line
    section: Section
    heading: str
    parent: int | None
    details: list[Line] = field(default_factory=list)


def read(document: Document) -> ParseResult | None:
    if not count(document):
        return None
    lines = parse_lines(document)
    found = items(lines, document.name)
    if not found:
        return None
    result = reading(document, lines, found)
    described = {line.number for item in found for line in item.details}
    loose = [
        line
        for line in lines
        if line.kind in ("text", "item") and line.box is None and line.number not in described
        if (line.kind == "text" and line.text.startswith("[ ] "))
        or (document.suffix in TEXT and re.search(r"\w.*[^:]$", line.text) and line is not lines[0])
    ]
    result.warnings += unread_lines_warning(document, loose, 'Start a task with "- [ ]"')
    return result


def unread_lines_warning(document: Document, lines: list[Line], remedy: str) -> list[str]:
    """A warning that names lines which may be work but are not read as tasks."""
    if not lines:
        return []
    first, *rest = (str(line.number) for line in lines)
    more = ", ".join(rest[:20]) + f" and {len(rest) - 20} more" * (len(rest) > 20)
    also = f" (nor line{'s' * (len(rest) > 1)} {more})" if rest else ""
    said = one_line(lines[0].text, 60)
    return [f'{document.name}:{first}: "{said}" is not read as a task{also}. {remedy}']


def count(document: Document) -> int:
    """How many lines look like boxes. Too many are refused before anything is parsed."""
    boxes = len(BOXED.findall(document.text))
    check_count(boxes, document.name)
    return boxes


def reading(
    document: Document,
    lines: list[Line],
    items: list[Item],
    boxes: Mapping[str, State] | None = None,
    done: str = "x",
) -> ParseResult:
    """An entry for each item. `boxes` is what a dialect means by its own, unless a legend says."""
    legend = {**(boxes or {}), **_legend(lines, items)}

    def box_meaning(box: str) -> State:
        return legend.get(box.strip(" \t\xa0\ufe0f")) or box_state(box)

    entries: list[Entry] = []
    for item in items:
        entry = _entry(item, entries, document.name)
        box = item.line.box or ""
        entry.task = with_status(entry.task, box, box_meaning(box), entry.hold)
        entries.append(entry)
    if not any(entry.has_explicit_id for entry in entries):
        for position, (entry, item) in enumerate(zip(entries, items, strict=True), 1):
            if item.parent is None or not items[0].line.ordinal:
                entry.aliases = (item.line.ordinal or str(position),)
    used = Counter(item.line.box or " " for item in items) + Counter(list(legend))
    words: dict[Mark, str] = {**BOXES, "done": done}
    for mark in ("started", "done"):
        spellings = (box for box, _ in used.most_common() if box_meaning(box) == mark)
        default = "/" if mark == "started" and legend.get("~") == "held" else words[mark]
        words[mark] = next(spellings, default)
    for entry in entries:
        entry.words = words
    return ParseResult(entries, box_meaning, _unclosed_fence(lines, document.name))


def _is_aside(label: str) -> bool:
    return bool(_LEGEND.match(label)) or field_name(label) == "acceptance"


def items(lines: list[Line], name: str) -> list[Item]:
    """The boxes that are tasks, each with the lines that describe it."""
    items: list[Item] = []
    headings = [Section()]
    section, heading = headings[0], ""
    # The lines that enclose the present one, each with its task and whether it heads an aside.
    stack: list[tuple[Line, int | None, bool]] = []
    previous = Line(0, 0, "", "blank")
    for line in lines:
        if line.kind == "heading":
            while headings[-1].level >= line.level:
                headings.pop()
            # A document's title is no section: "# Future plans" at the top holds nothing.
            above = headings[-1] if headings[-1].level > 1 else Section(rank=headings[-1].rank)
            headings.append(section := above.under_heading(line.text, line.level))
            if line.level == 1 and len(headings) == 2 and items and _NOT_NOW.match(line.text):
                headings[-1] = section = replace(section, hold=f'listed under "{line.text}"')
            heading = line.text
            stack.clear()
        elif line.kind in ("item", "text", "fence"):
            while stack and line.indent <= stack[-1][0].indent:
                stack.pop()
            if line.kind == "text" and not stack:
                if line.text.endswith((":", "**")):
                    section = headings[-1].under_heading(line.text, 7)
                elif previous.kind == "blank":
                    section = headings[-1]
        owner, aside = stack[-1][1:] if stack else (None, False)
        if line.box is not None and not (aside or section.ignored or _explains_box(line)):
            items.append(Item(line, section, heading, owner))
            stack.append((line, len(items) - 1, False))
        else:
            if owner is not None:
                items[owner].details.append(line)
            if line.kind == "item":
                stack.append((line, owner, aside or _is_aside(strip_markup(line.text))))
            elif line.kind == "text" and stack and _is_aside(strip_markup(line.text)):
                stack[-1] = (stack[-1][0], owner, True)
        if line.kind == "item":
            check_depth(len(stack), f"{name}:{line.number}")
        previous = line
    return items


def _explains_box(line: Line) -> bool:
    """An empty box, or a legend's line such as `[x] = done`."""
    text = line.text.lstrip("=:-–— ")
    return not text or line.text.startswith("= ") or (len(text) < 12 and _is_state(text))


def _is_state(text: str) -> bool:
    usual = ("done", "todo", "to do", "pending", "not started", "in progress", "completed")
    return text.lower() in (*usual, "blocked")


def _legend(lines: list[Line], items: list[Item]) -> dict[str, State]:
    """What the file says its unusual boxes mean."""
    tasks = {item.line.number for item in items}
    legend: dict[str, State] = {}
    for line in lines:
        if "[" in line.raw and line.number not in tasks:
            for box, words in re.findall(r"\[([~/>!?-])\]([^\[]*)", line.raw):
                if (state := state_of_status(words)) in ("started", "held"):
                    legend[box] = state
    return legend


def _entry(item: Item, earlier: list[Entry], name: str) -> Entry:
    line = item.line
    parent = None if item.parent is None else earlier[item.parent]
    text, hold, release = _without_hold(line)
    own, text = split_id(text)
    fields = Fields()
    fields.add_inline(text, title=True)
    position = {detail.number: index for index, detail in enumerate(item.details)}
    for bullet in fields.add_lines(item.details):
        fields.acceptance.append(full_item_text(item.details, position[bullet.number]))
    own = own or fields.scalars.get("id", "")
    title, body = split_title(text)
    body.append(textwrap.dedent("\n".join(detail.raw for detail in item.details)).strip("\n"))
    if parent:
        body.append(f"Part of: {parent.task.title}")
    elif item.section.topic:
        body.append(f"Section: {item.section.topic}")
    inherited = parent.task.priority[0] if parent else item.section.rank
    task = Task(
        id=own or slug(title, parent.task.title if parent else ""),
        title=title,
        body=clear_boxes("\n\n".join(filter(None, body))),
        priority=(inherited if fields.rank is None else fields.rank, len(earlier)),
        location=f"{name}:{line.number}",
    )
    return Entry(
        fields.apply_to(task),
        slot=(line.box_at, line.box_at + len(line.box or "")),
        hold=hold or (parent.hold if parent else "") or item.section.hold,
        release_edits=release,
        has_explicit_id=bool(own),
        heading=item.heading,
        blockers=fields.blockers,
        parents=fields.parents,
        parent_index=item.parent,
    )


def split_title(text: str) -> tuple[str, list[str]]:
    """An item's title and, if that leaves anything out, its whole text to open the body."""
    title = strip_markup(_NOTE.sub("", text)) or text
    body = (
        [text] if title != strip_markup(text) or "](" in text or len(title) > _TITLE_LIMIT else []
    )
    if len(title) > _TITLE_LIMIT:
        title = title[:_TITLE_LIMIT].rsplit(" ", 1)[0] + "…"
    return title, body


def _without_hold(line: Line) -> tuple[str, str, tuple[Edit, ...]]:
    """An item's text without `SKIP` or strike-through, the reason, and the edits to drop them."""
    text, reason = line.text, ""
    spans: list[tuple[int, int]] = []
    if text.startswith(("* ", "\\* ")):
        reason, spans = "optional", [(0, text.index(" "))]
    elif word := _HOLD.search(text):
        reason = f'marked "{strip_markup(word[0]).strip("()[]:-–— ")}"'
        spans = [(word.start(), word.end() + (word.start() == 0 and text[word.end() :][:1] == " "))]
        if word[0].strip(" *()[]").lower() == "optional":
            reason, spans = "optional", []
    if struck := _STRUCK.match(text):
        reason = reason or "struck through"
        tildes = (struck.span(1), struck.span(2))
        spans += [span for span in tildes if not any(a <= span[0] < b for a, b in spans)]
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    edits = tuple(Edit(line.text_at + start, line.text_at + end, "") for start, end in spans)
    return text.strip() or line.text, reason, edits


def _unclosed_fence(lines: list[Line], name: str) -> list[str]:
    boxes = 0
    for line in reversed(lines):
        if line.kind == "fence" and boxes:
            return [f"{name}:{line.number}: this code fence is never closed and hides boxes"]
        if line.kind not in ("code", "blank"):
            break
        boxes += bool(BOXED.match(line.raw))
    return []
