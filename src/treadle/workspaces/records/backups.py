"""This module keeps copies of what git does not hold, in folders that only their owner can enter.

git cannot bring back an ignored file, or a file's exact permissions, after a task has destroyed
them. `Copies` holds what Treadle may have to put back during one task, and names each content by
its blob id, the hash that git would give it. A `Backup` holds what the user may want back later.
"""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from treadle.workspaces.files import disk
from treadle.workspaces.git.repository import Repository


class FileState(Struct, frozen=True, array_like=True, gc=False):
    """This describes a file, link or folder as a task found it.

    The fields are stored by position, so their order must stay.
    """

    mode: int
    size: int
    changed_ns: int
    """This is the ctime. Unlike the modification time, a program cannot set it back."""
    modified_ns: int
    inode: int
    copy: str = ""
    """This is the name of the content in `Copies`, if the content was copied."""
    blob: str = ""
    """This is the id of the content in the task's first snapshot, if it is there."""
    samples: tuple[int, ...] = ()
    """These are the checksums of some blocks of a file that is too large to copy."""

    @classmethod
    def of(cls, status: os.stat_result, copy: str = "", blob: str = "") -> "FileState":
        times = status.st_ctime_ns, status.st_mtime_ns
        return cls(status.st_mode, status.st_size, *times, status.st_ino, copy, blob)

    def matches(self, status: os.stat_result) -> bool:
        """Return whether a file with this status is untouched since the state was recorded."""
        return self.changed_ns == status.st_ctime_ns and self.size == status.st_size


class Copies:
    """This stores the contents that the current task may have to put back, by their blob ids."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._folder = repo.private / "copies"

    def path(self, name: str) -> Path:
        return self._folder / name

    def name_of(self, source: Path) -> str:
        """Return the name that a copy would have, or "" if `source` cannot be copied."""
        return disk.id_of(source, len(self._repo.empty_tree))

    def add(self, source: Path) -> str:
        """Copy a file's bytes or a link's target. Return the copy's name, or "" on failure."""
        name = self.name_of(source)
        if name and not self.path(name).exists():
            self._folder.mkdir(exist_ok=True)
            content = os.readlink(bytes(source)) if source.is_symlink() else source
            disk.install(self.path(name), content, stat.S_IFREG | 0o600)
        return name

    def restore(self, state: FileState, target: Path) -> None:
        """Make `target` the file, link or folder that `state` describes."""
        if stat.S_ISDIR(state.mode):
            target.mkdir(0o700, exist_ok=True)
            target.chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)
        else:
            disk.install(target, self.path(state.copy), state.mode)
            os.utime(target, ns=(state.modified_ns, state.modified_ns), follow_symlinks=False)

    def keep_only(self, names: Collection[str]) -> None:
        """Delete every copy that is not in `names`."""
        for path in self._folder.glob("*"):
            if path.name not in names:
                path.unlink()


class Backup:
    """This is a new folder for files that the user may want back.

    The folder is made when it is first used, and Treadle never removes it.
    """

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self.paths: list[str] = []
        """These are the paths that the backup holds."""

    @cached_property
    def folder(self) -> Path:
        parent = self._repo.shared / "saved"
        parent.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))

    def reserve(self, path: str) -> Path:
        """Count `path` as saved, and return where in the backup the caller must put it."""
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        self.paths.append(path)
        return target

    def copy(self, path: str) -> None:
        """Copy a file or a link of the working tree into the backup."""
        shutil.copy2(self._repo.root / path, self.reserve(path), follow_symlinks=False)

    def move(self, path: str) -> None:
        """Move a file, a link or a whole folder from the working tree into the backup."""
        shutil.move(self._repo.root / path, self.reserve(path))
