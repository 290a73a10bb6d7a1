"""This module finds the folders of the user's tree that Python imports from, wherever it is run.

After `pip install -e`, the tests in another copy of the project would import the user's code. The
caller prevents that by putting the copy's own folders first on PYTHONPATH.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_PROGRAMS = ("python", "python3", "pytest")
"""The environments that provide these programs on PATH count as active."""


def active_prefixes(env: Mapping[str, str]) -> set[Path]:
    """Return the environments whose programs are on PATH."""
    programs = (shutil.which(name, path=env.get("PATH")) for name in _PROGRAMS)
    return {Path(path).parent.parent for path in programs if path}


def import_folders(root: Path, env: Mapping[str, str]) -> list[Path]:
    """Return the folders below `root` that Python would import from, relative to `root`."""
    on_python_path = map(Path, env.get("PYTHONPATH", "").split(os.pathsep))
    candidates = (*on_python_path, *_installed_folders(root, env))
    resolved = (path.resolve() for path in candidates if path.is_absolute())
    inside = (path.relative_to(root) for path in resolved if path.is_relative_to(root))
    return list(dict.fromkeys(inside))


def python_path(root: Path, folders: Iterable[Path], inherited: str | None) -> str:
    """Return a PYTHONPATH that starts with these folders below `root`."""
    paths = [str(root / folder) for folder in folders]
    return os.pathsep.join([*paths, inherited] if inherited else paths)


def _installed_folders(root: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """Yield the editable installs of the project's virtual environments, and of those on PATH."""
    for prefix in sorted({root / ".venv", root / "venv", *active_prefixes(env)}):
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
