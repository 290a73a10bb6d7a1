"""Bringing the user's files and index past a commit that was made in a worktree."""

import os
import stat
from collections.abc import Collection, Mapping

from treadle.core.text import some
from treadle.system.git import Change, Entry
from treadle.workspaces import byproducts, disk, task_state
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.merge import Conflict, refuse_clashes, replay, replay_all
from treadle.workspaces.snapshots import GITLINK, nul_list
from treadle.workspaces.task_state import Advance
from treadle.workspaces.writing import Writer


def check(
    checkout: Checkout, old: str, changes: Mapping[str, Change], kept: Collection[str]
) -> None:
    """Raise Conflict if anything of the user's, ignored or not, is in the way of `changes`."""
    staged = checkout.user_index.staged(old)
    refuse_clashes(changes, staged)
    replay_all(checkout.repo, changes, staged)
    files = _UsersFiles(checkout, old, changes, kept)
    for path in files.paths:
        files.change(path)


def complete_advance(checkout: Checkout) -> list[str]:
    """Do what is left of the latest landing, and return notes. It is safe to repeat."""
    repo, snapshots = checkout.repo, checkout.snapshots
    noted, notes = task_state.load(repo.private, Advance), []
    if noted and repo.branch() == noted.ref and repo.contains(repo.head(), noted.new):
        landed = snapshots.diff(repo.tree_of(noted.old), repo.tree_of(noted.new))
        since = snapshots.diff(repo.tree_of(noted.new), repo.tree_of(repo.head()))
        changes = {path: change for path, change in landed.items() if path not in since}
        files = _UsersFiles(checkout, noted.old, changes, set(map(os.fsdecode, noted.kept)))
        wanted, skipped = {}, []
        for path in files.paths:
            try:
                wanted[path] = files.change(path)
            except Conflict:  # The user has written there this instant, and comes first.
                skipped.append(path)
        writer = Writer(snapshots, {}, {})
        writer.write({path: change for path, change in wanted.items() if change.old != change.new})
        checkout.user_index.follow(noted.old, noted.new, changes)
        notes = writer.notes()
        if skipped:
            notes.append(f"you changed {some(skipped)} as it landed, and your version stays.")
    task_state.discard(repo.private, Advance)
    return notes


class _UsersFiles:
    """The user's files at the paths that a commit changes. No other file of theirs is read."""

    def __init__(
        self, checkout: Checkout, old: str, changes: Mapping[str, Change], kept: Collection[str]
    ) -> None:
        changes = {path: c for path, c in changes.items() if c.new or path not in kept}
        self._repo = checkout.repo
        self._root = checkout.repo.root
        self._changes = changes
        absent = [p for p, c in changes.items() if c.old and not os.path.lexists(self._root / p)]
        rows = self._repo.git.run("ls-files", "-vz").fields if absent else []
        sparse = set(absent).intersection(row[2:] for row in rows if row[0] in "Ss")
        self.paths = [path for path in changes if path not in sparse]
        self._removed = {path.casefold() for path, change in changes.items() if not change.new}
        self._edited = self._read_edited(checkout, old)

    def _file(self, path: str) -> os.stat_result | None:
        """Return the status of the file or link at `path`, if there is one."""
        found = None if disk.blocking_parent(self._root, path) else disk.status(self._root / path)
        return found if found and not stat.S_ISDIR(found.st_mode) else None

    def _holds(self, path: str, entry: Entry) -> bool:
        """Return whether the file is exactly `entry`, with no conversion."""
        mode = os.lstat(self._root / path).st_mode
        kind = "120000" if stat.S_ISLNK(mode) else "100755" if mode & stat.S_IXUSR else "100644"
        return entry == Entry(kind, disk.id_of(self._root / path, len(entry.oid)))

    def _read_edited(self, checkout: Checkout, old: str) -> dict[str, Change]:
        """Return how the tracked ones among the files differ from the commit `old`."""
        unsure = [
            path
            for path, (entry, _) in self._changes.items()
            if entry and self._file(path) and not self._holds(path, entry)
        ]
        if not unsure:
            return {}
        snapshots, tree = checkout.snapshots, self._repo.tree_of(old)
        index = snapshots.scratch_index(tree)
        snapshots.run("update-index", "-z", "--stdin", index=index, stdin=nul_list(unsure))
        return snapshots.diff(tree, snapshots.run("write-tree", index=index).text)

    def change(self, path: str) -> Change:
        """Return what the file holds now and is to hold. Raises Conflict."""
        old, new = change = self._changes[path]
        parent = disk.blocking_parent(self._root, path)
        if new and parent and parent.casefold() not in self._removed:
            raise Conflict(parent)
        if not parent and disk.is_folder(self._root / path):
            if new and not (old and old.mode == new.mode == GITLINK):
                self._check_folder(path)
            if old and old.mode == GITLINK:
                return change
            return Change(None, replay(self._repo, path, change, None))
        if not self._file(path):
            return Change(None, replay(self._repo, path, change, None))
        if old:
            now = self._edited[path].new if path in self._edited else old
            return Change(now, replay(self._repo, path, change, now))
        if self._is_renamed_from_another_case(path):
            return change
        if new and self._holds(path, new):
            return Change(new, new)
        raise Conflict(path)

    def _check_folder(self, path: str) -> None:
        """A file can take a folder's place only if the commit removes all that the folder holds."""
        for file in disk.files_in(self._root / path):
            name = str(file.relative_to(self._root))
            if name not in self._changes and not byproducts.is_disposable(name):
                raise Conflict(name)

    def _is_renamed_from_another_case(self, path: str) -> bool:
        if path.casefold() not in self._removed:
            return False
        own = os.lstat(self._root / path)
        others = (p for p in self._changes if p != path and p.casefold() == path.casefold())
        statuses = (disk.status(self._root / other) for other in others)
        return any(status and os.path.samestat(own, status) for status in statuses)
