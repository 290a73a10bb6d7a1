"""This module picks up changes that an agent has made only in git's index, and that no file shows.

Examples are `git rm --cached`, a new commit for a submodule that is not checked out, and
`git update-index --chmod`.

The task's commit is made from a snapshot of the files, and the user's index is put back as it was.
So these changes would be lost if they were not added to the snapshot.
"""

import os

from treadle.core.results import Baseline
from treadle.system.git import Entry
from treadle.workspaces.git.snapshots import GITLINK, skip_worktree_paths
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records import nested


def add_to_snapshot(checkout: Checkout, base: Baseline) -> None:
    """Add such changes to the latest snapshot. Call this before the user's index is restored."""
    repo, snapshots, index = checkout.repo, checkout.snapshots, checkout.user_index
    if index.is_unchanged():
        return
    _restore_newly_sparse(checkout, base)
    before = index.staged_at_start(base.head)
    staged = {
        path: entry
        for path, entry in index.differences(None, base.head).items()
        if path not in before or before[path] != entry
    }
    entries: dict[str, Entry | None] = dict.fromkeys(_no_longer_tracked(checkout, staged))
    for path, entry in staged.items():
        if entry is None:
            continue
        if entry.mode == GITLINK:
            if (repo.root / path).is_dir() and not nested.is_checked_out(repo.root / path):
                entries[path] = entry
        elif _is_file(entry) and not repo.tracks_modes:
            # With core.fileMode off, the index is the only place where a mode can change.
            current = snapshots.entries().get(path)
            if current and _is_file(current):
                entries[path] = Entry(entry.mode, current.oid)
    snapshots.amend(entries)


def _is_file(entry: Entry) -> bool:
    """Return whether the entry is a regular file, whose mode in git is 100644 or 100755."""
    return entry.mode.startswith("100")


def _no_longer_tracked(checkout: Checkout, staged: dict[str, Entry | None]) -> list[str]:
    """Return the files that were removed with `git rm --cached`, and that git now ignores."""
    root = checkout.repo.root
    removed = {path for path, entry in staged.items() if not entry and os.path.lexists(root / path)}
    if not removed:
        return []
    return sorted(removed.intersection(checkout.snapshots.ignored_entries()))


def _restore_newly_sparse(checkout: Checkout, base: Baseline) -> None:
    """Restore the files that left the disk only because the agent narrowed the sparse checkout."""
    git = checkout.repo.git
    changes = checkout.snapshots.diff(base.tree, checkout.snapshots.tree)
    deleted = {path for path, change in changes.items() if change.new is None}
    if not deleted:
        return
    rows_now = git.run("ls-files", "-vz").fields
    rows_before = git.run("ls-files", "-vz", index=checkout.user_index.saved).fields
    newly_sparse = skip_worktree_paths(rows_now) - skip_worktree_paths(rows_before)
    if paths := deleted & newly_sparse:
        checkout.write(base, {path: changes[path].old for path in paths})
