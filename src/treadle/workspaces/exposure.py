"""Keeping the user's ignored and private files out of git, wherever a task moves or copies them."""

import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.core.text import some
from treadle.system.secrets import Secrets, sets_a_secret, variables_in
from treadle.workspaces import disk, moved_files
from treadle.workspaces.backups import Backup
from treadle.workspaces.memo import Memo
from treadle.workspaces.site import Site

SHORTEST_SECRET = 7
"""A file of fewer bytes may have the same content as another by chance."""
LARGEST_ENV_FILE = 1 << 16
MOST_ADDED = 4096
"""A copy of a secret file is recognised with up to so many bytes added to it."""


class _Secret(NamedTuple):
    size: int
    blob: str


class _Exposed(NamedTuple):
    """The paths that git would add now, although it must not."""

    moved: dict[str, str]
    """The former path of each file or folder, by its present one."""
    copied: dict[str, str]
    """The path of each original, by that of its copy."""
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
    acts = [
        f"{'moved' if path in found.moved else 'copied'} {origin} to {path}"
        for path, origin in origins.items()
    ]
    saved = f" (see {backup.folder})" if backup.paths else ""
    return [
        f"it {some(acts)}, where git would commit it. That was undone{saved}. An ignored or "
        "private file may only go to a path that git ignores"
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
    copied = _copied(site, noted, others) | _rewritten(site, noted, others)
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


def _copied(site: Site, noted: Memo, paths: Sequence[str]) -> dict[str, str]:
    """Return those of `paths` that start with the content of a secret file, with that file."""
    root, secrets, found = site.repo.root, _secrets(site, noted) if paths else {}, {}
    for path in paths if secrets else ():
        status = disk.status(root / path)
        size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
        for secret, origin in secrets.items():
            is_copy = 0 <= size - secret.size <= MOST_ADDED and disk.starts_with(
                root / path, *secret
            )
            if is_copy and not _is_in_an_example(site, noted, secret):
                found[path] = origin
    return found


def _rewritten(site: Site, noted: Memo, paths: Sequence[str]) -> dict[str, str]:
    """Return the new files that hold a secret of an `.env` file that has gone, with that file."""
    root, found = site.repo.root, {}
    new = [p for p in paths if os.fsencode(p) not in noted.files and _is_small_file(root / p)]
    for name in site.surroundings.missing(noted) if new else ():
        origin, state = os.fsdecode(name), noted.inventory.copied.get(name)
        if state and stat.S_ISREG(state.mode) and _is_env_file(origin):
            if _is_in_an_example(site, noted, _Secret(state.size, state.copy)):
                continue
            secrets = Secrets(variables_in(site.copies.path(state.copy)))
            for path in new:
                if secrets.found_in((root / path).read_text(errors="replace")):
                    found[path] = origin
    return found


def _is_small_file(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= LARGEST_ENV_FILE


def _is_env_file(path: str) -> bool:
    return os.path.basename(path).startswith(".env")


def _is_in_an_example(site: Site, noted: Memo, secret: _Secret) -> bool:
    """Return whether a file of the baseline, such as `.env.example`, starts with this content."""
    for name, state in noted.files.items():
        if state.blob == secret.blob:
            return True
        if b"env" in os.path.basename(name) and secret.size < state.size <= LARGEST_ENV_FILE:
            start = site.repo.read_blob(state.blob)[: secret.size]
            if disk.blob_id(start, len(secret.blob)) == secret.blob:
                return True
    return False


def _secrets(site: Site, noted: Memo) -> dict[_Secret, str]:
    """Return the ignored files that are private, and the `.env` files that set a secret."""
    readers, copies, found = site.repo.readers_of_objects(), site.copies, {}
    for name, state in noted.inventory.copied.items():
        path = os.fsdecode(name)
        is_private = readers & ~state.mode
        if not (state.copy and (is_private or _is_env_file(path)) and noted.was_ignored(path)):
            continue
        if stat.S_ISREG(state.mode):
            content, secret = copies.path(state.copy), _Secret(state.size, state.copy)
        elif (content := (site.repo.root / path).resolve()).is_file():
            if os.fsencode(os.path.relpath(content, site.repo.root)) in noted.files:
                continue
            secret = _Secret(content.stat().st_size, copies.name_of(content))
        else:
            continue
        if secret.size >= SHORTEST_SECRET and (is_private or sets_a_secret(content)):
            found[secret] = path
    return found
