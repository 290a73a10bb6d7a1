"""This module finds the folders of the user's tree that Python imports from, wherever it is run.

After `pip install -e`, the tests in another copy of the project would import the user's code. The
caller prevents that by putting the copy's own folders first on PYTHONPATH.
"""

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


def import_folders(root: Path, env: Mapping[str, str], named: Iterable[Path] = ()) -> list[Path]:
    """Return the folders below `root` that Python would import from, relative to `root`.

    The gates name the paths in `named`, which may be environments or their programs.
    """
    on_python_path = map(Path, env.get("PYTHONPATH", "").split(os.pathsep))
    prefixes = sorted({root / ".venv", root / "venv", *other_prefixes(env, named)})
    candidates = (*on_python_path, *(path for prefix in prefixes for path in folders_of(prefix)))
    resolved = (path.resolve() for path in candidates if path.is_absolute())
    inside = (path.relative_to(root) for path in resolved if path.is_relative_to(root))
    return list(dict.fromkeys(inside))


def python_path(root: Path, folders: Iterable[Path], inherited: str | None) -> str:
    """Return a PYTHONPATH that starts with these folders below `root`."""
    paths = [str(root / folder) for folder in folders]
    return os.pathsep.join([*paths, inherited] if inherited else paths)


def other_prefixes(env: Mapping[str, str], named: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield each folder that may be a Python environment of a gate, without running a program."""
    for prefix in active_prefixes(env):
        yield prefix
        yield from (path for pattern in _NESTED_PREFIXES for path in prefix.glob(pattern))
    for path in named:
        yield path.parent.parent if path.parent.name == "bin" else path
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
    # A setuptools finder names each package, whose parent is the folder to import from:
    # MAPPING = {'app': '/project/src/app'}
    for file in site_packages.glob("__editable__*finder.py"):
        if mapping := re.search(r"^MAPPING\b.*", file.read_text(errors="replace"), re.M):
            for package in re.findall(r": '([^']+)'", mapping[0]):
                yield Path(package).parent
