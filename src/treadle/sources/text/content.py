"""This module reads a file from disk again only when the file may have changed.

A file's stamp is its inode, size and times. While the stamp stays the same, so does the content,
unless the file is so new that a second write could fall in the same tick of the clock.
"""

import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.sources.limits import check_size

Stamp = tuple[int, ...]
# A stamp is trusted once it is this old. The clocks of some file systems tick every two seconds.
# Those that record fractions of a second tick at least every 10 ms.
_COARSE_NS = 3_000_000_000
_FINE_NS = 100_000_000


class Content(NamedTuple):
    raw: bytes
    stamp: Stamp | None = None
    """The stamp is set only if any later change to the file is sure to alter it."""


def read_content(path: str | Path, name: str, cached: Content | None = None) -> Content:
    """Return the file's content, which is `cached` if the file has not changed since then."""
    try:
        now = time.time_ns()
        info = os.stat(path)
        if cached and cached.stamp == _stamp(info):
            return cached
        if not stat.S_ISREG(info.st_mode):
            raise TreadleError(f"{name}: this is not an ordinary file", "Save the tasks in a file.")
        check_size(info.st_size, name)
        with open(path, "rb") as file:
            raw = file.read()
    except OSError as error:
        raise unreadable_error(name, error) from error
    return Content(raw, _stamp_if_old_enough(info, now))


def reliable_stamp(path: str) -> Stamp | None:
    """Return the stamp of a file or folder, if any later change is sure to alter the stamp."""
    try:
        now = time.time_ns()
        return _stamp_if_old_enough(os.stat(path), now)
    except OSError:
        return None


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _stamp_if_old_enough(info: os.stat_result, now: int) -> Stamp | None:
    records_fractions = info.st_ctime_ns % 1_000_000_000 != 0
    minimum_age = _FINE_NS if records_fractions else _COARSE_NS
    return _stamp(info) if now - info.st_ctime_ns > minimum_age else None


def unreadable_error(name: str, error: OSError) -> TreadleError:
    return TreadleError(
        f"{name}: it cannot be read: {error.strerror}",
        "Check that it exists and that you may read it.",
    )
