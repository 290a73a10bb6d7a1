"""This module undoes changes to the protected paths on which nothing can be mounted.

A mount follows a symbolic link, so it protects the link's target, while the link itself can still
be replaced. And a path that does not exist can be created. Both are undone when the process ends.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from treadle.core.records import Refusal
from treadle.system.confinement import SandboxFailed


class WatchedPaths:
    def __init__(self, kept_in: Path, paths: Iterable[Path], programs: Sequence[Path] = ()) -> None:
        """Record the paths that are links or are missing. Of `programs`, only a program matters."""
        self._kept_in = kept_in
        self._programs = programs
        self._links = {
            path: _target(path)
            for path in (*paths, *programs)
            if path.is_symlink() or not path.exists()
        }

    def put_back(self) -> list[Refusal]:
        """Undo each change. What the process left at a path is kept."""
        return [self._undo(path) for path in self._links if self._has_changed(path)]

    def require_no_program(self, refusals: Sequence[Refusal]) -> None:
        """Raise SandboxFailed if a program was undone, since the task must not pass without it."""
        for refusal in refusals:
            if Path(refusal.target) in self._programs:
                raise SandboxFailed(
                    f"Treadle would run {refusal.target} unconfined. {refusal.explanation}",
                    "If the project needs that program, take its folder off your PATH.",
                )

    def _undo(self, path: Path) -> Refusal:
        explanation = f"A confined process changed {path}, and Treadle undid that."
        if os.path.lexists(path):
            explanation += f" The other version is in {set_aside(path, self._kept_in)}."
        if target := self._links[path]:
            path.symlink_to(target)
        return Refusal("write", str(path), explanation)

    def _has_changed(self, path: Path) -> bool:
        # A link that leads nowhere may lead to a program later.
        if path in self._programs and not (path.is_symlink() or shutil.which(path)):
            return False
        return _target(path) != self._links[path] if self._links[path] else os.path.lexists(path)


def set_aside(path: Path, kept_in: Path) -> Path:
    """Move the path into a new folder under `kept_in`, and return its new place."""
    kept_in.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Path(shutil.move(path, tempfile.mkdtemp(dir=kept_in)))


def _target(path: Path) -> str:
    return os.readlink(path) if path.is_symlink() else ""
