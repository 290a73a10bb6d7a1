"""This module reads and writes the files of a working tree without following symbolic links.

A task may leave a link where a file or a folder was, and a write through that link would change
something else. Contents are compared by blob id, which is the hash that git would give them, so
that a file can be checked against git's objects without running git.
"""

import hashlib
import os
import shutil
import stat
import zlib
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path

from treadle.system.files import create_private, temporary_path

READABLE_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH
SAMPLES = 8
SAMPLE_BYTES = 4096


def folders(path: str) -> list[str]:
    """Return the folders above `path`, outermost first: "a" and "a/b" for "a/b/c"."""
    return [path[:position] for position, char in enumerate(path) if char == "/"]


def status(path: Path | bytes) -> os.stat_result | None:
    """Return the status of the path itself, or None if it cannot be found."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def is_folder(path: Path) -> bool:
    """Return whether the path is a folder. A link to a folder is not one."""
    info = status(path)
    return info is not None and stat.S_ISDIR(info.st_mode)


def is_file_or_link(info: os.stat_result) -> bool:
    return stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)


def is_readable_file(path: Path | str) -> bool:
    """Return whether the path is, or links to, a regular file that can be read."""
    return os.path.isfile(path) and os.access(path, os.R_OK)


def changed_ns(path: Path) -> int:
    """Return when the path last changed. For a missing path, use the nearest folder above it."""
    for candidate in (path, *path.parents):
        if info := status(candidate):
            return info.st_ctime_ns
    return 0


def present_time(folder: Path) -> int:
    """Return the present time by the file system's clock, which may differ from the system's."""
    marker = folder / "began"
    marker.touch()
    return marker.stat().st_ctime_ns


def changed_after(path: Path, time_ns: int | None) -> bool:
    """Return whether the path has changed after this time. Without a time, return False."""
    return time_ns is not None and changed_ns(path) > time_ns


def blocking_parent(root: Path, path: str) -> str:
    """Return the file or link that stands where `path` needs a folder, or "" if there is none."""
    for name in folders(path):
        if not is_folder(root / name):
            return name if os.path.lexists(root / name) else ""
    return ""


def blob_id(content: bytes, id_length: int) -> str:
    """Return the id that git would give these bytes. `id_length` selects SHA-1 or SHA-256."""
    digest = _start_digest(len(content), id_length)
    digest.update(content)
    return digest.hexdigest()


def id_of(path: Path, id_length: int) -> str:
    """Return the blob id of a file's bytes or a link's target, or "" if it cannot be read."""
    try:
        info = os.lstat(path)
        if stat.S_ISLNK(info.st_mode):
            return blob_id(os.readlink(bytes(path)), id_length)
        if not stat.S_ISREG(info.st_mode):
            return ""
        digest = _start_digest(info.st_size, id_length)
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(1 << 16):
                digest.update(chunk)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
    return digest.hexdigest()


def starts_with(path: Path, size: int, blob: str) -> bool:
    """Return whether the file's first `size` bytes have this blob id."""
    if not is_readable_file(path):
        return False
    with path.open("rb") as file:
        return blob_id(file.read(size), len(blob)) == blob


def samples(path: Path, size: int) -> tuple[int, ...]:
    """Return the checksums of blocks spread over a file's first `size` bytes, if it can be read."""
    if not is_readable_file(path):
        return ()
    with path.open("rb") as file:
        offsets = (size * n // SAMPLES for n in range(SAMPLES))
        blocks = (os.pread(file.fileno(), SAMPLE_BYTES, offset) for offset in offsets)
        return tuple(map(zlib.crc32, blocks))


def _start_digest(size: int, id_length: int) -> "hashlib._Hash":
    """Return a hash that has been fed the header which git puts before a blob's content."""
    return hashlib.new("sha1" if id_length == 40 else "sha256", b"blob %d\0" % size)


def install(target: Path, content: Path | bytes, mode: int) -> None:
    """Replace `target` atomically. Nobody else can read the content before it has its mode.

    `content` is the bytes, or a file that holds them. If `mode` is that of a symbolic link, the
    bytes are the link's target.
    """
    scratch = temporary_path(target)
    scratch.unlink(missing_ok=True)
    if stat.S_ISLNK(mode):
        os.symlink(content if isinstance(content, bytes) else content.read_bytes(), scratch)
    else:
        with create_private(scratch) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
    os.replace(scratch, target)


def make_folders(root: Path, path: str, modes: Mapping[bytes, int]) -> None:
    """Make the missing folders above `path`, each with its mode in `modes` if it has one there."""
    for folder in folders(path):
        if os.path.lexists(root / folder):
            continue
        mode = modes.get(os.fsencode(folder))
        if mode is None:
            (root / folder).mkdir()
        else:
            (root / folder).mkdir(0o700)
            (root / folder).chmod(mode | stat.S_IRWXU)


def remove_folder(path: Path) -> None:
    """Remove a folder with all that it holds."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # Some tools make their folders read-only.
        os.chmod(path, 0o700)
        for parent, names, _ in os.walk(path):
            for folder in filter(is_folder, (Path(parent, name) for name in names)):
                folder.chmod(0o700)
        shutil.rmtree(path)


def remove_empty_folders(root: Path, path: str, kept: Container[bytes]) -> None:
    """Remove the empty folders above `path`, stopping at the first one that is in `kept`."""
    with suppress(OSError):  # A folder that still holds something stays.
        for folder in reversed(folders(path)):
            if os.fsencode(folder) in kept:
                break
            if os.path.lexists(root / folder):
                (root / folder).rmdir()


def files_in(folder: Path) -> list[Path]:
    """Return everything below `folder` that is not itself a folder."""
    files = []
    for parent, subfolders, names in os.walk(folder):
        paths = (Path(parent, name) for name in (*subfolders, *names))
        files += [path for path in paths if not is_folder(path)]
    return files
