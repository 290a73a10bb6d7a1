"""This module turns a path on disk into the name that messages show."""

import os
from pathlib import Path


def shown(path: Path, root: Path) -> str:
    """`path` relative to `root` if it is inside, else absolute."""
    real = Path(os.path.realpath(path.parent), path.name)
    for full, base in ((path, root), (real, Path(os.path.realpath(root)))):
        if full.is_relative_to(base):
            return full.relative_to(base).as_posix()
    return str(path)
