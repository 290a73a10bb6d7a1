"""Moving a change from one version of a file to another."""

from collections.abc import Collection, Mapping

from treadle.system.git import Change, Entry
from treadle.workspaces.disk import folders
from treadle.workspaces.repository import Repository

_REGULAR = ("100644", "100755")


class Conflict(Exception):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path


def replay(repo: Repository, path: str, change: Change, onto: Entry | None) -> Entry | None:
    """`change` made to `onto` instead of to `change.old`."""
    old, new = change
    if onto in (old, new):
        return new
    if old == new:
        return onto
    if not (old and new and onto and all(e.mode in _REGULAR for e in (old, new, onto))):
        raise Conflict(path)
    mode = onto.mode if new.mode == old.mode else new.mode
    if onto.oid == old.oid or new.oid == old.oid:
        return Entry(mode, new.oid if onto.oid == old.oid else onto.oid)
    files = [repo.private / f"merge-{side}" for side in ("onto", "old", "new")]
    for file, entry in zip(files, (onto, old, new), strict=True):
        file.write_bytes(repo.read_blob(entry.oid))
    merged = repo.git.run("merge-file", "-p", "-q", *map(str, files), check=False)
    for file in files:
        file.unlink()
    if merged.code:
        raise Conflict(path)
    stored = repo.git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=merged.data)
    return Entry(mode, stored.text)


def replay_all(
    repo: Repository, changes: Mapping[str, Change], differing: Mapping[str, Entry | None]
) -> dict[str, Entry | None]:
    """`changes` made to a tree that is their starting point but for the `differing` paths."""
    return {
        path: replay(repo, path, change, differing[path]) if path in differing else change.new
        for path, change in changes.items()
    }


def refuse_clashes(one: Collection[str], other: Collection[str]) -> None:
    """Raise Conflict where one side has a folder and the other has, or had, a file."""
    for ours, theirs in ((one, other), (other, one)):
        for path in ours if theirs else ():
            for name in folders(path):
                if name in theirs and name not in ours:
                    raise Conflict(name)
