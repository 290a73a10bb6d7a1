"""The branch that isolated tasks start from and land on: the user's own, or a remote's."""

import os
import time
from contextlib import suppress
from typing import Protocol

from treadle.core.errors import TreadleError
from treadle.ports import Landing
from treadle.system.git import Change, GitError, Output
from treadle.system.halt import Halt
from treadle.workspaces import memo
from treadle.workspaces.memo import Advance
from treadle.workspaces.merge import Conflict, refuse_clashes, replay, replay_all
from treadle.workspaces.remote import Remote
from treadle.workspaces.repository import Repository
from treadle.workspaces.site import Site

USER_PATIENCE = 600.0


class Trunk(Protocol):
    def tip(self) -> str:
        """The newest commit, present in this repository."""

    def advance(self, old: str, new: str) -> Landing:
        """Move it from `old` to `new`, unless it is no longer at `old`."""

    def users_paths(self) -> list[str]:
        """Where somebody has uncommitted work on it."""


class LocalTrunk:
    """While the branch is checked out, the user's files follow it, around their own work."""

    def __init__(self, repo: Repository, ref: str, halt: Halt) -> None:
        self._halt = halt
        self._repo = repo
        self._ref = ref
        self._site = Site(repo)
        complete_advance(self._site)

    def tip(self) -> str:
        if not (tip := self._repo.git.resolve(self._ref)):
            raise TreadleError(f"the branch {self._ref} is gone", "Bring it back, and run again.")
        return tip

    def users_paths(self) -> list[str]:
        if self._repo.branch() != self._ref:
            return []
        rows = self._repo.git.run("status", "--porcelain", "-z", "--no-renames", "-uall").fields
        return [row[3:] for row in rows]

    def advance(self, old: str, new: str) -> Landing:
        repo = self._repo
        if not self._wait_for_user():
            return Landing("halted")
        if self.tip() != old:
            return Landing("moved")
        here = repo.branch() == self._ref
        changes = self._site.snapshots.diff(repo.tree_of(old), repo.tree_of(new))
        try:
            plain = here and self._check(old, new, changes)
        except Conflict as conflict:
            return Landing("overlap", detail=conflict.path)
        if here:
            memo.save(repo.private, Advance(self._ref, old, new))
        moved = repo.git.run("update-ref", "-m", "treadle: land", self._ref, new, old, check=False)
        if moved.code and self.tip() == old:
            raise repo.git.failure(["update-ref"], moved)
        if not moved.code and here and (not plain or self._fast_forward(old, new).code):
            complete_advance(self._site)
        memo.discard(repo.private, Advance)
        return Landing("moved") if moved.code else Landing("committed", new)

    def _wait_for_user(self) -> bool:
        """If the branch moved under their git command, their next commit would undo the task."""
        give_up = time.monotonic() + USER_PATIENCE
        while busy := self._busy():
            if time.monotonic() > give_up:
                raise TreadleError(f"nothing can land while {busy}", "See to it, and run again.")
            self._halt.sleep(0.2)
            if self._halt:
                return False
        return True

    def _busy(self) -> str:
        repo = self._repo
        for verb in repo.operations():
            return f"a git {verb} is in progress in {repo.root}"
        if repo.branch() == self._ref:
            return f"{repo.index}.lock exists" if os.path.exists(f"{repo.index}.lock") else ""
        listed = repo.git.run("worktree", "list", "--porcelain").text.splitlines()
        return f"another worktree has {self._ref}" if f"branch {self._ref}" in listed else ""

    def _fast_forward(self, *args: str) -> Output:
        options = ("-m", "-u", "--no-recurse-submodules")
        return self._repo.git.run("read-tree", *options, *args, check=False)

    def _check(self, old: str, new: str, changes: dict[str, Change]) -> bool:
        """Whether git can do it alone. Raises Conflict if the user's work would suffer."""
        root, snapshots = self._repo.root, self._site.snapshots
        # git would write over an ignored file.
        in_the_way = [p for p, c in changes.items() if not c.old and os.path.lexists(root / p)]
        if not in_the_way and not self._fast_forward("--dry-run", old, new).code:
            return True
        users = snapshots.diff(self._repo.tree_of(old), snapshots.take())
        for path in in_the_way:
            if path not in users and not any(name.startswith(f"{path}/") for name in changes):
                raise Conflict(path)
        refuse_clashes(changes, users)
        replay_all(self._repo, changes, {path: change.new for path, change in users.items()})
        replay_all(self._repo, changes, self._site.user_index.staged(old))
        return False


def complete_advance(site: Site) -> None:
    """Bring the user's files and index past a landing. Doing it twice changes nothing more."""
    repo, snapshots = site.repo, site.snapshots
    noted = memo.load(repo.private, Advance)
    if noted and (repo.branch(), repo.head()) == (noted.ref, noted.new):
        changes = snapshots.diff(repo.tree_of(noted.old), repo.tree_of(noted.new))
        users = snapshots.diff(repo.tree_of(noted.old), snapshots.take())
        entries = {}
        for path, change in changes.items():
            with suppress(Conflict):  # The user has written there this instant, and comes first.
                entries[path] = replay(
                    repo, path, change, users[path].new if path in users else change.old
                )
        snapshots.check_out(entries)
        site.user_index.follow(noted.old, noted.new, changes)
    memo.discard(repo.private, Advance)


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

    def users_paths(self) -> list[str]:
        return []

    def advance(self, old: str, new: str) -> Landing:
        """A compare-and-swap, which a worker that was given up for dead cannot win twice."""
        try:
            lease = f"--force-with-lease={self._ref}:{old}"
            self._remote.push(f"{new}:{self._ref}", options=(lease,), once=True)
        except GitError:
            if self.tip() == old:
                raise
            return Landing("moved")
        return Landing("committed", new)
