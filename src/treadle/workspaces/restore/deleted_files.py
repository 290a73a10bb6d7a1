"""This module puts back or reports the ignored and other unversioned files that a task has deleted.

The inventory lists the files that git could not bring back, such as ignored ones, as the task found
them. Treadle has a copy of those in `inventory.copied`. Such a file is put back, or goes into a
backup folder where putting it back would do harm. A file in `inventory.uncopied` is reported as
moved if it is found elsewhere, and otherwise as lost.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from treadle.core.text import join_names
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records import nested
from treadle.workspaces.records.backups import Backup, Copies
from treadle.workspaces.records.inventory import Inventory, OwnFiles, count_entries
from treadle.workspaces.records.task_state import TaskStart
from treadle.workspaces.restore import moved_files, stale_output

_NO_COPY = (
    "They are lost, because Treadle keeps no copy of large files and folders, build output or "
    "installed packages."
)


class DeletedFiles:
    """This finds and restores deleted files. It reports each one that stays deleted only once."""

    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._repo = repo
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own
        self._reported: set[tuple[str, str]] = set()
        """This holds each reported path with its outcome: "lost", "saved" or "moved"."""
        self.destinations: set[str] = set()
        """These are the paths to which files have been moved."""

    def find(self, inventory: Inventory, may_change: Callable[[str], bool]) -> list[bytes]:
        """Return what has been deleted, apart from the paths that a task `may_change`."""
        root = bytes(self._root) + b"/"
        names = (*inventory.copied, *inventory.uncopied)
        deleted = [os.fsdecode(name) for name in names if not os.path.lexists(root + name)]
        return [
            os.fsencode(path)
            for path in deleted
            if not (may_change(path) or self._is_routine_deletion(path))
        ]

    def _is_routine_deletion(self, path: str) -> bool:
        # git and SQLite remove files of their own all the time.
        owners = [folder for folder in disk.folders(path) if folder.endswith("/.git")]
        if database := byproducts.database_of(path):
            owners.append(database)
        if any(os.path.lexists(self._root / owner) for owner in owners):
            return True
        if not self._own.includes(path):
            return False
        # Marking a task may move its file to another of the backlog's folders.
        backlog = next(filter(self._own.includes_folder, disk.folders(path)), None)
        if backlog is None:
            return False
        name = os.path.basename(path)
        return any(file.name == name for file in disk.files_in(self._root / backlog))

    def restore(
        self, start: TaskStart, names: Collection[bytes], removed_submodules: Collection[str]
    ) -> list[str]:
        """Put back the deleted `names` where that does no harm, and return notes."""
        inventory = start.inventory
        paths = list(map(os.fsdecode, names))
        uncopied = [path for path in paths if os.fsencode(path) in inventory.uncopied]
        copied = [path for path in paths if os.fsencode(path) in inventory.copied]
        unsafe = self._unsafe_to_put_back(start, copied, uncopied, removed_submodules)
        # A folder that would lack some of its files is not reported as restored.
        incomplete = {folder for path in (*uncopied, *unsafe) for folder in disk.folders(path)}
        unrestorable = {*uncopied, *unsafe, *incomplete.intersection(paths)}
        detector = moved_files.MoveDetector(self._root, inventory, map(os.fsencode, unrestorable))
        moved = detector.search()
        self.destinations.update(moved.values())

        backup = Backup(self._repo)
        restored, lost = [], []
        modes = inventory.folder_modes() | start.folders
        for path in paths:
            if moved.keys() & {path, *disk.folders(path)}:
                continue
            state = inventory.copied.get(os.fsencode(path))
            if state is None:
                lost += self._report_once([path], "lost")
            elif path in unsafe and self._report_once([path], "saved"):
                self._copies.restore(state, backup.reserve(path))
            elif path not in unrestorable:
                disk.make_folders(self._root, path, modes)
                self._copies.restore(state, self._root / path)
                restored.append(path)
        for path in restored:
            if path.endswith("/.git"):
                nested.reconnect(self._root / os.path.dirname(path))
        moves = self._report_once([f"{old} to {new}" for old, new in moved.items()], "moved")
        return _notes(moves, restored, backup, lost)

    def _unsafe_to_put_back(
        self,
        start: TaskStart,
        copied: Sequence[str],
        uncopied: Sequence[str],
        removed_submodules: Collection[str],
    ) -> set[str]:
        """Return those of the deleted and `copied` paths that belong in a backup instead."""
        root = self._root
        # A large folder that still has entries may belong to a running program, such as a database.
        large_folders = map(os.fsdecode, start.inventory.large_folders)
        in_use = {folder for folder in large_folders if count_entries(root / folder)}
        # git cannot work in a tree that holds a repository with missing objects.
        broken = {path.partition("/.git")[0] for path in uncopied if "/.git/" in f"{path}/"}
        unsafe = set(stale_output.find_stale(self._repo, start, copied))
        for path in copied:
            path_and_folders = {path, *disk.folders(path)}
            is_in_use = path_and_folders & in_use and ".git" not in path.split("/")
            is_in_lost_repository = path_and_folders.intersection((*broken, *removed_submodules))
            if is_in_use or is_in_lost_repository or disk.blocking_parent(root, path):
                unsafe.add(path)
        # A database's log is of no use without the database.
        not_restored = {*unsafe, *uncopied}
        return unsafe | {path for path in copied if byproducts.database_of(path) in not_restored}

    def report_shrunken_folders(
        self, inventory: Inventory, may_change: Callable[[str], bool]
    ) -> list[str]:
        """Return a note on the uncopied folders that have lost entries that no other note names."""
        reported_paths = {path for path, _ in self._reported}
        reported_in = Counter(map(os.path.dirname, reported_paths))
        shrunken = []
        for name, count in inventory.entry_counts.items():
            path = os.fsdecode(name)
            if "/.git/" in f"{path}/" or may_change(path) or not disk.is_folder(self._root / path):
                continue
            if count_entries(self._root / path) + reported_in[path] < count:
                shrunken.append(f"{path}/")
        folders = self._report_once(shrunken, "lost")
        if not folders:
            return []
        return [
            f"files that git does not track were deleted from {join_names(folders)}. {_NO_COPY}"
        ]

    def _report_once(self, paths: Collection[str], outcome: str) -> list[str]:
        """Return those of `paths` not yet reported with this outcome, and mark them as reported."""
        new = [path for path in paths if (path, outcome) not in self._reported]
        self._reported.update((path, outcome) for path in new)
        return new


def _notes(moves: list[str], restored: list[str], backup: Backup, lost: list[str]) -> list[str]:
    notes = []
    if moves:
        notes.append(f"files that git does not track were moved: {join_names(moves)}.")
    if restored:
        notes.append(f"{_describe_deletion(restored)} Treadle put them back.")
    if backup.paths:
        notes.append(
            f"{_describe_deletion(backup.paths)} "
            f"Treadle did not put them back, but a copy is in {backup.folder}."
        )
    if lost:
        notes.append(f"{_describe_deletion(lost)} {_NO_COPY}")
    return notes


def _describe_deletion(paths: Sequence[str]) -> str:
    """Return a sentence that names the paths, without those inside a folder that it names."""
    deleted = set(paths)
    outermost = [path for path in paths if not deleted.intersection(disk.folders(path))]
    return f"files that git does not track were deleted: {join_names(outermost, 10)}."
