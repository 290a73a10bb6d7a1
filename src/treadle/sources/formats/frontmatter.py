"""This module reads the YAML between two lines of dashes at the top of a Markdown file."""

import re
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.sources.text.document import Document
from treadle.sources.text.outline import FRONTMATTER
from treadle.sources.text.tree import NOTHING, Node

_OPENS_FRONTMATTER = re.compile(r"---[ \t]*\r?\n[\w-]+:")
# YAML takes a heading for a comment, so only the line after the headings tells the two apart.
_HEADINGS_AND_PROSE = re.compile(r"(?>(?:\s*#+ .*\n)+)\s*+(?![\"']?[\w-]+[\"']?:)")


class Frontmatter(NamedTuple):
    root: Node
    span: tuple[int, int]
    """The YAML stands here, without the lines of dashes."""
    end: int
    """The Markdown begins here."""


def read(document: Document) -> Frontmatter | None:
    match = FRONTMATTER.match(document.text)
    if not match:
        if _OPENS_FRONTMATTER.match(document.text):
            raise TreadleError(
                f"{document.name}:1: the frontmatter is never closed", 'End it with a line "---".'
            )
        return None
    # PyYAML takes 15 ms to import.
    from treadle.sources.text import yaml_text

    try:
        root = next(iter(yaml_text.load(document, *match.span(1))), NOTHING)
    except TreadleError:
        if _HEADINGS_AND_PROSE.match(match[1]):
            return None
        raise
    if root.value and not root.members:
        return None  # This is ordinary text between two rules.
    return Frontmatter(root, match.span(1), match.end())
