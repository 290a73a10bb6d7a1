"""This module stores the records from which a task is undone, or recovered after an interruption.

The records are too large or too private for the run's journal, so each is a msgpack file in
Treadle's own folder inside the git folder. A record lasts for one task, and names that task by its
baseline: the HEAD, the branch and the snapshot of the files with which it began.

The file names and the field names are a stored format: a run that an earlier release left
crashed is recovered from them. To rename a field, keep its stored name with `field(name=...)`.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from treadle.core.results import Baseline
from treadle.workspaces.files.disk import folders
from treadle.workspaces.files.file_stamps import FileStamp
from treadle.workspaces.git.user_refs import Refs
from treadle.workspaces.records.backups import FileState
from treadle.workspaces.records.git_settings import Contents
from treadle.workspaces.records.inventory import Inventory
from treadle.workspaces.records.nested import Edits


class TaskStart(Struct, dict=True):
    """This records how the working tree and the repository stood when a task began.

    Paths are bytes, because a file's name need not be valid text.
    """

    base: Baseline
    ignored: bytes = b""
    """This lists the ignored and private paths, each ended by NUL. A folder ends in a slash."""
    files: dict[bytes, FileState] = {}
    """This holds the exact state of each file of the baseline."""
    folders: dict[bytes, int] = {}
    """This holds the mode of each folder."""
    legacy_blobs: dict[bytes, str] = field(default_factory=dict, name="raw")
    """The first release wrote this in place of `files`: the blobs of the user's exact bytes."""
    inventory: Inventory = field(default_factory=Inventory)
    """This lists the files that no snapshot holds, such as the ignored ones."""
    watched: list[str] = []
    """These are the protected files and folders that no snapshot holds, such as the hooks."""
    stamps: dict[str, FileStamp] = field(default_factory=dict, name="seals")
    """This holds the stamp of each file in `watched`."""
    hooks_path: str = ""
    """This is the value of core.hooksPath in the repository's own configuration."""
    hooks_folder: str = ""
    settings: Contents = {}
    refs: Refs = {}
    gitlinks: list[bytes] = []
    """These are the submodules and other nested repositories that the baseline holds."""
    left_out: list[bytes] = []
    """These are the paths that git could not add to a snapshot."""
    add_errors: set[str] = field(default_factory=set, name="unaddable")
    """These are git's error messages about the paths in `left_out`."""
    nested_edits: dict[bytes, Edits] = {}
    """This holds the uncommitted files of each nested repository."""
    case_mismatches: list[bytes] = field(default_factory=list, name="misspelled")
    """These files already had a name in another letter case on the disk than in git."""
    began: float = 0
    began_ns: int = 0
    """This is `began` by the file system's clock, so it can be compared with a file's times."""

    @cached_property
    def _ignored(self) -> frozenset[str]:
        return frozenset(os.fsdecode(self.ignored).split("\0"))

    def ignored_paths(self) -> list[str]:
        return os.fsdecode(self.ignored).split("\0")[:-1]

    def was_ignored(self, path: str) -> bool:
        """Return whether the path, or a folder above it, was ignored or private."""
        return path in self._ignored or any(f"{name}/" in self._ignored for name in folders(path))

    def was_ignored_file_or_folder(self, path: str) -> bool:
        """Do as `was_ignored` does, for a path that may be a folder without its final slash."""
        return self.was_ignored(path) or self.was_ignored(f"{path}/")


class Interruption(Struct):
    """This records the tree as a run left it. Any later difference was made by the user."""

    base: Baseline
    tree: str
    index: tuple[int, int]
    """This is the modification time and the size of the user's index."""
    at_ns: int
    """By this time, all of the run's child processes had ended."""
    missing: list[bytes] = []
    """These are the ignored files that the task had deleted or moved by then."""
    damaged_refs: Refs = {}
    settings: Contents = {}


class SharedSetup(Struct):
    """This records the hooks, settings and refs that a run's worktrees share."""

    start: TaskStart = field(name="noted")
    """This is how they stood before the run's agents began."""
    interruption: Interruption | None = field(default=None, name="left")
    """This is how they stood when the run was killed, if it was."""


class CommitIntent(Struct):
    """This records that Treadle is about to commit."""

    base: Baseline
    wanted: dict[bytes, str]
    """This holds the blob that the commit should have at each path, or "" to remove the path."""


class Advance(Struct):
    """This records that the checked-out branch is about to move to a commit from a worktree."""

    ref: str
    old: str
    new: str
    kept: list[bytes] = []
    """These files stay on the disk, although the commit stops tracking them."""


class FirstGates(Struct):
    """This records that the gates are being tried in this tree, before a run's first task."""

    run_id: str


class EarlierChange(Struct, frozen=True):
    """A task that was not accepted has made, edited or deleted an ignored path."""

    tasks: frozenset[str]
    """These are the ids of the tasks that did so."""
    changed_ns: int
    """This is the ctime with which the path was left, or 0 if it was deleted."""
    is_new: bool = False
    """The path is known not to have existed before."""
    original: FileState | None = None
    """Treadle has a copy of the file from before. It has none of an installed file."""
    checksum: int | None = None
    """An installed file had this checksum before."""
    manifests: int | None = None
    """A whole package was added, although the manifests with this checksum do not ask for it."""


class EarlierChanges(Struct):
    """Unlike the other records, this one outlasts a task's baseline."""

    paths: dict[bytes, EarlierChange] = {}


Record = TypeVar(
    "Record",
    TaskStart,
    Interruption,
    CommitIntent,
    Advance,
    SharedSetup,
    FirstGates,
    EarlierChanges,
)

_FILE_NAMES: dict[type[Struct], str] = {
    TaskStart: "memo",
    Interruption: "interruption",
    CommitIntent: "intent",
    Advance: "advance",
    SharedSetup: "sharedsetup",
    FirstGates: "firstgates",
    EarlierChanges: "earlierchanges",
}


def save(folder: Path, record: Record) -> None:
    """Write the record, in place of any earlier one of its kind."""
    # The write need not be atomic: no baseline in the journal refers to a half-written record.
    # The old file is removed first, because ext4 flushes a truncated file at once, which is slow.
    discard(folder, type(record))
    (folder / _FILE_NAMES[type(record)]).write_bytes(msgspec.msgpack.encode(record))


def load(folder: Path, kind: type[Record]) -> Record | None:
    """Return the record of this kind, or None if it is missing or half-written."""
    try:
        return msgspec.msgpack.decode((folder / _FILE_NAMES[kind]).read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def discard(folder: Path, kind: type[Record]) -> None:
    (folder / _FILE_NAMES[kind]).unlink(missing_ok=True)
