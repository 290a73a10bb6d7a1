"""This module finds a project's installed dependencies among its ignored paths."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from treadle.workspaces.files import byproducts, disk

Kind = Literal["node", "python", "vendor"]
KINDS: tuple[Kind, ...] = ("node", "python", "vendor")

MAX_ENTRIES = 50_000
"""Only this many other ignored paths are listed, the shallowest first."""
_MAX_FOLDER_ENTRIES = 10_000
_VENDOR = re.compile(r"(?:^|/)vendor(?:/[^/]+)?$")  # Bundler installs into vendor/bundle.


@dataclass
class IgnoredFiles:
    """These are the ignored paths on which a gate could depend. None ends in a slash."""

    installed: dict[str, Kind] = field(default_factory=dict)
    """These folders hold installed dependencies."""
    others: dict[str, os.stat_result] = field(default_factory=dict)
    """These are the other files, links and folders. A folder comes before what it holds."""


def list_ignored(root: Path, ignored: Iterable[str], skip: Callable[[str], bool]) -> IgnoredFiles:
    """List what is at and below the `ignored` paths, except for what tools leave behind."""
    tops = [path.rstrip("/") for path in ignored]
    found = IgnoredFiles(installed_folders(root, tops))
    queue = deque(top for top in tops if found.installed.keys().isdisjoint(disk.folders(f"{top}/")))
    while queue:
        path = queue.popleft()
        status = disk.status(os.fsencode(f"{root}/{path}"))
        if status is None or skip(path):
            continue
        if disk.is_file_or_link(status):
            if not byproducts.is_left_by_tools(root, path):
                found.others[path] = status
        elif kind := _kind(root, path):
            found.installed[path] = kind
        elif disk.is_folder(root / path) and not byproducts.is_left_by_tools(root, f"{path}/"):
            found.others[path] = status
            limit = min(_MAX_FOLDER_ENTRIES, MAX_ENTRIES - len(found.others) - len(queue))
            queue += (f"{path}/{name}" for name in _names_in(root / path, max(limit, 0)))
    return found


def installed_folders(root: Path, ignored: Iterable[str]) -> dict[str, Kind]:
    """Return the folders of dependencies that `ignored` names, without looking inside others."""
    # If a virtual environment has its own .gitignore, git lists its contents instead of itself.
    paths = {path.rstrip("/").removesuffix("/pyvenv.cfg") for path in ignored}
    return {path: kind for path in sorted(paths) if (kind := _kind(root, path))}


def _kind(root: Path, path: str) -> Kind | None:
    folder = f"{root}/{path}"
    if not os.path.isdir(folder):
        return None
    if os.path.basename(path) == "node_modules":
        return "node"
    if os.path.exists(f"{folder}/pyvenv.cfg"):
        return "python"
    return "vendor" if _VENDOR.search(path) and not byproducts.is_disposable(path) else None


def _names_in(folder: Path, limit: int) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in islice(entries, limit) if entry.name != ".git")
    except OSError:
        return []
