"""This module turns a path on disk into the name that messages show."""

import os
from pathlib import Path


def shown(path: Path, root: Path) -> str:
    """Return `path` relative to `root` if it is inside `root`, and otherwise as it is."""
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    real_path = Path(os.path.realpath(path.parent), path.name)
    real_root = os.path.realpath(root)
    if real_path.is_relative_to(real_root):
        return real_path.relative_to(real_root).as_posix()
    return str(path)
