"""The user's files that no snapshot holds: ignored ones, and those in nested repositories.

Small ones are copied at the start of a task, and put back if it deletes them. The rest are only
listed, so that the report can name them.
"""

import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec import Struct

from treadle.core.text import some
from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import Backup, Copies, FileState
from treadle.workspaces.repository import Repository
from treadle.workspaces.writing import make_folders

LARGEST_FILE = 5 << 20
MOST_BYTES = 100 << 20
MOST_FILES = 5000
MOST_IN_A_FOLDER = 1000
SMALL_FOLDER = 100
"""A folder with more entries may be a running program's, such as a database's. A file that
leaves it is saved, but not put back."""


class Inventory(Struct):
    """Paths are bytes, as a file's name need not be text."""

    copied: dict[bytes, FileState] = {}
    """The files, links and folders that can be put back, each after the folder that holds it."""
    uncopied: list[bytes] = []
    large_folders: list[bytes] = []
    private: list[bytes] = []
    """The untracked files that are kept out of snapshots, because others may not read them."""
    roots: list[bytes] = []
    """The files and folders from which it was made."""

    def forget(self, name: bytes) -> None:
        if not self.copied.pop(name, None):
            self.uncopied.remove(name)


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


class IgnoredFiles:
    def __init__(self, repo: Repository, copies: Copies, own: OwnFiles) -> None:
        self._repo = repo
        self._root = repo.root
        self._copies = copies
        self._own = own
        self._reported: set[tuple[bytes, str]] = set()
        """What has been said of which path in this run, so that it is said once."""

    def record(self, roots: Iterable[str], private: Sequence[str], earlier: Inventory) -> Inventory:
        """Copy what is cheap to copy of `roots`, shallow files first, and all of `private`."""
        required, tops = set(private), [root.rstrip("/") for root in roots]
        found = Inventory(
            private=list(map(os.fsencode, private)), roots=list(map(os.fsencode, tops))
        )
        left = deque((path, path) for path in dict.fromkeys((*private, *tops)))
        room, sizes = MOST_BYTES, Counter[str]()
        while left:
            path, top = left.popleft()
            name, status = os.fsencode(path), disk.status(self._root / path)
            if status is None or not (path in required or self._matters(path)):
                continue
            count = len(found.copied) + len(found.uncopied)
            if stat.S_ISDIR(status.st_mode):
                inside, complete = self._list(path, MOST_FILES - count - len(left))
                left += ((inner, top) for inner in inside)
                sizes[top] += len(inside)
                state = FileState.of(status) if complete else None
            elif not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                continue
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
                found.uncopied.append(name)
        found.large_folders = [os.fsencode(top) for top, n in sizes.items() if n > SMALL_FOLDER]
        return found

    def _matters(self, path: str) -> bool:
        return not (self._own.is_state(self._root / path) or byproducts.is_disposable(path))

    def _list(self, folder: str, room: int) -> tuple[list[str], bool]:
        """Return what is worth copying from the folder, and whether that is all of it."""
        in_git = ".git" in folder.split("/")
        made = byproducts.is_installed(self._root, f"{folder}/") or byproducts.is_built(
            f"{folder}/"
        )
        most = min(room, MOST_IN_A_FOLDER)
        if most <= 0 or (made and not in_git):
            return [], False
        try:
            with os.scandir(self._root / folder) as entries:
                names = [entry.name for entry in islice(entries, most + 1)]
        except OSError:
            return [], False
        return [f"{folder}/{name}" for name in sorted(names)], len(names) <= most

    def _copy(self, path: str, status: os.stat_result, known: FileState | None) -> FileState | None:
        if known and known.matches(status):
            return known
        copy = self._copies.add(self._root / path)
        return FileState.of(status, copy) if copy else None

    def missing(self, inventory: Inventory, spared: Collection[str] = ()) -> list[bytes]:
        """Return what has been deleted, apart from the contents of the `spared` folders."""
        root = bytes(self._root) + b"/"
        names = (*inventory.copied, *inventory.uncopied)
        gone = [os.fsdecode(name) for name in names if not os.path.lexists(root + name)]
        return [os.fsencode(path) for path in gone if not self._was_meant_to_go(path, spared)]

    def _was_meant_to_go(self, path: str, spared: Collection[str]) -> bool:
        for folder in (*disk.folders(path), path):
            # git removes files of its own all the time.
            in_use = folder.endswith("/.git") and os.path.lexists(self._root / folder)
            if in_use or folder in spared:
                return True
        if not self._own.includes(path):
            return False
        # Marking a task may move its file to another of the backlog's folders.
        backlog = next(filter(self._own.includes_folder, disk.folders(path)), None)
        return backlog is not None and any(
            file.name == os.path.basename(path) for file in disk.files_in(self._root / backlog)
        )

    def restore(
        self, inventory: Inventory, names: Collection[bytes], folders: Mapping[bytes, int]
    ) -> list[str]:
        """Put back the deleted `names`, where that can be done. Returns notes for the report."""
        backup, restored, lost = Backup(self._repo), [], []
        large = map(os.fsdecode, inventory.large_folders)
        in_use = {folder for folder in large if any((self._root / folder).glob("*"))}
        for name in names:
            path, state = os.fsdecode(name), inventory.copied.get(name)
            busy = in_use.intersection(disk.folders(path)) and ".git" not in path.split("/")
            if state and not busy and not disk.blocking_parent(self._root, path):
                make_folders(self._root, path, folders)
                self._put(self._root / path, state)
                restored.append(path)
            elif self._is_news(name, "gone"):
                if state:
                    self._put(backup.place(path), state)
                else:
                    lost.append(path)
        # A folder that lacks some of its files is not called restored.
        incomplete = {folder for path in lost for folder in disk.folders(path)}
        restored = [path for path in restored if path not in incomplete]
        notes = []
        if restored:
            notes.append(
                f"it deleted {_outermost(restored)}, which git does not track. "
                "Treadle put that back."
            )
        if backup.paths:
            notes.append(
                f"it deleted {_outermost(backup.paths)}, which git does not track. "
                f"That was not put back, and a copy is in {backup.folder}."
            )
        if lost:
            notes.append(
                f"it deleted {_outermost(lost)}, which git does not track. That is lost: Treadle "
                "keeps no copy of large files, build output or installed packages."
            )
        return notes

    def _is_news(self, name: bytes, fact: str) -> bool:
        news = (name, fact) not in self._reported
        self._reported.add((name, fact))
        return news

    def _put(self, target: Path, state: FileState) -> None:
        if stat.S_ISDIR(state.mode):
            target.mkdir(0o700, exist_ok=True)
            target.chmod(stat.S_IMODE(state.mode) | stat.S_IRWXU)
        else:
            disk.install(target, self._copies.path(state.copy), state.mode)
            os.utime(target, ns=(state.modified_ns, state.modified_ns), follow_symlinks=False)

    def _changed(self, inventory: Inventory, names: Iterable[bytes]) -> list[bytes]:
        """Return those of `names` that are still there, with other content."""
        changed = []
        for name in names:
            was, file = inventory.copied.get(name), self._root / os.fsdecode(name)
            status = disk.status(file)
            if not (was and was.copy and status) or was.matches(status):
                continue
            if self._copies.name_of(file) != was.copy:
                changed.append(name)
        return changed

    def restore_private(self, inventory: Inventory, until_ns: int | None = None) -> list[str]:
        """Undo changes to the private files, but none made after `until_ns`. Returns violations."""
        backup = Backup(self._repo)
        for name in self._changed(inventory, inventory.private):
            path = os.fsdecode(name)
            in_time = until_ns is None or disk.changed_ns(self._root / path) <= until_ns
            if in_time and not disk.blocking_parent(self._root, path):
                backup.move(path)
                self._put(self._root / path, inventory.copied[name])
        if not backup.paths:
            return []
        return [
            f"it changed your private, untracked {some(backup.paths)}, which was put back "
            f"(its version is in {backup.folder})"
        ]

    def save_overwritten(
        self, inventory: Inventory, spared: Collection[str], until_ns: int | None
    ) -> list[str]:
        """Save the user's version of each file that has been written over. Returns notes.

        The new version stays, as it may be the user's own edit or what the task asked for.
        """
        backup = Backup(self._repo)
        for name in self._changed(inventory, inventory.copied):
            path, was = os.fsdecode(name), inventory.copied[name]
            if "/.git/" in path or path.endswith(".log") or self._own.includes(path):
                continue
            is_later = until_ns is not None and disk.changed_ns(self._root / path) > until_ns
            if is_later or any(folder in spared for folder in disk.folders(path)):
                continue
            if not self._was_added_to(path, was) and self._is_news(name, "overwritten"):
                self._put(backup.place(path), was)
        if not backup.paths:
            return []
        return [
            f"it overwrote {some(backup.paths)}, which git does not track. "
            f"The earlier version is in {backup.folder}."
        ]

    def _was_added_to(self, path: str, was: FileState) -> bool:
        file = self._root / path
        if not (file.is_file() and os.access(file, os.R_OK)):
            return False
        with file.open("rb") as stream:
            return disk.blob_id(stream.read(was.size), len(was.copy)) == was.copy


def _outermost(paths: Sequence[str]) -> str:
    """Name the paths, without those inside a folder that is named."""
    named = set(paths)
    return some([path for path in paths if not named.intersection(disk.folders(path))], 10)
