"""The branch that isolated tasks start from and land on: the user's own, or a remote's."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from treadle.core.errors import TreadleError
from treadle.ports import CommitResult
from treadle.system.git import GitError
from treadle.system.stop_flag import StopFlag
from treadle.workspaces import disk, following, task_state
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.merge import Conflict
from treadle.workspaces.remote import Remote
from treadle.workspaces.repository import Repository
from treadle.workspaces.task_state import Advance
from treadle.workspaces.writing import make_folders

USER_TIMEOUT = 600.0


class Trunk(Protocol):
    def tip(self) -> str:
        """The newest commit, present in this repository."""

    def advance(self, old: str, new: str, kept: Sequence[str]) -> CommitResult:
        """Move it from `old` to `new`, unless it is no longer at `old`.

        The user's copies of the `kept` files stay, although `new` no longer tracks them. If the
        branch has moved, the landing's detail is anything that the user should know.
        """

    def copy_ignored_files(self, root: Path, paths: Sequence[str]) -> list[str]:
        """Copy ignored files from `root` to the user's tree, where it has none. Returns those."""

    def uncommitted_user_paths(self) -> list[str]:
        """Where somebody has uncommitted work on it."""


class LocalTrunk:
    """While the branch is checked out, the user's files follow it, around their own work."""

    def __init__(self, repo: Repository, ref: str, stop_flag: StopFlag) -> None:
        self._stop_flag = stop_flag
        self._repo = repo
        self._ref = ref
        self._checkout = Checkout(repo)
        following.complete_advance(self._checkout)

    def tip(self) -> str:
        if not (tip := self._repo.git.resolve(self._ref)):
            raise TreadleError(f"the branch {self._ref} is gone", "Bring it back, and run again.")
        return tip

    def uncommitted_user_paths(self) -> list[str]:
        if self._repo.branch() != self._ref:
            return []
        rows = self._repo.git.run("status", "--porcelain", "-z", "--no-renames", "-uall").fields
        return [row[3:] for row in rows]

    def advance(self, old: str, new: str, kept: Sequence[str]) -> CommitResult:
        repo = self._repo
        if not self._wait_for_user():
            return CommitResult("halted")
        if self.tip() != old:
            return CommitResult("moved")
        notes = following.complete_advance(self._checkout)
        if repo.branch() == self._ref:
            changes = self._checkout.snapshots.diff(repo.tree_of(old), repo.tree_of(new))
            try:
                following.check(self._checkout, old, changes, kept)
            except Conflict as conflict:
                return CommitResult("overlap", detail=conflict.path)
            task_state.save(
                repo.private, Advance(self._ref, old, new, list(map(os.fsencode, kept)))
            )
        moved = repo.git.run("update-ref", "-m", "treadle: land", self._ref, new, old, check=False)
        if moved.code:
            task_state.discard(repo.private, Advance)
            if self.tip() == old:
                raise repo.git.failure(["update-ref"], moved)
            return CommitResult("moved")
        notes += following.complete_advance(self._checkout)
        return CommitResult("committed", new, detail=" ".join(notes))

    def _wait_for_user(self) -> bool:
        """If the branch moved under their git command, their next commit would undo the task."""
        give_up = time.monotonic() + USER_TIMEOUT
        while busy := self._busy():
            if time.monotonic() > give_up:
                raise TreadleError(f"nothing can land while {busy}", "See to it, and run again.")
            self._stop_flag.sleep(0.2)
            if self._stop_flag:
                return False
        return True

    def _busy(self) -> str:
        repo = self._repo
        for verb in repo.unfinished_operations():
            return f"a git {verb} is in progress in {repo.root}"
        if repo.branch() == self._ref:
            return f"{repo.index}.lock exists" if os.path.exists(f"{repo.index}.lock") else ""
        listed = repo.git.run("worktree", "list", "--porcelain").text.splitlines()
        return f"another worktree has {self._ref}" if f"branch {self._ref}" in listed else ""

    def copy_ignored_files(self, root: Path, paths: Sequence[str]) -> list[str]:
        here, copied = self._repo.root, []
        for path in paths if self._repo.branch() == self._ref else ():
            source = root / path
            free = not (os.path.lexists(here / path) or disk.blocking_parent(here, path))
            if free and source.is_file() and not source.is_symlink():
                modes = {os.fsencode(f): (root / f).stat().st_mode for f in disk.folders(path)}
                make_folders(here, path, modes)
                disk.install(here / path, source, source.stat().st_mode)
                copied.append(path)
        return copied


class RemoteTrunk:
    def __init__(self, repo: Repository, remote: Remote, ref: str) -> None:
        self._repo = repo
        self._remote = remote
        self._ref = ref

    def tip(self) -> str:
        tips = self._remote.refs(self._ref)
        if self._ref not in tips:
            raise TreadleError(f"the remote has no {self._ref}", "Push that branch, and run again.")
        self._remote.fetch(tips[self._ref], self._ref)
        return tips[self._ref]

    def uncommitted_user_paths(self) -> list[str]:
        return []

    def copy_ignored_files(self, root: Path, paths: Sequence[str]) -> list[str]:
        return []

    def advance(self, old: str, new: str, kept: Sequence[str]) -> CommitResult:
        """A compare-and-swap, which a worker that was given up for dead cannot win twice."""
        try:
            lease = f"--force-with-lease={self._ref}:{old}"
            self._remote.push(f"{new}:{self._ref}", options=(lease,), once=True)
        except GitError:
            if self.tip() == old:
                raise
            return CommitResult("moved")
        return CommitResult("committed", new)
