"""This module chooses where Treadle makes worktrees and temporary copies of a project.

Their paths need no quoting in a shell. Many Makefiles and shell scripts break under a path with a
space in it, and so does the `#!` line of a script.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.model import digest
from treadle.system.lock import Lock
from treadle.workspaces.files import disk

_SHELL_SAFE = re.compile(r"[\w./@+,=-]+")
_LOCK_WAIT_SECONDS = 60


def shell_safe_folder(folder: Path) -> Path:
    """Return `folder` if its path needs no quoting, or else a substitute that is named after it."""
    if _SHELL_SAFE.fullmatch(str(folder)):
        return folder
    parent = Path.home() / ".local/state/treadle/worktrees"
    if not _SHELL_SAFE.fullmatch(str(parent)):
        remedy = "Set TREADLE_HOME to a folder whose path has no spaces."
        parent = _own_folder_in(Path(tempfile.gettempdir()), remedy)
    return parent / digest(str(folder))


def shell_safe_name(name: str) -> str:
    return "-".join(_SHELL_SAFE.findall(name)) or "project"


def _own_folder_in(parent: Path, remedy: str) -> Path:
    folder = parent / f"treadle-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise TreadleError(f"{folder} belongs to another user, so Treadle cannot use it", remedy)
    return folder


@contextmanager
def temporary_folder(outside: Path) -> Iterator[Path]:
    """Make a folder that only its owner can enter, and that is not inside the folder `outside`.

    It is locked while it is in use. One that is not locked was left by a process that was killed,
    and is removed here.
    """
    system = Path(tempfile.gettempdir()).resolve()
    if system.is_relative_to(outside) or not _SHELL_SAFE.fullmatch(str(system)):
        system = Path("/tmp").resolve()
    parent = _own_folder_in(system, "Set TMPDIR to a folder of your own.") / "second"
    parent.mkdir(mode=0o700, exist_ok=True)
    lock, abandoned = _lock_new_name(parent)
    try:
        for other in abandoned:
            _remove(other)
        folder = lock.path.with_suffix("")
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        _remove(lock)


def _lock_new_name(parent: Path) -> tuple[Lock, list[Lock]]:
    """Take the lock of a new folder, and the locks of those that nobody uses any more."""
    # Without this lock, a new lock file could be taken for an abandoned one before it is locked.
    listing = Lock(parent / "listing")
    if not listing.acquire(_LOCK_WAIT_SECONDS):
        raise TreadleError(
            f"another process keeps {listing.path} locked",
            "Resume or end any Treadle process that is suspended.",
        )
    try:
        abandoned = [lock for lock in map(Lock, parent.glob("*.lock")) if lock.acquire()]
        new = Lock(parent / f"{os.urandom(5).hex()}.lock")
        new.acquire()
    finally:
        listing.release()
    return new, abandoned


def _remove(lock: Lock) -> None:
    """Remove the lock's folder. If that fails, the lock file stays, so that it is tried again."""
    with suppress(OSError):  # A gate may have left files of another user, as Docker does.
        disk.remove_folder(lock.path.with_suffix(""))
        lock.path.unlink()
    lock.release()
