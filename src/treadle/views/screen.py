"""Styled lines on a stream that may be a terminal, a pipe, or gone."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TextIO

import msgspec

from treadle.core.text import printable, replace_undecodable

Span = tuple[str, str]
"""Text and its style: words of `_CODES`, which rich knows too."""

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_ASCII = str.maketrans(
    dict(zip("✓✗■▸↻○●◆–—·│├└─━", "+x!>~o*#---||`-#", strict=True)) | {"…": "..."}
)
_NARROWEST = 24


class Line:
    """On a terminal it wraps, and goes on `hang` columns in. Without `hang` it stays whole."""

    def __init__(self, *parts: str | Span, hang: int | None = None) -> None:
        self.spans = [(part, "") if isinstance(part, str) else part for part in parts]
        self.hang = hang


class Screen:
    """Nothing here raises: a run must outlive its terminal. Rich can write to it as to a file."""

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
        """0 where lines are not to be wrapped."""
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
        """Every write is flushed already."""

    def fit(self, text: str) -> str:
        """`text`, inert and in characters that this screen has."""
        text = printable(text)
        if self.unicode or text.isascii():
            return text
        return "".join(map(self._spell, text.translate(_ASCII)))

    def _spell(self, letter: str) -> str:
        if letter.encode(self.encoding, "ignore"):
            return letter
        import unicodedata

        return unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode() or "?"

    def render(self, lines: Iterable[Line]) -> str:
        return "".join(
            "".join(map(self._paint, row)).rstrip(" ") + "\n" for row in self._rows(lines)
        )

    def _rows(self, lines: Iterable[Line]) -> Iterator[list[Span]]:
        width = self.width
        for line in lines:
            spans = [(self.fit(text), style) for text, style in line.spans if text]
            if line.hang is not None and width - line.hang >= _NARROWEST:
                yield from _wrapped(spans, width, line.hang)
            else:
                yield spans

    def _paint(self, span: Span) -> str:
        text, style = span
        if not (style and self.colour):
            return text
        return f"\x1b[{';'.join(_CODES[word] for word in style.split())}m{text}\x1b[0m"

    def show(self, *lines: Line) -> None:
        self.write(self.render(lines))

    def show_json(self, value: object) -> None:
        with suppress(UnicodeEncodeError):  # A file's name need not be text.
            if self.unicode:
                self.write(msgspec.json.encode(value).decode() + "\n")
                return
        import json

        text = replace_undecodable(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))
        self.write(json.dumps(json.loads(text)) + "\n")


def _wrapped(spans: list[Span], width: int, hang: int) -> Iterator[list[Span]]:
    """Words stay whole, so that a long path can still be copied."""
    row: list[Span] = []
    used = 0
    for text, style in spans:
        piece = ""
        # A remark, set off by two spaces, reads best unbroken.
        remark = text.startswith("  ") and hang + len(text.lstrip()) <= width
        for word in [text] if remark else re.findall(r"\s*\S+|\s+", text):
            if used + len(word) > width and used > hang:
                yield [*row, (piece, style)]
                row, piece, used, word = [(" " * hang, "")], "", hang, word.lstrip()
            piece += word
            used += len(word)
        row.append((piece, style))
    yield row
