"""This module finds the Python environments that gates may use, and their editable installs."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_PROGRAMS = ("python", "python3", "pytest")
"""The environments that provide these programs on PATH count as active."""
_NESTED_PREFIXES = ("versions/*", "installs/python/*", "local")
"""Below a prefix, pyenv keeps its Pythons in the first of these, and asdf and mise in the second.
Debian's pip installs into the third."""


def active_prefixes(env: Mapping[str, str]) -> set[Path]:
    """Return the environments whose programs are on PATH."""
    programs = (shutil.which(name, path=env.get("PATH")) for name in _PROGRAMS)
    return {Path(path).parent.parent for path in programs if path}


def is_installed_from(root: Path, env: Mapping[str, str], named: Iterable[Path]) -> bool:
    """Return whether one of the environments has an editable install that leads into `root`.

    The gates name the paths in `named`, which may be environments or their programs.
    """
    prefixes = {root / ".venv", root / "venv", *other_prefixes(env, named)}
    return any(imports_from(prefix, root) for prefix in prefixes)


def imports_from(prefix: Path, root: Path) -> bool:
    """Return whether an editable install of the environment `prefix` leads into `root`."""
    return any(folder.resolve().is_relative_to(root) for folder in folders_of(prefix))


def other_prefixes(env: Mapping[str, str], named: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield each folder that may be a Python environment of a gate, without running a program."""
    for prefix in active_prefixes(env):
        yield prefix
        yield from (path for pattern in _NESTED_PREFIXES for path in prefix.glob(pattern))
    for path in named:
        yield path
        yield from (folder.parent for folder in (path, path.parent) if folder.name == "bin")
    home = Path(env.get("HOME", "/"))
    yield Path(env.get("PYTHONUSERBASE") or home / ".local")
    with suppress(OSError):  # `conda run` needs no activation.
        listed = (home / ".conda/environments.txt").read_bytes()
        yield from map(Path, os.fsdecode(listed).splitlines())


def folders_of(prefix: Path) -> Iterator[Path]:
    """Yield the folders that the editable installs of one environment import from."""
    # Unlike Path.glob, this raises no error for a folder that cannot be searched.
    for name in glob.glob("lib/python*/*-packages", root_dir=prefix):
        with suppress(OSError):
            yield from filter(Path.is_absolute, _editable_folders(prefix / name))


def _editable_folders(site_packages: Path) -> Iterator[Path]:
    for file in site_packages.glob("*.pth"):
        yield from map(Path, file.read_text(errors="replace").splitlines())
    # A setuptools finder names each package, which may be the project's own folder:
    # MAPPING = {'app': '/project/src/app'}
    for file in site_packages.glob("__editable__*finder.py"):
        if mapping := re.search(r"^MAPPING\b.*", file.read_text(errors="replace"), re.M):
            for package in map(Path, re.findall(r": '([^']+)'", mapping[0])):
                yield from (package, package.parent)
