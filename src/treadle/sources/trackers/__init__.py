"""Backlogs that are kept by another program, named as `KIND:WHICH`."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.ports import Source
from treadle.system.stop_flag import StopFlag

# Kind -> the module whose `connect(which, setting)` opens it.
TRACKERS = {"github": "github.source", "claude": "claude", "cmd": "command"}


@dataclass(frozen=True)
class Setting:
    root: Path
    only: Sequence[str]
    labels: Sequence[str]
    stop_flag: StopFlag


def is_tracker(spec: str) -> bool:
    kind, colon, _ = spec.partition(":")
    return bool(colon) and kind in TRACKERS


def open_tracker(
    spec: str,
    root: Path,
    *,
    only: Sequence[str] = (),
    labels: Sequence[str] = (),
    stop_flag: StopFlag | None = None,
) -> Source:
    """No task is read yet. `only` and `labels` are what the user has selected by hand."""
    kind, _, which = spec.partition(":")
    if not is_tracker(spec):
        raise TreadleError(
            f'"{kind}" is not a tracker that Treadle knows',
            "Use github:, github:OWNER/REPO, claude:LIST or cmd:COMMAND.",
        )
    module = importlib.import_module(f"{__name__}.{TRACKERS[kind]}")
    setting = Setting(root, only, labels, StopFlag() if stop_flag is None else stop_flag)
    source: Source = module.connect(which.strip(), setting)
    return source
