"""Reading a file only when it may have changed."""

import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.sources.limits import check_size

Stamp = tuple[int, ...]
# A write within one tick of the file system's clock can leave the same stamp. Some tick every two
# seconds; those that record fractions do so at least every 10 ms.
_COARSE_NS = 3_000_000_000
_FINE_NS = 100_000_000


class Content(NamedTuple):
    raw: bytes
    stamp: Stamp | None = None
    """Set only if any later change is sure to alter it."""


def read_content(path: str | Path, name: str, known: Content | None = None) -> Content:
    try:
        now = time.time_ns()
        info = os.stat(path)
        if known and known.stamp == _stamp(info):
            return known
        if not stat.S_ISREG(info.st_mode):
            raise TreadleError(f"{name}: is not an ordinary file", "Save the tasks in a file.")
        check_size(info.st_size, name)
        with open(path, "rb") as file:
            raw = file.read()
    except OSError as error:
        raise unreadable_error(name, error) from error
    return Content(raw, _settled(info, now))


def reliable_stamp(path: str) -> Stamp | None:
    """A value that any later change is sure to alter, if there is one yet."""
    try:
        now = time.time_ns()
        return _settled(os.stat(path), now)
    except OSError:
        return None


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _settled(info: os.stat_result, now: int) -> Stamp | None:
    wait = _FINE_NS if info.st_ctime_ns % 1_000_000_000 else _COARSE_NS
    return _stamp(info) if now - info.st_ctime_ns > wait else None


def unreadable_error(name: str, error: OSError) -> TreadleError:
    return TreadleError(
        f"{name}: cannot be read: {error.strerror}",
        "Check that it exists and that you may read it.",
    )
