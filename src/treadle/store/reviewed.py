"""This module remembers which commits a person has reviewed, in a file under the git directory."""

import hashlib
import os
import re
from pathlib import Path

_FIRST_REVIEW = re.compile(r"^from (\d+)$", re.MULTILINE)


class Reviewed:
    """Lines are only ever appended, so neither a crash nor a second review can lose one."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "reviewed"
        text = self._path.read_text(errors="replace") if self._path.exists() else ""
        self._marks = set(text.split())
        first = _FIRST_REVIEW.search(text)
        self.start = int(first[1]) if first else None
        """Commits from before this time, in epoch seconds, are too old to be offered."""

    def has(self, name: str) -> bool:
        return _mark(name) in self._marks

    def add(self, name: str) -> None:
        self._append(_mark(name))
        self._marks.add(_mark(name))

    def set_start(self, start: int) -> None:
        self._append(f"from {start}")
        self.start = start

    def _append(self, line: str) -> None:
        with self._path.open("a") as file:
            file.write(f"\n{line}\n")  # The last line may have been cut short.


def _mark(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:20]
