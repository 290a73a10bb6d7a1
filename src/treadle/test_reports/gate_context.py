"""This module declares what the reader of each test runner is given, and what it provides."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from treadle.core.cases import CaseResult

Report = list[CaseResult]
"""These are the results of one run of one test runner."""

_NEVER_A_PROJECT = {"node_modules", "target", "build", "vendor", "venv", "__pycache__"}


@dataclass(frozen=True)
class GateContext:
    """This says where a gate runs. The paths are absolute and hold no symbolic links."""

    root: Path
    cwd: Path
    scratch: Path
    env: Mapping[str, str]

    def from_root(self, path: str | Path) -> str:
        """Return an absolute path as seen from the project's root, or "" if it lies outside."""
        prefix = os.path.join(self.root, "")
        spelling = os.path.normpath(path)
        if not spelling.startswith(prefix):
            spelling = os.path.realpath(path)
        return spelling.removeprefix(prefix) if spelling.startswith(prefix) else ""

    def folders_around(self, start: Path) -> Iterator[Path]:
        """Yield `start`, its parents in the project, and then four levels of folders below it."""
        yield start
        yield from (parent for parent in start.parents if parent.is_relative_to(self.root))
        level = [start]
        for _ in range(4):
            level = [Path(child) for folder in level for child in subfolders(folder)]
            yield from level

    def has_manifest(self, *names: str) -> bool:
        """Say whether a file with one of these names is near the folder where the gate starts."""
        folders = self.folders_around(self.cwd)
        return any(os.path.isfile(folder / name) for folder in folders for name in names)


class Reader:
    """A reader collects results of one kind. It is made before the gate starts."""

    def __init__(self, run: GateContext) -> None:
        self.run = run

    def additions(self) -> dict[str, str]:
        """Return the text to add to each environment variable."""
        return {}

    def see(self, line: str) -> None:
        """Take the next line of the gate's output, which has no terminal escapes."""

    def see_gap(self) -> None:
        """Learn that the log leaves out a part of the output."""

    def reports(self) -> list[Report]:
        return []


def subfolders(folder: str | Path) -> list[str]:
    """List the folders in `folder` that may hold a part of the project."""
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(
            entry.path
            for entry in entries
            if entry.is_dir(follow_symlinks=False)
            and not entry.name.startswith(".")
            and entry.name not in _NEVER_A_PROJECT
        )
    return []


def read_setting_file(path: str | Path) -> str:
    """Return the text of one of the user's files, or "" if it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
