"""This module rewrites Org markup as Markdown in which everything keeps its position.

The Markdown readers can then find the file's boxes, fields and prose, and their edits fit the file.
"""

import re
from dataclasses import replace

from treadle.sources.text.document import Document

NOTES = re.compile(
    r"^[ \t]*:[\w-]+:[ \t]*\r?\n(?:(?!\*+ |[ \t]*:(?!END:)[\w-]+:\s*$).*\n)*?[ \t]*:END:.*\n?"
    r"|^[ \t]*(?-i:CLOSED|SCHEDULED|DEADLINE|CLOCK): *[\[<].*\n?"
    r'|^[ \t]*- State ".*\n?',
    re.I | re.M,
)
"""This matches drawers, dates and logged changes of state, which change as the work goes on."""
_COMMENT = re.compile(r"^[ \t]*#(?: |\+(?!title:)\w+:|\r?$).*", re.I | re.M)
_BLOCK_EDGE = re.compile(r"^[ \t]*#\+(begin|end)_(\w+).*", re.I | re.M)
_COMMENTED_TREE = re.compile(
    r"^(\*+) +(?:[A-Z-]+ +)?(?:\[#\w\] +)?COMMENT\b.*(?:\n(?:(?!\*+ )|(?=\1\*+ )).*)*", re.M
)
_STARS = re.compile(r"^(\*+) (?=(\[[ xX-]\] )?)", re.M)
_TITLE = re.compile(r"^#\+title:", re.I | re.M)


def as_markdown(document: Document) -> Document:
    text = _without_blocks(document.text)
    for pattern in (NOTES, _COMMENTED_TREE, _COMMENT, _TITLE):
        text = pattern.sub(lambda match: _blank(match[0]), text)
    # Org has no code fences and no underlined headings, and in Org only stars open a heading.
    text = re.sub(r"(?m)^[ \t]*(?:```|~~~|[-=]{2,}\s*?$|#+ )", lambda match: _blank(match[0]), text)
    return replace(document, text=_STARS.sub(_heading, text))


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _heading(stars: re.Match[str]) -> str:
    """Return the start of a heading, or that of a list item for a headline with a box."""
    level = len(stars[1])
    if stars[2]:
        return "- ".rjust(level + 1)
    return ("#" * min(level, 6)).ljust(level + 1)


def _without_blocks(text: str) -> str:
    """Blank each block such as `#+begin_src`, so that nothing in it is taken for a task."""
    pieces, position = [], 0
    opening = None
    for edge in _BLOCK_EDGE.finditer(text):
        if edge[1].lower() == "begin":
            # A block that is never closed is ordinary text.
            if not opening or opening[2].lower() == edge[2].lower():
                opening = edge
        elif opening and opening[2].lower() == edge[2].lower():
            pieces += [text[position : opening.start()], _blank(text[opening.start() : edge.end()])]
            position, opening = edge.end(), None
    return "".join([*pieces, text[position:]])
