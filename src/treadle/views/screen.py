"""This module writes styled lines to a stream, which may be a terminal, a pipe, or closed."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TextIO

import msgspec

from treadle.core.text import printable, replace_undecodable

Span = tuple[str, str]
"""A span is a text and its style. A style consists of keys of `_CODES`, which rich knows too."""

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_ASCII = str.maketrans(
    dict(zip("✓✗■▸↻○●◆–—·│├└─━", "+x!>~o*#---||`-#", strict=True)) | {"…": "..."}
)
_NARROWEST = 24


class Line:
    """This is one line of output.

    With `hang`, a terminal wraps it, and indents the further rows by that many columns.
    """

    def __init__(self, *parts: str | Span, hang: int | None = None) -> None:
        self.spans = [(part, "") if isinstance(part, str) else part for part in parts]
        self.hang = hang


class Screen:
    """A screen wraps an output stream. Rich can write to it as to a file.

    A failed write raises no error, because a run must go on when its terminal has closed.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        tty = stream is not None and not stream.closed and stream.isatty()
        self.terminal = tty and os.environ.get("TERM") not in ("dumb", "unknown")
        self.colour = self.terminal and not os.environ.get("NO_COLOR")
        self.encoding: str = getattr(stream, "encoding", None) or "utf-8"
        # In the C locale Python writes UTF-8, whatever the terminal can show.
        locale = os.environ.get("LC_ALL") or os.environ.get("LANG")
        if tty and sys.flags.utf8_mode and locale in ("C", "POSIX"):
            self.encoding = "ascii"
        self.unicode = self.encoding.lower().replace("-", "").startswith("utf8")

    @property
    def width(self) -> int:
        """Return the number of columns, or 0 if lines are not to be wrapped."""
        with suppress(OSError, ValueError):
            if self.terminal and self._stream:
                return os.get_terminal_size(self._stream.fileno()).columns
        return 0

    def write(self, text: str) -> None:
        if self._stream is None:
            return
        try:
            self._stream.write(text)
            self._stream.flush()
        except (OSError, ValueError):
            stream, self._stream = self._stream, None
            # Otherwise Python's own last flush would fail, and change the exit code.
            with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())

    def flush(self) -> None:
        """Do nothing, since `write` has already flushed."""

    def fit(self, text: str) -> str:
        """Return `text` without control characters, and in characters that the screen can show."""
        text = printable(text)
        if self.unicode or text.isascii():
            return text
        return "".join(map(self._encodable, text.translate(_ASCII)))

    def _encodable(self, character: str) -> str:
        if character.encode(self.encoding, "ignore"):
            return character
        import unicodedata

        return unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode() or "?"

    def render(self, lines: Iterable[Line]) -> str:
        return "".join(
            "".join(map(self._styled, row)).rstrip(" ") + "\n" for row in self._rows(lines)
        )

    def _rows(self, lines: Iterable[Line]) -> Iterator[list[Span]]:
        width = self.width
        for line in lines:
            spans = [(self.fit(text), style) for text, style in line.spans if text]
            if line.hang is not None and width - line.hang >= _NARROWEST:
                yield from _wrapped(spans, width, line.hang)
            else:
                yield spans

    def _styled(self, span: Span) -> str:
        text, style = span
        if not (style and self.colour):
            return text
        return f"\x1b[{';'.join(_CODES[word] for word in style.split())}m{text}\x1b[0m"

    def show(self, *lines: Line) -> None:
        self.write(self.render(lines))

    def show_json(self, value: object) -> None:
        """Print `value` as one line of JSON, with escapes if the screen cannot show UTF-8."""
        with suppress(UnicodeEncodeError):  # A file's name may hold undecodable bytes.
            if self.unicode:
                self.write(msgspec.json.encode(value).decode() + "\n")
                return
        import json

        text = replace_undecodable(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))
        self.write(json.dumps(json.loads(text)) + "\n")


def _wrapped(spans: list[Span], width: int, hang: int) -> Iterator[list[Span]]:
    """Yield the rows of a wrapped line. No word is split, so that a long path can be copied."""
    row: list[Span] = []
    used = 0
    for text, style in spans:
        piece = ""
        # A remark, set off by two spaces, reads best unbroken.
        is_remark = text.startswith("  ") and hang + len(text.lstrip()) <= width
        words = [text] if is_remark else re.findall(r"\s*\S+|\s+", text)
        for word in words:
            if used + len(word) > width and used > hang:
                yield [*row, (piece, style)]
                row, piece, used = [(" " * hang, "")], "", hang
                word = word.lstrip()
            piece += word
            used += len(word)
        row.append((piece, style))
    yield row
