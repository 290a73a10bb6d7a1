"""A small process that outlives Treadle by a moment, to end its children if it is killed."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.system.lock import Lock

PATIENCE_SECONDS = 30.0


@contextmanager
def watched(module: str, args: Sequence[str], lock_path: Path) -> Iterator[None]:
    """Run `python -m module` for the duration. It calls `treadle_died` and acts on the answer.

    The warden holds the lock, so the next run waits until it has finished.
    """
    lock = Lock(lock_path)
    lock.acquire(PATIENCE_SECONDS)
    watchdog = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *args],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[] if lock.fd is None else [lock.fd],
        start_new_session=True,
    )
    lock.release()
    assert watchdog.stdin
    try:
        yield
    except BaseException:
        watchdog.communicate()  # To the warden, an exception is a crash like any other.
        raise
    with suppress(OSError):
        watchdog.kill()
    watchdog.communicate()


def treadle_died() -> bool:
    """Block until the other end of the pipe is gone."""
    return os.read(0, 1) == b""
