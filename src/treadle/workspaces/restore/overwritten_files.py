"""This module keeps the earlier content of the unversioned files that a task has changed.

The inventory lists the files that git could not bring back, such as ignored ones, as the task found
them. Treadle has a copy of those in `inventory.copied`.

A private file, which is an untracked one that fewer people can read than can read git's objects, is
put back. Any other keeps its new content, and its earlier version goes into a backup folder.
"""

import os
import stat
from collections.abc import Callable, Iterable

from treadle.core.text import join_names
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records.backups import Backup, Copies, FileState
from treadle.workspaces.records.inventory import Inventory, OwnFiles


class OverwrittenFiles:
    """Each method leaves alone a change that was made after `until_ns`, as that is the user's."""

    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._repo = repo
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own
        self._saved: set[str] = set()
        """The earlier versions of these paths are in a backup. Each is saved once in a run."""

    def _changed(
        self, inventory: Inventory, names: Iterable[bytes], until_ns: int | None
    ) -> dict[str, FileState]:
        """Return the former state of each of `names` that is still there, with other content."""
        changed = {}
        for name in names:
            original = inventory.copied.get(name)
            file = self._root / os.fsdecode(name)
            status = disk.status(file)
            if not (original and original.copy and status) or original.matches(status):
                continue
            if disk.changed_after(file, until_ns):
                continue
            if self._copies.name_of(file) != original.copy:
                changed[os.fsdecode(name)] = original
        return changed

    def restore_private(self, inventory: Inventory, until_ns: int | None) -> list[str]:
        """Undo changes to the private, untracked files, and return the violations."""
        backup = Backup(self._repo)
        for path, original in self._changed(inventory, inventory.private, until_ns).items():
            if not disk.blocking_parent(self._root, path):
                backup.move(path)
                self._copies.restore(original, self._root / path)
        if not backup.paths:
            return []
        return [
            f"your private, untracked files were changed: {join_names(backup.paths)}. "
            f"Treadle put them back (the changed versions are in {backup.folder})"
        ]

    def restore_private_modes(self, inventory: Inventory, until_ns: int | None) -> list[str]:
        """Restore the mode of each path that more people can read now, and return notes."""
        restored = []
        for name, original in (*inventory.copied.items(), *inventory.uncopied.items()):
            # These are the read permissions that the group and other users did not have.
            denied = disk.READABLE_BY_OTHERS & ~original.mode
            if not denied:
                continue
            path = os.fsdecode(name)
            file = self._root / path
            status = disk.status(file)
            if status is None or not status.st_mode & denied:
                continue
            if stat.S_IFMT(status.st_mode) != stat.S_IFMT(original.mode) or "/.git/" in path:
                continue
            if disk.changed_after(file, until_ns) or disk.blocking_parent(self._root, path):
                continue
            file.chmod(stat.S_IMODE(original.mode))
            restored.append(path)
        if not restored:
            return []
        return [f"other users were given access to {join_names(restored)}. Treadle undid that."]

    def save(
        self, inventory: Inventory, may_change: Callable[[str], bool], until_ns: int | None
    ) -> list[str]:
        """Back up the earlier version of each file that was overwritten, and return notes.

        The new version stays, as it may be the user's own edit or what the task asked for.
        """
        backup = Backup(self._repo)
        for path, original in self._changed(inventory, inventory.copied, until_ns).items():
            if "/.git/" in path or path.endswith(".log") or byproducts.database_of(path):
                continue
            if path in self._saved or may_change(path) or self._own.includes(path):
                continue
            if disk.starts_with(self._root / path, original.size, original.copy):
                continue  # The file was only appended to, so nothing is lost.
            self._saved.add(path)
            self._copies.restore(original, backup.reserve(path))
            for log in byproducts.logs_of_database(path):
                if state := inventory.copied.get(os.fsencode(log)):
                    self._copies.restore(state, backup.folder / log)
        if not backup.paths:
            return []
        return [
            f"files of which git has no copy were overwritten: {join_names(backup.paths)}. "
            f"The earlier versions are in {backup.folder}."
        ]
