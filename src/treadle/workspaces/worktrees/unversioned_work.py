"""This module saves a worktree's work that no commit can hold, before the worktree is reset.

Such work consists of ignored files, and of new or changed nested repositories. In the user's own
tree it would simply stay, but a worktree is reused or removed. So the work is copied to a backup
folder, and a note tells the user where that is. `base` is the state in which the task began.
"""

import os
from pathlib import Path

from treadle.core.results import Baseline
from treadle.core.text import join_names
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.snapshots import GITLINK
from treadle.workspaces.in_place import leftovers
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records import nested
from treadle.workspaces.records.backups import Backup

MAX_BUILT_FILES = 20
"""A build's output is saved only if it has so few files that an agent may have written them."""


def save(checkout: Checkout, base: Baseline) -> tuple[list[str], list[str]]:
    """Copy the unversioned work into a backup, and add a note that says so.

    Return the ignored files that were saved, and the build output that was not.
    """
    root = checkout.repo.root
    repositories = _repositories_to_save(checkout, base)
    written = written_files(checkout, base)
    build_output = _build_output(root, written)
    ignored = [path for path in written if path not in build_output]
    backup = Backup(checkout.repo)
    for path in dict.fromkeys((*repositories, *ignored)):
        if disk.is_folder(root / path):
            nested.save(root, path, backup)
        elif os.path.islink(root / path) or os.access(root / path, os.R_OK):
            backup.copy(path)
    if backup.paths:
        checkout.notes.append(
            f"the task wrote {join_names(backup.paths)} in its worktree, "
            "and no commit can hold that. "
            f"A copy is in {backup.folder}."
        )
    return ignored, sorted(build_output)


def _repositories_to_save(checkout: Checkout, base: Baseline) -> list[str]:
    """Return the nested repositories that hold work, and whatever else git could not add."""
    root, start, tree = checkout.repo.root, checkout.start_of(base), checkout.snapshots.tree
    added = leftovers.new_repositories(checkout, base, tree)
    submodules = [path for path in added if (root / path / ".git").is_file()]
    return [
        *(path for path in added if path not in submodules),
        *unpublished_submodules(checkout, base, tree),
        *leftovers.edited_repositories(checkout, start, submodules),
        *leftovers.newly_left_out(checkout, start),
    ]


def _build_output(root: Path, paths: list[str]) -> set[str]:
    compiled = {path for path in paths if byproducts.is_compiled(root, path)}
    built = {path for path in paths if byproducts.is_built(root, path)}
    if len(built) > MAX_BUILT_FILES:
        return compiled | built
    return compiled


def unpublished_submodules(checkout: Checkout, base: Baseline, tree: str) -> list[str]:
    """Return the submodules that `tree` moves to a commit that only this worktree has."""
    unpublished = []
    for path, (_, new) in checkout.snapshots.diff(base.tree, tree).items():
        if new is None or new.mode != GITLINK:
            continue
        folder = checkout.repo.root / path
        if nested.is_checked_out(folder) and not nested.is_published(folder, new.oid):
            unpublished.append(path)
    return unpublished


def written_files(checkout: Checkout, base: Baseline) -> list[str]:
    """Return the ignored files that were written during the task, except caches and packages."""
    root, start = checkout.repo.root, checkout.start_of(base)
    ignored = byproducts.files_worth_keeping(root, checkout.snapshots.status().ignored)
    written = []
    for path in sorted(set(ignored)):
        status = disk.status(root / path)
        if status is None or status.st_ctime_ns < start.began_ns:
            continue
        # A file that Treadle has put back has its former modification time.
        original = start.inventory.copied.get(os.fsencode(path))
        if original is None or original.modified_ns != status.st_mtime_ns:
            written.append(path)
    return written
