"""Each worktree has a number, from which its tests can derive a port or a database of their own.

A number is held by a file lock, so Temporal workers that share a machine get different ones.
"""

from pathlib import Path

from treadle.core.model import digest
from treadle.core.policy import WORKER_NUMBER
from treadle.system.lock import Lock, lowest_free


class WorkerNumbers:
    def __init__(self, home: Path, project: str) -> None:
        """The numbers are unique among the processes that give the same `home` and `project`."""
        self._folder = home / "locks" / f"numbers-{digest(project)}"
        self._held: dict[Path, tuple[int, Lock]] = {}

    def variable_for(self, worktree: Path) -> dict[str, str]:
        """Return the environment variable with the worktree's number."""
        if worktree not in self._held:
            self._held[worktree] = lowest_free(lambda number: self._folder / str(number))
        return {WORKER_NUMBER: str(self._held[worktree][0])}

    def release(self) -> None:
        while self._held:
            _, (_, lock) = self._held.popitem()
            lock.release()
