"""An outline is a Markdown document as a tree of headings, with its frontmatter and its tables.

Every reader of Markdown starts from the outline, so a file is parsed once however it is read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from treadle.sources.text.document import Document
from treadle.sources.text.markdown import Line, parse_lines

FRONTMATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?(?:\n|\Z)", re.S | re.M)
"""This matches the lines between two rules at the top of a file, as group 1."""


@dataclass(eq=False, slots=True)
class Part:
    """A part is a heading with all that stands under it."""

    heading: Line
    parent: "Part | None" = None
    lines: list[Line] = field(default_factory=list)
    """These lines stand between the heading and the next heading of any level."""
    children: "list[Part]" = field(default_factory=list)

    @property
    def level(self) -> int:
        return self.heading.level

    @property
    def text(self) -> str:
        return self.heading.text

    def ancestors(self) -> Iterator["Part"]:
        """Yield the parts around this one, the nearest first, without the outline's root."""
        part = self.parent
        while part and part.parent:
            yield part
            part = part.parent

    def descendants(self) -> Iterator["Part"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def all_lines(self) -> Iterator[Line]:
        """Yield every line under the heading, with the subheadings and their lines."""
        yield from self.lines
        for part in self.descendants():
            yield part.heading
            yield from part.lines


class Outline:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.lines = parse_lines(document)
        self.frontmatter = self._hide_frontmatter()
        """This is the YAML at the top, or is empty. Its lines are of the kind "hidden"."""
        self.root = Part(Line(0, 0, ""))
        """The root stands for the whole document, and has a heading of level 0 with no text."""
        part = self.root
        for line in self.lines:
            if line.kind != "heading":
                part.lines.append(line)
                continue
            while part.parent and part.level >= line.level:
                part = part.parent
            part.children.append(Part(line, part))
            part = part.children[-1]
        self.parts = list(self.root.descendants())
        self.title = self._title()
        """This is the part whose heading is the document's title, if it has one."""

    def tables(self) -> list[list[Line]]:
        """Return the lines of each table that has a row below its header and its rule."""
        groups = (list(group) for is_row, group in groupby(self.lines, _is_row) if is_row)
        return [rows for rows in groups if len(rows) > 2]

    def _title(self) -> Part | None:
        """Return the first part if it has level 1, unless the next of that level starts alike."""
        if not self.parts or self.parts[0].level != 1:
            return None
        first, *others = (part.text.partition(" ")[0] for part in self.root.children[:2])
        return None if first in others else self.parts[0]

    def _hide_frontmatter(self) -> str:
        match = FRONTMATTER.match(self.document.text)
        if not (match and re.match(r"\s*[\w-]+:", match[1])):
            return ""
        lines = [line for line in self.lines if line.start < match.end()]
        if any(line.box is not None for line in lines):
            return ""  # Boxes are not YAML, so the rules are only dividers.
        for line in lines:
            line.kind = "hidden"
        return match[1]


def _is_row(line: Line) -> bool:
    return line.kind == "text" and line.text.startswith("|")
