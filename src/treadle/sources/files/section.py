"""This module reads `FILE#Heading`, where one section of a Markdown file is the backlog."""

import difflib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from msgspec import structs

from treadle.core.errors import TreadleError
from treadle.core.model import Section
from treadle.core.policy import Unit
from treadle.core.text import join_names, one_line
from treadle.sources.formats import markdown
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.sections import text_around
from treadle.sources.text.document import Document
from treadle.sources.text.markdown import strip_markup
from treadle.sources.text.outline import Outline, Part


def section_formats(heading: str, unit: Unit) -> list[FileFormat]:
    """Return formats whose readers see only the section under `heading`."""
    return [
        file_format._replace(read=partial(_read_section, file_format.read, heading))
        for file_format in markdown.formats(unit, is_section=True)
    ]


def _read_section(
    read: Callable[[Document], ParseResult | None], heading: str, document: Document
) -> ParseResult | None:
    outline = Outline(document)
    found = _find_part(document.name, outline.parts, heading.lstrip("# ").strip())
    start = found.heading.end
    end = max((line.end for line in found.all_lines()), default=start)
    # What comes before is blanked, not cut, so that positions and line numbers still hold.
    blanks = re.sub(r"[^\r\n]", " ", document.text[:start])
    result = read(replace(document, text=blanks + document.text[start:end]))
    if result:
        result.sections[""] = Section(text=text_around(outline, found), external=True)
        result.sections[document.name] = structs.replace(
            result.sections[document.name], heading=one_line(strip_markup(found.text), 100)
        )
    return result


def _find_part(file_name: str, parts: list[Part], name: str) -> Part:
    """Return the one part with this heading. An exact match wins over one with the same words."""
    matches = [part for part in parts if strip_markup(part.text) == name]
    if not matches:
        matches = [part for part in parts if _words(part.text) == _words(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        first, second = (part.heading for part in matches[:2])
        raise TreadleError(
            f'{file_name}:{second.number}: the heading "{name}" is also on line {first.number}',
            "Rename one of the two.",
        )
    names = [one_line(strip_markup(part.text), 60) for part in parts if part.text]
    if nearest := difflib.get_close_matches(name, names, n=1):
        remedy = f'Did you mean "{file_name}#{nearest[0]}"?'
    elif names:
        remedy = f"Its headings are {join_names(names, 10)}."
    else:
        remedy = "It has no headings at all, so name the file alone."
    raise TreadleError(f'{file_name}: the file has no heading "{name}"', remedy)


def _words(text: str) -> list[str]:
    """Return the same words for `Next up 🚀` and for its link anchor, `next-up`."""
    return re.findall(r"[^\W_]+", strip_markup(text).casefold()) or [text]
