"""This module updates the user's files and index when a worktree's commit lands on their branch.

This does the job of a fast-forward merge, but it merges with the user's uncommitted edits, never
overwrites an ignored file, and can be completed after a crash. The caller runs `check`, saves an
`Advance` record, moves the branch, and then runs `complete_advance`.
"""

import os
import stat
from collections.abc import Collection, Mapping

from treadle.core.text import join_names
from treadle.system.git import Change, Entry, nul_list
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.merge import Conflict, refuse_clashes, replay, replay_all
from treadle.workspaces.git.snapshots import (
    EXECUTABLE,
    REGULAR,
    SYMLINK,
    is_gitlink,
    skip_worktree_paths,
)
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records import task_state
from treadle.workspaces.records.task_state import Advance
from treadle.workspaces.restore.writing import Writer


def check(
    checkout: Checkout, old: str, changes: Mapping[str, Change], kept: Collection[str]
) -> None:
    """Raise Conflict if anything of the user's, ignored or not, is in the way of `changes`."""
    staged = checkout.user_index.staged(old)
    refuse_clashes(changes, staged)
    replay_all(checkout.repo, changes, staged)
    files = _UsersFiles(checkout, old, changes, kept)
    for path in files.paths:
        files.plan_change(path)


def complete_advance(checkout: Checkout) -> list[str]:
    """Do what is left of the latest landing, and return notes. It is safe to call this again."""
    repo = checkout.repo
    advance = task_state.load(repo.private, Advance)
    notes = []
    if advance and repo.branch() == advance.ref and repo.contains(repo.head(), advance.new):
        notes = _update_files_and_index(checkout, advance)
    task_state.discard(repo.private, Advance)
    return notes


def _update_files_and_index(checkout: Checkout, advance: Advance) -> list[str]:
    repo, snapshots = checkout.repo, checkout.snapshots
    landed = snapshots.diff(repo.tree_of(advance.old), repo.tree_of(advance.new))
    committed_since = snapshots.diff(repo.tree_of(advance.new), repo.tree_of(repo.head()))
    changes = {path: change for path, change in landed.items() if path not in committed_since}
    files = _UsersFiles(checkout, advance.old, changes, set(map(os.fsdecode, advance.kept)))
    planned, skipped = {}, []
    for path in files.paths:
        try:
            planned[path] = files.plan_change(path)
        except Conflict:  # The user has written the file since `check`, and their version wins.
            skipped.append(path)
    writer = Writer(snapshots, {}, {})
    writer.write({path: change for path, change in planned.items() if change.old != change.new})
    checkout.user_index.advance(advance.old, advance.new, changes)
    notes = writer.notes()
    if skipped:
        notes.append(
            f"you changed {join_names(skipped)} while the task's commit landed, "
            "so Treadle kept your version."
        )
    return notes


class _UsersFiles:
    """This examines the user's files at the paths that a commit changes, and reads no others.

    `old` is the commit before the changes. The `kept` files stay as they are on the disk.
    """

    def __init__(
        self, checkout: Checkout, old: str, changes: Mapping[str, Change], kept: Collection[str]
    ) -> None:
        self._repo = checkout.repo
        self._root = checkout.repo.root
        self._changes = {path: change for path, change in changes.items() if path not in kept}
        sparse = self._outside_sparse_checkout()
        self.paths = [path for path in self._changes if path not in sparse]
        self._removed = {
            path.casefold() for path, change in self._changes.items() if not change.new
        }
        self._edited = self._read_edited(checkout, old)

    def _outside_sparse_checkout(self) -> set[str]:
        absent = {
            path
            for path, change in self._changes.items()
            if change.old and not os.path.lexists(self._root / path)
        }
        if not absent:
            return set()
        return absent & skip_worktree_paths(self._repo.git.run("ls-files", "-vz").fields)

    def _has_file(self, path: str) -> bool:
        """Return whether there is a file or a link at `path`."""
        if disk.blocking_parent(self._root, path):
            return False
        status = disk.status(self._root / path)
        return status is not None and not stat.S_ISDIR(status.st_mode)

    def _matches(self, path: str, entry: Entry) -> bool:
        """Return whether the file is exactly `entry`, with no conversion."""
        file = self._root / path
        mode = _git_mode(os.lstat(file).st_mode)
        return entry == Entry(mode, disk.id_of(file, len(entry.oid)))

    def _read_edited(self, checkout: Checkout, old: str) -> dict[str, Change]:
        """Return how the tracked ones among the files differ from the commit `old`."""
        may_differ = [
            path
            for path, (entry, _) in self._changes.items()
            if entry and self._has_file(path) and not self._matches(path, entry)
        ]
        if not may_differ:
            return {}
        # Only git can tell an edit from the effect of a filter or of converted line ends.
        snapshots, tree = checkout.snapshots, self._repo.tree_of(old)
        index = snapshots.scratch_index(tree)
        snapshots.run("update-index", "-z", "--stdin", index=index, stdin=nul_list(may_differ))
        return snapshots.diff(tree, snapshots.run("write-tree", index=index).text)

    def plan_change(self, path: str) -> Change:
        """Return what the file holds now and what it must hold, or raise Conflict."""
        change = self._changes[path]
        old, new = change
        parent = disk.blocking_parent(self._root, path)
        if new and parent and parent.casefold() not in self._removed:
            raise Conflict(parent)
        # The cases are, in order: the user has a folder here, nothing, a tracked file, or another.
        if not parent and disk.is_folder(self._root / path):
            if new and not (is_gitlink(old) and is_gitlink(new)):
                self._check_folder(path)
            if is_gitlink(old):
                return change
            return Change(None, replay(self._repo, path, change, None))
        if not self._has_file(path):
            return Change(None, replay(self._repo, path, change, None))
        if old:
            current = self._edited[path].new if path in self._edited else old
            return Change(current, replay(self._repo, path, change, current))
        # The commit adds the path, and the user already has a file there.
        if self._is_renamed_from_another_case(path):
            return change
        if new and self._matches(path, new):
            return Change(new, new)
        raise Conflict(path)

    def _check_folder(self, path: str) -> None:
        """Raise Conflict if a folder that the commit replaces holds a file that it leaves."""
        for file in disk.files_in(self._root / path):
            name = str(file.relative_to(self._root))
            if name not in self._changes and not byproducts.is_disposable(name):
                raise Conflict(name)

    def _is_renamed_from_another_case(self, path: str) -> bool:
        """Return whether the file is one that the commit removes under another letter case."""
        folded = path.casefold()
        if folded not in self._removed:
            return False
        status = os.lstat(self._root / path)
        for other in self._changes:
            if other != path and other.casefold() == folded:
                other_status = disk.status(self._root / other)
                if other_status and os.path.samestat(status, other_status):
                    return True
        return False


def _git_mode(file_mode: int) -> str:
    if stat.S_ISLNK(file_mode):
        return SYMLINK
    return EXECUTABLE if file_mode & stat.S_IXUSR else REGULAR
