"""This module restores what git cannot bring back: ignored files, nested repositories and refs.

Each method takes `start`, the record of how these stood when the task began. After an
interruption, `until_ns` is the time at which the run ended. A later change is the user's, and
stays.

`start.inventory` lists the files. Treadle has a copy of those in its `copied`, and only knows of
those in its `uncopied`. `start.gitlinks` lists the nested repositories. A violation is a message
about a forbidden change, while a note only informs the user.
"""

import os
import stat
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from treadle.core.text import join_names
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git import user_refs
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records import git_settings, nested
from treadle.workspaces.records.backups import Backup
from treadle.workspaces.records.inventory import InventoryRecorder, OwnFiles
from treadle.workspaces.records.task_state import Interruption, TaskStart
from treadle.workspaces.restore import moved_files
from treadle.workspaces.restore.deleted_files import DeletedFiles
from treadle.workspaces.restore.overwritten_files import OverwrittenFiles


class UnversionedState:
    """This restores the unversioned state, and adds to `notes` what it put back or found lost."""

    def __init__(self, repo: Repository, own: OwnFiles, notes: list[str]) -> None:
        self._repo = repo
        self._root = repo.root
        self._own = own
        self._notes = notes
        self.recorder = InventoryRecorder(repo, own)
        self._deleted = DeletedFiles(repo, own)
        self._overwritten = OverwrittenFiles(repo, own)

    def private_among(self, paths: Iterable[str]) -> list[str]:
        """Return the files and folders that fewer people can read than can read git's objects."""
        # These are the permission bits by which the group and other users can read git's objects.
        git_read_bits = self._repo.readers_of_objects()
        if not git_read_bits:
            return []
        private = []
        for path in paths:
            statuses = (disk.status(self._root / name) for name in (*disk.folders(path), path))
            # It is enough that the file, or any folder above it, lacks one of those bits.
            has_fewer_readers = any(git_read_bits & ~info.st_mode for info in statuses if info)
            if has_fewer_readers and not self._own.includes(path):
                private.append(path)
        return private

    def _changeable_submodules(self, start: TaskStart) -> list[str]:
        """Return the nested repositories that the task may move to another commit or remove.

        The task may not remove one that holds edits, or one that the user has not committed.
        """
        repo = self._repo
        user_changes = repo.git.diff(repo.tree_of(start.base.head), start.base.tree)
        changeable = []
        for name in start.gitlinks:
            path = os.fsdecode(name)
            if path in user_changes and user_changes[path].old is None:
                continue
            removed = not disk.is_folder(self._root / path) and name not in start.nested_edits
            if removed or nested.is_checked_out(self._root / path):
                changeable.append(path)
        return changeable

    def _may_change(self, start: TaskStart) -> Callable[[str], bool]:
        """Return a test for the committed files of the submodules that the task may change."""
        submodules = set(self._changeable_submodules(start)) if start.gitlinks else set()
        uncommitted = set(map(os.fsdecode, start.inventory.roots)) - submodules

        def is_committed_in_submodule(path: str) -> bool:
            path_and_folders = {path, *disk.folders(path)}
            return bool(path_and_folders & submodules) and not path_and_folders & uncommitted

        return is_committed_in_submodule

    def missing(self, start: TaskStart) -> list[bytes]:
        """Return the paths of the inventory that are gone, although they should have stayed."""
        return self._deleted.find(start.inventory, self._may_change(start))

    def restore_deleted(self, start: TaskStart) -> None:
        missing = self.missing(start)
        if not missing:
            return
        submodules = self._changeable_submodules(start)
        removed = [path for path in submodules if not disk.is_folder(self._root / path)]
        self._notes += self._deleted.restore(start, missing, removed)

    def displaced(self, start: TaskStart) -> list[bytes]:
        """Return the paths whose file is missing or was replaced, and so may have been moved."""
        return [*self.missing(start), *moved_files.replaced(self._root, start.inventory.uncopied)]

    def move_back(self, start: TaskStart, until_ns: int | None = None) -> None:
        """Move the files that the task has moved back to where they were."""
        detector = moved_files.MoveDetector(self._root, start.inventory, self.displaced(start))
        backup = Backup(self._repo)
        undone = []
        for origin, path in detector.search().items():
            if disk.changed_after(self._root / path, until_ns):
                start.inventory.remove(os.fsencode(origin))
            elif not moved_files.is_rotated_log(self._root, origin):
                moved_files.move_back(self._root, start, path, origin, backup)
                undone.append(f"{path} back to {origin}")
        if undone:
            note = f"Treadle moved {join_names(undone)}."
            if backup.paths:
                note += f" The files that were in the way are in {backup.folder}."
            self._notes.append(note)

    def restore(self, start: TaskStart, until_ns: int | None = None) -> list[str]:
        """Put back deleted files, back up overwritten ones, and return the violations."""
        inventory = start.inventory
        self.restore_deleted(start)
        may_change = self._may_change(start)
        self._notes += self._deleted.report_shrunken_folders(inventory, may_change)
        violations = self._overwritten.restore_private(inventory, until_ns)
        self._notes += self._overwritten.save(inventory, may_change, until_ns)
        self._notes += self._overwritten.restore_private_modes(inventory, until_ns)
        return violations

    def restore_refs(self, start: TaskStart) -> None:
        """Put back damaged refs. One that cannot be put back is reported only once."""
        damaged = user_refs.damaged(self._repo, start.refs)
        notes, lost = user_refs.restore(self._repo, start.refs, damaged)
        self._notes += notes
        for name in lost:
            del start.refs[name]

    def keep_later_changes(self, start: TaskStart, interruption: Interruption | None) -> None:
        """Remove from `start` what the user has deleted or moved since the interruption."""
        if interruption is None:
            return
        for name in set(self.missing(start)).difference(interruption.missing):
            start.inventory.remove(name)
        for name in list(start.inventory.entry_counts):
            if disk.changed_after(self._root / os.fsdecode(name), interruption.at_ns):
                del start.inventory.entry_counts[name]
        for name, oid in user_refs.damaged(self._repo, start.refs).items():
            if interruption.damaged_refs.get(name) != oid:
                del start.refs[name]

    def record_again(self, start: TaskStart, displaced: Iterable[bytes] = ()) -> TaskStart:
        """Return `start` with the unversioned state as it is now, after the user has worked here.

        The paths that the task had `displaced` before that keep their former records.
        """
        old = start.inventory
        private = [os.fsdecode(name) for name in old.private]
        new = self.recorder.record(map(os.fsdecode, old.roots), private, old)
        for name in displaced:
            new.copied.pop(name, None)
            if name in old.copied:
                new.copied[name] = old.copied[name]
            else:
                new.uncopied[name] = old.uncopied[name]
        return replace(
            start,
            inventory=new,
            settings=git_settings.read_again(start.settings),
            refs=user_refs.read(self._repo, start.base.ref),
        )

    def new_source_files(self, start: TaskStart, ignored: Iterable[str]) -> list[str]:
        """Return the paths at and below `ignored` that are new, and that look like source code."""
        new = []
        for path in ignored:
            if self._own.includes(path) or self._own.is_state(self._root / path):
                continue
            if not start.was_ignored(path):
                new.append(path)
            elif path.endswith("/"):
                new += self._new_in(path.rstrip("/"), start)
        moved = self._deleted.destinations
        return [path for path in new if path.rstrip("/") not in moved and self._holds_source(path)]

    def _holds_source(self, path: str) -> bool:
        root = self._root
        if not byproducts.looks_like_source(root, path):
            return False
        files = byproducts.files_worth_keeping(root, [path])
        return any(byproducts.looks_like_source(root, file) for file in files)

    def _new_in(self, folder: str, start: TaskStart) -> list[str]:
        """Return the new paths in an ignored folder, if the inventory lists all its old ones."""
        inventory = start.inventory
        original = inventory.copied.get(os.fsencode(folder))
        if not (original and stat.S_ISDIR(original.mode) and disk.is_folder(self._root / folder)):
            return []
        if self._own.includes_folder(folder):
            return []
        new = []
        for name in sorted(os.listdir(self._root / folder)):
            path = f"{folder}/{name}"
            if os.fsencode(path) in inventory.copied:
                new += self._new_in(path, start)
            elif os.fsencode(path) not in inventory.uncopied:
                new.append(f"{path}/" if disk.is_folder(self._root / path) else path)
        return new
