"""One Markdown file for each task, with or without YAML frontmatter."""

import re

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.fields import Fields, field_name, full_item_text, stated_fields
from treadle.sources.tasks.ids import normalize_name, split_id
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.slots import Slot, find_status_line, without_labels
from treadle.sources.tasks.statuses import match_status_word
from treadle.sources.text.document import Document, Edit
from treadle.sources.text.markdown import (
    Line,
    clear_boxes,
    parse_lines,
    strip_markup,
    without_comment_sections,
)

_FRONTMATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?(?:\n|\Z)", re.S | re.M)
_OPENS_FRONTMATTER = re.compile(r"---[ \t]*\r?\n[\w-]+:")
_YAML_STATUS = re.compile(
    r"^[\"']?(?:status|state)[\"']?:(?:[ \t]+[\"']?([^\r\n\"'#]*(?:'t[^\r\n\"'#]*)?))?.*\n",
    re.I | re.M,
)
FILE_ID = re.compile(r"(?!\d{4}-\d\d-\d\d)(?:[A-Za-z]{1,12}[-_]?)?\d+(?:\.\d+)*[a-z]?(?![^\W_])")
_UMBRELLA = re.compile(r"\W*(?:epic|prd|umbrella|tracking)(?: \d+)?(?:\W*$|[:\])]| [-–—] )", re.I)
_PLANNING = re.compile(
    r"\W*(?:plan(?:ning)?|spike|research|investigate|explore|brainstorm|think about|consider"
    r"|discuss(?:ion)?|ideas?|notes?|thoughts|maybe)\b",
    re.I,
)
_LABELS = re.compile(
    r"^[-* ]{0,4}(?:labels?|tags)\**:([^\r\n]*(?:\r?\n[ \t]*[-*] [^\r\n:]*(?=\r?$))*)\r?\n?",
    re.I | re.M,
)
_UPDATED = re.compile(r"^(?:updated|modified)\w*:.*\n", re.M)


def read(document: Document, stem: str) -> Entry:
    """The task in a file named `stem`."""
    numbered = FILE_ID.match(stem)
    text = document.text
    if not text.strip():
        raise TreadleError(f"{document.name}:1: is empty", "Describe the task, or delete the file.")
    fields = Fields()
    front = _frontmatter(document, fields)
    lines = parse_lines(document, front.end() if front else 0)
    heading = _title_line(lines)
    rest = [line for line in lines if line is not heading]
    listed = fields.add_lines(without_comment_sections(rest))
    status = _status(text, front, lines, heading)

    body = _body(document, status, heading)
    opening = "" if front else one_line(body.partition("\n")[0])
    from_name = stem[numbered.end() if numbered else 0 :].replace("-", " ").replace("_", " ")
    titled = (heading and heading.text) or from_name.strip() or opening or stem
    if "title" in fields.scalars and (front or not heading):
        titled = fields.scalars["title"]
    in_title, title = split_id(titled)
    own = fields.scalars.get("id", "").strip("`*# ") or (numbered[0] if numbered else in_title)
    if in_title and normalize_name(in_title).lstrip(
        "abcdefghijklmnopqrstuvwxyz"
    ) not in normalize_name(own):
        title = titled
    title = strip_markup(title) or stem

    kinds = {word.lower() for word in (fields.scalars.get("type", ""), *fields.labels)}
    epic = bool(kinds & {"epic", "prd"} or _UMBRELLA.match(title) or _UMBRELLA.match(from_name))
    position = {line.number: index for index, line in enumerate(rest)}
    if epic:
        fields.children += [Reference(line.text, False) for line in listed if line.box is not None]
    elif not fields.acceptance:
        boxes = (line for line in listed if line.box is not None)
        fields.acceptance += [full_item_text(rest, position[line.number]) for line in boxes]
    fields.acceptance = [re.sub(r"^#\d+ ", "", text) for text in fields.acceptance]
    concrete = fields.acceptance or fields.verify
    loose = not (own or status.text or fields.blockers or fields.parents)
    task = Task(
        id=own or "-".join(stem.split()),
        title=title,
        body=body,
        status_text=status.text,
        priority=(fields.rank_or_default, *_ordinal(front)),
        vague=any(map(_PLANNING.fullmatch, kinds))
        or (not concrete and (loose or bool(_PLANNING.match(title)))),
        location=f"{document.name}:1",
    )
    return Entry(
        fields.apply_to(task),
        slot=status.span,
        frame=status.frame,
        erase=status.erase,
        hold=fields.hold,
        release_edits=_release(text, fields.holding_labels),
        has_explicit_id=bool(own),
        aliases=tuple(filter(None, (own, stem, numbered and numbered[0], in_title, from_name))),
        blockers=fields.blockers,
        parents=fields.parents,
        children=fields.children,
        epic=epic,
    )


def _frontmatter(document: Document, fields: Fields) -> re.Match[str] | None:
    front = _FRONTMATTER.match(document.text)
    if not front:
        if _OPENS_FRONTMATTER.match(document.text):
            raise TreadleError(
                f"{document.name}:1: the frontmatter is never closed", 'End it with a line "---".'
            )
        return None
    from treadle.sources.formats import records
    from treadle.sources.text import yaml_text

    for data in yaml_text.load(document, *front.span(1)):
        if data.value and not data.members:
            return None
        for label, value in data.members.items():
            records.add(fields, field_name(records.words(label)), value)
    return front


def _ordinal(front: re.Match[str] | None) -> list[float]:
    """Backlog.md's manual order."""
    found = front and re.search(r"^ordinal: *(\d{1,12}(?:\.\d+)?)", front[1], re.M)
    return [float(found[1])] if found else []


def _release(text: str, labels: list[str]) -> tuple[Edit, ...]:
    """The edits that take these labels out, with their field if it holds no others."""
    if not labels or not (field := _LABELS.search(text)):
        return ()
    rest = without_labels(field[1], labels)
    if rest.strip(" *"):
        return (Edit(*field.span(1), rest),)
    return (Edit(*field.span(), ""),)


def _title_line(lines: list[Line]) -> Line | None:
    first = next((line for line in lines if line.kind == "heading"), None)
    if (
        not first
        or not first.text
        or field_name(first.text)
        or first.text.lower() in ("description", "summary")
    ):
        return None
    if any(
        each.name == "status" and match_status_word(each.value)
        for each in stated_fields(first.text)
    ):
        return None
    opens = not any(line.text for line in lines[: first.number - lines[0].number])
    return first if first.level == 1 or opens else None


def _status(text: str, front: re.Match[str] | None, lines: list[Line], title: Line | None) -> Slot:
    if front and (found := _YAML_STATUS.search(text, *front.span(1))):
        erase = Edit(*found.span(), "")
        if found[1] is None:
            colon = text.index(":", found.start()) + 1
            return Slot("", (colon, colon), (" ", ""), erase)
        value = found[1].rstrip()
        return Slot(value, (found.start(1), found.start(1) + len(value)), erase=erase)
    if status := find_status_line(text, [line for line in lines if line is not title]):
        return status
    if front:
        return Slot("", (front.end(1), front.end(1)), ("status: ", "\n"))
    if not title:
        return Slot("", (0, 0), ("Status: ", "\n\n"))
    below = lines[title.number - lines[0].number + 1 :]
    if below and below[0].raw.lstrip()[:1] in ("=", "-") and below[0].kind == "hidden":
        title, *below = below
    end = title.start + len(title.raw)
    gap = "\n\n" if len(below) > 1 and below[0].kind == "blank" else "\n"
    return Slot("", (end, end), (f"{gap}Status: ", ""))


def _body(document: Document, status: Slot, title: Line | None) -> str:
    """Everything but the title and the status, so that no mark can change it."""
    cuts = [status.erase[:2]] if status.erase else []
    cuts += [(title.start, title.start + len(title.raw))] if title else []
    text = document.text
    for start, end in sorted(cuts, reverse=True):
        text = text[:start] + text[end:]
    return (
        clear_boxes(_UPDATED.sub("", text.replace("\r\n", "\n")))
        .strip()
        .removeprefix("---\n---")
        .strip()
    )
