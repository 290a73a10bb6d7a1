"""A file's text, whatever its encoding, and edits that keep every other byte."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from treadle.core.errors import TreadleError

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_UNDECODED = re.compile("[\ud800-\udfff]")
_LONE_CR = re.compile("\r(?!\n)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Document:
    name: str
    """The path as messages and locations show it."""
    text: str
    """Valid Unicode whose lines end in LF or CRLF. Edits count its characters."""
    exact: str
    """The same length as `text`, and encodes back to the file's bytes."""
    codec: str
    bom: bytes
    path: Path | None = None
    """Where it is, for formats that keep their settings in a file nearby."""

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
        """`name:line` for a position in the text."""
        return f"{self.name}:{bisect_right(self._line_starts, offset)}"

    @property
    def raw(self) -> bytes:
        return self.bom + self.exact.encode(self.codec, _errors(self.codec))

    def edited(self, edits: Iterable[Edit]) -> "Document":
        """Apply edits that do not overlap. Their line ends and encoding become the file's."""
        pieces, at = [], 0
        for start, end, text in sorted(edits):
            pieces += [self.exact[at:start], self._native(text)]
            at = max(at, end)
        exact = "".join([*pieces, self.exact[at:]])
        return replace(self, exact=exact, text=exact if self.text is self.exact else _tidy(exact))

    def _native(self, text: str) -> str:
        if "\n" in text and (ending := re.search(r"\r\n?|\n", self.exact)):
            text = text.replace("\n", ending[0])
        if not text.isascii() and self.codec == "utf-8" and _UNDECODED.search(self.exact):
            return text.encode("cp1252", "replace").decode("ascii", "surrogateescape")
        return text


def decode(raw: bytes, name: str, path: Path | None = None) -> Document:
    """Read UTF-8, UTF-16 or UTF-32. Bytes that are not UTF-8 are taken as Windows-1252."""
    bom = next((bom for bom in _BOMS if raw.startswith(bom)), b"")
    codec = _BOMS[bom] if bom else _guess(raw[:2000])
    try:
        exact = raw[len(bom) :].decode(codec, _errors(codec))
    except UnicodeDecodeError as error:
        raise TreadleError(
            f"{name}: looks like {codec.upper()} but is damaged at byte {error.start}",
            "Save it again as UTF-8.",
        ) from error
    if "\0" in exact:
        line = exact.count("\n", 0, exact.index("\0")) + 1
        raise TreadleError(
            f"{name}:{line}: holds binary data, not text", "Save it as plain text in UTF-8."
        )
    return Document(name, _tidy(exact), exact, codec, bom, path)


def _guess(head: bytes) -> str:
    """Without a BOM, UTF-16 shows as a zero in every other byte."""
    if head[1::2].count(0) > len(head) / 4:
        return "utf-16-le"
    return "utf-16-be" if head[::2].count(0) > len(head) / 4 else "utf-8"


def _errors(codec: str) -> str:
    return "surrogateescape" if codec == "utf-8" else "surrogatepass"


def _tidy(exact: str) -> str:
    return _LONE_CR.sub("\n", _UNDECODED.sub(_legacy, exact))


def _legacy(match: re.Match[str]) -> str:
    byte = ord(match[0]) - 0xDC00
    return bytes([byte]).decode("cp1252", "replace") if 0x80 <= byte <= 0xFF else "\ufffd"
