"""This module finds the installed files that have changed since a task began.

The ctime shows which files were touched, but also moves when a file is written back as it was, or
when uv or pnpm links it into another project. So a checksum of each file is kept between runs. It
is computed once, and again only for a file that has been touched. For a file that Treadle has
copied into a worktree, it is computed from the original, and only once it is needed.
"""

import os
import re
import stat
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from treadle.workspaces.dependencies.copying import FolderCopy
from treadle.workspaces.dependencies.folders import Kind
from treadle.workspaces.files import byproducts, disk

MAX_READ_BYTES = 512 << 20
"""At most this much is read before one task, the smallest files first. A file that is left without
a checksum counts as changed once it has been touched."""
_NO_CHECKSUM = -1
# These folders are not entered. In node_modules, a hidden folder is a cache unless it is named.
_SKIPPED = {
    "node": re.compile(rb"(?:^|node_modules/)\.(?!(?:bin|pnpm|bun|store|prisma)$)[^/]*$"),
    "python": re.compile(rb"^(?!(?:bin|lib|lib64)(?:/|$))"),
    "vendor": re.compile(rb"^cache$|(?:^|/)\.git$"),
}
_CACHES = (b"__pycache__", b".cache")


class _Stamp(msgspec.Struct, array_like=True, gc=False):
    changed_ns: int
    modified_ns: int
    size: int
    links: int
    checksum: int


_Stamps = dict[bytes, _Stamp]


@dataclass
class FolderChanges:
    """A task has done this in one folder of dependencies. The paths are relative to it."""

    folder: Path
    touched: dict[str, int] = field(default_factory=dict)
    """This gives the ctime of each file that was touched, whether or not its content is new."""
    written: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)
    """These are the written files that were not there before."""


class InstalledIndex:
    """This keeps a stamp of each installed file below `root`, and stores them in `file`."""

    def __init__(self, root: Path, file: Path) -> None:
        self._root = root
        self._file = file
        self._current: set[str] = set()
        """The last task has left these folders as they are in the index."""
        self._copies: dict[str, FolderCopy] = {}

    @cached_property
    def _folders(self) -> dict[bytes, _Stamps]:
        try:
            return msgspec.msgpack.decode(self._file.read_bytes(), type=dict[bytes, _Stamps])
        except (OSError, msgspec.DecodeError):
            return {}

    def refresh(self, installed: Mapping[str, Kind]) -> None:
        """Record the folders as they are before a task."""
        current, self._current = self._current, set()
        if installed.keys() <= current:
            return
        old, bytes_left = self._folders, MAX_READ_BYTES
        new = {name: old[name] for name in map(os.fsencode, current) if name in old}
        for path in installed.keys() - current:
            new[os.fsencode(path)], bytes_left = self._read(path, installed[path], bytes_left)
        if new != old:
            self._store(new)

    def _read(self, path: str, kind: Kind, bytes_left: int) -> tuple[_Stamps, int]:
        """Return a folder's stamps, and how many of the bytes that may be read are left."""
        known, prefix = self._folders.get(os.fsencode(path), {}), bytes(self._root / path) + b"/"
        stamps, copy = {}, self._copies.get(path)
        for name, status in sorted(_scan(prefix, kind).items(), key=lambda item: item[1].st_size):
            stamp = known.get(name)
            is_known = stamp and stamp.changed_ns == status.st_ctime_ns
            checksum = stamp.checksum if stamp and is_known else _NO_CHECKSUM
            has_original = copy and copy.is_plain_copy(status)
            if checksum == _NO_CHECKSUM and status.st_size <= bytes_left and not has_original:
                checksum = _checksum(prefix + name, status)
                bytes_left -= status.st_size
            times = status.st_ctime_ns, status.st_mtime_ns
            stamps[name] = _Stamp(*times, status.st_size, status.st_nlink, checksum)
        return stamps, bytes_left

    def _store(self, folders: dict[bytes, _Stamps]) -> None:
        self._folders = folders
        disk.install(self._file, msgspec.msgpack.encode(folders), stat.S_IFREG | 0o600)

    def accept(self, path: str, kind: Kind, copy: FolderCopy | None) -> int:
        """Record one folder as Treadle has just installed it, and return its fingerprint."""
        if copy:
            self._copies[path] = copy
        stamps, _ = self._read(path, kind, MAX_READ_BYTES)
        self._store(self._folders | {os.fsencode(path): stamps})
        self._current.add(path)
        return _fingerprint((name, stamp.changed_ns) for name, stamp in stamps.items())

    def _stamp(self, folder: str, name: bytes) -> _Stamp | None:
        """Return a file's stamp, with the checksum of its original if it has none of its own."""
        stamp = self._folders.get(os.fsencode(folder), {}).get(name)
        if stamp and stamp.checksum == _NO_CHECKSUM and folder in self._copies:
            original = bytes(self._copies[folder].source) + b"/" + name
            status = disk.status(original)
            if status and (status.st_size, status.st_mtime_ns) == (stamp.size, stamp.modified_ns):
                stamp.checksum = _checksum(original, status)
        return stamp

    def changes(self, path: str, kind: Kind, by_task: Callable[[str, int], bool]) -> FolderChanges:
        """Compare a folder with the index. `by_task` judges a path from the root, and its ctime."""
        known, prefix = self._folders.get(os.fsencode(path), {}), bytes(self._root / path) + b"/"
        present = _scan(prefix, kind)
        changes = FolderChanges(self._root / path)
        differing = [
            name
            for name, status in present.items()
            if (stamp := known.get(name)) is None or stamp.changed_ns != status.st_ctime_ns
        ]
        missing = known.keys() - present.keys()
        if not (differing or missing):
            self._current.add(path)
        for name in differing:
            file, status = os.fsdecode(name), present[name]
            if byproducts.is_disposable(file) or file.endswith(".log"):
                continue
            if by_task(f"{path}/{file}", status.st_ctime_ns):
                changes.touched[file] = status.st_ctime_ns
                if name not in known:
                    changes.added.add(file)
                stamp = self._stamp(path, name)
                if stamp is None or not _is_same(prefix + name, status, stamp):
                    changes.written.add(file)
        for file in map(os.fsdecode, missing):
            is_cache = byproducts.is_disposable(file) or file.endswith(".log")
            if not is_cache and by_task(f"{path}/{file}", disk.changed_ns(changes.folder / file)):
                changes.deleted.add(file)
        return changes

    def recorded_checksum(self, folder: str, path: str) -> int | None:
        """Return the checksum of a file in the folder before the task, or None if it was absent."""
        stamp = self._stamp(folder, os.fsencode(path.removeprefix(f"{folder}/")))
        return stamp.checksum if stamp else None

    def has_checksum(self, path: str, checksum: int | None) -> bool:
        """Return whether the file is known to be as `recorded_checksum` once described it."""
        file = bytes(self._root / path)
        status = disk.status(file)
        return checksum != _NO_CHECKSUM and checksum == (
            _checksum(file, status) if status else None
        )


def fingerprint(folder: Path, kind: Kind) -> int:
    """Return a number that changes when a package's file is touched. It holds in this process."""
    files = _scan(bytes(folder) + b"/", kind)
    return _fingerprint((name, status.st_ctime_ns) for name, status in files.items())


def _fingerprint(times: Iterable[tuple[bytes, int]]) -> int:
    # An installer rewrites the hidden files at the top even if it has nothing to do.
    return hash(frozenset(pair for pair in times if b"/" in pair[0] or pair[0][:1] != b"."))


def _scan(prefix: bytes, kind: Kind) -> dict[bytes, os.stat_result]:
    """Return the status of each file and link below the folder, whose path ends in a slash."""
    files = {}
    is_skipped = _SKIPPED[kind].search
    pending = [b""]
    while pending:
        folder = pending.pop()
        # A running program may remove a file meanwhile, and a folder may be unreadable.
        with suppress(OSError), os.scandir(prefix + folder) as entries:
            for entry in entries:
                name = folder + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    files[name] = entry.stat(follow_symlinks=False)
                elif entry.name not in _CACHES and not is_skipped(name):
                    pending.append(name + b"/")
    return files


def _checksum(path: bytes, status: os.stat_result) -> int:
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return zlib.crc32(os.readlink(path))
        if stat.S_ISREG(status.st_mode):
            checksum = 0
            with open(path, "rb", buffering=0) as file:
                while chunk := file.read(1 << 16):
                    checksum = zlib.crc32(chunk, checksum)
            return checksum
    return _NO_CHECKSUM


def _is_same(path: bytes, status: os.stat_result, stamp: _Stamp) -> bool:
    if status.st_size != stamp.size:
        return False
    if stamp.checksum != _NO_CHECKSUM:
        return _checksum(path, status) == stamp.checksum
    # The ctime of a file with hard links also moves when another project gains or loses one.
    return max(status.st_nlink, stamp.links) > 1 and status.st_mtime_ns == stamp.modified_ns
