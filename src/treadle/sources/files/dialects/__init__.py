"""This package describes the folders that tools keep their tasks in.

`base.FolderDialect` reads any folder of task files. Each other module overrides what its tool does
differently, and has a function `find` that recognises the tool's folders. That needs strong
evidence: the tool's own path or settings, or most of the files.
"""

import os
from contextlib import suppress
from pathlib import Path

from treadle.sources.files.dialects import backlog_md, bmad, ccpm, gsd, plans
from treadle.sources.files.dialects.base import FolderDialect


def find_dialect(path: Path) -> FolderDialect | None:
    """Return the dialect of a folder, or of a file that stands for one. Other files have none."""
    if not os.path.isdir(path):
        return bmad.find_from_sprint_status(path)
    # If the folder cannot be listed, reading it will say so.
    with suppress(OSError):
        for find in (backlog_md.find, gsd.find, ccpm.find, bmad.find, plans.find):
            if dialect := find(path):
                return dialect
    return FolderDialect(path)
