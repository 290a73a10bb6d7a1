"""Saving what an agent leaves in a worktree outside git's sight, before the worktree goes."""

import os

from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.workspaces import byproducts, disk, leftovers, nested
from treadle.workspaces.backups import Backup
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.snapshots import GITLINK

MOST_BUILT_FILES = 20
"""A build's output is saved only if it has so few files that an agent may have written them."""


def save(checkout: Checkout, base: Baseline) -> tuple[list[str], list[str]]:
    """Copy it into a backup, and say so in the notes.

    Returns the ignored files that were saved, and the output of a build, which was not.
    """
    root, noted, tree = checkout.repo.root, checkout.start_of(base), checkout.snapshots.tree
    added = leftovers.new_repositories(checkout, base, tree)
    published = [path for path in added if (root / path / ".git").is_file()]
    others = [
        *(path for path in added if path not in published),
        *unpublished(checkout, base, tree),
        *leftovers.edited_repositories(checkout, noted, published),
        *leftovers.newly_left_out(checkout, noted),
    ]
    backup, ignored = Backup(checkout.repo), written_files(checkout, base)
    dropped = {path for path in ignored if byproducts.is_compiled(root, path)}
    built = {path for path in ignored if byproducts.is_built(root, path)}
    if len(built) > MOST_BUILT_FILES:
        dropped |= built
    ignored = [path for path in ignored if path not in dropped]
    for path in dict.fromkeys((*others, *ignored)):
        if disk.is_folder(root / path):
            nested.save(root, path, backup)
        elif os.path.islink(root / path) or os.access(root / path, os.R_OK):
            backup.copy(path)
    if backup.paths:
        checkout.notes.append(
            f"no commit can hold {some(backup.paths)}, which it wrote in its worktree. "
            f"A copy is in {backup.folder}."
        )
    return ignored, sorted(dropped)


def unpublished(checkout: Checkout, base: Baseline, tree: str) -> list[str]:
    """Return the submodules that `tree` moves to a commit that only this worktree has."""
    found = []
    for path, (_, new) in checkout.snapshots.diff(base.tree, tree).items():
        folder = checkout.repo.root / path
        is_submodule = new is not None and new.mode == GITLINK and nested.is_checked_out(folder)
        if new and is_submodule and not nested.is_published(folder, new.oid):
            found.append(path)
    return found


def written_files(checkout: Checkout, base: Baseline) -> list[str]:
    """Return the ignored files that were written during the task, but for caches and packages."""
    noted, written = checkout.start_of(base), []
    ignored = byproducts.files_worth_keeping(
        checkout.repo.root, checkout.snapshots.survey().ignored
    )
    for path in sorted(set(ignored)):
        status = disk.status(checkout.repo.root / path)
        was = noted.inventory.copied.get(os.fsencode(path))
        put_back = status and was and was.modified_ns == status.st_mtime_ns
        if status and status.st_ctime_ns >= noted.began_ns and not put_back:
            written.append(path)
    return written
