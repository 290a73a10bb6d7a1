"""Finding where a task has moved the files of the inventory, and moving them back."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import Backup, FileState
from treadle.workspaces.inventory import Inventory
from treadle.workspaces.task_state import Memo
from treadle.workspaces.writing import make_folders


class MoveDetector:
    """Recognises the files and folders `names` of the inventory under other names.

    One that is moved keeps its inode. A new file may get a freed inode, so more must agree.
    """

    def __init__(self, root: Path, inventory: Inventory, names: Iterable[bytes]) -> None:
        self._root = root
        self.states = {os.fsdecode(name): inventory.state(name) for name in names}
        self._by_inode = {state.inode: path for path, state in self.states.items()}
        self._by_time: dict[int, list[str]] = defaultdict(list)
        for path, state in self.states.items():
            if state.copy and state.size:
                self._by_time[state.modified_ns].append(path)

    def of(self, path: str) -> str:
        """Return the name that this file or folder had before, or nothing if it is another."""
        file = self._root / path
        if not (self.states and (now := disk.status(file))):
            return ""
        origin = self._by_inode.get(now.st_ino)
        if origin and _is_same(self.states[origin], file, now):
            return origin
        # A file that Treadle has put back has its former time and content, but another inode.
        for origin in self._by_time.get(now.st_mtime_ns, ()):
            if disk.id_of(file, len(self.states[origin].copy)) == self.states[origin].copy:
                return origin
        return ""

    def search(self) -> dict[str, str]:
        """Return the present path of each that is in the tree. A folder stands for all in it."""
        root, found = self._root, dict[str, str]()
        for folder, subfolders, files in os.walk(root) if self.states else ():
            here, entered = Path(folder).relative_to(root), []
            for name in (*subfolders, *files):
                if origin := self.of(path := str(here / name)):
                    found[origin] = path
                elif name in subfolders and path != ".git":
                    entered.append(name)
            subfolders[:] = [
                n for n in entered if not byproducts.is_installed(root, f"{here / n}/")
            ]
        return found


def _is_same(was: FileState, file: Path, now: os.stat_result) -> bool:
    """Return whether a file with the same inode has been added to at most, or is mostly the same.

    The latter holds only for a large file, such as a database that was written after its move.
    """
    if stat.S_IFMT(was.mode) != stat.S_IFMT(now.st_mode):
        return False
    if (was.size, was.modified_ns) == (now.st_size, now.st_mtime_ns):
        return True
    if was.copy:
        return was.size > 0 and disk.starts_with(file, was.size, was.copy)
    pairs = zip(was.samples, disk.samples(file, was.size), strict=False)
    return sum(before == after for before, after in pairs) > disk.SAMPLES // 2


def replaced(root: Path, states: Mapping[bytes, FileState]) -> list[bytes]:
    """Return those of the files in whose place another file stands now."""
    found = []
    for name, was in states.items():
        now = disk.status(bytes(root) + b"/" + name) if stat.S_ISREG(was.mode) else None
        if now is None or now.st_ino == was.inode:
            continue
        # A file that Treadle has put back has another inode too.
        if not was.copy or disk.id_of(root / os.fsdecode(name), len(was.copy)) != was.copy:
            found.append(name)
    return found


def is_rotated_log(root: Path, origin: str) -> bool:
    """Return whether the file that has left `origin` is a log, and a new log has its place."""
    return origin.endswith(".log") and (root / origin).is_file()


def move_back(root: Path, noted: Memo, path: str, origin: str, backup: Backup) -> None:
    """Move `path` back to `origin`. Whatever is in the way goes to the backup."""
    if in_the_way := disk.blocking_parent(root, origin):
        backup.move(in_the_way)
    elif os.path.lexists(root / origin):
        backup.move(origin)
    make_folders(root, origin, noted.inventory.folder_modes() | noted.folders)
    (root / path).rename(root / origin)
    disk.remove_empty_folders(root, path, {*noted.folders, *noted.inventory.copied})
