"""`FILE#Heading`: one section of a Markdown file as the whole backlog."""

import difflib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from treadle.core.errors import TreadleError
from treadle.core.text import one_line, some
from treadle.sources.formats import SECTION_FORMATS, FileFormat
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import parse_lines, strip_markup


def section_formats(heading: str) -> list[FileFormat]:
    return [form._replace(read=partial(_read, form.read, heading)) for form in SECTION_FORMATS]


def _read(
    read: Callable[[Document], ParseResult | None], heading: str, whole: Document
) -> ParseResult | None:
    """The rest of the file is blanked, so that positions and line numbers still hold."""
    start, end = _span(whole, heading)
    before = re.sub(r"[^\r\n]", " ", whole.text[:start])
    return read(replace(whole, text=before + whole.text[start:end]))


def _span(document: Document, heading: str) -> tuple[int, int]:
    heads = [line for line in parse_lines(document) if line.kind == "heading"]
    wanted = heading.lstrip("# ").strip()
    same = [line for line in heads if strip_markup(line.text) == wanted] or [
        line for line in heads if _words(line.text) == _words(wanted)
    ]
    if len(same) > 1:
        raise TreadleError(
            f'{document.name}:{same[1].number}: the heading "{wanted}" is also on line'
            f" {same[0].number}",
            "Rename one of the two.",
        )
    if not same:
        names = [one_line(strip_markup(line.text), 60) for line in heads if line.text]
        close = difflib.get_close_matches(wanted, names, n=1)
        raise TreadleError(
            f'{document.name}: has no heading "{wanted}"',
            f'Did you mean "{document.name}#{close[0]}"?'
            if close
            else f"Its headings: {some(names, 10) or 'none'}.",
        )
    [head] = same
    ends = (line.start for line in heads if line.number > head.number and line.level <= head.level)
    return head.start + len(head.raw), next(ends, len(document.text))


def _words(text: str) -> list[str]:
    """The same for `Next up 🚀` and its link anchor, `next-up`."""
    return re.findall(r"[^\W_]+", strip_markup(text).casefold()) or [text]
