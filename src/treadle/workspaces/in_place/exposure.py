"""This module keeps ignored and private files out of git, wherever a task moves or copies them.

A file is exposed if git would add it now although it must not, as after `mv .env settings`. Even
a snapshot would put its content among git's objects, so it is found before a snapshot is taken.

A private file is an untracked one that fewer people can read than can read git's objects. `start`
is the record of the task's beginning, and its inventory lists the ignored and private files. After
an interruption, `until_ns` is the time at which the run ended, and a later change is the user's.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from treadle.core.text import join_names
from treadle.workspaces.files import disk
from treadle.workspaces.in_place import secret_copies
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records.backups import Backup
from treadle.workspaces.records.task_state import TaskStart
from treadle.workspaces.restore import moved_files


class _Exposed(NamedTuple):
    moved: dict[str, str]
    """This maps the present path of each moved file or folder to its former path."""
    copied: dict[str, str]
    """This maps the path of each copy to the path of its original."""
    no_longer_ignored: list[str]
    """These are the private files and the repositories whose ignore rule the task has removed."""


def take_snapshot(checkout: Checkout, start: TaskStart) -> None:
    """Take a snapshot without any file that the task has exposed."""
    _exclude_exposed(checkout, start)
    checkout.snapshots.take()


def undo(checkout: Checkout, start: TaskStart, until_ns: int | None = None) -> list[str]:
    """Undo the moves and copies, but none made after `until_ns`, and return the violations."""
    root = checkout.repo.root
    exposed = _exclude_exposed(checkout, start)
    origins = {
        path: origin
        for path, origin in (exposed.moved | exposed.copied).items()
        if not disk.changed_after(root / path, until_ns)
    }
    if not origins:
        return []
    backup = Backup(checkout.repo)
    actions = []
    for path, origin in origins.items():
        if path in exposed.moved:
            moved_files.move_back(root, start, path, origin, backup)
            actions.append(f"{origin} was moved to {path}")
        else:
            backup.move(path)
            disk.remove_empty_folders(root, path, start.folders)
            actions.append(f"{origin} was copied to {path}")
    # A move or a copy may have overwritten a file of the baseline, which is missing now.
    take_snapshot(checkout, start)
    changes = checkout.snapshots.diff(start.base.tree, checkout.snapshots.tree)
    if overwritten := {path: changes[path].old for path in origins if path in changes}:
        checkout.write(start.base, overwritten)
    saved = f" (see {backup.folder})" if backup.paths else ""
    return [
        f"{join_names(actions)}, where git would commit it. That was undone{saved}. An ignored or "
        "private file may only go to a path that git ignores"
    ]


def _exclude_exposed(checkout: Checkout, start: TaskStart) -> _Exposed:
    """Find the exposed paths, keep them out of the next snapshots, and return them."""
    checkout.snapshots.exclude_temporarily(())
    exposed = _find(checkout, start)
    paths = [*exposed.moved, *exposed.copied, *exposed.no_longer_ignored]
    checkout.snapshots.exclude_temporarily(paths)
    return exposed


def _find(checkout: Checkout, start: TaskStart) -> _Exposed:
    if start.inventory.is_empty():
        return _Exposed({}, {}, [])
    # These are the modified (-m) and the untracked (-o) files. A repository ends in a slash.
    to_be_added = checkout.snapshots.run("ls-files", "-moz", "--exclude-standard").fields
    paths = [path.rstrip("/") for path in to_be_added if not start.was_ignored(path)]
    moved = _find_moved(checkout, start, paths)
    # A file in a moved folder goes back with the folder, so it is not examined as a copy.
    others = [path for path in paths if not moved.keys() & {path, *disk.folders(path)}]
    copied = secret_copies.find_copies(checkout, start, others)
    unignored = list(filter(start.was_ignored, to_be_added))
    repositories = [path for path in unignored if path.endswith("/")]
    return _Exposed(moved, copied, [*repositories, *checkout.unversioned.private_among(unignored)])


def _find_moved(checkout: Checkout, start: TaskStart, paths: Iterable[str]) -> dict[str, str]:
    """Map each of `paths`, or a folder above it, to the ignored path that it was moved from."""
    replaced = moved_files.replaced(checkout.repo.root, start.inventory.copied)
    names = (*checkout.unversioned.displaced(start), *replaced)
    ignored = [name for name in names if start.was_ignored_file_or_folder(os.fsdecode(name))]
    if not ignored:
        return {}
    detector = moved_files.MoveDetector(checkout.repo.root, start.inventory, ignored)
    origins: dict[str, str] = {}
    for path in paths:
        for candidate in (*disk.folders(path), path):
            if candidate in origins:
                break
            origin = detector.origin_of(candidate)
            if origin and origin not in origins.values():
                origins[candidate] = origin
                break
    return origins
