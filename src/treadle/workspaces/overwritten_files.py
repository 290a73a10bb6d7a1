"""Undoing or saving the changes that a task has made to the files of the inventory."""

import os
import stat
from collections.abc import Callable, Iterable

from treadle.core.text import some
from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import Backup, Copies, FileState
from treadle.workspaces.inventory import Inventory, OwnFiles
from treadle.workspaces.repository import Repository


class OverwrittenFiles:
    """A change that was made after `until_ns` is the user's, and each method leaves it alone."""

    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._repo = repo
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own
        self._saved: set[str] = set()
        """The paths whose earlier version has gone to a backup. That is done once in a run."""

    def _changed(
        self, inventory: Inventory, names: Iterable[bytes], until_ns: int | None
    ) -> dict[str, FileState]:
        """Return the former state of those of `names` that are still there, with other content."""
        changed = {}
        for name in names:
            was, file = inventory.copied.get(name), self._root / os.fsdecode(name)
            status = disk.status(file)
            if not (was and was.copy and status) or was.matches(status):
                continue
            if not disk.changed_after(file, until_ns) and self._copies.name_of(file) != was.copy:
                changed[os.fsdecode(name)] = was
        return changed

    def restore_private(self, inventory: Inventory, until_ns: int | None) -> list[str]:
        """Undo changes to the private, untracked files. Returns the violations."""
        backup = Backup(self._repo)
        for path, was in self._changed(inventory, inventory.private, until_ns).items():
            if not disk.blocking_parent(self._root, path):
                backup.move(path)
                self._copies.put(was, self._root / path)
        if not backup.paths:
            return []
        return [
            f"it changed your private, untracked {some(backup.paths)}, which was put back "
            f"(its version is in {backup.folder})"
        ]

    def restore_private_modes(self, inventory: Inventory, until_ns: int | None) -> list[str]:
        """Restore the mode of each path that more people can read now. Returns notes."""
        restored = []
        for name, was in (*inventory.copied.items(), *inventory.uncopied.items()):
            if not (barred := disk.READABLE_BY_OTHERS & ~was.mode):
                continue
            path = os.fsdecode(name)
            now = disk.status(self._root / path)
            if not now or stat.S_IFMT(now.st_mode) != stat.S_IFMT(was.mode) or "/.git/" in path:
                continue
            is_later = disk.changed_after(self._root / path, until_ns)
            if now.st_mode & barred and not (is_later or disk.blocking_parent(self._root, path)):
                (self._root / path).chmod(stat.S_IMODE(was.mode))
                restored.append(path)
        return [f"it let others read {some(restored)}. Treadle undid that."] if restored else []

    def save(
        self, inventory: Inventory, may_change: Callable[[str], bool], until_ns: int | None
    ) -> list[str]:
        """Save the user's version of each file that has been written over. Returns notes.

        The new version stays, as it may be the user's own edit or what the task asked for.
        """
        backup = Backup(self._repo)
        for path, was in self._changed(inventory, inventory.copied, until_ns).items():
            if "/.git/" in path or path.endswith(".log") or byproducts.database_of(path):
                continue
            if path in self._saved or may_change(path) or self._own.includes(path):
                continue
            if not disk.starts_with(self._root / path, was.size, was.copy):
                self._saved.add(path)
                self._copies.put(was, backup.place(path))
                for log in byproducts.logs_of_database(path):
                    if state := inventory.copied.get(os.fsencode(log)):
                        self._copies.put(state, backup.folder / log)
        if not backup.paths:
            return []
        return [
            f"it overwrote {some(backup.paths)}, of which git had no copy. "
            f"The earlier version is in {backup.folder}."
        ]
