"""Finding where a task has moved or copied the files of the inventory.

A file or folder that is moved keeps its inode, its size and its time of modification.
"""

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import FileState
from treadle.workspaces.inventory import Inventory
from treadle.workspaces.memo import Memo
from treadle.workspaces.writing import make_folders


def _identity(state: FileState) -> tuple[int, int, int]:
    return state.inode, state.size, state.modified_ns


class _Origins:
    def __init__(self, states: Mapping[bytes, FileState]) -> None:
        self._paths = {_identity(state): os.fsdecode(name) for name, state in states.items()}

    def of(self, file: Path) -> str:
        """Return the path that this file or folder had before, or nothing if it is another."""
        status = disk.status(file)
        return self._paths.get(_identity(FileState.of(status)), "") if status else ""


def find_uncopied(root: Path, inventory: Inventory, missing: Iterable[bytes]) -> dict[str, str]:
    """Return the new path of each missing, uncopied file or folder that is still in the tree."""
    wanted = {name: inventory.uncopied[name] for name in missing if name in inventory.uncopied}
    origins, found = _Origins(wanted), {}
    for folder, subfolders, files in os.walk(root) if wanted else ():
        here = Path(folder).relative_to(root)
        for name in (*subfolders, *files):
            if origin := origins.of(root / here / name):
                found[origin] = str(here / name)
        subfolders[:] = [
            name
            for name in subfolders
            if str(here / name) not in (".git", *found.values())
            and not byproducts.is_installed(root, f"{here / name}/")
        ]
    return found


def move_back(root: Path, noted: Memo, missing: Iterable[bytes]) -> list[str]:
    """Return the missing, uncopied files that are elsewhere to their places. Returns notes."""
    notes = []
    for origin, path in find_uncopied(root, noted.inventory, missing).items():
        if not disk.blocking_parent(root, origin):
            make_folders(root, origin, noted.folders)
            (root / path).rename(root / origin)
            disk.remove_empty_folders(root, path, noted.folders)
            notes.append(f"Treadle moved {path} back to {origin}.")
    return notes


def exposed(
    root: Path, noted: Memo, untracked: Collection[str], secrets: Mapping[str, str]
) -> dict[str, str]:
    """Return the `untracked` paths that hold one of the user's ignored files, each with its origin.

    Any such file counts if it was moved there. The `secrets`, given by their blob ids, also count
    if they were copied. For a folder that was moved whole, only the folder is returned.
    """
    inventory = noted.inventory
    files = {name: s for name, s in inventory.copied.items() if not stat.S_ISDIR(s.mode)}
    origins = _Origins(files | inventory.uncopied)
    sizes = {inventory.copied[os.fsencode(origin)].size for origin in secrets.values()}
    found: dict[str, str] = {}
    for path in dict.fromkeys(name for p in untracked for name in (*disk.folders(p), p)):
        if noted.was_ignored(path) or noted.was_ignored(f"{path}/"):
            continue
        if found.keys() & disk.folders(path):
            continue
        origin, status = origins.of(root / path), disk.status(root / path)
        if not origin and status and status.st_size in sizes:
            origin = secrets.get(disk.id_of(root / path, len(noted.base.tree)), "")
        if origin and (noted.was_ignored(origin) or noted.was_ignored(f"{origin}/")):
            found[path] = origin
    return found
