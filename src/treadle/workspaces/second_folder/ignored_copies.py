"""This module copies a workspace's ignored files, such as `.env`, to a second folder.

They are never linked, because a gate may write to them. Each copy keeps its modification time, so
that a build tool sees that the sources which were just checked out are newer.
"""

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.workspaces.dependencies.relocation import Relocation
from treadle.workspaces.files import disk

MAX_FILE_BYTES = 200 << 20
MAX_TOTAL_BYTES = 500 << 20


def copy(from_root: Path, to_root: Path, paths: Mapping[str, os.stat_result]) -> None:
    """Copy the files within the limits above, the smallest first. Existing files stay."""
    relocation = Relocation({from_root: to_root})
    real_folders: set[str] = set()
    bytes_left = MAX_TOTAL_BYTES
    for path, status in sorted(paths.items(), key=lambda item: item[1].st_size):
        if status.st_size > min(bytes_left, MAX_FILE_BYTES):
            break
        source, target = f"{from_root}/{path}", f"{to_root}/{path}"
        parent = os.path.dirname(path)
        if os.path.lexists(target) or not (parent in real_folders or make_room(to_root, path)):
            continue
        real_folders.add(parent)
        # A running program may have removed the file, or it may belong to another user.
        with suppress(FileNotFoundError, PermissionError):
            if stat.S_ISDIR(status.st_mode):
                os.mkdir(target)
            elif stat.S_ISLNK(status.st_mode):
                relocation.copy_link(source, target)
            else:
                shutil.copy2(source, target)
                bytes_left -= status.st_size


def make_room(root: Path, path: str) -> bool:
    """Make the folders above a new path. Return False if it exists, or lies behind a link."""
    if os.path.lexists(root / path) or disk.blocking_parent(root, path):
        return False
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    return True
