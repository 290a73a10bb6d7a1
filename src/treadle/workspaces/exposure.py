"""Keeping the user's ignored and private files out of git, wherever a task moves or copies them."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from treadle.core.text import some
from treadle.system.secrets import sets_a_secret
from treadle.workspaces import disk, moved_files
from treadle.workspaces.backups import Backup
from treadle.workspaces.memo import Memo
from treadle.workspaces.site import Site

SHORTEST_SECRET = 7
"""A file of fewer bytes may have the same content as another by chance."""
MOST_ADDED = 4096
"""A copy of a secret file is recognised with up to so many bytes added to it."""


class _Secret(NamedTuple):
    size: int
    blob: str


class _Exposed(NamedTuple):
    """The paths that git would add now, although it must not. Two kinds come with their origins."""

    moved: dict[str, str]
    copied: dict[str, str]
    no_longer_ignored: list[str]
    """The private files and the repositories whose rule in .gitignore the task has removed."""


def take_snapshot(site: Site, noted: Memo) -> None:
    """Take a snapshot without any file that the task has exposed."""
    _withhold(site, _find(site, noted))
    site.snapshots.take()


def undo(site: Site, noted: Memo, until_ns: int | None = None) -> list[str]:
    """Undo the moves and copies, but none made after `until_ns`. Returns the violations."""
    root, backup, found = site.repo.root, Backup(site.repo), _find(site, noted)
    _withhold(site, found)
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
    take_snapshot(site, noted)
    changes = site.snapshots.diff(noted.base.tree, site.snapshots.tree)
    if overwritten := {path: changes[path].old for path in origins if path in changes}:
        site.write(noted.base, overwritten)
    moves = some([f"{origin} to {path}" for path, origin in origins.items()])
    saved = f" (see {backup.folder})" if backup.paths else ""
    return [
        f"it moved or copied the ignored or private {moves}, where git would commit it. That was "
        f"undone{saved}. Such a file may only go to a path that git ignores"
    ]


def _withhold(site: Site, found: _Exposed) -> None:
    site.snapshots.withhold([*found.moved, *found.copied, *found.no_longer_ignored])


def _find(site: Site, noted: Memo) -> _Exposed:
    site.snapshots.withhold(())
    if noted.inventory.is_empty():
        return _Exposed({}, {}, [])
    listed = site.snapshots.run("ls-files", "-moz", "--exclude-standard").fields
    paths = [path.rstrip("/") for path in listed if not noted.was_ignored(path)]
    moved = _moved(site, noted, paths)
    others = [path for path in paths if not moved.keys() & {path, *disk.folders(path)}]
    copied = _copied(site.repo.root, others, _secrets(site, noted) if others else {})
    unignored = list(filter(noted.was_ignored, listed))
    repositories = [path for path in unignored if path.endswith("/")]
    return _Exposed(moved, copied, [*repositories, *site.surroundings.private_among(unignored)])


def _moved(site: Site, noted: Memo, paths: Iterable[str]) -> dict[str, str]:
    """Return the origin of each of `paths`, or of the folder above it, that was ignored before."""
    names = site.surroundings.displaced(noted)
    ignored = [name for name in names if noted.was_ignored_file_or_folder(os.fsdecode(name))]
    origins = moved_files.Origins(site.repo.root, noted.inventory, ignored)
    found: dict[str, str] = {}
    for path in paths if ignored else ():
        for name in (*disk.folders(path), path):
            if name in found:
                break
            if (origin := origins.of(name)) and origin not in found.values():
                found[name] = origin
                break
    return found


def _copied(root: Path, paths: Iterable[str], secrets: Mapping[_Secret, str]) -> dict[str, str]:
    found = {}
    for path in paths if secrets else ():
        status = disk.status(root / path)
        size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
        for secret, origin in secrets.items():
            if 0 <= size - secret.size <= MOST_ADDED and disk.starts_with(root / path, *secret):
                found[path] = origin
    return found


def _secrets(site: Site, noted: Memo) -> dict[_Secret, str]:
    """Return the ignored files that are private, and the `.env` files that set a secret.

    One that has the same content as a file of the baseline is no secret.
    """
    readers, copies, found = site.repo.readers_of_objects(), site.copies, {}
    for name, state in noted.inventory.copied.items():
        path = os.fsdecode(name)
        is_env = os.path.basename(path).startswith(".env")
        if not (state.copy and (is_env or readers & ~state.mode) and noted.was_ignored(path)):
            continue
        if stat.S_ISREG(state.mode):
            content, secret = copies.path(state.copy), _Secret(state.size, state.copy)
        elif (content := (site.repo.root / path).resolve()).is_file():
            secret = _Secret(content.stat().st_size, copies.name_of(content))
        else:
            continue
        if secret.size >= SHORTEST_SECRET and (readers & ~state.mode or sets_a_secret(content)):
            found[secret] = path
    public = {state.blob for state in noted.files.values()} if found else set()
    return {secret: path for secret, path in found.items() if secret.blob not in public}
