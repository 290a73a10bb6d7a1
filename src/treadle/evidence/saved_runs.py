"""This module keeps the reports of recent gate runs, so that the next change is compared for free.

The files are only a cache. If one is missing, the gate is run on the earlier tree once more.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from treadle.core.events import encode
from treadle.core.model import digest
from treadle.evidence.gate_run import GateRun

KEPT_FOR_EACH_GATE = 24
_REPORT, _NO_REPORT = ".json", ".empty"


class SavedRuns:
    """Each gate has a folder, with one file for each tree on which it has run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, run: GateRun, tree: str) -> None:
        folder = self._folder / digest(run.command)
        folder.mkdir(parents=True, exist_ok=True)
        cases = run.cases and tuple(replace(case, message="") for case in run.cases)
        for suffix in (_REPORT, _NO_REPORT):
            (folder / f"tree-{tree}{suffix}").unlink(missing_ok=True)
        path = folder / f"tree-{tree}{_NO_REPORT if cases is None else _REPORT}"
        path.write_bytes(encode(GateRun(run.command, run.exit_code, cases)))
        for old in self._files(run.command)[KEPT_FOR_EACH_GATE:]:
            old.unlink(missing_ok=True)

    def find(self, command: str, is_same_tree: Callable[[str], bool]) -> GateRun | None:
        """Return the gate's newest run on a tree that `is_same_tree` accepts."""
        for path in self._files(command):
            if is_same_tree(path.stem.removeprefix("tree-")):
                # Another worker may be writing or removing the file.
                with suppress(FileNotFoundError, msgspec.DecodeError):
                    return msgspec.json.decode(path.read_bytes(), type=GateRun)
        return None

    def has_reported(self, command: str) -> bool | None:
        """Tell whether the gate has lately reported its tests. None means that it has not run."""
        files = self._files(command)
        return any(path.suffix == _REPORT for path in files) if files else None

    def _files(self, command: str) -> list[Path]:
        """Return the gate's files, newest first."""
        times = {}
        for path in (self._folder / digest(command)).glob("tree-*"):
            with suppress(FileNotFoundError):
                times[path] = path.stat().st_mtime_ns
        return sorted(times, key=times.__getitem__, reverse=True)
