"""Markdown as lines that know what they are.

The parser decides what is a heading, a fence or a comment. Lists are read by their indentation,
because people indent in ways that CommonMark would turn into code or fold into a paragraph.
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

_ITEM = re.compile(r"((?:[ \t]*>)*[ \t\xa0]*)(?:[-*+•]|(\d{1,9})[.)])(?:[ \t\xa0]+|(?=\[)|$)")
BOX = re.compile(r"\[([ \t\xa0]{0,3}| ?[xX✓✔✅~/>!?-]\ufe0f? ?)\](?!\(|\[[^\]]*\]\S)")
_TICKED = re.compile(r"^([ \t>]*(?:[-*+•]|\d+[.)])[ \t]*)\[ ?[xX✓✔✅~/-]\ufe0f? ?\](?!\()", re.M)
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})\s*$")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_MARKS = re.compile(r"(`+[^`]*`+)|\*\*|~~|<!--[^<>]*-->")


@dataclass(slots=True)
class Line:
    number: int
    start: int
    """Where it begins in the document's text."""
    raw: str
    kind: Kind = "text"
    text: str = ""
    """Without bullet, box or hashes. For the fence that opens a block, its language."""
    indent: int = 0
    level: int = 0
    ordinal: str = ""
    box: str | None = None
    box_at: int = 0

    @property
    def text_at(self) -> int:
        return self.start + self.raw.rfind(self.text)


def parse_lines(document: Document, skip: int = 0) -> list[Line]:
    """The lines from offset `skip` on."""
    text = document.text[skip:]
    raws = text.split("\n")
    starts = list(accumulate((len(raw) + 1 for raw in raws), initial=0))
    first = document.text.count("\n", 0, skip) + 1
    lines = [Line(first + n, skip + starts[n], raw.rstrip("\r")) for n, raw in enumerate(raws)]
    depth = 0
    for tag, detail, start, end in _blocks(text):
        if tag == "nest":
            depth += detail
            if depth > MAX_DEPTH:
                check_depth(depth, f"{document.name}:{first + bisect_right(starts, start) - 1}")
            continue
        head, *rest = lines[bisect_right(starts, start) - 1 : bisect_right(starts, end - 1)]
        opens_line = not head.raw[: skip + start - head.start].strip(" \t>")
        if tag == "heading" and opens_line:
            _heading(head, rest, detail)
        elif tag == "fence":
            head.kind, head.text = "fence", detail
            for line in rest:
                line.kind = "code"
            if rest and _FENCE.match(rest[-1].raw):
                rest[-1].kind = "hidden"
        elif tag == "comment":
            for line in [head, *rest] if opens_line else rest:
                line.kind = "hidden"
    for line in lines:
        if line.kind in ("text", "fence"):
            _classify(line)
    return lines


def strip_markup(text: str) -> str:
    """`text` without bold, strike-through, link targets or comments. Code spans stay."""
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    return " ".join(_MARKS.sub(r"\1", text).split())


def _blocks(text: str) -> Iterator[tuple[str, Any, int, int]]:
    # Structure depends on ASCII alone, and in an ASCII copy byte ranges count characters.
    shadow = text.encode("ascii", "replace").decode()
    events: Any = pyromark.events_with_range(shadow)
    for event, span in events:
        if not isinstance(event, dict):
            continue
        [(name, value)] = event.items()
        tag, detail = next(iter(value.items())) if isinstance(value, dict) else (value, None)
        start, end = span["start"], span["end"]
        if name in ("Start", "End") and tag in ("List", "BlockQuote"):
            yield "nest", 1 if name == "Start" else -1, start, end
        elif name == "Start" and tag == "Heading" and detail:
            yield "heading", int(detail["level"][1]), start, end
        elif name == "Start" and tag == "CodeBlock" and isinstance(detail, dict):
            yield "fence", detail["Fenced"], start, end
        elif name == "InlineHtml" or (name == "Start" and tag == "HtmlBlock"):
            while (start := shadow.find("<!--", start, end)) >= 0:
                close = shadow.find("-->", start, end)
                stop = end if close < 0 else close + 3
                yield "comment", None, start, stop
                start = stop


def _heading(head: Line, rest: list[Line], level: int) -> None:
    # A rule under a run of fields, or under one, is a divider that its author never meant to
    # make a heading of.
    if rest and (len(rest) > 1 or (level == 2 and ":" in head.raw) or _ITEM.match(head.raw)):
        return
    head.kind, head.level = "heading", level
    head.text = head.raw.lstrip(" \t>").lstrip("#").strip()
    if (bare := head.text.rstrip("#")).endswith(" ") or not bare:
        head.text = bare.strip()
    for underline in rest:
        underline.kind = "hidden"


def _classify(line: Line) -> None:
    raw = line.raw
    item = _ITEM.match(raw) if line.kind == "text" else None
    line.indent = len((item[1] if item else raw[: len(raw) - len(raw.lstrip())]).expandtabs(4))
    if item:
        line.kind, line.ordinal = "item", item[2] or ""
        if box := BOX.match(raw, item.end()):
            line.box, line.box_at = box[1], line.start + box.start(1)
        line.text = raw[(box or item).end() :].strip()
    elif line.kind == "text":
        line.text = raw.strip()
        line.kind = "text" if line.text else "blank"


def without_comment_sections(lines: list[Line]) -> list[Line]:
    """Remarks made on the way ("was blocked by 03") state nothing about the task."""
    kept: list[Line] = []
    level = 0
    for line in lines:
        if line.kind == "heading" and (not level or line.level <= level):
            level = (
                line.level
                if strip_markup(line.text).lower() in ("comments", "log", "history")
                else 0
            )
        if not level or line.kind == "heading":
            kept.append(line)
    return kept


def clear_boxes(text: str) -> str:
    """`text` with its boxes empty, so that ticking a criterion does not make it another task."""
    return _TICKED.sub(r"\1[ ]", text) if "[" in text else text
