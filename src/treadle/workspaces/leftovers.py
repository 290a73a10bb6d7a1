"""What a task leaves in the tree that no commit or shelf can hold."""

import os
import stat
from collections.abc import Iterable

from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.system.git import Git
from treadle.workspaces import disk, nested
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.snapshots import GITLINK
from treadle.workspaces.task_state import Memo
from treadle.workspaces.writing import make_folders


def new_repositories(checkout: Checkout, base: Baseline, tree: str) -> list[str]:
    """Return the nested repositories that `tree` adds, whether or not they are submodules."""
    changes = checkout.snapshots.diff(base.tree, tree)
    return [
        path
        for path, (old, new) in changes.items()
        if new and new.mode == GITLINK and not (old and old.mode == GITLINK)
    ]


def newly_left_out(checkout: Checkout, noted: Memo) -> list[str]:
    """Return the new paths that git could not add to the latest snapshot."""
    if not checkout.snapshots.unaddable - noted.unaddable:
        return []
    return [
        path for path in checkout.snapshots.left_out() if os.fsencode(path) not in noted.left_out
    ]


def edited_repositories(checkout: Checkout, noted: Memo, new: list[str]) -> dict[str, list[str]]:
    """Return the nested repositories in which the task has changed files, with those files."""
    repositories = [*map(os.fsdecode, (*noted.gitlinks, *noted.left_out)), *new]
    now, edited = nested.uncommitted(checkout.repo.root, repositories).edits, {}
    for name in sorted(now.keys() | noted.nested_edits.keys()):
        differing = now.get(name, {}).items() ^ noted.nested_edits.get(name, {}).items()
        if differing:
            edited[os.fsdecode(name)] = sorted({os.fsdecode(file) for file, _ in differing})
    return edited


def commit_obstacles(checkout: Checkout, base: Baseline, tree: str) -> list[str]:
    """Return why a commit of `tree` would not hold the task's whole change, if it would not."""
    noted, added = checkout.start_of(base), new_repositories(checkout, base, tree)
    found = [
        f"git cannot add a file ({line})" for line in checkout.snapshots.unaddable - noted.unaddable
    ]
    declared = _declared_submodules(checkout) if added else []
    strays = [path for path in added if path not in declared]
    found += [f"{path} is a repository of its own, which no commit can hold" for path in strays]
    submodules = [path for path in added if path in declared]
    for path, files in edited_repositories(checkout, noted, submodules).items():
        was_removed = not nested.is_checked_out(checkout.repo.root / path)
        if not (was_removed and os.fsencode(path) in noted.nested_edits):
            kind = "submodule" if path in _declared_submodules(checkout) else "nested repository"
            found.append(
                f"it changed {some(files)} in the {kind} {path}, "
                "whose files no commit here can hold"
            )
    return found


def _declared_submodules(checkout: Checkout) -> list[str]:
    asked = ("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    # It fails where there is no such file or key, and then no repository passes for a submodule.
    return [row.partition("\n")[2] for row in checkout.repo.git.run(*asked, check=False).fields]


def clear(checkout: Checkout, base: Baseline, until_ns: int | None = None) -> None:
    """Finish rolling a task back, and name what stays. Changes after `until_ns` are the user's."""
    root, noted = checkout.repo.root, checkout.start_of(base)

    def by_the_task(paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not disk.changed_after(root / path, until_ns)]

    checkout.restore_exact_files(
        base, by_the_task(checkout.originals.altered(noted.files, noted.files))
    )
    checkout.move_to_backup(noted, by_the_task(newly_left_out(checkout, noted)))
    if edited := list(edited_repositories(checkout, noted, [])):
        checkout.notes.append(
            f"the files in the repository {some(edited)} were changed, and stay so."
        )
    for path in map(os.fsdecode, noted.gitlinks):
        if nested.is_checked_out(root / path):
            _name_moved_head(checkout, base, path)


def restore_folders(checkout: Checkout, base: Baseline, until_ns: int | None = None) -> None:
    """Bring back empty folders and the modes of all, which git does not know.

    Changes after `until_ns` are the user's.
    """
    root, noted = checkout.repo.root, checkout.start_of(base)
    modes = {os.fsdecode(name): mode for name, mode in noted.folders.items()}
    modes = {name: m for name, m in modes.items() if not disk.changed_after(root / name, until_ns)}
    for folder, mode in modes.items():
        now = disk.status(root / folder)
        if now and stat.S_ISDIR(now.st_mode) and stat.S_IMODE(now.st_mode) != mode:
            (root / folder).chmod(mode)
        elif not (now or noted.was_ignored(f"{folder}/") or disk.blocking_parent(root, folder)):
            make_folders(root, f"{folder}/", noted.folders)


def _name_moved_head(checkout: Checkout, base: Baseline, path: str) -> None:
    listed = checkout.repo.git.run("--literal-pathspecs", "ls-tree", base.tree, "--", path).text
    was = listed.split()[2] if listed else ""
    now = (
        Git(checkout.repo.root / path).run("rev-parse", "-q", "--verify", "HEAD", check=False).text
    )
    if was and now != was:
        checkout.notes.append(
            f"the repository {path} was moved to another commit, and stays there. "
            f"To go back: git -C {path} checkout {was[:10]}"
        )
