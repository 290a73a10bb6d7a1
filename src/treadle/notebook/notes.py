"""A note is a Markdown file with frontmatter, a body, and a last line of links to related notes."""

import html
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from treadle.core.errors import TreadleError
from treadle.notebook.frontmatter import Frontmatter, as_strings, is_true, yaml_list
from treadle.notebook.pages import Page, real_path

RELATED_LINE = re.compile(r"\W{0,4}(?:related|관련(?: 노트)?)[*_ ]*:", re.I)
"""This matches the label "Related:" in English or Korean, with any Markdown around it."""
_LINK = re.compile(
    r"\[\[([^\[\]|#\n]+)[^\[\]\n]{0,300}\]\]"  # [[name]], [[name|label]] or [[name#section]]
    r"|\]\(<?([^()<>#\n]+\.md)"  # [label](notes/name.md)
    r"|\b(notes/[\w./-]{1,200}\.md)"  # notes/name.md
)
_FOLDER_OR_SUFFIX = r"^(?:\./)?(?:\.loop/memory/)?(?:notes/)?|\.md$"


def linked_names(text: str) -> list[str]:
    """Return the names of the notes that `text` links to, each once."""
    links = _LINK.findall(html.unescape(text))
    targets = ((wiki or unquote(path) or bare).strip() for wiki, path, bare in links)
    return list(dict.fromkeys(map(note_name, targets)))


def note_name(link_target: str) -> str:
    return re.sub(_FOLDER_OR_SUFFIX, "", link_target)


class Note:
    """This is a note that may not exist yet. Edits reach the disk when its `page` is saved."""

    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self.page = Page(root, f"notes/{name}.md")
        self.fields = Frontmatter(self.page.lines)

    @property
    def title(self) -> str:
        """Return the title field, or else the first heading, or else the note's name."""
        title = self.fields.get("title")
        if title and isinstance(title, str):
            return title
        for heading in self.page.headings():
            if heading.line >= self.fields.body_start:
                return heading.text
        return self.name

    @property
    def tags(self) -> list[str]:
        return as_strings(self.fields.get("tags"))

    @property
    def verified(self) -> bool:
        return is_true(self.fields.get("verified"))

    @property
    def body(self) -> str:
        return "".join(self.page.lines[self.fields.body_start : self._body_end()]).strip()

    def set_field(self, key: str, yaml_value: str) -> None:
        if not self.fields.closing_line:
            self.page.insert(0, "---", "---", "")
            self.fields = Frontmatter(self.page.lines)
        span = self.fields.spans.get(key, (self.fields.closing_line, self.fields.closing_line))
        self.page.replace(*span, f"{key}: {yaml_value}")
        self.fields = Frontmatter(self.page.lines)

    def extend_field(self, key: str, items: Iterable[str]) -> None:
        """Add the items that a list field lacks, and create the field if it is missing."""
        existing = as_strings(self.fields.get(key))
        added = [item for item in items if item not in existing]
        if added or key not in self.fields.spans:
            self.set_field(key, yaml_list([*existing, *added]))

    def append_to_body(self, text: str) -> None:
        self.page.add_paragraph(self._body_end(), *text.split("\n"))

    def add_related(self, names: Iterable[str]) -> None:
        """Add links to the "Related:" line, and create that line if it is missing."""
        index, lines = self._body_end(), self.page.lines
        if index == len(lines):
            self.page.add_paragraph(index, "Related:")
            index = len(lines) - 1
        for name in names:
            if name != self.name and name not in linked_names("".join(lines[index:])):
                comma = "," if linked_names(lines[index]) else ""
                self.page.replace(index, index + 1, f"{lines[index].rstrip()}{comma} [[{name}]]")

    def _body_end(self) -> int:
        """Return the index of the closing "Related:" line, or the number of lines if none."""
        lines = self.page.lines
        for index in reversed(range(self.fields.body_start, len(lines))):
            if RELATED_LINE.match(lines[index]):
                # If prose follows the line, then the line is part of the body.
                rest = lines[index + 1 :]
                has_prose = any(line.strip() and not linked_names(line) for line in rest)
                return len(lines) if has_prose else index
        return len(lines)


def find_note(root: Path, name: str) -> Note | None:
    """Return the note, or None if it is missing, unreadable or outside the memory folder."""
    if ".." in name.split("/"):
        return None
    try:
        note = Note(root, name)
    except (TreadleError, OSError, ValueError):
        return None
    return note if note.page.exists else None


def all_notes(root: Path) -> list[Note]:
    """Return every readable note, in the order of their names."""
    try:
        folder = real_path(root, "notes")
    except TreadleError:
        return []
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    names = (str(path.relative_to(folder))[:-3] for path in paths if path.suffix == ".md")
    notes = (find_note(root, name) for name in sorted(names))
    return [note for note in notes if note]
