"""This module makes a second virtual environment that has the packages of an existing one."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from treadle.workspaces.dependencies.relocation import Relocation, entries_in

_MAX_COPIED_BYTES = 1 << 16
_CODE = (".py", ".pyc", ".pyi", ".so", ".h")
# These files name the environment itself, or the project that is installed in it as editable.
_NAMES_FOLDERS = re.compile(
    r"""pyvenv\.cfg | bin/[^/]+
      | .*/site-packages/(?: [^/]+\.(?:pth|egg-link) | _[^/]*editable[^/]*\.py
                           | [^/]+\.dist-info/direct_url\.json )""",
    re.VERBOSE,
)


def names_folders(file: os.DirEntry[str], path: str) -> bool:
    """Return whether a copy of the file at `path` in the environment needs new paths in it."""
    if path.endswith(".dist-info/RECORD"):
        # Poetry lists an editable install's files by their full paths, and an installer deletes
        # whatever is listed.
        return b"\n/" in b"\n" + Path(file).read_bytes()
    return bool(_NAMES_FOLDERS.fullmatch(path))


def is_cache(folder: str) -> bool:
    """The bytecode of an editable install's finder has the old paths in it, so it is left out."""
    return folder.endswith("site-packages/__pycache__")


def is_interpreter(link: os.DirEntry[str]) -> bool:
    return link.name.startswith("python") and os.path.isabs(os.readlink(link))


def mirror(source: str, target: str, relocation: Relocation, folder: str = "") -> None:
    """Make real folders, with a link to each file of code. `folder` is for the recursion."""
    os.mkdir(f"{target}/{folder}")
    for entry in entries_in(f"{source}/{folder}"):
        path = folder + entry.name
        copy = f"{target}/{path}"
        with suppress(PermissionError):  # The gate could not read it either.
            if entry.is_symlink():
                _copy_link(entry, copy, relocation)
            elif entry.is_dir():
                if not is_cache(path):
                    mirror(source, target, relocation, f"{path}/")
            elif not entry.is_file():
                continue
            elif names_folders(entry, path):
                relocation.copy_script(entry.path, copy)
            elif entry.name.endswith(_CODE) or entry.stat().st_size > _MAX_COPIED_BYTES:
                os.symlink(entry.path, copy)
            else:
                # A web framework refuses to serve a file that is a link out of its folder.
                shutil.copy2(entry.path, copy)


def _copy_link(entry: os.DirEntry[str], copy: str, relocation: Relocation) -> None:
    if is_interpreter(entry):
        os.symlink(os.readlink(entry), copy)  # The interpreter stays, wherever it is installed.
    else:
        relocation.copy_link(entry.path, copy)
