"""This module finds the folders of the user's tree that Python imports from, wherever it is run.

After `pip install -e`, the tests in a worktree would import the user's code instead of the
task's. The caller prevents that by putting the worktree's own folders first on PYTHONPATH.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def import_folders(root: Path) -> list[Path]:
    """Return the folders below `root` that Python would import from, relative to `root`."""
    on_python_path = map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    candidates = (*on_python_path, *_installed_folders(root))
    resolved = (path.resolve() for path in candidates if path.is_absolute())
    inside = (path.relative_to(root) for path in resolved if path.is_relative_to(root))
    return list(dict.fromkeys(inside))


def _installed_folders(root: Path) -> Iterator[Path]:
    """Yield the editable installs of the project's virtual environments, and of those on PATH."""
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    prefixes = {root / ".venv", root / "venv", *(Path(path).parent.parent for path in programs)}
    for prefix in sorted(prefixes):
        for site_packages in prefix.glob("lib/python*/site-packages"):
            with suppress(OSError):
                yield from _editable_folders(site_packages)


def _editable_folders(site_packages: Path) -> Iterator[Path]:
    for file in site_packages.glob("*.pth"):
        yield from map(Path, file.read_text(errors="replace").splitlines())
    # A setuptools finder names each package, whose parent is the folder to import from:
    # MAPPING = {'app': '/project/src/app'}
    for file in site_packages.glob("__editable__*finder.py"):
        if mapping := re.search(r"^MAPPING\b.*", file.read_text(errors="replace"), re.M):
            for package in re.findall(r": '([^']+)'", mapping[0]):
                yield Path(package).parent
