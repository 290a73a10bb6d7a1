"""Recording the user's files that no snapshot holds: ignored ones and those in nested repositories.

Small ones are copied at the start of a task, so that they can be put back. The rest are only
listed, so that the report can name them.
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

from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import Copies, FileState
from treadle.workspaces.repository import Repository

LARGEST_FILE = 5 << 20
MOST_BYTES = 100 << 20
MOST_FILES = 5000
MOST_IN_A_FOLDER = 1000
MOST_COUNTED = 50_000
SMALL_FOLDER = 100
"""A folder with more entries may be a running program's, such as a database's. A file that
leaves it is saved, but not put back."""
_LARGEST_LOCK = 32
"""A `*.lock` file of up to so many bytes holds a process id at most. A larger one pins packages."""


class Inventory(Struct):
    """Paths are bytes, as a file's name need not be text."""

    copied: dict[bytes, FileState] = {}
    """The files, links and folders that can be put back."""
    uncopied: dict[bytes, FileState] = {}
    entry_counts: dict[bytes, int] = {}
    """The number of entries in each uncopied folder, unless it holds installed packages."""
    large_folders: list[bytes] = []
    private: list[bytes] = []
    """The untracked files that are kept out of snapshots, because others may not read them."""
    roots: list[bytes] = []
    """The files and folders from which it was made."""

    def is_empty(self) -> bool:
        return not (self.copied or self.uncopied)

    def state(self, name: bytes) -> FileState:
        return self.copied.get(name) or self.uncopied[name]

    def folder_modes(self) -> dict[bytes, int]:
        states = (*self.copied.items(), *self.uncopied.items())
        return {
            name: stat.S_IMODE(state.mode) for name, state in states if stat.S_ISDIR(state.mode)
        }

    def forget(self, name: bytes) -> None:
        """Drop a path, with all that is below it."""
        for listing in (self.copied, self.uncopied, self.entry_counts):
            for key in [key for key in listing if (key + b"/").startswith(name + b"/")]:
                del listing[key]


@dataclass(frozen=True)
class OwnFiles:
    """The files in a working tree that Treadle itself writes to."""

    includes: Callable[[str], bool] = field(default=lambda path: False)
    """It picks the backlog's files and the notes."""
    state_folder: Path | None = None

    def includes_folder(self, folder: str) -> bool:
        """Return whether a task's file in this folder would belong to the backlog."""
        return self.includes(f"{folder}/task.md")

    def is_state(self, path: Path) -> bool:
        return self.state_folder is not None and path.is_relative_to(self.state_folder)


def count_entries(folder: Path) -> int:
    return len(_names_in(folder, MOST_COUNTED) or ())


def _names_in(folder: Path, most: int) -> list[str] | None:
    """Return up to `most` of the folder's names, or None if it cannot be read."""
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, most)]
    except OSError:
        return None


class InventoryRecorder:
    def __init__(self, repo: Repository, own: OwnFiles) -> None:
        self._root = repo.root
        self._copies = Copies(repo)
        self._own = own

    def record(self, roots: Iterable[str], private: Sequence[str], earlier: Inventory) -> Inventory:
        """Copy what is cheap to copy of `roots`, shallow files first, and all of `private`."""
        required, tops = set(private), [root.rstrip("/") for root in roots]
        found = Inventory(
            private=list(map(os.fsencode, private)), roots=list(map(os.fsencode, tops))
        )
        starts = dict.fromkeys((*private, *tops))
        left = deque((path, path) for path in starts)
        room, sizes = MOST_BYTES, Counter[str]()
        while left:
            path, top = left.popleft()
            name, status = os.fsencode(path), disk.status(self._root / path)
            if status is None or not (path in required or self._is_worth_listing(path, status)):
                continue
            count = len(found.copied) + len(found.uncopied)
            if stat.S_ISDIR(status.st_mode):
                inside, complete = self._list(path, MOST_FILES - count - len(left))
                left += ((inner, top) for inner in inside if inner not in starts)
                sizes[top] += len(inside)
                state = FileState.of(status) if complete else None
                if not (complete or byproducts.is_installed(self._root, f"{path}/")):
                    found.entry_counts[name] = count_entries(self._root / path)
            elif path in required or (
                count < MOST_FILES and status.st_size <= min(room, LARGEST_FILE)
            ):
                room -= 0 if path in required else status.st_size
                state = self._copy(path, status, earlier.copied.get(name))
            else:
                state = None
            if state:
                found.copied[name] = state
            else:
                found.uncopied[name] = self._describe(path, status)
        found.large_folders = [os.fsencode(top) for top, n in sizes.items() if n > SMALL_FOLDER]
        return found

    def _describe(self, path: str, status: os.stat_result) -> FileState:
        """Return the state of what is not copied. Samples tell a large file from others."""
        state = FileState.of(status)
        if status.st_size <= LARGEST_FILE:
            return state
        return replace(state, samples=disk.samples(self._root / path, status.st_size))

    def _is_worth_listing(self, path: str, status: os.stat_result) -> bool:
        if self._own.is_state(self._root / path):
            return False
        if stat.S_ISDIR(status.st_mode):
            return not byproducts.is_disposable(f"{path}/")
        if path.endswith(".lock") and status.st_size <= _LARGEST_LOCK:
            return False
        return disk.is_file_or_link(status) and not byproducts.is_disposable(path)

    def _list(self, folder: str, room: int) -> tuple[list[str], bool]:
        """Return what is worth copying from the folder, and whether that is all of it."""
        root, most = self._root, min(room, MOST_IN_A_FOLDER)
        by_tools = ".git" not in folder.split("/") and (
            byproducts.is_installed(root, f"{folder}/") or byproducts.is_built(root, f"{folder}/")
        )
        names = None if most <= 0 or by_tools else _names_in(root / folder, most + 1)
        if names is None:
            return [], False
        return [f"{folder}/{name}" for name in sorted(names)], len(names) <= most

    def _copy(self, path: str, status: os.stat_result, known: FileState | None) -> FileState | None:
        if known and known.matches(status):
            return known
        copy = self._copies.add(self._root / path)
        return FileState.of(status, copy) if copy else None
