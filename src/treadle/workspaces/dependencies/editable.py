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


def import_folders(root: Path, env: Mapping[str, str], named: Iterable[Path]) -> list[Path]:
    """Return the folders below `root` that Python would import from, relative to `root`.

    The gates name the paths in `named`, which may be environments or their programs.
    """
    on_python_path = map(Path, env.get("PYTHONPATH", "").split(os.pathsep))
    prefixes = sorted({root / ".venv", root / "venv", *other_prefixes(env, named)})
    candidates = (*on_python_path, *(path for prefix in prefixes for path in folders_of(prefix)))
    resolved = (path.resolve() for path in candidates if path.is_absolute())
    inside = (path.relative_to(root) for path in resolved if path.is_relative_to(root))
    return list(dict.fromkeys(inside))


def imports_from(prefix: Path, root: Path) -> bool:
    """Return whether an editable install of the environment `prefix` leads into `root`."""
    paths = (*_listed_folders(prefix), *_mapped_packages(prefix))
    return any(path.resolve().is_relative_to(root) for path in paths)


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
    yield from _listed_folders(prefix)
    yield from (package.parent for package in _mapped_packages(prefix))


def _listed_folders(prefix: Path) -> Iterator[Path]:
    for text in _read_installed(prefix, "*.pth"):
        yield from filter(Path.is_absolute, map(Path, text.splitlines()))


def _mapped_packages(prefix: Path) -> Iterator[Path]:
    """Yield the packages that setuptools' finders name: MAPPING = {'app': '/project/src/app'}."""
    for text in _read_installed(prefix, "__editable__*finder.py"):
        if mapping := re.search(r"^MAPPING\b.*", text, re.M):
            yield from map(Path, re.findall(r": '(/[^']+)'", mapping[0]))


def _read_installed(prefix: Path, pattern: str) -> Iterator[str]:
    """Yield the text of each matching file in the environment's site-packages."""
    # Unlike Path.glob, this raises no error for a folder that cannot be searched.
    for name in glob.glob(f"lib/python*/*-packages/{pattern}", root_dir=prefix):
        with suppress(OSError):
            yield (prefix / name).read_text(errors="replace")
