"""What a workspace notes at the start of a task and when a run is interrupted.

These are local facts, too bulky or too private for the journal. They last for one task.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from treadle.core.events import Baseline
from treadle.workspaces.backups import FileState
from treadle.workspaces.disk import folders
from treadle.workspaces.file_stamps import FileStamp
from treadle.workspaces.git_settings import Contents
from treadle.workspaces.inventory import Inventory
from treadle.workspaces.nested import Edits
from treadle.workspaces.user_refs import Refs


class Memo(Struct, dict=True):
    base: Baseline
    ignored: bytes = b""
    """NUL-separated; a folder ends in a slash. Bytes, as a file's name need not be text."""
    files: dict[bytes, FileState] = {}
    """The exact state of each file of the baseline."""
    folders: dict[bytes, int] = {}
    """The mode of each folder."""
    raw: dict[bytes, str] = {}
    """The first release wrote this in place of `files`: the blobs of the user's exact bytes."""
    inventory: Inventory = field(default_factory=Inventory)
    watched: list[str] = []
    seals: dict[str, FileStamp] = {}
    hooks_path: str = ""
    """The repository's own core.hooksPath."""
    hooks_folder: str = ""
    settings: Contents = {}
    refs: Refs = {}
    gitlinks: list[bytes] = []
    """The submodules and other nested repositories that the baseline holds."""
    left_out: list[bytes] = []
    """The paths that no snapshot could take."""
    unaddable: set[str] = set()
    nested_edits: dict[bytes, Edits] = {}
    misspelled: list[bytes] = []
    """The files whose names the disk already spelled in another case than git."""
    began: float = 0
    began_ns: int = 0
    """The same time by the file system's clock, which can be compared with a file's."""

    @cached_property
    def _ignored(self) -> frozenset[str]:
        return frozenset(os.fsdecode(self.ignored).split("\0"))

    def was_ignored(self, path: str) -> bool:
        return path in self._ignored or any(f"{name}/" in self._ignored for name in folders(path))

    def was_ignored_file_or_folder(self, path: str) -> bool:
        return self.was_ignored(path) or self.was_ignored(f"{path}/")


class Interruption(Struct):
    """The tree as the run left it. Whatever differs later is the user's doing."""

    base: Baseline
    tree: str
    index: tuple[int, int]
    at_ns: int
    """By this time, all of the run's children were gone."""
    missing: list[bytes] = []
    """The ignored files that the task had deleted or moved by then."""
    damaged_refs: Refs = {}
    settings: Contents = {}


class SharedSetup(Struct):
    """The hooks and settings that a run's worktrees share, as they stood before its agents."""

    noted: Memo
    left: Interruption | None = None
    """How they stood when the run was killed, if it was."""


class CommitIntent(Struct):
    """Treadle is about to commit: the blob wanted at each path, or nothing to remove it."""

    base: Baseline
    wanted: dict[bytes, str]


class Advance(Struct):
    """The checked-out branch is about to move to a commit that was made in a worktree."""

    ref: str
    old: str
    new: str
    kept: list[bytes] = []
    """The files that stay on the disk, although the commit stops tracking them."""


class FirstGates(Struct):
    """The gates are being tried in this tree, before the first task of a run."""

    run_id: str


Record = TypeVar("Record", Memo, Interruption, CommitIntent, Advance, SharedSetup, FirstGates)

_FILE_NAMES: dict[type[Struct], str] = {
    Memo: "memo",
    Interruption: "interruption",
    CommitIntent: "intent",
    Advance: "advance",
    SharedSetup: "sharedsetup",
    FirstGates: "firstgates",
}


def save(folder: Path, note: Record) -> None:
    # Not replaced atomically: a torn note is one that no journalled baseline refers to.
    discard(folder, type(note))  # ext4 writes a truncated file to the disk at once, which is slow.
    (folder / _FILE_NAMES[type(note)]).write_bytes(msgspec.msgpack.encode(note))


def load(folder: Path, kind: type[Record]) -> Record | None:
    try:
        return msgspec.msgpack.decode((folder / _FILE_NAMES[kind]).read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def discard(folder: Path, kind: type[Record]) -> None:
    (folder / _FILE_NAMES[kind]).unlink(missing_ok=True)
