"""This module copies git's index file, and tells whether it has been rewritten."""

import os
import stat
from pathlib import Path


def copy_index(source: Path, target: Path) -> None:
    """Copy an index file. git replaces an index and never edits one, so a hard link will do."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        # The file system may have no hard links. The call also fails, as if there were no index,
        # when another git replaces the index at that moment.
        _copy_with_time(source, target)


def _copy_with_time(source: Path, target: Path) -> None:
    """Copy one version of an index together with its time, which git compares with the files'."""
    try:
        file = source.open("rb")
    except FileNotFoundError:
        return  # A repository has no index before its first `git add`.
    with file:
        status = os.fstat(file.fileno())
        target.write_bytes(file.read())
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def signature(path: Path) -> tuple[int, int]:
    """Return a value that changes when the file is rewritten, and that `copy_index` preserves."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
