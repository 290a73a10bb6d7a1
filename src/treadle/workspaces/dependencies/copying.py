"""This module makes a real copy of a folder of installed dependencies, and repairs it later.

Agents install, patch and delete in a worktree, perhaps as root. A link of either kind would let
that reach the original, so every file is copied. Where the file system has reflinks, the kernel
shares the blocks until one side writes.
"""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from treadle.workspaces.dependencies import node_modules, venv
from treadle.workspaces.dependencies.folders import Kind
from treadle.workspaces.dependencies.relocation import Relocation, entries_in
from treadle.workspaces.files import disk

_THREADS = min(4, os.cpu_count() or 1)
_SHARED_LEVELS = 2
"""Each folder at this depth is one thread's job."""


class FolderCopy:
    """This keeps `target` equal to `source`, except for caches and for the paths that it names."""

    def __init__(self, source: Path, target: Path, kind: Kind, relocation: Relocation) -> None:
        self.source = source
        self.target = target
        self.kind = kind
        self._relocation = relocation
        self._began_ns = self._ended_ns = 0

    def update(self) -> None:
        """Copy what is missing, has changed or has been touched, and remove what is new."""
        is_new = not disk.is_folder(self.target)
        if is_new:
            self.target.unlink(missing_ok=True)
            self.target.mkdir()
        self._began_ns = self._began_ns or self._now()
        folders = [("", is_new)]
        with ThreadPoolExecutor(_THREADS) as pool:
            for _ in range(_SHARED_LEVELS):
                folders = [inner for found in pool.map(self._fill, folders) for inner in found]
            list(pool.map(self._fill_all, folders))
        if self.kind == "python":  # The project may not ignore it, as it does not know this place.
            disk.install(self.target / ".gitignore", b"*\n", stat.S_IFREG | 0o644)
        self._ended_ns = self._now()

    def _now(self) -> int:
        """Return the time by the file system's clock."""
        os.utime(self.target)
        return self.target.stat().st_ctime_ns

    def is_plain_copy(self, status: os.stat_result) -> bool:
        """Return whether a file in the target has its original's content, untouched since."""
        return status.st_mtime_ns < self._began_ns and status.st_ctime_ns <= self._ended_ns

    def _fill_all(self, top: tuple[str, bool]) -> None:
        pending = [top]
        while pending:
            pending += self._fill(pending.pop())

    def _fill(self, job: tuple[str, bool]) -> list[tuple[str, bool]]:
        """Fill one folder. A job is its path, and whether it is empty. Return the next jobs."""
        folder, is_empty = job
        source, target = f"{self.source}/{folder}", f"{self.target}/{folder}"
        present = {} if is_empty else {entry.name: entry for entry in entries_in(target)}
        jobs = []
        for entry in entries_in(source):
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_folder and self._is_cache(entry.path):
                continue
            old = present.pop(entry.name, None)
            is_kept = old is not None and self._can_stay(old, entry)
            if old and not is_kept:
                _remove(old)
            if is_folder:
                if not is_kept:
                    os.mkdir(target + entry.name)
                jobs.append((f"{folder}{entry.name}/", not is_kept))
            elif not is_kept:
                # A running program may have removed the file, or it may belong to another user.
                with suppress(FileNotFoundError, PermissionError):
                    self._copy(entry, folder, target + entry.name)
        for entry in present.values():
            _remove(entry)
        return jobs

    def _is_cache(self, folder: str) -> bool:
        return venv.is_cache(folder) if self.kind == "python" else node_modules.is_cache(folder)

    def _can_stay(self, old: os.DirEntry[str], original: os.DirEntry[str]) -> bool:
        if original.is_dir(follow_symlinks=False):
            return old.is_dir(follow_symlinks=False) and os.access(old, os.R_OK | os.W_OK | os.X_OK)
        if not (old.is_file(follow_symlinks=False) and original.is_file(follow_symlinks=False)):
            return False
        ours, theirs = old.stat(), original.stat()
        is_same = (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns)
        return is_same and self.is_plain_copy(ours) and theirs.st_ctime_ns <= ours.st_ctime_ns

    def _copy(self, entry: os.DirEntry[str], folder: str, target: str) -> None:
        if entry.is_symlink():
            if self.kind == "python" and venv.is_interpreter(entry):
                os.symlink(os.readlink(entry), target)
            else:
                self._relocation.copy_link(entry.path, target, keep_relative=True)
        elif entry.is_file():
            if self._names_folders(entry, folder):
                self._relocation.copy_script(entry.path, target, otherwise=copy_file)
            else:
                copy_file(entry.path, target)

    def _names_folders(self, file: os.DirEntry[str], folder: str) -> bool:
        if self.kind == "python":
            return venv.names_folders(file, folder + file.name)
        return self.kind == "node" and (not folder or folder.endswith(".bin/"))


def copy_file(source: str, target: str) -> None:
    """Make a new file with the content, the permissions and the modification time of `source`."""
    reader = os.open(source, os.O_RDONLY)
    try:
        status = os.fstat(reader)
        writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777)
        try:
            if not _copy_in_kernel(reader, writer, status.st_size):
                with (
                    open(reader, "rb", closefd=False) as old,
                    open(writer, "wb", closefd=False) as new,
                ):
                    shutil.copyfileobj(old, new)
            os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def _copy_in_kernel(reader: int, writer: int, size: int) -> bool:
    """Use the call that makes reflinks. Only Linux has it, and only within one file system."""
    try:
        return not size or os.copy_file_range(reader, writer, size) == size
    except (AttributeError, OSError):
        return False


def _remove(entry: os.DirEntry[str]) -> None:
    if entry.is_dir(follow_symlinks=False):
        disk.remove_folder(Path(entry))
    else:
        os.unlink(entry)
