"""These helpers read the user's own settings for an agent's CLI, to work out what it needs.

A project's settings are never read for that. An agent can create them, and could then choose which
secrets and hosts its next call gets. A broken file counts as empty, since the CLI reports it.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from treadle.agents.json_object import JsonObject

_STRING = rb'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(_STRING + rb"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + rb"|,(?=\s*[\]}])")
_SCRIPT_OR_TEXT = re.compile(r".+\.(?:(?:ba|z)?sh|py|[cm]?[jt]s|rb|pl|md)")
_OWN_FOLDERS = (".git", "bin", "hooks", "node_modules", "scripts", "worktrees")


def read(path: Path) -> bytes:
    """Return the file's content without a byte order mark, or nothing if it cannot be read."""
    try:
        return path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return b""


def parse_json(data: bytes) -> JsonObject:
    """Parse JSON that may have comments and trailing commas."""
    plain = _TRAILING_COMMA.sub(rb"\1", _COMMENT.sub(rb"\1", data))
    return JsonObject.parse(plain) or JsonObject(None)


def is_on(env: Mapping[str, str], name: str) -> bool:
    return env.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def additions(folder: Path, *suffixes: str) -> list[Path]:
    """Return the scripts, texts and working trees that the user keeps in a CLI's state folder.

    Settings may run or include any of them. A file whose name ends in one of `suffixes` counts too.
    """
    return [
        path
        for path in sorted(folder.glob("*") if os.access(folder, os.R_OK) else ())
        if path.name in _OWN_FOLDERS
        or _SCRIPT_OR_TEXT.fullmatch(path.name)
        or path.name.endswith(suffixes)
        or (os.path.isfile(path) and os.access(path, os.X_OK) and not path.suffix)
    ]


def unused(usual: Path, in_use: Path) -> list[Path]:
    """Return the CLI's usual folder if a variable names another, since it may hold a login too."""
    return [] if os.path.realpath(usual) == os.path.realpath(in_use) else [usual]


def inside(folder: Path, *names: str) -> list[Path]:
    return [folder / name for name in names]
