"""Refs that keep a task's snapshots from `git gc`, which does not see Treadle's private index."""

import os
from pathlib import Path

from treadle.core.model import digest
from treadle.system.git import NO_HOOKS
from treadle.workspaces.repository import Repository


def _prefix(repo: Repository, private: Path) -> str:
    """Each working tree has refs of its own, named after its private folder."""
    return f"refs/treadle-snapshots/{digest(os.path.relpath(private, repo.common_dir))}/"


class SnapshotRefs:
    """Each task overwrites the refs of the one before. Those of an earlier process are left."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._prefix = _prefix(repo, repo.private) + os.urandom(3).hex()
        self._held: set[str] = set()

    def start_task(self, head: str) -> None:
        """Let go of the last task's snapshots, and hold the commit at which the next one starts."""
        self._held = set()
        if head:
            self.keep(head)
            self._held.add(self._repo.tree_of(head))

    def keep(self, oid: str) -> None:
        if oid not in self._held:
            self._repo.git.set_ref(f"{self._prefix}-{len(self._held)}", oid)
            self._held.add(oid)


def release(repo: Repository, private: Path) -> None:
    """Delete the refs of the working tree that has this private folder."""
    refs = repo.git.run("for-each-ref", "--format=delete %(refname)", _prefix(repo, private)).data
    if refs:
        repo.git.run(*NO_HOOKS, "update-ref", "--stdin", stdin=refs)
