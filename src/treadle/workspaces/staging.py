"""The changes that an agent can make only in git's index, and that the files do not show."""

import os

from treadle.core.events import Baseline
from treadle.system.git import Entry
from treadle.workspaces import nested
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.snapshots import GITLINK, signature


def add_to_snapshot(checkout: Checkout, base: Baseline) -> None:
    """Bring those changes into the latest snapshot, before the user's index is put back."""
    repo, snapshots, index = checkout.repo, checkout.snapshots, checkout.user_index
    if signature(index.path) == signature(index.saved):
        return
    _bring_back_sparse(checkout, base)
    before = index.differences(index.saved, base.head)
    staged = {
        path: entry
        for path, entry in index.differences(None, base.head).items()
        if path not in before or before[path] != entry
    }
    entries: dict[str, Entry | None] = dict.fromkeys(_no_longer_tracked(checkout, staged))
    for path, entry in staged.items():
        if entry and entry.mode == GITLINK:
            if (repo.root / path).is_dir() and not nested.is_checked_out(repo.root / path):
                entries[path] = entry
        elif entry and entry.mode.startswith("100") and not repo.tracks_modes:
            # `git update-index --chmod` is then the only way to change a mode.
            now = snapshots.entries().get(path)
            if now and now.mode.startswith("100"):
                entries[path] = Entry(entry.mode, now.oid)
    snapshots.amend(entries)


def _no_longer_tracked(checkout: Checkout, staged: dict[str, Entry | None]) -> list[str]:
    """Return the files that were removed with `git rm --cached`, and that git now ignores."""
    root = checkout.repo.root
    removed = [path for path, entry in staged.items() if not entry and os.path.lexists(root / path)]
    if not removed:
        return []
    ignored = checkout.snapshots.run("ls-files", "-ciz", "--exclude-standard").fields
    return sorted(set(removed).intersection(ignored))


def _bring_back_sparse(checkout: Checkout, base: Baseline) -> None:
    """A file that left the disk because the agent narrowed the sparse checkout was not deleted."""
    changes = checkout.snapshots.diff(base.tree, checkout.snapshots.tree)
    if deleted := {path for path, change in changes.items() if change.new is None}:
        rows = checkout.repo.git.run("ls-files", "-vz").fields
        skipped = deleted.intersection(row[2:] for row in rows if row[0] in "Ss")
        saved = checkout.repo.git.run("ls-files", "-vz", index=checkout.user_index.saved).fields
        skipped -= {row[2:] for row in saved if row[0] in "Ss"}
        if skipped:
            checkout.write(base, {path: changes[path].old for path in skipped})
