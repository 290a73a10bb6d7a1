"""This module finds the folders of the user's tree that Python imports from, wherever it is run.

After `pip install -e`, the tests in another copy of the project would import the user's code. The
caller prevents that by putting the copy's own folders first on PYTHONPATH.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

PROGRAMS = ("python", "python3", "pytest")
"""The environments that provide these programs on PATH count as active."""


def import_folders(root: Path) -> list[Path]:
    """Return the folders below `root` that Python would import from, relative to `root`."""
    on_python_path = map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    candidates = (*on_python_path, *_installed_folders(root))
    resolved = (path.resolve() for path in candidates if path.is_absolute())
    inside = (path.relative_to(root) for path in resolved if path.is_relative_to(root))
    return list(dict.fromkeys(inside))


def python_path(root: Path, folders: Iterable[Path], inherited: str | None) -> str:
    """Return a PYTHONPATH that starts with these folders below `root`."""
    paths = [str(root / folder) for folder in folders]
    return os.pathsep.join([*paths, inherited] if inherited else paths)


def _installed_folders(root: Path) -> Iterator[Path]:
    """Yield the editable installs of the project's virtual environments, and of those on PATH."""
    programs = filter(None, map(shutil.which, PROGRAMS))
    prefixes = {root / ".venv", root / "venv", *(Path(path).parent.parent for path in programs)}
    for prefix in sorted(prefixes):
        yield from folders_of(prefix)


def folders_of(prefix: Path) -> Iterator[Path]:
    """Yield the folders that the editable installs of one environment import from."""
    for site_packages in prefix.glob("lib/python*/site-packages"):
        with suppress(OSError):
            yield from filter(Path.is_absolute, _editable_folders(site_packages))


def _editable_folders(site_packages: Path) -> Iterator[Path]:
    for file in site_packages.glob("*.pth"):
        yield from map(Path, file.read_text(errors="replace").splitlines())
    # A setuptools finder names each package, whose parent is the folder to import from:
    # MAPPING = {'app': '/project/src/app'}
    for file in site_packages.glob("__editable__*finder.py"):
        if mapping := re.search(r"^MAPPING\b.*", file.read_text(errors="replace"), re.M):
            for package in re.findall(r": '([^']+)'", mapping[0]):
                yield Path(package).parent
