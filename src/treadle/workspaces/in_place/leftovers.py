"""This module finds and clears up what a task leaves in the tree that no commit or shelf can hold.

That includes nested repositories and edits inside them, files that git cannot read, empty
folders, and permissions.

Such a leftover would be missing from the task's commit, or would stay behind when the task is
undone. A shelf is the ref that keeps an undone change. A gitlink is git's entry for a nested
repository, and holds only the id of its commit. `start` is the record of the task's beginning.
"""

import os
import stat
from collections.abc import Iterable

from treadle.core.results import Baseline
from treadle.core.text import join_names
from treadle.system.git import Git
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import is_gitlink
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records import nested
from treadle.workspaces.records.task_state import TaskStart


def new_repositories(checkout: Checkout, base: Baseline, tree: str) -> list[str]:
    """Return the nested repositories that `tree` adds, whether or not they are submodules."""
    changes = checkout.snapshots.diff(base.tree, tree)
    return [path for path, (old, new) in changes.items() if is_gitlink(new) and not is_gitlink(old)]


def newly_left_out(checkout: Checkout, start: TaskStart) -> list[str]:
    """Return the new paths that git could not add to the latest snapshot."""
    has_new_errors = bool(checkout.snapshots.add_errors - start.add_errors)
    if not has_new_errors:
        return []
    left_out = checkout.snapshots.left_out()
    return [path for path in left_out if os.fsencode(path) not in start.left_out]


def edited_repositories(
    checkout: Checkout, start: TaskStart, new: list[str]
) -> dict[str, list[str]]:
    """Map each nested repository in which the task has changed files to those files.

    The repositories that the task found are examined, and also the `new` ones.
    """
    repositories = [*map(os.fsdecode, (*start.gitlinks, *start.left_out)), *new]
    before = start.nested_edits
    after = nested.uncommitted(checkout.repo.root, repositories).edits
    edited = {}
    for name in sorted(after.keys() | before.keys()):
        # These files are listed on one side only, or with another size or time.
        differing = after.get(name, {}).items() ^ before.get(name, {}).items()
        if differing:
            edited[os.fsdecode(name)] = sorted({os.fsdecode(file) for file, _ in differing})
    return edited


def commit_obstacles(checkout: Checkout, base: Baseline, tree: str) -> list[str]:
    """Return the reasons why a commit of `tree` would lack part of the task's change."""
    start = checkout.start_of(base)
    new_errors = checkout.snapshots.add_errors - start.add_errors
    reasons = [f"git cannot add a file ({error})" for error in new_errors]
    added = new_repositories(checkout, base, tree)
    declared = _declared_submodules(checkout) if added else []
    new_submodules = []
    for path in added:
        if path in declared:
            new_submodules.append(path)
        else:
            reasons.append(f"{path} is a repository of its own, which no commit can hold")
    for path, files in edited_repositories(checkout, start, new_submodules).items():
        was_removed = not nested.is_checked_out(checkout.repo.root / path)
        if was_removed and os.fsencode(path) in start.nested_edits:
            continue  # The note on deleted files covers this.
        kind = "submodule" if path in _declared_submodules(checkout) else "nested repository"
        reasons.append(
            f"files were changed in the {kind} {path} ({join_names(files)}), "
            "and a commit of the outer repository cannot hold them"
        )
    return reasons


def _declared_submodules(checkout: Checkout) -> list[str]:
    args = ("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    # git fails if there is no such file or key, and then there are no submodules.
    return [row.partition("\n")[2] for row in checkout.repo.git.run(*args, check=False).fields]


def clear(checkout: Checkout, base: Baseline, until_ns: int | None = None) -> None:
    """Finish undoing a task, and report what stays. Changes after `until_ns` are the user's."""
    root, start = checkout.repo.root, checkout.start_of(base)

    def changed_by_task(paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not disk.changed_after(root / path, until_ns)]

    altered = checkout.originals.altered(start.files, start.files)
    checkout.restore_exact_files(base, changed_by_task(altered))
    checkout.move_to_backup(start, changed_by_task(newly_left_out(checkout, start)))
    if edited := list(edited_repositories(checkout, start, [])):
        checkout.notes.append(
            f"files in the repository {join_names(edited)} were changed, "
            "and Treadle did not undo that."
        )
    for path in map(os.fsdecode, start.gitlinks):
        if nested.is_checked_out(root / path):
            _report_moved_head(checkout, base, path)


def restore_folders(checkout: Checkout, base: Baseline, until_ns: int | None = None) -> None:
    """Restore empty folders and the modes of all folders, neither of which git records.

    Changes after `until_ns` are the user's.
    """
    root, start = checkout.repo.root, checkout.start_of(base)
    recorded = {os.fsdecode(name): mode for name, mode in start.folders.items()}
    # The folders are chosen first, because making one changes the time of its parent.
    folders = [folder for folder in recorded if not disk.changed_after(root / folder, until_ns)]
    for folder in folders:
        status = disk.status(root / folder)
        if status is None:
            if not (start.was_ignored(f"{folder}/") or disk.blocking_parent(root, folder)):
                disk.make_folders(root, f"{folder}/", start.folders)
        elif stat.S_ISDIR(status.st_mode) and stat.S_IMODE(status.st_mode) != recorded[folder]:
            (root / folder).chmod(recorded[folder])


def _report_moved_head(checkout: Checkout, base: Baseline, path: str) -> None:
    """Add a note if the nested repository at `path` is no longer at the baseline's commit."""
    row = checkout.repo.git.run("--literal-pathspecs", "ls-tree", base.tree, "--", path).text
    original = row.split()[2] if row else ""  # The row is a mode, a type, an id and a path.
    git = Git(checkout.repo.root / path)
    current = git.run("rev-parse", "-q", "--verify", "HEAD", check=False).text
    if original and current != original:
        checkout.notes.append(
            f"the repository {path} was moved to another commit, and Treadle left it there. "
            f"To go back, run: git -C {path} checkout {original[:10]}"
        )
