"""A run's activity file tells other processes, such as the dashboard, what its agents do now.

It is a JSON object with each task's latest action. Nothing depends on it but the views, so an error
in reading or writing it is ignored.
"""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.core.text import one_line

_WRITE_INTERVAL_SECONDS = 0.02
_MAX_TASKS = 64


class ActivityFile:
    """This writes the file at most once in each interval, however fast the actions come.

    An action that comes too soon after a write is written by a timer when the interval is over. It
    cannot be left for the next action to write, because that may be minutes away.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._latest: dict[str, str] = {}
        """The task that acted last comes last."""
        self._next_write_at = 0.0
        self._timer: threading.Timer | None = None
        """There is a timer for as long as some action has not been written."""

    def show(self, task_id: str, action: str) -> None:
        """Make `action` the task's latest."""
        with self._lock:
            self._latest.pop(task_id, None)
            self._latest[task_id] = action
            if self._timer:
                return
            delay = self._next_write_at - time.monotonic()
            if delay <= 0:
                self._write()
            else:
                self._timer = threading.Timer(delay, self._write_pending)
                self._timer.daemon = True
                self._timer.start()

    def clear(self, task_id: str) -> None:
        """Remove the task's action at once, so that it is never shown as one of its next step."""
        with self._lock:
            if self._latest.pop(task_id, None) is not None:
                self._write()

    def close(self) -> None:
        """Write what is pending now, so that no timer writes to the folder afterwards."""
        self._write_pending()

    def _write_pending(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
                self._write()

    def _write(self) -> None:
        self._next_write_at = time.monotonic() + _WRITE_INTERVAL_SECONDS
        self._latest = dict(list(self._latest.items())[-_MAX_TASKS:])
        write(self._path, self._latest)


def write(path: Path, actions: Mapping[str, str]) -> None:
    data = msgspec.json.encode({name: one_line(text) for name, text in actions.items()})
    with suppress(OSError):
        scratch = path.with_suffix(".new")
        scratch.write_bytes(data)
        os.replace(scratch, path)


def read(path: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}
