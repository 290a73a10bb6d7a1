"""A document is the text of a file, which can be edited without changing any other byte."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from treadle.system import encoding
from treadle.system.encoding import Decoded

_LINE_END = re.compile(r"\r\n?|\n")
_LONE_CR = re.compile("\r(?!\n)")


class Edit(NamedTuple):
    """An edit replaces the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Document:
    name: str
    """Messages and locations show this name for the file."""
    text: str
    """Parsers read this text. Its lines end in LF or CRLF, and edits count its characters."""
    original: Decoded
    """Edits are made to this text, which has the file's own line ends at the same positions."""
    path: Path | None = None
    """Some formats use the path to find their settings in a file nearby."""

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer("\n", self.text))]

    def place(self, offset: int) -> str:
        """Return `name:line` for a position in the text."""
        return f"{self.name}:{bisect_right(self._line_starts, offset)}"

    @property
    def raw(self) -> bytes:
        return self.original.to_bytes()

    def with_edits(self, edits: Iterable[Edit]) -> "Document":
        """Return a copy with the edits made, in the file's own encoding and line ends."""
        line_end = _LINE_END.search(self.original.text)
        pieces, position = [], 0
        for start, end, text in sorted(edits):
            if line_end:
                text = text.replace("\n", line_end[0])
            pieces += [self.original.text[position:start], text]
            position = max(position, end)
        pieces.append(self.original.text[position:])
        return _document(replace(self.original, text="".join(pieces)), self.name, self.path)


def decode(raw: bytes, name: str, path: Path | None = None) -> Document:
    """Return the document for a file's bytes. Raise TreadleError if they are not text."""
    return _document(encoding.decode(raw, name), name, path)


def _document(original: Decoded, name: str, path: Path | None) -> Document:
    text = original.text
    if "\r" in text:
        text = _LONE_CR.sub("\n", text)
    return Document(name, text, original, path)
