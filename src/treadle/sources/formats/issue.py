"""This module reads a Markdown file that holds one task, with or without YAML frontmatter."""

import re
from string import ascii_lowercase

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.formats import frontmatter
from treadle.sources.formats.frontmatter import Frontmatter
from treadle.sources.formats.records import add_field, key_words
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.fields import (
    Fields,
    field_name,
    full_item_texts,
    stated_fields,
)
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

_YAML_STATUS = re.compile(
    r"^[\"']?(?:status|state)[\"']?:(?:[ \t]+[\"']?([^\r\n\"'#]*(?:'t[^\r\n\"'#]*)?))?.*\n",
    re.I | re.M,
)
# This matches the id that opens a file's name, as in `07-export.md`. A date is not an id.
FILE_ID = re.compile(r"(?!\d{4}-\d\d-\d\d)(?:[A-Za-z]{1,12}[-_]?)?\d+(?:\.\d+)*[a-z]?(?![^\W_])")
_EPIC_TITLE = re.compile(r"\W*(?:epic|prd|umbrella|tracking)(?: \d+)?(?:\W*$|[:\])]| [-–—] )", re.I)
_PLANNING = re.compile(
    r"\W*(?:plan(?:ning)?|spike|research|investigate|explore|brainstorm|think about|consider"
    r"|discuss(?:ion)?|ideas?|notes?|thoughts|maybe)\b",
    re.I,
)
_LABELS_FIELD = re.compile(
    r"^[-* ]{0,4}(?:labels?|tags)\**:([^\r\n]*(?:\r?\n[ \t]*[-*] [^\r\n:]*(?=\r?$))*)\r?\n?",
    re.I | re.M,
)
_UPDATED_FIELD = re.compile(r"^(?:updated|modified)\w*:.*\n", re.M)


def read(document: Document) -> Entry:
    """Return the entry for the file. Its folder decides later what the status means."""
    text, stem = document.text, document.stem
    if not text.strip():
        raise TreadleError(
            f"{document.name}:1: the file is empty", "Describe the task, or delete the file."
        )
    fields = Fields()
    front = frontmatter.read(document)
    for key, value in front.root.members.items() if front else ():
        add_field(fields, field_name(key_words(key)), value)
    lines = parse_lines(document, front.end if front else 0)
    heading = _title_heading(lines)
    other_lines = [line for line in lines if line is not heading]
    items = fields.add_lines(without_comment_sections(other_lines))
    status = _status_slot(text, front, lines, heading)
    body = _body(text, status, heading)

    id_in_name, words_in_name = _split_file_name(stem)
    if "title" in fields.scalars and (front or not heading):
        full_title = fields.scalars["title"]
    elif heading:
        full_title = heading.text
    else:
        first_line = "" if front else one_line(body.partition("\n")[0])
        full_title = words_in_name.strip() or first_line or stem
    id_in_title, title = split_id(full_title)
    explicit_id = fields.scalars.get("id", "").strip("`*# ") or id_in_name or id_in_title
    # A number in the title that is not the task's id is a part of the title.
    if normalize_name(id_in_title).lstrip(ascii_lowercase) not in normalize_name(explicit_id):
        title = full_title
    title = strip_markup(title) or stem

    kinds = {word.lower() for word in (fields.scalars.get("type", ""), *fields.labels)}
    is_epic = bool(kinds & {"epic", "prd"}) or any(map(_EPIC_TITLE.match, (title, words_in_name)))
    _add_boxes(fields, items, other_lines, is_epic)
    is_loose_note = not (explicit_id or status.text or fields.blockers or fields.parents)
    task = Task(
        id=explicit_id or "-".join(stem.split()),
        title=title,
        body=body,
        status_text=status.text,
        priority=(fields.rank_or_default, *_manual_order(front)),
        vague=_is_vague(title, kinds, fields, is_loose_note),
        location=f"{document.name}:1",
    )
    is_plain_text = document.suffix == ".txt" and not (
        heading or front or "title" in fields.scalars
    )
    if is_plain_text and (first_line := _first_line(body)) and first_line != title:
        # Commits may know the task by the words in its file's name.
        task = replace(task, title=first_line, equivalent_keys=(task.key,))
    return Entry(
        fields.apply_to(task),
        slot=status.span,
        frame=status.frame,
        erase=status.erase,
        hold=fields.hold,
        release_edits=_label_removals(text, fields.holding_labels),
        has_explicit_id=bool(explicit_id),
        aliases=tuple(filter(None, (explicit_id, stem, id_in_name, id_in_title, words_in_name))),
        blockers=fields.blockers,
        parents=fields.parents,
        children=fields.children,
        epic=is_epic,
    )


def _split_file_name(stem: str) -> tuple[str, str]:
    """Return the id that opens a file's name, which may be empty, and the words after it."""
    match = FILE_ID.match(stem)
    file_id = match[0] if match else ""
    return file_id, stem.removeprefix(file_id).replace("-", " ").replace("_", " ")


def _add_boxes(fields: Fields, items: list[Line], lines: list[Line], is_epic: bool) -> None:
    """Add the checkboxes among `items` as an epic's children, or else as a task's criteria."""
    boxes = [item for item in items if item.box is not None]
    if is_epic:
        fields.children += [Reference(box.text, is_certain=False) for box in boxes]
    elif not fields.acceptance:
        fields.acceptance = full_item_texts(lines, boxes)
    # Backlog.md numbers its criteria: "#1 The export works".
    fields.acceptance = [re.sub(r"^#\d+ ", "", text) for text in fields.acceptance]


def _is_vague(title: str, kinds: set[str], fields: Fields, is_loose_note: bool) -> bool:
    if any(map(_PLANNING.fullmatch, kinds)):
        return True
    if fields.acceptance or fields.verify:
        return False
    return is_loose_note or bool(_PLANNING.match(title))


def _manual_order(front: Frontmatter | None) -> list[float]:
    """Return the position that a person gave the task in Backlog.md, as a list of one or none."""
    ordinal = re.match(r"\d{1,12}(?:\.\d+)?", front.root.get("ordinal").text) if front else None
    return [float(ordinal[0])] if ordinal else []


def _first_line(body: str) -> str:
    """Return the first line that has words and states no field."""
    lines = (line.strip() for line in body.splitlines() if re.search(r"\w", line))
    return one_line(next((line for line in lines if not any(stated_fields(line))), ""), 200)


def _label_removals(text: str, labels: list[str]) -> tuple[Edit, ...]:
    """Return the edits that take these labels out, with their field if it holds no others."""
    field = _LABELS_FIELD.search(text) if labels else None
    if not field:
        return ()
    remainder = without_labels(field[1], labels)
    if remainder.strip(" *"):
        return (Edit(*field.span(1), remainder),)
    return (Edit(*field.span(), ""),)


def _title_heading(lines: list[Line]) -> Line | None:
    """Return the first heading if it is the task's title, and not a section or a status."""
    heading = next((line for line in lines if line.kind == "heading"), None)
    if not heading or not heading.text:
        return None
    if field_name(heading.text) or heading.text.lower() in ("description", "summary"):
        return None
    for field in stated_fields(heading.text):
        if field.name == "status" and match_status_word(field.value):
            return None
    opens_file = not any(line.text for line in lines[: heading.number - lines[0].number])
    return heading if heading.level == 1 or opens_file else None


def _status_slot(
    text: str, front: Frontmatter | None, lines: list[Line], title: Line | None
) -> Slot:
    """Return the slot of the status, or a slot at the top of the file if it has no status."""
    field = _YAML_STATUS.search(text, *front.span) if front else None
    if field:
        erase = Edit(*field.span(), "")
        if field[1] is None:
            after_colon = text.index(":", field.start()) + 1
            return Slot("", (after_colon, after_colon), (" ", ""), erase)
        value = field[1].rstrip()
        return Slot(value, (field.start(1), field.start(1) + len(value)), erase=erase)
    if slot := find_status_line(text, [line for line in lines if line is not title]):
        return slot
    if front:
        return Slot("", (front.span[1], front.span[1]), ("status: ", "\n"))
    if title:
        return _new_slot_under(title, lines)
    return Slot("", (0, 0), ("Status: ", "\n\n"))


def _new_slot_under(title: Line, lines: list[Line]) -> Slot:
    end = title.end
    below = lines[title.number - lines[0].number + 1 :]
    if below and below[0].kind == "hidden" and below[0].raw.lstrip().startswith(("=", "-")):
        underline, *below = below
        end = underline.end
    spacing = "\n\n" if len(below) > 1 and below[0].kind == "blank" else "\n"
    return Slot("", (end, end), (f"{spacing}Status: ", ""))


def _body(text: str, status: Slot, title: Line | None) -> str:
    """Return everything but the title and the status, so that no mark can change the body."""
    cuts = []
    if status.erase:
        cuts.append((status.erase.start, status.erase.end))
    if title:
        cuts.append((title.start, title.end))
    for start, end in sorted(cuts, reverse=True):
        text = text[:start] + text[end:]
    text = clear_boxes(_UPDATED_FIELD.sub("", text.replace("\r\n", "\n")))
    # Frontmatter that held only the status is now empty.
    return text.strip().removeprefix("---\n---").strip()
