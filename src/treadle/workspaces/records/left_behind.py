"""This module remembers the ignored files that a task leaves behind when it is not accepted.

No shelf holds those files, so they stay in the tree, and the next baseline has them. Without this
record they would pass for the user's own, and a later task could rely on them unnoticed.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace

from treadle.workspaces.files import disk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records import task_state
from treadle.workspaces.records.task_state import EarlierChange, EarlierChanges


class LeftBehind:
    """This keeps the record of one working tree, across tasks and runs."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        stored = task_state.load(repo.private, EarlierChanges) or EarlierChanges()
        self.changes = {os.fsdecode(name): change for name, change in stored.paths.items()}

    def changed_ns(self, path: str) -> int:
        status = disk.status(self._repo.root / path)
        return status.st_ctime_ns if status else 0

    def is_untouched(self, path: str) -> bool:
        return self.changed_ns(path) == self.changes[path].changed_ns

    def forget_touched(self) -> None:
        """Forget the paths that somebody has changed or removed since. Call this between tasks."""
        self.save({path: each for path, each in self.changes.items() if self.is_untouched(path)})

    @contextmanager
    def despite_writes(self) -> Iterator[None]:
        """Go on remembering the paths that are written in a `with` block, as by a gate."""
        untouched = list(filter(self.is_untouched, self.changes))
        try:
            yield
        finally:
            restamped = {
                path: replace(self.changes[path], changed_ns=self.changed_ns(path))
                for path in untouched
            }
            self.save(self.changes | restamped)

    def forget_task(self, task: str) -> None:
        self.save({path: each for path, each in self.changes.items() if task not in each.tasks})

    def save(self, changes: Mapping[str, EarlierChange]) -> None:
        if changes != self.changes:
            self.changes = dict(changes)
            paths = {os.fsencode(path): change for path, change in changes.items()}
            task_state.save(self._repo.private, EarlierChanges(paths))
