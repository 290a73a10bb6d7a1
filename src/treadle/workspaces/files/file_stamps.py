"""This module detects and undoes changes to protected files that no snapshot holds, such as hooks.

A file is protected if no task may change it. git would not show a change to one that is ignored or
lies in the git folder. So each file gets a stamp and a copy. The stamp shows cheaply that a file
has not been touched. The copy tells a real change from a mere touch, and is used to undo the
change.
"""

import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treadle.workspaces.files import disk


class FileStamp(Struct, frozen=True, array_like=True):
    """This holds the facts about a file that change when it is touched.

    For a symbolic link, the first three fields describe the file that it leads to. The fields are
    stored by position, so their order must stay.
    """

    mode: int
    size: int
    changed_ns: int
    link: str = ""


def _files_under(watched: Iterable[str]) -> Iterator[str]:
    """Yield the watched files, and the files in the watched folders, but no sample hooks."""
    for path in map(Path, watched):
        if path.is_dir():
            for folder, _, names in os.walk(path):
                yield from (f"{folder}/{name}" for name in names if not name.endswith(".sample"))
        elif os.path.lexists(path):
            yield str(path)


def _link_target(path: str) -> str:
    return os.readlink(path) if os.path.islink(path) else ""


def _stamp(path: str) -> FileStamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FileStamp(status.st_mode, status.st_size, status.st_ctime_ns, _link_target(path))


class ProtectedBackups:
    """This keeps a copy of each watched file in `folder`. All paths are absolute."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copied: dict[str, FileStamp] = {}

    def _copy_of(self, path: str) -> Path:
        """Return where the file's copy is kept. A checksum keeps files of the same name apart."""
        return self._folder / f"{zlib.crc32(os.fsencode(path)):08x}-{os.path.basename(path)[:200]}"

    def record(self, watched: Iterable[str]) -> dict[str, FileStamp]:
        """Back up the files at and below the `watched` paths, and return their stamps."""
        stamps = {}
        for path in _files_under(watched):
            stamp = _stamp(path)
            if stamp is None or not stat.S_ISREG(stamp.mode):
                continue
            with suppress(PermissionError):  # A file that the user cannot read is not watched.
                if self._copied.get(path) != stamp:
                    self._folder.mkdir(exist_ok=True)
                    disk.install(self._copy_of(path), Path(path), stat.S_IFREG | 0o600)
                stamps[path] = stamp
        self._copied = dict(stamps)
        return stamps

    def changed(
        self, watched: Iterable[str], stamps: dict[str, FileStamp], until_ns: int | None = None
    ) -> list[str]:
        """Return the watched files that were added, changed or removed by `until_ns`."""
        present = set(filter(disk.is_readable_file, _files_under(watched)))
        return [
            path
            for path in sorted(present | stamps.keys())
            if not self._is_intact(path, stamps.get(path))
            and not disk.changed_after(Path(os.path.realpath(path)), until_ns)
        ]

    def _is_intact(self, path: str, recorded: FileStamp | None) -> bool:
        current = _stamp(path)
        if recorded is None or current is None:
            return recorded == current
        if recorded.mode != current.mode:
            return False
        if (recorded.size, recorded.changed_ns) == (current.size, current.changed_ns):
            return True
        copy = self._copy_of(path)
        return copy.exists() and copy.read_bytes() == Path(path).read_bytes()

    def put_back(self, path: str, recorded: FileStamp | None, save_to: Path) -> None:
        """Undo a change. The replaced version goes to `save_to`, in case it is the user's."""
        link = recorded.link if recorded else ""
        still_linked = link != "" and link == _link_target(path)
        replaced = os.path.realpath(path) if still_linked else path
        if os.path.lexists(replaced):
            shutil.move(replaced, save_to)
        if recorded is None:
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if link and not still_linked:
            os.symlink(link, path)
        target = Path(os.path.realpath(path))
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            disk.install(target, self._copy_of(path), recorded.mode)
