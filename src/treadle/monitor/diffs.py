"""This module finds the diff of a task for the dashboard.

It shows the task's commit, or else its shelf, or else its files after its latest step.
"""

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
    """This lists the places where a task's change may be found."""

    root: Path
    managed: bool
    """The run records its changes with git."""
    commit: str | None
    shelf: str | None
    trees: tuple[str, str] | None
    """These are the task's baseline and its latest snapshot."""


def read(change: Change) -> Diff:
    """Return the start of the diff, or a note that says why there is none."""
    if not change.managed:
        return Diff(None, note="This run leaves git alone, so it records no diff.")
    ranges: dict[Literal["commit", "shelf", "tree"], tuple[str, str]] = {}
    if change.commit:
        ranges["commit"] = (f"{change.commit}^", change.commit)
    if change.shelf:
        ranges["shelf"] = (f"{change.shelf}^", change.shelf)
    if change.trees and change.trees[0] != change.trees[1]:
        ranges["tree"] = change.trees
    if not ranges:
        return Diff(None, note="No change is recorded. Treadle records one when a step ends.")
    try:
        repo = Repository.find(change.root)
    except (TreadleError, OSError):
        return Diff(None, note=_ELSEWHERE)
    try:
        for origin, (old, new) in ranges.items():
            before, after = repo.git.resolve(old), repo.git.resolve(new)
            if after and (before or origin == "commit"):  # A first commit has no parent.
                whole = repo.patch(before or repo.empty_tree, after)
                shown = "\n".join(whole[:MOST_CHARACTERS].split("\n")[:MOST_LINES])
                return Diff(origin, printable(shown), cut=shown != whole)
    except TreadleError:
        pass  # The repository has the commit, but not its files.
    finally:
        repo.git.close()
    return Diff(None, note=_ELSEWHERE)
