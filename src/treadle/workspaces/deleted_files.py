"""Putting back, saving or naming the files of the inventory that a task has deleted."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from treadle.core.text import some
from treadle.workspaces import byproducts, disk, moved_files
from treadle.workspaces.backups import Backup, Copies
from treadle.workspaces.inventory import Inventory, OwnFiles, count_entries
from treadle.workspaces.memo import Memo
from treadle.workspaces.repository import Repository
from treadle.workspaces.writing import make_folders


class DeletedFiles:
    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._repo = repo
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own
        self._named: set[str] = set()
        """The paths that were not put back. The report names each of them once in a run."""

    def find(self, inventory: Inventory, may_change: Callable[[str], bool]) -> list[bytes]:
        """Return what has been deleted, apart from the paths that a task `may_change`."""
        root = bytes(self._root) + b"/"
        names = (*inventory.copied, *inventory.uncopied)
        gone = [os.fsdecode(name) for name in names if not os.path.lexists(root + name)]
        return [os.fsencode(p) for p in gone if not (may_change(p) or self._was_meant_to_go(p))]

    def _was_meant_to_go(self, path: str) -> bool:
        # git and SQLite remove files of their own all the time.
        owners = [folder for folder in disk.folders(path) if folder.endswith("/.git")]
        owners += filter(None, [byproducts.database_of(path)])
        if any(os.path.lexists(self._root / owner) for owner in owners):
            return True
        if not self._own.includes(path):
            return False
        # Marking a task may move its file to another of the backlog's folders.
        backlog = next(filter(self._own.includes_folder, disk.folders(path)), None)
        return backlog is not None and any(
            file.name == os.path.basename(path) for file in disk.files_in(self._root / backlog)
        )

    def restore(self, noted: Memo, names: Collection[bytes], removed: Collection[str]) -> list[str]:
        """Put back the deleted `names`, where that does no harm. Returns notes for the report.

        `removed` holds the submodules that the task has removed.
        """
        inventory = noted.inventory
        moved = moved_files.find_uncopied(self._root, inventory, names)
        paths = [p for p in map(os.fsdecode, names) if not moved.keys() & disk.folders(p)]
        lost = [p for p in paths if os.fsencode(p) in inventory.uncopied and p not in moved]
        copied = [path for path in paths if os.fsencode(path) in inventory.copied]
        unfit = self._unfit_to_put_back(noted, copied, [*lost, *moved], removed)
        backup, restored = Backup(self._repo), []
        for path in copied:
            state = inventory.copied[os.fsencode(path)]
            if path not in unfit:
                make_folders(self._root, path, noted.folders)
                self._copies.put(state, self._root / path)
                restored.append(path)
            elif self._name_once([path]):
                self._copies.put(state, backup.place(path))
        # A folder that lacks some of its files is not called restored.
        incomplete = {folder for p in (*lost, *moved, *unfit) for folder in disk.folders(p)}
        restored = [path for path in restored if path not in incomplete]
        notes = [f"it moved {path} to {moved[path]}." for path in self._name_once(moved)]
        if restored:
            notes.append(f"{_deleted(restored)} Treadle put that back.")
        if backup.paths:
            notes.append(
                f"{_deleted(backup.paths)} That was not put back, and a copy is in {backup.folder}."
            )
        if lost := self._name_once(lost):
            notes.append(f"{_deleted(lost)} {_NO_COPY}")
        return notes

    def _unfit_to_put_back(
        self, noted: Memo, copied: Sequence[str], uncopied: Sequence[str], removed: Collection[str]
    ) -> set[str]:
        """Return those of the deleted and `copied` paths that belong in a backup instead."""
        root = self._root
        large = map(os.fsdecode, noted.inventory.large_folders)
        in_use = {folder for folder in large if count_entries(root / folder)}
        # git cannot work in a tree that holds a repository with missing objects.
        broken = {path.partition("/.git")[0] for path in uncopied if "/.git/" in f"{path}/"}
        stale = self._stale_names(noted) if copied else None
        unfit = set()
        for path in copied:
            places = {path, *disk.folders(path)}
            if (
                (places & in_use and ".git" not in path.split("/"))
                or places.intersection((*broken, *removed))
                or disk.blocking_parent(root, path)
                or (stale and stale.match(os.path.basename(path)) and noted.was_ignored(path))
            ):
                unfit.add(path)
        # A database and its log are of use only together.
        return unfit | {p for p in copied if byproducts.database_of(p) in (*unfit, *uncopied)}

    def _stale_names(self, noted: Memo) -> re.Pattern[str] | None:
        """Return a pattern for the names of files that were generated from a source that is gone.

        With `a.js` or `a_pb2.py` back in the tree, the gates would not see that `a.ts` or `a.proto`
        has been deleted.
        """
        repo, stems = self._repo, set()
        users = repo.git.diff(repo.tree_of(noted.base.head), noted.base.tree)
        for name, was in noted.files.items():
            path = os.fsdecode(name)
            if was.mode and path not in users and not os.path.lexists(self._root / path):
                stems.add(re.escape(os.path.basename(path).partition(".")[0]))
        stems.discard("")
        return re.compile(f"(?:{'|'.join(stems)})[._]") if stems else None

    def thinned_folders(self, inventory: Inventory, may_change: Callable[[str], bool]) -> list[str]:
        """Return a note on the uncopied folders that have lost entries that nothing else names."""
        named = Counter(map(os.path.dirname, self._named))
        thinned = []
        for name, count in inventory.entry_counts.items():
            path = os.fsdecode(name)
            if "/.git/" in f"{path}/" or may_change(path) or not disk.is_folder(self._root / path):
                continue
            if count_entries(self._root / path) + named[path] < count:
                thinned.append(f"{path}/")
        if thinned := self._name_once(thinned):
            return [f"it deleted files in {some(thinned)}, which git does not track. {_NO_COPY}"]
        return []

    def _name_once(self, paths: Collection[str]) -> list[str]:
        """Return those of `paths` that no note has named yet, and count them as named."""
        new = [path for path in paths if path not in self._named]
        self._named.update(new)
        return new


_NO_COPY = (
    "That is lost: Treadle keeps no copy of large files and folders, build output or installed "
    "packages."
)


def _deleted(paths: Sequence[str]) -> str:
    """Return a sentence that names the paths, without those inside a folder that is named."""
    named = set(paths)
    outermost = [path for path in paths if not named.intersection(disk.folders(path))]
    return f"it deleted {some(outermost, 10)}, which git does not track."
