"""Keeping the user's ignored and private files out of git, wherever a task moves or copies them."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from treadle.core.text import some
from treadle.workspaces import disk, moved_files, secret_copies
from treadle.workspaces.backups import Backup
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.task_state import Memo


class _Exposed(NamedTuple):
    """The paths that git would add now, although it must not."""

    moved: dict[str, str]
    """The former path of each file or folder, by its present one."""
    copied: dict[str, str]
    """The path of each original, by that of its copy."""
    no_longer_ignored: list[str]
    """The private files and the repositories whose rule in .gitignore the task has removed."""


def take_snapshot(checkout: Checkout, noted: Memo) -> None:
    """Take a snapshot without any file that the task has exposed."""
    _withhold(checkout, _find(checkout, noted))
    checkout.snapshots.take()


def undo(checkout: Checkout, noted: Memo, until_ns: int | None = None) -> list[str]:
    """Undo the moves and copies, but none made after `until_ns`. Returns the violations."""
    root, backup, found = checkout.repo.root, Backup(checkout.repo), _find(checkout, noted)
    _withhold(checkout, found)
    origins = {
        path: origin
        for path, origin in (found.moved | found.copied).items()
        if not disk.changed_after(root / path, until_ns)
    }
    if not origins:
        return []
    for path, origin in origins.items():
        if path in found.moved:
            moved_files.move_back(root, noted, path, origin, backup)
        else:
            backup.move(path)
            disk.remove_empty_folders(root, path, noted.folders)
    take_snapshot(checkout, noted)
    changes = checkout.snapshots.diff(noted.base.tree, checkout.snapshots.tree)
    if overwritten := {path: changes[path].old for path in origins if path in changes}:
        checkout.write(noted.base, overwritten)
    acts = [
        f"{'moved' if path in found.moved else 'copied'} {origin} to {path}"
        for path, origin in origins.items()
    ]
    saved = f" (see {backup.folder})" if backup.paths else ""
    return [
        f"it {some(acts)}, where git would commit it. That was undone{saved}. An ignored or "
        "private file may only go to a path that git ignores"
    ]


def _withhold(checkout: Checkout, found: _Exposed) -> None:
    checkout.snapshots.exclude_temporarily([*found.moved, *found.copied, *found.no_longer_ignored])


def _find(checkout: Checkout, noted: Memo) -> _Exposed:
    checkout.snapshots.exclude_temporarily(())
    if noted.inventory.is_empty():
        return _Exposed({}, {}, [])
    listed = checkout.snapshots.run("ls-files", "-moz", "--exclude-standard").fields
    paths = [path.rstrip("/") for path in listed if not noted.was_ignored(path)]
    moved = _moved(checkout, noted, paths)
    others = [path for path in paths if not moved.keys() & {path, *disk.folders(path)}]
    copied = secret_copies.among(checkout, noted, others)
    unignored = list(filter(noted.was_ignored, listed))
    repositories = [path for path in unignored if path.endswith("/")]
    return _Exposed(moved, copied, [*repositories, *checkout.unversioned.private_among(unignored)])


def _moved(checkout: Checkout, noted: Memo, paths: Iterable[str]) -> dict[str, str]:
    """Return the origin of each of `paths`, or of the folder above it, that was ignored before."""
    replaced = moved_files.replaced(checkout.repo.root, noted.inventory.copied)
    names = (*checkout.unversioned.displaced(noted), *replaced)
    ignored = [name for name in names if noted.was_ignored_file_or_folder(os.fsdecode(name))]
    origins = moved_files.MoveDetector(checkout.repo.root, noted.inventory, ignored)
    found: dict[str, str] = {}
    for path in paths if ignored else ():
        for name in (*disk.folders(path), path):
            if name in found:
                break
            if (origin := origins.of(name)) and origin not in found.values():
                found[name] = origin
                break
    return found
