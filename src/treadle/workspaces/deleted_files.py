"""Putting back, saving or naming the files of the inventory that a task has deleted."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from treadle.core.text import some
from treadle.workspaces import byproducts, disk, moved_files, nested, stale_output
from treadle.workspaces.backups import Backup, Copies
from treadle.workspaces.inventory import Inventory, OwnFiles, count_entries
from treadle.workspaces.repository import Repository
from treadle.workspaces.task_state import Memo
from treadle.workspaces.writing import make_folders


class DeletedFiles:
    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._repo = repo
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own
        self._named: set[tuple[str, str]] = set()
        """The paths that were not put back, each with its fate. The report gives that once."""
        self.destinations: set[str] = set()
        """The paths to which files have been moved."""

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
        inventory, paths = noted.inventory, list(map(os.fsdecode, names))
        uncopied = [path for path in paths if os.fsencode(path) in inventory.uncopied]
        copied = [path for path in paths if os.fsencode(path) in inventory.copied]
        unfit = self._unfit_to_put_back(noted, copied, uncopied, removed)
        # A folder that lacks some of its files is not called restored.
        incomplete = {folder for path in (*uncopied, *unfit) for folder in disk.folders(path)}
        absent = {*uncopied, *unfit, *incomplete.intersection(paths)}
        moved = moved_files.MoveDetector(self._root, inventory, map(os.fsencode, absent)).search()
        self.destinations.update(moved.values())
        backup, restored, lost = Backup(self._repo), [], []
        modes = inventory.folder_modes() | noted.folders
        for path in paths:
            if moved.keys() & {path, *disk.folders(path)}:
                continue
            state = inventory.copied.get(os.fsencode(path))
            if state is None:
                lost += self._name_once([path], "lost")
            elif path in unfit and self._name_once([path], "saved"):
                self._copies.put(state, backup.place(path))
            elif path not in absent:
                make_folders(self._root, path, modes)
                self._copies.put(state, self._root / path)
                restored.append(path)
        for path in restored:
            if path.endswith("/.git"):
                nested.reconnect(self._root / os.path.dirname(path))
        notes = []
        if moves := self._name_once([f"{path} to {new}" for path, new in moved.items()], "moved"):
            notes.append(f"it moved what git does not track: {some(moves)}.")
        if restored:
            notes.append(f"{_deleted(restored)} Treadle put that back.")
        if backup.paths:
            notes.append(
                f"{_deleted(backup.paths)} That was not put back, and a copy is in {backup.folder}."
            )
        if lost:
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
        unfit = set(stale_output.among(self._repo, noted, copied))
        for path in copied:
            places = {path, *disk.folders(path)}
            if (
                (places & in_use and ".git" not in path.split("/"))
                or places.intersection((*broken, *removed))
                or disk.blocking_parent(root, path)
            ):
                unfit.add(path)
        # A database and its log are of use only together.
        return unfit | {p for p in copied if byproducts.database_of(p) in (*unfit, *uncopied)}

    def report_shrunken_folders(
        self, inventory: Inventory, may_change: Callable[[str], bool]
    ) -> list[str]:
        """Return a note on the uncopied folders that have lost entries that nothing else names."""
        named = Counter(os.path.dirname(path) for path in {path for path, _ in self._named})
        thinned = []
        for name, count in inventory.entry_counts.items():
            path = os.fsdecode(name)
            if "/.git/" in f"{path}/" or may_change(path) or not disk.is_folder(self._root / path):
                continue
            if count_entries(self._root / path) + named[path] < count:
                thinned.append(f"{path}/")
        if thinned := self._name_once(thinned, "lost"):
            return [f"it deleted files in {some(thinned)}, which git does not track. {_NO_COPY}"]
        return []

    def _name_once(self, paths: Collection[str], fate: str) -> list[str]:
        """Return those of `paths` whose `fate` no note has given yet, and count it as given."""
        new = [path for path in paths if (path, fate) not in self._named]
        self._named.update((path, fate) for path in new)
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
