"""This module writes files so that a crash cannot leave them half written."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from treadle.core.errors import TreadleError

TEMPORARY_SUFFIX = ".treadle-tmp"


def temporary_path(target: Path) -> Path:
    """Return the temporary path for writing `target`.

    The name is fixed, so that the next write replaces a file that a crash left behind.
    """
    return target.with_name(f".{target.name[:200]}{TEMPORARY_SUFFIX}")


def create_private(path: Path) -> BinaryIO:
    """Open a file for writing. If it is new, only its owner can read it."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file's content in one step, and keep its mode and any symbolic link to it."""
    target = Path(os.path.realpath(path))
    scratch = temporary_path(target)
    try:
        with create_private(scratch) if target.exists() else open(scratch, "wb") as file:
            if target.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        scratch.unlink(missing_ok=True)
        raise TreadleError(
            f"{path}: cannot be written: {error.strerror}",
            "The file is unchanged. Check its permissions and the free space, then try again.",
        ) from error
