"""This module edits the Markdown files in `.loop/memory/`. Unedited lines keep their bytes."""

import dataclasses
import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.core.text import fence_after, one_line
from treadle.system.encoding import decode
from treadle.system.files import write_atomically

FOLDER = ".loop/memory"
_MAX_BYTES = 8_000_000
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
# An empty section holds "- (none)", in English or Korean.
_PLACEHOLDER = re.compile(r"\s*(?:[-*+]\s*)?\((?:none|없음)\)\s*", re.I)


class Heading(NamedTuple):
    line: int
    level: int
    text: str


def escaped(text: str, limit: int) -> str:
    """Return `text` as one line that cannot end a table cell, open a tag or form a link."""
    return re.sub(r"[\\|<\[]", r"\\\g<0>", one_line(text, limit))


def real_path(root: Path, name: str) -> Path:
    """Return the path of a file in the memory folder, with symbolic links resolved.

    Agents can write in that folder, so a link that leads out of it is refused.
    """
    folder = Path(os.path.realpath(root / FOLDER))
    path = Path(os.path.realpath(folder / name))
    if not (folder.is_relative_to(os.path.realpath(root)) and path.is_relative_to(folder)):
        raise TreadleError(
            f"{FOLDER}/{name} leads out of the project's memory, to {path}",
            "Replace the link with a real file or folder.",
        )
    return path


@contextmanager
def editing(root: Path) -> Iterator[None]:
    """Create the memory folder and lock it against other editors for the duration."""
    try:
        folder = real_path(root, "")
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # Some network file systems cannot lock a folder.
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)
    except OSError as error:
        raise TreadleError(
            f"{error.filename or FOLDER}: {error.strerror}",
            f"Check that {FOLDER} is a folder in which you can read and write.",
        ) from error


class Page:
    """A page holds a Markdown file as a list of lines, including their line ends.

    A file that is missing or empty starts with the text of `template`.
    """

    def __init__(self, root: Path, name: str, template: str = "") -> None:
        self.name = f"{FOLDER}/{name}"
        self._path = real_path(root, name)
        self.exists = self._path.exists()
        if self.exists and not (self._path.is_file() and self._path.stat().st_size <= _MAX_BYTES):
            raise TreadleError(f"{self.name} is not a text file of under 8 MB", "Move it away.")
        self._saved = self._path.read_bytes() if self.exists else b""
        self._original = decode(self._saved, self.name, allow_mixed=True)
        text = self._original.text
        # New lines get the line end that most of the file uses.
        self._newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self.lines: list[str] = re.findall(r"[^\n]*\n|[^\n]+", text or template)

    def __contains__(self, line: str) -> bool:
        return self.as_stored(line) in (self.as_stored(old.strip()) for old in self.lines)

    def as_stored(self, text: str) -> str:
        """Return `text` with a character reference for whatever the file's encoding lacks."""
        encoding = self._original.encoding
        return text.encode(encoding, "xmlcharrefreplace").decode(encoding)

    def replace(self, start: int, stop: int, *lines: str) -> None:
        """Replace a range of lines by `lines`, which are given without line ends."""
        if start and not self.lines[start - 1].endswith("\n"):
            self.lines[start - 1] += self._newline
        self.lines[start:stop] = [line + self._newline for line in lines]

    def insert(self, index: int, *lines: str) -> None:
        self.replace(index, index, *lines)

    def add_paragraph(self, index: int, *lines: str) -> None:
        """Insert `lines`, with a blank line between them and any text before or after."""
        before = [""] if index and self.lines[index - 1].strip() else []
        after = [""] if index < len(self.lines) and self.lines[index].strip() else []
        self.insert(index, *before, *lines, *after)

    def headings(self) -> Iterator[Heading]:
        """Yield the headings that are not inside a code fence."""
        open_fence = ""
        for index, line in enumerate(self.lines):
            open_fence = fence_after(open_fence, line)
            if not open_fence and (heading := _HEADING.match(line)):
                yield Heading(index, len(heading[1]), heading[2].strip())

    def add_item(self, titles: tuple[str, ...], item: str) -> None:
        """Add `item` to the end of the first section whose heading starts with one of `titles`.

        A section starts at a heading below level 1, and ends at the next heading of any level.
        If there is no such section, add one with the first title.
        """
        headings = list(self.headings())
        prefixes = tuple(title.casefold() for title in titles)
        matching = [
            heading.line
            for heading in headings
            if heading.level > 1 and _words(heading.text).startswith(prefixes)
        ]
        if not matching:
            if open_fence := reduce(fence_after, self.lines, ""):
                self.insert(len(self.lines), open_fence)  # The new section must not be code.
            self.add_paragraph(len(self.lines), f"## {titles[0]}", "", item)
            return
        start = matching[0]
        stop = next((heading.line for heading in headings if heading.line > start), len(self.lines))
        last = max(index for index in range(start, stop) if self.lines[index].strip())
        if _PLACEHOLDER.fullmatch(self.lines[last]):
            self.replace(last, last + 1, item)
        elif last == start:
            self.add_paragraph(last + 1, item)
        else:
            self.insert(last + 1, item)

    def save(self) -> None:
        text = self.as_stored("".join(self.lines))
        data = dataclasses.replace(self._original, text=text).to_bytes()
        if data != self._saved:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, data)
            self._saved, self.exists = data, True


def _words(heading: str) -> str:
    return " ".join(re.findall(r"\w+", heading.casefold()))
