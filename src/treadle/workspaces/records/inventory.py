"""This module lists the user's files that no snapshot holds, in what is called the inventory.

A snapshot is a git tree, so it lacks ignored files and the files of nested repositories, and git
could not bring those back after a `git clean -x`. Small files are copied at the start of a task, so
that they can be put back. The others are only listed, so that the report can name them if they are
lost.
"""

import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records.backups import Copies, FileState

MAX_FILE_BYTES = 5 << 20
MAX_TOTAL_BYTES = 100 << 20
MAX_FILES = 5000
MAX_FOLDER_ENTRIES = 1000
MAX_COUNTED_ENTRIES = 50_000
SMALL_FOLDER_ENTRIES = 100
"""A folder with more entries may belong to a running program, such as a database. A file that
is deleted from such a folder is saved in a backup, but not put back."""
_MAX_PID_LOCK_BYTES = 32
"""A `*.lock` file of up to this size holds a process id at most. A larger one pins packages."""


class Inventory(Struct):
    """This lists the files that no snapshot holds, as a task found them.

    It is stored with the task's state, so its field names must stay. Paths are bytes, because a
    file's name need not be valid text.
    """

    copied: dict[bytes, FileState] = {}
    """These files, links and folders can be put back."""
    uncopied: dict[bytes, FileState] = {}
    """These were too large, too many or unreadable, or were made by tools."""
    entry_counts: dict[bytes, int] = {}
    """This counts the entries of each uncopied folder, unless it holds installed packages."""
    large_folders: list[bytes] = []
    """These roots hold more than `SMALL_FOLDER_ENTRIES` entries."""
    private: list[bytes] = []
    """These untracked files are kept out of snapshots, because other people may not read them."""
    roots: list[bytes] = []
    """These are the files and folders from which the inventory was made."""

    def is_empty(self) -> bool:
        return not (self.copied or self.uncopied)

    def state(self, name: bytes) -> FileState:
        return self.copied.get(name) or self.uncopied[name]

    def lacks(self, path: str) -> bool:
        """Return whether the path is absent from a folder that was listed in full."""
        for name in map(os.fsencode, (path, *reversed(disk.folders(path)))):
            if name in self.copied or name in self.uncopied:
                return name in self.copied and name != os.fsencode(path)
        return False

    def folder_modes(self) -> dict[bytes, int]:
        states = (*self.copied.items(), *self.uncopied.items())
        return {
            name: stat.S_IMODE(state.mode) for name, state in states if stat.S_ISDIR(state.mode)
        }

    def remove(self, name: bytes) -> None:
        """Remove a path from the inventory, with all that is below it."""
        for listing in (self.copied, self.uncopied, self.entry_counts):
            for key in [key for key in listing if (key + b"/").startswith(name + b"/")]:
                del listing[key]


@dataclass(frozen=True)
class OwnFiles:
    """This identifies the files in a working tree that Treadle itself writes to."""

    includes: Callable[[str], bool] = field(default=lambda path: False)
    """This returns whether a path belongs to the backlog or to the notebook."""
    state_folder: Path | None = None

    def includes_folder(self, folder: str) -> bool:
        """Return whether a task's file in this folder would belong to the backlog."""
        return self.includes(f"{folder}/task.md")

    def is_state(self, path: Path | str) -> bool:
        """Return whether the absolute path is in Treadle's state folder."""
        return self.state_folder is not None and f"{path}/".startswith(f"{self.state_folder}/")


def count_entries(folder: Path) -> int:
    """Count the folder's entries, up to a limit. A folder that cannot be read has none."""
    return len(_names_in(folder, MAX_COUNTED_ENTRIES) or ())


def _names_in(folder: Path, limit: int) -> list[str] | None:
    """Return up to `limit` of the folder's names, or None if it cannot be read."""
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, limit)]
    except OSError:
        return None


class InventoryRecorder:
    """This makes an inventory, and copies files within the limits above."""

    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own

    def record(self, roots: Iterable[str], private: Sequence[str], earlier: Inventory) -> Inventory:
        """Copy every `private` file, and what is cheap to copy of `roots`, shallow files first.

        A file that has not changed since the `earlier` inventory is not copied again.
        """
        required = set(private)
        root_paths = [root.rstrip("/") for root in roots]
        inventory = Inventory(
            private=list(map(os.fsencode, private)), roots=list(map(os.fsencode, root_paths))
        )
        tops = dict.fromkeys((*private, *root_paths))
        queue = deque((top, top) for top in tops)  # Each path comes with the top that it is below.
        entries_below = Counter[str]()
        bytes_left = MAX_TOTAL_BYTES
        while queue:
            path, top = queue.popleft()
            name, status = os.fsencode(path), disk.status(self._root / path)
            if status is None or not (path in required or self._is_worth_listing(path, status)):
                continue
            files_left = MAX_FILES - len(inventory.copied) - len(inventory.uncopied)
            state = None
            if stat.S_ISDIR(status.st_mode):
                children, is_complete = self._list_folder(path, files_left - len(queue))
                queue += ((child, top) for child in children if child not in tops)
                entries_below[top] += len(children)
                if is_complete:
                    state = FileState.of(status)
                elif not byproducts.is_installed(self._root, f"{path}/"):
                    inventory.entry_counts[name] = count_entries(self._root / path)
            elif path in required:
                state = self._copy(path, status, earlier.copied.get(name))
            elif files_left > 0 and status.st_size <= min(bytes_left, MAX_FILE_BYTES):
                bytes_left -= status.st_size
                state = self._copy(path, status, earlier.copied.get(name))
            if state:
                inventory.copied[name] = state
            else:
                inventory.uncopied[name] = self._uncopied_state(path, status)
        inventory.large_folders = [
            os.fsencode(top) for top, count in entries_below.items() if count > SMALL_FOLDER_ENTRIES
        ]
        return inventory

    def _uncopied_state(self, path: str, status: os.stat_result) -> FileState:
        """Return the state of an uncopied path. A large file gets samples that identify it."""
        state = FileState.of(status)
        if status.st_size <= MAX_FILE_BYTES:
            return state
        return replace(state, samples=disk.samples(self._root / path, status.st_size))

    def _is_worth_listing(self, path: str, status: os.stat_result) -> bool:
        if self._own.is_state(self._root / path):
            return False
        if stat.S_ISDIR(status.st_mode):
            return not byproducts.is_disposable(f"{path}/")
        if path.endswith(".lock") and status.st_size <= _MAX_PID_LOCK_BYTES:
            return False
        return disk.is_file_or_link(status) and not byproducts.is_disposable(path)

    def _list_folder(self, folder: str, files_left: int) -> tuple[list[str], bool]:
        """Return the paths that are worth copying from the folder, and whether they are all."""
        limit = min(files_left, MAX_FOLDER_ENTRIES)
        if limit <= 0 or self._is_made_by_tools(folder):
            return [], False
        names = _names_in(self._root / folder, limit + 1)
        if names is None:
            return [], False
        return [f"{folder}/{name}" for name in sorted(names)], len(names) <= limit

    def _is_made_by_tools(self, folder: str) -> bool:
        if ".git" in folder.split("/"):  # A folder of refs may well be called `build`.
            return False
        path = f"{folder}/"
        return byproducts.is_installed(self._root, path) or byproducts.is_built(self._root, path)

    def _copy(self, path: str, status: os.stat_result, known: FileState | None) -> FileState | None:
        """Copy the file unless its `known` copy is current. Return None if it cannot be read."""
        if known and known.matches(status):
            return known
        copy = self._copies.add(self._root / path)
        return FileState.of(status, copy) if copy else None
