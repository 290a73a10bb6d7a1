"""This module finds where a task has moved the user's unversioned files, and moves them back.

The inventory lists the files that git could not bring back, such as ignored ones, as the task found
them. A moved file looks deleted there. Finding it saves a file that was too large to copy, and
shows when an ignored file has gone to a path that git would commit.
"""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.records.backups import Backup, FileState
from treadle.workspaces.records.inventory import Inventory
from treadle.workspaces.records.task_state import TaskStart


class MoveDetector:
    """This recognises the inventory's files and folders in `names` under other names.

    A moved file keeps its inode. A new file may get a freed inode, so its content is checked too.
    """

    def __init__(self, root: Path, inventory: Inventory, names: Iterable[bytes]) -> None:
        self._root = root
        self._states = {os.fsdecode(name): inventory.state(name) for name in names}
        self._by_inode = {state.inode: path for path, state in self._states.items()}
        self._by_time: dict[int, list[str]] = defaultdict(list)
        for path, state in self._states.items():
            if state.copy and state.size:
                self._by_time[state.modified_ns].append(path)

    def origin_of(self, path: str) -> str:
        """Return the path that this file or folder had before, or "" if it is not recognised."""
        if not self._states:
            return ""
        file = self._root / path
        status = disk.status(file)
        if status is None:
            return ""
        origin = self._by_inode.get(status.st_ino)
        if origin and _is_same_file(self._states[origin], file, status):
            return origin
        # A file that Treadle has put back has its former time and content, but another inode.
        for origin in self._by_time.get(status.st_mtime_ns, ()):
            copy = self._states[origin].copy
            if disk.id_of(file, len(copy)) == copy:
                return origin
        return ""

    def search(self) -> dict[str, str]:
        """Search the tree, and map each former path that is found to its present one.

        A moved folder is listed without its contents.
        """
        if not self._states:
            return {}
        root = self._root
        moves = {}
        for folder, subfolders, files in os.walk(root):
            parent = Path(folder).relative_to(root)
            to_enter = []
            for name in (*subfolders, *files):
                path = str(parent / name)
                if origin := self.origin_of(path):
                    moves[origin] = path
                elif name in subfolders and path != ".git":
                    to_enter.append(name)
            subfolders[:] = [
                name for name in to_enter if not byproducts.is_installed(root, f"{parent / name}/")
            ]
        return moves


def _is_same_file(original: FileState, file: Path, status: os.stat_result) -> bool:
    """Return whether a file with the original's inode is unchanged, or was only appended to.

    A large file, such as a database that was written after its move, need only be mostly the same.
    """
    if stat.S_IFMT(original.mode) != stat.S_IFMT(status.st_mode):
        return False
    if (original.size, original.modified_ns) == (status.st_size, status.st_mtime_ns):
        return True
    if original.copy:
        return original.size > 0 and disk.starts_with(file, original.size, original.copy)
    # The samples are checksums of blocks spread over the file. More than half must still match.
    pairs = zip(original.samples, disk.samples(file, original.size), strict=False)
    return sum(before == after for before, after in pairs) > disk.SAMPLES // 2


def replaced(root: Path, states: Mapping[bytes, FileState]) -> list[bytes]:
    """Return the regular files among `states` in whose place another file stands now."""
    names = []
    for name, original in states.items():
        if not stat.S_ISREG(original.mode):
            continue
        status = disk.status(bytes(root) + b"/" + name)
        if status is None or status.st_ino == original.inode:
            continue
        # A file that Treadle has put back has another inode too, but the same content.
        copy = original.copy
        if not copy or disk.id_of(root / os.fsdecode(name), len(copy)) != copy:
            names.append(name)
    return names


def is_rotated_log(root: Path, origin: str) -> bool:
    """Return whether the file that was moved from `origin` is a log that a new log has replaced."""
    return origin.endswith(".log") and (root / origin).is_file()


def move_back(root: Path, start: TaskStart, path: str, origin: str, backup: Backup) -> None:
    """Move `path` back to `origin`. Whatever is in the way goes to the backup."""
    if in_the_way := disk.blocking_parent(root, origin):
        backup.move(in_the_way)
    elif os.path.lexists(root / origin):
        backup.move(origin)
    disk.make_folders(root, origin, start.inventory.folder_modes() | start.folders)
    (root / path).rename(root / origin)
    disk.remove_empty_folders(root, path, {*start.folders, *start.inventory.copied})
