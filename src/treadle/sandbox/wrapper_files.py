"""This module finds the files that a --sandbox-command names, such as its script or settings."""

import os
import re
import shlex
from pathlib import Path

_WORD = re.compile(r"""(?>"(?>\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\=;&|])+""")
"""This matches a word of a shell line, or each half of one such as `--settings=FILE`."""


def files_in(command: str, folder: Path) -> list[Path]:
    """Return the files that the command would name if it were typed in `folder`."""
    return [file for word in _WORD.findall(command) if (file := _file(word, folder))]


def with_full_paths(command: str, folder: Path) -> str:
    """Return the command in a form that finds the same files from any folder."""

    def full(word: re.Match[str]) -> str:
        file = _file(word[0], folder)
        return shlex.quote(str(file)) if file else word[0]

    return _WORD.sub(full, command)


def _file(word: str, folder: Path) -> Path | None:
    name = os.path.expanduser("".join(shlex.split(word)))
    # A bare word such as `docker` or `run` is not meant as the project's file of that name.
    looks_like_path = "/" in name or "." in name
    return folder / name if looks_like_path and os.path.isfile(folder / name) else None
