"""This module undoes changes to the protected paths on which nothing can be mounted.

A mount follows a symbolic link, so it protects the link's target, while the link itself can still
be replaced. And a path that does not exist can be created. Both are undone when the process ends.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from treadle.core.records import Refusal


class WatchedPaths:
    def __init__(self, paths: Iterable[Path]) -> None:
        """Record those of the paths that are links or are missing."""
        self._links = {
            path: _target(path) for path in paths if path.is_symlink() or not path.exists()
        }

    def put_back(self) -> list[Refusal]:
        """Undo each change. What the process left at a path is kept beside it."""
        refusals = []
        for path, target in self._links.items():
            if _target(path) == target and (target or not os.path.lexists(path)):
                continue
            explanation = f"A confined process changed {path}, and Treadle put it back."
            if os.path.lexists(path):
                kept = path.rename(f"{path}.refused-{os.urandom(2).hex()}")
                explanation += f" The other version is in {kept}."
            if target:
                path.symlink_to(target)
            refusals.append(Refusal("write", str(path), explanation))
        return refusals


def _target(path: Path) -> str:
    return os.readlink(path) if path.is_symlink() else ""
