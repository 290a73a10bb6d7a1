"""What a task can destroy that no snapshot holds: ignored files, nested repositories and refs."""

import os
import stat
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from treadle.core.text import some
from treadle.workspaces import byproducts, disk, git_settings, moved_files, nested, user_refs
from treadle.workspaces.backups import Backup
from treadle.workspaces.deleted_files import DeletedFiles
from treadle.workspaces.inventory import InventoryRecorder, OwnFiles
from treadle.workspaces.overwritten_files import OverwrittenFiles
from treadle.workspaces.repository import Repository
from treadle.workspaces.task_state import Interruption, Memo


class UnversionedState:
    """What is put back or lost is added to `notes`."""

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
        readers, private = self._repo.readers_of_objects(), []
        for path in paths if readers else ():
            statuses = (disk.status(self._root / name) for name in (*disk.folders(path), path))
            hidden = any(status and readers & ~status.st_mode for status in statuses)
            if hidden and not self._own.includes(path):
                private.append(path)
        return private

    def _free_submodules(self, noted: Memo) -> list[str]:
        """Return the nested repositories that the task may move to another commit or remove.

        It may not remove one that holds edits, or one that the user has not committed.
        """
        repo, free = self._repo, []
        users = repo.git.diff(repo.tree_of(noted.base.head), noted.base.tree)
        for name in noted.gitlinks:
            path = os.fsdecode(name)
            if path not in users or users[path].old:
                removed = not disk.is_folder(self._root / path) and name not in noted.nested_edits
                if removed or nested.is_checked_out(self._root / path):
                    free.append(path)
        return free

    def _may_change(self, noted: Memo) -> Callable[[str], bool]:
        """Return a test for the committed files of the submodules that the task may change."""
        free = set(self._free_submodules(noted)) if noted.gitlinks else set()
        uncommitted = set(map(os.fsdecode, noted.inventory.roots)) - free

        def is_committed_there(path: str) -> bool:
            places = {path, *disk.folders(path)}
            return bool(places & free) and not places & uncommitted

        return is_committed_there

    def missing(self, noted: Memo) -> list[bytes]:
        return self._deleted.find(noted.inventory, self._may_change(noted))

    def restore_files(self, noted: Memo) -> None:
        if missing := self.missing(noted):
            removed = [
                p for p in self._free_submodules(noted) if not disk.is_folder(self._root / p)
            ]
            self._notes += self._deleted.restore(noted, missing, removed)

    def displaced(self, noted: Memo) -> list[bytes]:
        """Return what is no longer in its place, and so may be somewhere else."""
        return [*self.missing(noted), *moved_files.replaced(self._root, noted.inventory.uncopied)]

    def move_back(self, noted: Memo, until_ns: int | None = None) -> None:
        """Undo the task's moves. One made after `until_ns` is the user's, and stays."""
        origins = moved_files.MoveDetector(self._root, noted.inventory, self.displaced(noted))
        backup, undone = Backup(self._repo), []
        for origin, path in origins.search().items():
            if disk.changed_after(self._root / path, until_ns):
                noted.inventory.forget(os.fsencode(origin))
            elif not moved_files.is_rotated_log(self._root, origin):
                moved_files.move_back(self._root, noted, path, origin, backup)
                undone.append(f"{path} back to {origin}")
        if undone:
            saved = f" What was in the way is in {backup.folder}." if backup.paths else ""
            self._notes.append(f"Treadle moved {some(undone)}.{saved}")

    def restore(self, noted: Memo, until_ns: int | None = None) -> list[str]:
        """Put back deleted files, and save overwritten ones. Returns the violations."""
        inventory = noted.inventory
        self.restore_files(noted)
        may_change = self._may_change(noted)
        self._notes += self._deleted.report_shrunken_folders(inventory, may_change)
        violations = self._overwritten.restore_private(inventory, until_ns)
        self._notes += self._overwritten.save(inventory, may_change, until_ns)
        self._notes += self._overwritten.restore_private_modes(inventory, until_ns)
        return violations

    def restore_refs(self, noted: Memo) -> None:
        damaged = user_refs.damaged(self._repo, noted.refs)
        notes, lost = user_refs.restore(self._repo, noted.refs, damaged)
        self._notes += notes
        for name in lost:
            del noted.refs[name]

    def keep_later_changes(self, noted: Memo, left: Interruption | None) -> None:
        """Drop from `noted` what the user has deleted or moved since the run was interrupted."""
        if left is None:
            return
        for name in set(self.missing(noted)).difference(left.missing):
            noted.inventory.forget(name)
        for name in list(noted.inventory.entry_counts):
            if disk.changed_after(self._root / os.fsdecode(name), left.at_ns):
                del noted.inventory.entry_counts[name]
        for name, oid in user_refs.damaged(self._repo, noted.refs).items():
            if left.damaged_refs.get(name) != oid:
                del noted.refs[name]

    def record_again(self, noted: Memo, displaced: Iterable[bytes] = ()) -> Memo:
        """Return `noted` with the surroundings as they are now, after the user has had the tree.

        What the task had `displaced` before that keeps its former record.
        """
        old = noted.inventory
        private = [os.fsdecode(name) for name in old.private]
        new = self.recorder.record(map(os.fsdecode, old.roots), private, old)
        for name in displaced:
            new.copied.pop(name, None)
            (new.copied if name in old.copied else new.uncopied)[name] = old.state(name)
        return replace(
            noted,
            inventory=new,
            settings=git_settings.read_again(noted.settings),
            refs=user_refs.read(self._repo, noted.base.ref),
        )

    def new_source_files(self, noted: Memo, ignored: Iterable[str]) -> list[str]:
        """Return what is new among the `ignored` files and folders, and looks like work."""
        new = []
        for path in ignored:
            if self._own.includes(path) or self._own.is_state(self._root / path):
                continue
            if not noted.was_ignored(path):
                new.append(path)
            elif path.endswith("/"):
                new += self._new_in(path.rstrip("/"), noted)
        moved = self._deleted.destinations
        return [path for path in new if path.rstrip("/") not in moved and self._holds_source(path)]

    def _holds_source(self, path: str) -> bool:
        root = self._root
        if not byproducts.looks_like_source(root, path):
            return False
        files = byproducts.files_worth_keeping(root, [path])
        return any(byproducts.looks_like_source(root, file) for file in files)

    def _new_in(self, folder: str, noted: Memo) -> list[str]:
        """Return what is new in an ignored folder, as far as the inventory lists that whole."""
        inventory = noted.inventory
        was = inventory.copied.get(os.fsencode(folder))
        if not (was and stat.S_ISDIR(was.mode) and disk.is_folder(self._root / folder)):
            return []
        if self._own.includes_folder(folder):
            return []
        new = []
        for path in (f"{folder}/{name}" for name in sorted(os.listdir(self._root / folder))):
            if os.fsencode(path) in inventory.copied:
                new += self._new_in(path, noted)
            elif os.fsencode(path) not in inventory.uncopied:
                new.append(f"{path}/" if disk.is_folder(self._root / path) else path)
        return new
