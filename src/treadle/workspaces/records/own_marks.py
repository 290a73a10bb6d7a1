"""This module records the marks that Treadle has written in a backlog's file and not committed.

To git, such a mark looks like an edit of the user's, which keeps the file out of every later
commit. With this record, the next commit that changes the file takes the mark along.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from treadle.system.git import Change
from treadle.workspaces.git.repository import Repository


class OwnMarks:
    """The record has a line for each mark, with the file's blob ids before and after it."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._file = repo.private / "own-marks"

    @contextmanager
    def recording(self, location: str) -> Iterator[None]:
        """Record as a mark what the block does to the file of a task's `PATH:LINE`."""
        path = location.rpartition(":")[0]
        before = "" if os.path.isabs(path) else self._blob_id(path)
        yield
        after = before and self._blob_id(path)
        if after and after != before:
            with self._file.open("a") as file:
                file.write(f"{before} {after}\n")

    def among(self, changes: Mapping[str, Change]) -> set[str]:
        """Return the paths whose change consists of recorded marks alone."""
        if not (changes and self._file.exists()):
            return set()
        successors: dict[str, set[str]] = {}
        for line in self._file.read_text().splitlines():
            before, _, after = line.partition(" ")
            successors.setdefault(before, set()).add(after)
        return {
            path
            for path, (old, new) in changes.items()
            if old and new and old.mode == new.mode and new.oid in _reachable(old.oid, successors)
        }

    def _blob_id(self, path: str) -> str:
        """Return the id that git would give the file, or nothing if there is no such file."""
        return self._repo.git.run("hash-object", "--", path, check=False).text


def _reachable(start: str, successors: Mapping[str, set[str]]) -> set[str]:
    found: set[str] = set()
    pending = [start]
    while pending:
        new = successors.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found
