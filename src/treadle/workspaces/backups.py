"""Copies of what git does not hold. They are kept in a folder that only its owner can enter."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from treadle.workspaces import disk
from treadle.workspaces.repository import Repository


class FileState(Struct, frozen=True, array_like=True, gc=False):
    """A file, link or folder as a task found it."""

    mode: int
    size: int
    changed_ns: int
    modified_ns: int
    inode: int
    copy: str = ""
    """The name of its content in `Copies`, if that was copied."""
    blob: str = ""
    """The id of its content in the task's first snapshot, if it is there."""
    samples: tuple[int, ...] = ()
    """The checksums of some blocks of a file that is too large to copy."""

    @classmethod
    def of(cls, found: os.stat_result, copy: str = "", blob: str = "") -> "FileState":
        times = found.st_ctime_ns, found.st_mtime_ns
        return cls(found.st_mode, found.st_size, *times, found.st_ino, copy, blob)

    def matches(self, found: os.stat_result) -> bool:
        """Return whether the file has not been touched since."""
        return self.changed_ns == found.st_ctime_ns and self.size == found.st_size


class Copies:
    """The contents that the current task may have to put back, each named by its blob id."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._folder = repo.private / "copies"

    def path(self, name: str) -> Path:
        return self._folder / name

    def name_of(self, source: Path) -> str:
        """Return the name that a copy would have, or nothing if `source` cannot be copied."""
        return disk.id_of(source, len(self._repo.empty_tree))

    def add(self, source: Path) -> str:
        """Copy a file's bytes, or a link's target, and return the copy's name, if it has one."""
        name = self.name_of(source)
        if name and not self.path(name).exists():
            self._folder.mkdir(exist_ok=True)
            content = os.readlink(bytes(source)) if source.is_symlink() else source
            disk.install(self.path(name), content, stat.S_IFREG | 0o600)
        return name

    def put(self, state: FileState, target: Path) -> None:
        """Make `target` the file, link or folder that `state` describes."""
        if stat.S_ISDIR(state.mode):
            target.mkdir(0o700, exist_ok=True)
            target.chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)
        else:
            disk.install(target, self.path(state.copy), state.mode)
            os.utime(target, ns=(state.modified_ns, state.modified_ns), follow_symlinks=False)

    def keep_only(self, names: Collection[str]) -> None:
        for path in self._folder.glob("*"):
            if path.name not in names:
                path.unlink()


class Backup:
    """A new folder for files that the user may want back. Treadle never removes it."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self.paths: list[str] = []
        """The paths that it holds."""

    @cached_property
    def folder(self) -> Path:
        parent = self._repo.shared / "saved"
        parent.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))

    def place(self, path: str) -> Path:
        """Return where `path` goes in this backup, and count it as saved."""
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        self.paths.append(path)
        return target

    def copy(self, path: str) -> None:
        """Copy a file or a link of the working tree."""
        shutil.copy2(self._repo.root / path, self.place(path), follow_symlinks=False)

    def move(self, path: str) -> None:
        """Take a file, a link or a whole folder out of the working tree."""
        shutil.move(self._repo.root / path, self.place(path))
