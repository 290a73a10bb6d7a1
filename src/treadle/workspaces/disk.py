"""Reading and writing the files of a working tree without following symbolic links."""

import hashlib
import os
import shutil
import stat
import zlib
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from treadle.system.files import create_private, scratch_for

READABLE_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH
SAMPLES = 8
SAMPLE_BYTES = 4096


def folders(path: str) -> list[str]:
    """Return the folders above `path`, outermost first."""
    return [path[:at] for at, char in enumerate(path) if char == "/"]


def status(path: Path | bytes) -> os.stat_result | None:
    """Return the status of the path itself, or None if it cannot be found."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def is_folder(path: Path) -> bool:
    found = status(path)
    return found is not None and stat.S_ISDIR(found.st_mode)


def is_file_or_link(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)


def changed_ns(path: Path) -> int:
    """Return when the path last changed. For one that is gone, its folder gives the time."""
    return next((found.st_ctime_ns for found in map(status, (path, *path.parents)) if found), 0)


def changed_after(path: Path, time_ns: int | None) -> bool:
    """Return whether the path has changed after this time, if a time is given."""
    return time_ns is not None and changed_ns(path) > time_ns


def blocking_parent(root: Path, path: str) -> str:
    """Return the file or link that stands where `path` needs a folder, if there is one."""
    for name in folders(path):
        if not is_folder(root / name):
            return name if os.path.lexists(root / name) else ""
    return ""


def blob_id(content: bytes, length: int) -> str:
    """Return the id that git would give these exact bytes, where its ids have this length."""
    digest = _start_digest(len(content), length)
    digest.update(content)
    return digest.hexdigest()


def id_of(path: Path, length: int) -> str:
    """Return the blob id of a file's bytes or a link's target, or nothing if it cannot be read."""
    try:
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            return blob_id(os.readlink(bytes(path)), length)
        if not stat.S_ISREG(found.st_mode):
            return ""
        digest = _start_digest(found.st_size, length)
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(1 << 16):
                digest.update(chunk)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
    return digest.hexdigest()


def starts_with(path: Path, size: int, blob: str) -> bool:
    """Return whether the file's first `size` bytes have this blob id."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return blob_id(file.read(size), len(blob)) == blob


def samples(path: Path, size: int) -> tuple[int, ...]:
    """Return the checksums of blocks spread over a file's first `size` bytes, if it can be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ()
    with path.open("rb") as file:
        offsets = (size * n // SAMPLES for n in range(SAMPLES))
        return tuple(zlib.crc32(os.pread(file.fileno(), SAMPLE_BYTES, at)) for at in offsets)


def _start_digest(size: int, length: int) -> "hashlib._Hash":
    return hashlib.new("sha1" if length == 40 else "sha256", b"blob %d\0" % size)


def install(target: Path, content: Path | bytes, mode: int) -> None:
    """Replace `target` in one step. Nobody else can read the content before it has its mode.

    If `mode` is that of a symbolic link, the content is where the link leads.
    """
    scratch = scratch_for(target)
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


def remove_folder(path: Path) -> None:
    """Remove a folder with all that it holds."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # Some tools make their folders read-only.
        for inner, _, _ in os.walk(path):
            os.chmod(inner, 0o700)
        shutil.rmtree(path)


def remove_empty_folders(root: Path, path: str, kept: Container[bytes]) -> None:
    """Remove the empty folders above `path`, up to the first that is to be `kept`."""
    with suppress(OSError):  # A folder that still holds something stays.
        for folder in reversed(folders(path)):
            if os.fsencode(folder) in kept:
                break
            if os.path.lexists(root / folder):
                (root / folder).rmdir()


def files_in(folder: Path) -> list[Path]:
    """Return everything below `folder` that is not itself a folder."""
    found = []
    for parent, inner, names in os.walk(folder):
        paths = (Path(parent, name) for name in (*inner, *names))
        found += [path for path in paths if not is_folder(path)]
    return found
