"""This module splits Markdown into lines and classifies each one.

A CommonMark parser decides what is a heading, a fence or a comment. Lists are read by their
indentation instead, because people indent in ways that CommonMark would turn into code or fold
into a paragraph.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import pyromark

from treadle.sources.limits import MAX_DEPTH, check_depth
from treadle.sources.text.document import Document

Kind = Literal["blank", "text", "item", "heading", "fence", "code", "hidden"]
"""A "fence" opens a code block. Closing fences, underlines and comments are "hidden"."""

# This matches a bullet or a number. Group 1 is the indentation, and group 2 is the number.
_ITEM = re.compile(r"((?:[ \t]*>)*[ \t\xa0]*)(?:[-*+•]|(\d{1,9})[.)])(?:[ \t\xa0]+|(?=\[)|$)")
# This matches a checkbox, but not a link such as `[x](url)`. Group 1 is what the box holds.
BOX = re.compile(r"\[([ \t\xa0]{0,3}| ?[xX✓✔✅~/>!?-]\ufe0f? ?)\](?!\(|\[[^\]]*\]\S)")
_TICKED_BOX = re.compile(
    r"^([ \t>]*(?:[-*+•]|\d+[.)])[ \t]*)\[ ?[xX✓✔✅~/-]\ufe0f? ?\](?!\()", re.M
)
_CLOSING_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})\s*$")
# Group 1 is the backticks, and group 2 is the language, which a closing fence lacks.
_FENCE = re.compile(r"^[ \t]*(`{3,})[ \t]*([^\s`]*)[^`\n]*$", re.M)
_MARKDOWN_NAMES = ("markdown", "md")
_COMMENT = re.compile(r"<!(?=--).*?(?:-->|\Z)", re.S)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
# Group 1 is a code span, which is matched only so that markup inside it is left alone.
_MARKUP = re.compile(r"(`+[^`]*`+)|\*\*|~~|<!--[^<>]*-->")


@dataclass(slots=True)
class Line:
    number: int
    start: int
    """The line begins at this position in the document's text."""
    raw: str
    kind: Kind = "text"
    text: str = ""
    """The text has no bullet, box or hashes. For an opening fence, it is the block's language."""
    indent: int = 0
    level: int = 0
    """A heading has a level from 1 to 6."""
    ordinal: str = ""
    """An item of a numbered list has its number here."""
    box: str | None = None
    """An item with a checkbox has what stands between the brackets here."""
    box_at: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.raw)

    @property
    def text_at(self) -> int:
        """Return the position of `text` in the document's text."""
        return self.start + self.raw.replace("\xa0", " ").rfind(self.text.replace("\xa0", " "))


def parse_lines(document: Document, offset: int = 0) -> list[Line]:
    """Return the document's lines from the position `offset` on."""
    text = document.text[offset:]
    raw_lines = text.split("\n")
    starts = list(accumulate((len(raw) + 1 for raw in raw_lines), initial=0))
    first_number = document.text.count("\n", 0, offset) + 1
    lines = [
        Line(first_number + index, offset + starts[index], raw.rstrip("\r"))
        for index, raw in enumerate(raw_lines)
    ]
    depth = 0
    for tag, detail, start, end in _blocks(text):
        if tag == "nesting":
            depth += detail
            if depth > MAX_DEPTH:
                number = first_number + bisect_right(starts, start) - 1
                check_depth(depth, f"{document.name}:{number}")
            continue
        first, *rest = lines[bisect_right(starts, start) - 1 : bisect_right(starts, end - 1)]
        opens_line = not first.raw[: offset + start - first.start].strip(" \t>")
        if tag == "heading" and opens_line:
            _classify_heading(first, rest, detail)
        elif tag == "fence":
            _classify_code_block(first, rest, detail)
        elif tag == "comment":
            if opens_line:
                first.kind = "hidden"
            for line in rest:
                line.kind = "hidden"
    for line in lines:
        if line.kind in ("text", "fence"):
            _classify_by_prefix(line)
    return lines


def strip_markup(text: str) -> str:
    """Return `text` without bold, strike-through, link targets or comments. Code spans stay."""
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    return " ".join(_MARKUP.sub(r"\1", text).split())


def clear_boxes(text: str) -> str:
    """Empty the boxes in `text`, so that ticking a criterion does not change a task's body."""
    return _TICKED_BOX.sub(r"\1[ ]", text) if "[" in text else text


def without_comment_sections(lines: list[Line]) -> list[Line]:
    """Leave out what stands under a heading "Comments", "Log" or "History", except headings.

    A remark there, such as "was blocked by 03", does not describe the task as it is now.
    """
    kept: list[Line] = []
    comments_level = 0
    for line in lines:
        if line.kind == "heading" and (not comments_level or line.level <= comments_level):
            opens_comments = strip_markup(line.text).lower() in ("comments", "log", "history")
            comments_level = line.level if opens_comments else 0
        if not comments_level or line.kind == "heading":
            kept.append(line)
    return kept


def _blocks(text: str) -> Iterator[tuple[str, Any, int, int]]:
    """Yield a tag, a detail, a start and an end for each structure that the parser finds.

    The detail is the level for "heading", the language for "fence", and 1 or -1 for "nesting",
    which is the start or end of a list or a quotation. A "comment" has no detail.
    """
    # The parser counts bytes. In an ASCII copy, which has the same structure, each is a character.
    ascii_text = _without_inner_fences(
        text.replace("\xa0", " ").encode("ascii", "replace").decode()
    )
    events: Any = pyromark.events_with_range(ascii_text)
    for event, span in events:
        if not isinstance(event, dict):
            continue
        [(name, value)] = event.items()
        tag, detail = value, None
        if isinstance(value, dict):
            tag, detail = next(iter(value.items()))
        start, end = span["start"], span["end"]
        if name in ("Start", "End") and tag in ("List", "BlockQuote"):
            yield "nesting", 1 if name == "Start" else -1, start, end
        elif name == "Start" and tag == "Heading" and detail:
            yield "heading", int(detail["level"][1]), start, end
        elif name == "Start" and tag == "CodeBlock" and isinstance(detail, dict):
            yield "fence", detail["Fenced"], start, end
        elif name == "InlineHtml" or (name == "Start" and tag == "HtmlBlock"):
            for comment in _COMMENT.finditer(ascii_text, start, end):
                yield "comment", None, comment.start(), comment.end()


def _without_inner_fences(text: str) -> str:
    """Return `text` with dots for the fences of the code blocks that a Markdown sample contains.

    Plans quote whole Markdown files, and seldom lengthen the outer fence as CommonMark requires.
    """
    inner: list[re.Match[str]] = []
    open_fences: list[re.Match[str]] = []
    pending: list[re.Match[str]] = []
    for fence in _FENCE.finditer(text) if "```m" in text else ():
        if not open_fences:
            open_fences.append(fence)
        elif len(fence[1]) < len(open_fences[0][1]):
            continue
        elif not fence[2] and not (
            len(open_fences) == 1 and _opens_inner_block(fence, open_fences[0])
        ):
            opening = open_fences.pop()
            if open_fences:
                pending += [opening, fence]
            else:  # Only a sample that is closed in the end counts.
                inner, pending = inner + pending, []
        elif open_fences[0][2] in _MARKDOWN_NAMES:
            open_fences.append(fence)
    starts = {fence.start(1) for fence in inner}
    if not starts:
        return text
    return _FENCE.sub(lambda m: m[0].replace("`", ".") if m.start(1) in starts else m[0], text)


def _opens_inner_block(fence: re.Match[str], outer: re.Match[str]) -> bool:
    """Tell whether a bare fence follows a blank line or a colon, and has text right below it."""
    above = fence.string[max(0, fence.start() - 4) : fence.start()].replace("\r", "")
    below = fence.string[fence.end() + 1 : fence.end() + 20].partition("\n")[0]
    is_set_apart = above.endswith(("\n\n", ":\n", ":**\n"))
    return outer[2] in _MARKDOWN_NAMES and is_set_apart and bool(below.strip())


def _classify_heading(first: Line, rest: list[Line], level: int) -> None:
    # A rule under a field, a list item or several lines is meant as a divider, not an underline.
    if rest and (len(rest) > 1 or (level == 2 and ":" in first.raw) or _ITEM.match(first.raw)):
        return
    first.kind = "heading"
    first.level = level
    first.text = first.raw.replace("\xa0", " ").lstrip(" \t>").lstrip("#").strip()
    without_closing_hashes = first.text.rstrip("#")
    if without_closing_hashes.endswith(" ") or not without_closing_hashes:
        first.text = without_closing_hashes.strip()
    for underline in rest:
        underline.kind = "hidden"


def _classify_code_block(fence: Line, rest: list[Line], language: str) -> None:
    fence.kind = "fence"
    fence.text = language
    for line in rest:
        line.kind = "code"
    if rest and _CLOSING_FENCE.match(rest[-1].raw):
        rest[-1].kind = "hidden"


def _classify_by_prefix(line: Line) -> None:
    """Measure the line's indentation, and tell list items from text and blank lines."""
    raw = line.raw
    item = _ITEM.match(raw) if line.kind == "text" else None
    indentation = item[1] if item else raw[: len(raw) - len(raw.lstrip())]
    line.indent = len(indentation.expandtabs(4))
    if item:
        line.kind = "item"
        line.ordinal = item[2] or ""
        if box := BOX.match(raw, item.end()):
            line.box = box[1]
            line.box_at = line.start + box.start(1)
        line.text = raw[(box or item).end() :].strip()
    elif line.kind == "text":
        line.text = raw.strip()
        if not line.text:
            line.kind = "blank"
