"""The watchdog is a small process that ends Treadle's children if Treadle is killed."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.system.lock import Lock

LOCK_TIMEOUT_SECONDS = 30.0


@contextmanager
def run_watchdog(module: str, args: Sequence[str], lock_path: Path) -> Iterator[None]:
    """Run `python -m module` as the watchdog for the duration.

    That module must call `wait_for_parent_exit`, and clean up if it returns True. The watchdog
    holds the lock, so the next run waits until the clean-up has finished.
    """
    lock = Lock(lock_path)
    lock.acquire(LOCK_TIMEOUT_SECONDS)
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
        watchdog.communicate()  # This closes the pipe, so the watchdog cleans up as after a crash.
        raise
    with suppress(OSError):
        watchdog.kill()
    watchdog.communicate()


def wait_for_parent_exit() -> bool:
    """Wait, in the watchdog, until Treadle's end of the standard input pipe is closed."""
    return os.read(0, 1) == b""
