"""This module stops the process of a run from another process."""

import os
import signal
import time
from contextlib import suppress

from treadle.store.paths import Home
from treadle.system.lock import Lock
from treadle.system.process_tree import start_time

STOP_SECONDS = 30.0
EXIT_SECONDS = 2.0


def interrupt(home: Home, run_id: str) -> bool:
    """Have the run's process stop, and wait until it has. Return whether there was one."""
    lock = home.run_lock(run_id)
    if not lock.is_held():
        return False
    holder = lock.holder()
    if holder == str(os.getpid()):
        return False
    _signal_and_wait(lock, signal.SIGTERM)
    _signal_and_wait(lock, signal.SIGKILL)
    if holder.isdigit():
        _wait_for_exit(int(holder))
    return True


def _signal_and_wait(lock: Lock, number: signal.Signals) -> None:
    give_up_at, is_sent = time.monotonic() + STOP_SECONDS, False
    while lock.is_held() and time.monotonic() < give_up_at:
        pid = lock.holder()  # While the lock is held, this pid can be no other process's.
        if pid.isdigit() and not is_sent:
            is_sent = True
            with suppress(ProcessLookupError):
                os.kill(int(pid), number)
        time.sleep(0.02)


def _wait_for_exit(pid: int) -> None:
    """Give the process a moment to write its report. A script that called Treadle may live on."""
    give_up_at = time.monotonic() + EXIT_SECONDS
    while start_time(pid) is not None and time.monotonic() < give_up_at:
        time.sleep(0.01)
