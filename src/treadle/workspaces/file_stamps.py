"""Protected files that git's snapshots do not see: hooks, and those that are ignored."""

import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treadle.workspaces import disk


class FileStamp(Struct, frozen=True, array_like=True):
    """For a symbolic link, the first three fields describe the file that it leads to."""

    mode: int
    size: int
    changed_ns: int
    link: str = ""


def files_under(place: Path) -> Iterator[str]:
    if not place.is_dir():
        if os.path.lexists(place):
            yield str(place)
        return
    for folder, _, names in os.walk(place):
        yield from (f"{folder}/{name}" for name in names if not name.endswith(".sample"))


def _link(path: str) -> str:
    return os.readlink(path) if os.path.islink(path) else ""


def _seal(path: str) -> FileStamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FileStamp(status.st_mode, status.st_size, status.st_ctime_ns, _link(path))


class ProtectedBackups:
    """Keeps a copy of each watched file, so that a change can be told from a touch, and undone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[str, FileStamp] = {}

    def _copy(self, path: str) -> Path:
        return self._folder / f"{zlib.crc32(os.fsencode(path)):08x}-{os.path.basename(path)[:200]}"

    def seal(self, places: Iterable[str]) -> dict[str, FileStamp]:
        seals = {}
        for path in (path for place in places for path in files_under(Path(place))):
            if (seal := _seal(path)) and stat.S_ISREG(seal.mode):
                with suppress(PermissionError):  # What the user cannot read is not watched.
                    if self._kept.get(path) != seal:
                        self._folder.mkdir(exist_ok=True)
                        disk.install(self._copy(path), Path(path), stat.S_IFREG | 0o600)
                    seals[path] = seal
        self._kept = dict(seals)
        return seals

    def changed(
        self, places: Iterable[str], seals: dict[str, FileStamp], until_ns: int | None = None
    ) -> list[str]:
        """Return the watched files that were added, changed or removed by `until_ns`."""
        found = (path for place in places for path in files_under(Path(place)))
        present = {path for path in found if os.path.isfile(path) and os.access(path, os.R_OK)}
        return [
            path
            for path in sorted(present | seals.keys())
            if not self._is_intact(path, seals.get(path))
            and not disk.changed_after(Path(os.path.realpath(path)), until_ns)
        ]

    def _is_intact(self, path: str, was: FileStamp | None) -> bool:
        now, copy = _seal(path), self._copy(path)
        if not (was and now and was.mode == now.mode):
            return was == now
        touched = (was.size, was.changed_ns) != (now.size, now.changed_ns)
        return not touched or (copy.exists() and copy.read_bytes() == Path(path).read_bytes())

    def put_back(self, path: str, was: FileStamp | None, saved: Path) -> None:
        """Undo a change. The version that is replaced goes to `saved`, in case it is the user's."""
        still_linked = was is not None and was.link != "" and was.link == _link(path)
        replaced = os.path.realpath(path) if still_linked else path
        if os.path.lexists(replaced):
            shutil.move(replaced, saved)
        if was is None:
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if was.link and not still_linked:
            os.symlink(was.link, path)
        target = Path(os.path.realpath(path))
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            disk.install(target, self._copy(path), was.mode)
