"""This module provides file locks that the operating system releases when their holder dies."""

import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fd: int | None = None

    def acquire(self, timeout: float = 0, *, shared: bool = False) -> bool:
        """Try to take the lock for up to `timeout` seconds, and return whether that succeeded."""
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    os.close(fd)
                    return False
                time.sleep(0.01)
            else:
                self.fd = fd
                return True

    def record_holder(self, holder: str) -> None:
        """Write the holder's name into the lock file, for processes that find the lock taken."""
        assert self.fd is not None
        os.ftruncate(self.fd, 0)
        os.pwrite(self.fd, holder.encode(), 0)

    def holder(self) -> str:
        """Return the name that was last written with `record_holder`."""
        return self.path.read_text(errors="replace")

    def is_held(self) -> bool:
        """Tell whether any process, including this one, holds the lock exclusively."""
        try:
            with self.path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def release(self) -> None:
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None


def lowest_free(path_of: Callable[[int], Path]) -> tuple[int, Lock]:
    """Take the lock with the lowest number, from 1, that nobody holds. Its folder is created."""
    number = 0
    while True:
        number += 1
        lock = Lock(path_of(number))
        lock.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if lock.acquire():
            return number, lock
