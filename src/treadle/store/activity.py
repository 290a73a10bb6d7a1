"""Letting other processes see what a run's agents are doing."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.core.text import one_line

_SHORTEST_GAP = 0.02


class ActivityFile:
    """Keeps each task's latest action in a small file. It is news, not a record."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._latest: dict[str, str] = {}
        self._written = 0.0

    def show(self, task_id: str, action: str) -> None:
        self._latest.pop(task_id, None)
        self._latest[task_id] = action
        if (now := time.monotonic()) - self._written < _SHORTEST_GAP:
            return
        self._written = now
        self._latest = dict(list(self._latest.items())[-64:])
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
