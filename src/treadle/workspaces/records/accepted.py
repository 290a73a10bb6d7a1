"""This module records the changes that finished tasks have left uncommitted in the user's tree.

To git, such a change looks like the user's own uncommitted work. This record tells the two
apart, so that a later task is free to change or revert what an earlier task wrote.
"""

import os
from collections.abc import Collection, Mapping

from treadle.system.git import Entry
from treadle.workspaces.git.repository import Repository


class AcceptedChanges:
    """The record is a file of rows that end in NUL. A row is a blob id, a space and a path."""

    def __init__(self, repo: Repository) -> None:
        self._file = repo.private / "accepted"

    def add(self, entries: Mapping[str, Entry | None]) -> None:
        with self._file.open("ab") as file:
            for path, entry in entries.items():
                file.write(_row(path, entry) + b"\0")

    def other_paths(self, paths: Collection[str]) -> list[str]:
        """Return those of `paths` at which no task has ever left a change."""
        if not paths:
            return []
        accepted = {os.fsdecode(row.partition(b" ")[2]) for row in self._read()}
        return [path for path in paths if path not in accepted]

    def other_entries(self, entries: Mapping[str, Entry | None]) -> dict[str, Entry | None]:
        """Return those of `entries` that are not exactly what a task has left."""
        if not entries:
            return {}
        rows = self._read()
        return {path: entry for path, entry in entries.items() if _row(path, entry) not in rows}

    def _read(self) -> set[bytes]:
        if not self._file.exists():
            return set()
        return set(self._file.read_bytes().split(b"\0"))


def _row(path: str, entry: Entry | None) -> bytes:
    oid = entry.oid if entry else ""
    return os.fsencode(f"{oid} {path}")
