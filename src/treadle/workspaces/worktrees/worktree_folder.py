"""This module chooses a folder for worktrees whose path needs no quoting in a shell.

Many Makefiles and shell scripts break under a path with a space in it.
"""

import os
import re
import tempfile
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.model import digest

_SHELL_SAFE = re.compile(r"[\w./@+,=-]+")


def shell_safe_folder(folder: Path) -> Path:
    """Return `folder` if its path needs no quoting, or else a substitute that is named after it."""
    if _SHELL_SAFE.fullmatch(str(folder)):
        return folder
    parent = Path.home() / ".local/state/treadle/worktrees"
    if not _SHELL_SAFE.fullmatch(str(parent)):
        parent = _own_temporary_folder()
    return parent / digest(str(folder))


def _own_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"treadle-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise TreadleError(
            f"{folder} belongs to another user, so worktrees cannot be made there",
            "Set TREADLE_HOME to a folder whose path has no spaces.",
        )
    return folder
