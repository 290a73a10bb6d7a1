"""This module applies changes between git trees to the files of a working tree.

`git checkout` would overwrite an ignored file, and would lose a file's mode and whatever a filter
has stripped from it. This module keeps those, and first saves in a backup anything that it
replaces and that no snapshot holds.

A snapshot is such a tree. A change is a pair of an old and a new entry, each of which is a mode and
an object id, or None for no file. A gitlink is the entry for a nested repository.
"""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.core.text import join_names
from treadle.system.git import Change, Entry
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import EXECUTABLE, GITLINK, SnapshotStore, is_gitlink
from treadle.workspaces.records.backups import Backup, Copies, FileState
from treadle.workspaces.records.originals import FROM_GIT, Files


class Writer:
    """This applies one set of changes, with one backup folder.

    A file that returns to its version in `originals` gets those exact bytes and that mode. A
    folder in `folders` stays when it is emptied, and gets that mode when it is made again.
    """

    def __init__(
        self, snapshots: SnapshotStore, originals: Files, folders: Mapping[bytes, int]
    ) -> None:
        self._snapshots = snapshots
        self._repo = snapshots.repo
        self._root = snapshots.repo.root
        self._originals = originals
        self._folders = folders
        self._staging = self._repo.private / "staging"
        self._backup = Backup(self._repo)

    def notes(self) -> list[str]:
        """Return a note on the files that went into the backup, if any did."""
        if not self._backup.paths:
            return []
        return [
            f"git had no exact copy of {join_names(self._backup.paths)}, so Treadle saved that in "
            f"{self._backup.folder} before replacing it."
        ]

    def write(self, changes: Mapping[str, Change]) -> None:
        """Apply the changes. Each old entry is what the file holds now, as git would store it."""
        files = {path: new for path, (_, new) in changes.items() if new and new.mode != GITLINK}
        self._stage({path: new for path, new in files.items() if self._needs_checkout(path, new)})
        # Removals come first, so that a folder can replace a file of the same name.
        for path, (old, new) in changes.items():
            if old is None:
                continue
            if not is_gitlink(old):
                self._save_if_unique(path, old)
            if new is None or (is_gitlink(new) and not is_gitlink(old)):
                self._remove(path)
        for path, (old, new) in changes.items():
            if path in files:
                self._write_file(path, files[path], replaces=bool(old))
            elif new and not disk.is_folder(self._root / path):
                # As in git, a nested repository that is not checked out is an empty folder.
                self._make_room(path, replaces=False)
                (self._root / path).mkdir()
        disk.remove_folder(self._staging)

    def _original(self, path: str, entry: Entry) -> FileState | None:
        """Return the file's recorded state, if `entry` is the version that was recorded."""
        original = self._originals.get(os.fsencode(path))
        if original is None or not original.mode or original.blob != entry.oid:
            return None
        if stat.S_ISLNK(original.mode) != stat.S_ISLNK(int(entry.mode, 8)):
            return None
        return original

    def _needs_checkout(self, path: str, entry: Entry) -> bool:
        """Return whether git has to produce the file's bytes, as they were not recorded."""
        original = self._original(path, entry)
        return original is None or original.copy == FROM_GIT

    def _stage(self, files: Mapping[str, Entry]) -> None:
        """Have git write these files to the staging folder, with its filters and line ends."""
        disk.remove_folder(self._staging)
        if files:
            index = self._repo.private / "staging-index"
            index.unlink(missing_ok=True)
            self._snapshots.write_entries(index, files)
            self._snapshots.run("checkout-index", "-af", f"--prefix={self._staging}/", index=index)

    def _save_if_unique(self, path: str, entry: Entry) -> None:
        """Back up a file that git could not reproduce, unless only its line ends differ."""
        file = self._root / path
        if file.is_symlink() or not file.is_file():
            return
        if disk.id_of(file, len(entry.oid)) == entry.oid:
            return
        content = file.read_bytes().replace(b"\r\n", b"\n")
        if disk.blob_id(content, len(entry.oid)) != entry.oid:
            stored = self._repo.git.run("cat-file", "--filters", f"--path={path}", entry.oid)
            if content != stored.data.replace(b"\r\n", b"\n"):
                self._backup.copy(path)

    def _remove(self, path: str) -> None:
        if disk.blocking_parent(self._root, path):
            return
        if disk.is_folder(self._root / path):
            with suppress(OSError):  # A folder that still holds something stays.
                (self._root / path).rmdir()
        else:
            (self._root / path).unlink(missing_ok=True)
        disk.remove_empty_folders(self._root, path, self._folders)

    def _write_file(self, path: str, entry: Entry, *, replaces: bool) -> None:
        """Write one file. `replaces` says that a file at this path is expected, and is saved."""
        target = self._root / path
        content, mode = self._content(path, entry)
        existing = None if disk.blocking_parent(self._root, path) else disk.status(target)
        if existing and stat.S_ISREG(existing.st_mode):
            if stat.S_ISREG(mode) and not self._original(path, entry):
                mode = existing.st_mode
            if not replaces:  # An unexpected file needs no backup if it has the same bytes.
                new_bytes = content if isinstance(content, bytes) else content.read_bytes()
                replaces = target.read_bytes() == new_bytes
        if stat.S_ISREG(mode) and self._repo.tracks_modes:
            mode = _with_executable_bit(mode, entry)
        self._make_room(path, replaces=replaces)
        disk.install(target, content, mode)

    def _content(self, path: str, entry: Entry) -> tuple[Path | bytes, int]:
        """Return what the file is to hold, and the mode that goes with that content."""
        original = self._original(path, entry)
        if original is None or original.copy == FROM_GIT:
            staged = self._staging / path
            content = os.readlink(bytes(staged)) if staged.is_symlink() else staged
            mode = original.mode if original else staged.lstat().st_mode
            return content, mode
        if original.copy:
            return Copies(self._repo).path(original.copy), original.mode
        return self._repo.read_blob(entry.oid), original.mode

    def _make_room(self, path: str, *, replaces: bool) -> None:
        """Make the folders for `path`, and move into the backup whatever is in its way."""
        if parent := disk.blocking_parent(self._root, path):
            self._backup.move(parent)
        disk.make_folders(self._root, path, self._folders)
        target = self._root / path
        if disk.is_folder(target) and not disk.files_in(target):
            disk.remove_folder(target)
        elif disk.is_folder(target) or (os.path.lexists(target) and not replaces):
            self._backup.move(path)


def _with_executable_bit(mode: int, entry: Entry) -> int:
    """Return `mode`, made executable or not as the entry says."""
    executable = entry.mode == EXECUTABLE
    if executable == bool(mode & stat.S_IXUSR):
        return mode
    if executable:
        return mode | ((mode & 0o444) >> 2)  # Whoever may read the file may now run it.
    return mode & ~0o111
