"""This module turns the bytes of a user's file into text, and edited text back into bytes.

It reads UTF-8, Windows-1252, and UTF-16 and UTF-32 in either byte order, with or without a byte
order mark (BOM). charset-normalizer tells the forms of UTF-16 and UTF-32 apart. It is not asked
about other files, because it takes some valid UTF-8 for Windows-1252, which would change the
titles and so the ids of tasks. Those files are read as UTF-8, and each byte that is not UTF-8
stands for its character in Windows-1252.
"""

import codecs
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from treadle.core.errors import TreadleError

_BOM = "\ufeff"
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_PRINTABLE_ASCII = re.compile(r"[ -~\t\r\n]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Decoded:
    """The text of a file, with all that is needed to write the same bytes again."""

    text: str
    """The text is valid Unicode. It has no BOM, and its line ends are those of the file."""
    encoding: str = "utf_8"
    """This is the name of a Python codec. It is "cp1252" if any byte is not valid UTF-8."""
    bom: str = ""
    escaped: str = ""
    """For "cp1252", this is `text` with a surrogate escape for each byte that is not UTF-8."""

    def to_bytes(self) -> bytes:
        if self.encoding == "cp1252":
            return (self.bom + self.escaped).encode("utf_8", "surrogateescape")
        return (self.bom + self.text).encode(self.encoding)

    def with_replacements(self, replacements: Iterable[tuple[int, int, str]]) -> "Decoded":
        """Return a copy with each `(start, end, new text)` put in. They must come in order."""
        is_windows_1252 = self.encoding == "cp1252"
        old_content = self.escaped if is_windows_1252 else self.text
        pieces = []
        position = 0
        for start, end, new_text in replacements:
            if is_windows_1252:
                new_text = new_text.encode("cp1252", "replace").decode("ascii", "surrogateescape")
            pieces += [old_content[position:start], new_text]
            position = max(position, end)
        content = "".join([*pieces, old_content[position:]])
        if is_windows_1252:
            return replace(self, text=_unescape(content), escaped=content)
        return replace(self, text=content)


def decode(raw: bytes, name: str) -> Decoded:
    """Decode the content of the file `name`. Raise TreadleError if the content is not text."""
    encoding = "utf_8"
    if b"\0" in raw or raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = _wide_encoding(raw, name)
    content = raw.decode(encoding, "surrogateescape")
    bom = _BOM if content.startswith(_BOM) else ""
    content = content.removeprefix(bom)
    if content.isascii() or not _ESCAPED_BYTE.search(content):
        return Decoded(content, encoding, bom)
    return Decoded(_unescape(content), "cp1252", bom, content)


def _wide_encoding(raw: bytes, name: str) -> str:
    """Return the form of UTF-16 or UTF-32 that `raw` is in. No other text has zero bytes."""
    # The import takes about 8 ms, and few files need it.
    from charset_normalizer import from_bytes

    # With a finite threshold, a list that is full of symbols is rejected as noise.
    for match in from_bytes(raw, cp_isolation=_WIDE_ENCODINGS, threshold=math.inf):
        text = str(match)
        if "\0" in text:
            continue
        if match.bom:
            # The library's name leaves out the byte order, which writing needs.
            return match.encoding + ("_le" if raw.startswith(codecs.BOM_UTF16_LE) else "_be")
        # Almost any bytes are valid UTF-16, but a wrong reading has next to no ASCII.
        sample = text[:1000]
        if len(_PRINTABLE_ASCII.findall(sample)) > len(sample) / 4:
            return match.encoding
    line = raw.partition(b"\0")[0].count(b"\n") + 1
    raise TreadleError(
        f"{name}:{line}: the file holds binary data or damaged text",
        "Save it as plain text in UTF-8.",
    )


def _unescape(content: str) -> str:
    """Replace each escaped byte with its character in Windows-1252."""

    def character(escape: re.Match[str]) -> str:
        return escape[0].encode("ascii", "surrogateescape").decode("cp1252", "replace")

    return _ESCAPED_BYTE.sub(character, content)
