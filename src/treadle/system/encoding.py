"""This module turns the bytes of a user's file into text, and edited text back into bytes.

It reads UTF-8, UTF-16, UTF-32 and Windows-1252, with or without a byte order mark (BOM).
"""

import math
import re
import string
from dataclasses import dataclass

from charset_normalizer import CharsetMatch, from_bytes

from treadle.core.errors import TreadleError

_BOM = "\ufeff"
_ENCODINGS = [
    *("utf_8", "cp1252"),
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"),
]
# Windows-1252 can be valid UTF-8 by chance, as in "groß…", but that gives one rare character.
_SIGN_OF_UTF_8 = re.compile(
    r"[\xa0-\u01b0\u0218-\u021b\u0259\u0391-\u03c9\u1e00-\u1eff]"  # A Latin or Greek letter.
    r"|[\ufeff\u2000-\u2bff\U0001f000-\U0001faff]"  # A BOM or a symbol.
    r"|[^\x00-\x7f\ufffd]{2}"  # A word in any other script.
)


@dataclass(frozen=True)
class Decoded:
    """This is the text of a file, with all that is needed to write the same bytes again."""

    text: str
    """The text has no BOM, and its line ends are those of the file."""
    encoding: str = "utf_8"
    bom: str = ""

    def to_bytes(self) -> bytes:
        return (self.bom + self.text).encode(self.encoding, "replace")


def decode(raw: bytes, name: str, *, allow_mixed: bool = False) -> Decoded:
    """Decode the content of the file `name`. Raise TreadleError if the content is not text.

    UTF-8 with a stray byte can only be read as Windows-1252, which would silently change its task
    titles and its paths. So it is refused, unless the caller only needs to keep its bytes.
    """
    # With a finite threshold, a list that is full of symbols is rejected as noise.
    readings = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    texts = [reading for reading in readings if _is_text(reading)]
    if not texts:
        raise _unreadable(raw, name)
    # The library ranks readings by how natural they look, which could change with any edit.
    best = min(texts, key=lambda reading: (not reading.bom, reading.encoding != "utf_8"))
    encoding = best.encoding
    may_be_mixed = encoding == "cp1252" and not allow_mixed
    if may_be_mixed and _SIGN_OF_UTF_8.search(raw.decode("utf_8", "replace")):
        raise _unreadable(raw, name)
    if encoding in ("utf_16", "utf_32"):  # Writing needs the byte order, which the name lacks.
        encoding += "_le" if raw.startswith(b"\xff") else "_be"
    return Decoded(str(best), encoding, _BOM if best.bom else "")


def _unreadable(raw: bytes, name: str) -> TreadleError:
    before_damage = re.split("[\0\ufffd]", raw.decode("utf_8", "replace"), maxsplit=1)[0]
    line = before_damage.count("\n") + 1
    return TreadleError(
        f"{name}:{line}: the file holds binary data, or mixes encodings",
        "Mend that line, and save the file as plain text in UTF-8.",
    )


def _is_text(reading: CharsetMatch) -> bool:
    """Tell text from binary data, most of which can be decoded as UTF-16 without a BOM."""
    text = str(reading)
    if reading.encoding.endswith(("_le", "_be")):
        sample = text[:1000]
        if sum(character in string.printable for character in sample) <= len(sample) / 4:
            return False
    return "\0" not in text
