"""What a task changed: its commit, else its shelf, else its files after its latest step."""

from pathlib import Path
from typing import Literal, NamedTuple

from treadle.core.errors import TreadleError
from treadle.core.text import printable
from treadle.monitor.records import Diff
from treadle.workspaces.git.repository import Repository

MOST_CHARACTERS = 300_000
MOST_LINES = 5000
_ELSEWHERE = "This change is not in the repository on this machine."


class Change(NamedTuple):
    root: Path
    managed: bool
    commit: str | None
    shelf: str | None
    trees: tuple[str, str] | None


def read(change: Change) -> Diff:
    if not change.managed:
        return Diff(None, note="This run leaves git alone, so it records no diff.")
    ends: dict[Literal["commit", "shelf", "tree"], tuple[str, str]] = {}
    if change.commit:
        ends["commit"] = (f"{change.commit}^", change.commit)
    if change.shelf:
        ends["shelf"] = (f"{change.shelf}^", change.shelf)
    if change.trees and change.trees[0] != change.trees[1]:
        ends["tree"] = change.trees
    if not ends:
        return Diff(None, note="No change is recorded. One is taken when a step ends.")
    try:
        repo = Repository.find(change.root)
    except (TreadleError, OSError):
        return Diff(None, note=_ELSEWHERE)
    try:
        for of, (old, new) in ends.items():
            before, after = repo.git.resolve(old), repo.git.resolve(new)
            if after and (before or of == "commit"):  # A first commit has no parent.
                whole = repo.patch(before or repo.empty_tree, after)
                shown = "\n".join(whole[:MOST_CHARACTERS].split("\n")[:MOST_LINES])
                return Diff(of, printable(shown), cut=shown != whole)
    except TreadleError:
        pass  # The commit is here, and its files are not.
    finally:
        repo.git.close()
    return Diff(None, note=_ELSEWHERE)
