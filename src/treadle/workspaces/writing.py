"""Writing and removing files in a working tree. All of Treadle's changes to one pass through here.

git would write over an ignored file, and forget a file's mode and what a filter has stripped from
it. Here, whatever no snapshot holds goes into a backup first.
"""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.core.text import some
from treadle.system.git import Change, Entry
from treadle.workspaces import disk
from treadle.workspaces.backups import Backup, Copies, FileState
from treadle.workspaces.originals import FROM_GIT, Files
from treadle.workspaces.snapshots import GITLINK, Snapshots


class Writer:
    """One set of changes. The old entry of each is what the file holds now, as git would store it.

    A file that returns to its version in `originals` gets those exact bytes and that mode. The
    `folders` stay when they are emptied, and get these modes when they are made again.
    """

    def __init__(
        self, snapshots: Snapshots, originals: Files, folders: Mapping[bytes, int]
    ) -> None:
        self._snapshots = snapshots
        self._repo = snapshots.repo
        self._root = snapshots.repo.root
        self._originals = originals
        self._folders = folders
        self._staging = self._repo.private / "staging"
        self._backup = Backup(self._repo)

    def notes(self) -> list[str]:
        if not self._backup.paths:
            return []
        return [
            f"git had no exact copy of {some(self._backup.paths)}, so that was saved in "
            f"{self._backup.folder} before it was replaced."
        ]

    def write(self, changes: Mapping[str, Change]) -> None:
        files = {p: new for p, (_, new) in changes.items() if new and new.mode != GITLINK}
        self._stage({path: new for path, new in files.items() if not self._is_copied(path, new)})
        for path, (old, new) in changes.items():
            if old and old.mode != GITLINK:
                self._save_if_unique(path, old)
            if old and (new is None or new.mode == GITLINK != old.mode):
                self._remove(path)
        for path, (old, new) in changes.items():
            if path in files:
                self._write_file(path, files[path], replaces=bool(old))
            elif new and not disk.is_folder(self._root / path):
                self._clear(path, replaces=False)
                (self._root / path).mkdir()
        disk.remove_folder(self._staging)

    def _original(self, path: str, entry: Entry) -> FileState | None:
        was = self._originals.get(os.fsencode(path))
        same_kind = was and was.mode and stat.S_ISLNK(was.mode) == stat.S_ISLNK(int(entry.mode, 8))
        return was if was and same_kind and was.blob == entry.oid else None

    def _is_copied(self, path: str, entry: Entry) -> bool:
        was = self._original(path, entry)
        return was is not None and was.copy != FROM_GIT

    def _stage(self, files: Mapping[str, Entry]) -> None:
        """Have git write these files elsewhere, with its filters and line ends."""
        disk.remove_folder(self._staging)
        if files:
            index = self._repo.private / "staging-index"
            index.unlink(missing_ok=True)
            self._snapshots.write_entries(index, files)
            self._snapshots.run("checkout-index", "-af", f"--prefix={self._staging}/", index=index)

    def _save_if_unique(self, path: str, entry: Entry) -> None:
        """Save a file that git could not give back. Line ends alone are not worth a backup."""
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
        target, was = self._root / path, self._original(path, entry)
        content, mode = self._content(path, entry)
        present = None if disk.blocking_parent(self._root, path) else disk.status(target)
        is_file = present is not None and stat.S_ISREG(present.st_mode)
        if present and is_file and not was and stat.S_ISREG(mode):
            mode = present.st_mode
        if stat.S_ISREG(mode) and self._repo.tracks_modes:
            mode = _with_executable_bit(mode, entry)
        if is_file and not replaces:
            replaces = target.read_bytes() == (
                content if isinstance(content, bytes) else content.read_bytes()
            )
        self._clear(path, replaces=replaces)
        disk.install(target, content, mode)

    def _content(self, path: str, entry: Entry) -> tuple[Path | bytes, int]:
        """Return what the file is to hold, and the mode that goes with that."""
        was, staged = self._original(path, entry), self._staging / path
        if was is None or was.copy == FROM_GIT:
            content = os.readlink(bytes(staged)) if staged.is_symlink() else staged
            return content, was.mode if was else staged.lstat().st_mode
        if was.copy:
            return Copies(self._repo).path(was.copy), was.mode
        return self._repo.read_blob(entry.oid), was.mode

    def _clear(self, path: str, *, replaces: bool) -> None:
        """Make the folders for `path`, and move into the backup whatever is in its way."""
        if parent := disk.blocking_parent(self._root, path):
            self._backup.move(parent)
        make_folders(self._root, path, self._folders)
        target = self._root / path
        if disk.is_folder(target) and not disk.files_in(target):
            disk.remove_folder(target)
        elif disk.is_folder(target) or (os.path.lexists(target) and not replaces):
            self._backup.move(path)


def make_folders(root: Path, path: str, modes: Mapping[bytes, int]) -> None:
    """Make the missing folders above `path`, each with its former mode if that is known."""
    for folder in disk.folders(path):
        if not os.path.lexists(root / folder):
            mode = modes.get(os.fsencode(folder))
            (root / folder).mkdir(0o777 if mode is None else 0o700)
            if mode is not None:
                (root / folder).chmod(mode | stat.S_IRWXU)


def _with_executable_bit(mode: int, entry: Entry) -> int:
    executable = entry.mode == "100755"
    if executable == bool(mode & stat.S_IXUSR):
        return mode
    return mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
