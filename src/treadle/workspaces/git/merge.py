"""This module applies a change to another version of a file, by a three-way merge.

That is how a task's change is separated from the user's uncommitted edits to the same file, or is
moved onto another commit. The working tree is not touched. An `Entry` is a file's mode and blob id,
and None stands for no file. A `Change` is a pair of an old and a new entry.
"""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from treadle.system.git import Change, Entry
from treadle.workspaces.files.disk import folders
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import EXECUTABLE, REGULAR


class Conflict(Exception):
    """Two changes to `path` cannot be combined."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path


def replay(repo: Repository, path: str, change: Change, onto: Entry | None) -> Entry | None:
    """Return the result of applying `change` to `onto` instead of its old entry.

    Raise Conflict if the change does not apply.
    """
    old, new = change
    if onto in (old, new):
        return new
    if old == new:
        return onto
    # Both sides have changed the path. That can be merged only if all three are regular files.
    if old is None or new is None or onto is None:
        raise Conflict(path)
    if any(entry.mode not in (REGULAR, EXECUTABLE) for entry in (old, new, onto)):
        raise Conflict(path)
    mode = onto.mode if new.mode == old.mode else new.mode
    if onto.oid == old.oid:
        return Entry(mode, new.oid)
    if new.oid == old.oid:
        return Entry(mode, onto.oid)
    return Entry(mode, _merge_blobs(repo, path, onto.oid, old.oid, new.oid))


def _merge_blobs(repo: Repository, path: str, onto: str, old: str, new: str) -> str:
    """Merge the lines of three blobs, and return the result's id. Raise Conflict on failure."""
    with tempfile.TemporaryDirectory(dir=repo.private) as folder:
        files = [Path(folder, side) for side in ("onto", "old", "new")]
        for file, oid in zip(files, (onto, old, new), strict=True):
            file.write_bytes(repo.read_blob(oid))
        merged = repo.git.run("merge-file", "-p", "-q", *map(str, files), check=False)
    if merged.code:
        raise Conflict(path)
    return repo.git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=merged.data).text


def replay_all(
    repo: Repository, changes: Mapping[str, Change], differing: Mapping[str, Entry | None]
) -> dict[str, Entry | None]:
    """Apply `changes` to a tree that has the `differing` entries in place of their old ones.

    Return the new entry for each changed path, or raise Conflict.
    """
    return {
        path: replay(repo, path, change, differing[path]) if path in differing else change.new
        for path, change in changes.items()
    }


def refuse_clashes(one: Collection[str], other: Collection[str]) -> None:
    """Raise Conflict where one set of paths has a folder and the other has, or had, a file."""
    if not one or not other:
        return
    for ours, theirs in ((one, other), (other, one)):
        for path in ours:
            for folder in folders(path):
                if folder in theirs and folder not in ours:
                    raise Conflict(folder)
