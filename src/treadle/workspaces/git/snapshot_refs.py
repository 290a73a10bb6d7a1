"""This module points refs at a task's snapshots, so that `git gc` does not delete them.

A snapshot is a git tree that no commit holds. It is made in Treadle's own index, which `git gc`
does not see. If the snapshot were lost, the task could not be undone.
"""

import os
from pathlib import Path

from treadle.core.model import digest
from treadle.system.git import NO_HOOKS
from treadle.workspaces.git.repository import Repository


def _prefix(repo: Repository, private: Path) -> str:
    """Return the prefix for the refs of the working tree that has this private folder."""
    return f"refs/treadle-snapshots/{digest(os.path.relpath(private, repo.common_dir))}/"


class SnapshotRefs:
    """Each task overwrites the refs of the task before. An earlier process's refs stay."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._prefix = _prefix(repo, repo.private) + os.urandom(3).hex()
        self._kept: set[str] = set()

    def start_task(self, head: str) -> None:
        """Stop keeping the last task's snapshots, and keep the commit at which this one starts."""
        self._kept = set()
        if head:
            self.keep(head)
            self._kept.add(self._repo.tree_of(head))

    def keep(self, oid: str) -> None:
        """Point a ref at the object, so that git does not prune it during the task."""
        if oid not in self._kept:
            self._repo.git.set_ref(f"{self._prefix}-{len(self._kept)}", oid)
            self._kept.add(oid)


def release(repo: Repository, private: Path) -> None:
    """Delete the refs of the working tree that has this private folder."""
    listing = repo.git.run("for-each-ref", "--format=delete %(refname)", _prefix(repo, private))
    if listing.data:
        repo.git.run(*NO_HOOKS, "update-ref", "--stdin", stdin=listing.data)
