"""This module works out from a failed command's output what the sandbox has refused it.

The kernel does not say what it refuses, so the paths in error messages are compared with the
process's mounts.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from treadle.core.records import Refusal
from treadle.sandbox.mounts import real
from treadle.sandbox.view import View
from treadle.system.confinement import Access

MOST_LINES = 200
_CANNOT_WRITE = re.compile(r"(?i)read-?only file ?system|\bEROFS\b|resource busy|\bEBUSY\b")
_CANNOT_READ = re.compile(
    r"(?i)no such file|\bENOENT\b|not found|not exist|not accessible|can(?:not|'t) (?:open|connect)"
    r"|connection refused|\bECONNREFUSED\b"
)
_READ_ONLY_DATABASE = re.compile(r"readonly database|SQLITE_READONLY")
_NOT_SET = re.compile(r"(?i)not set|unset|unbound|missing|required|undefined|KeyError")
_WORD = re.compile(r"""[^\s'"`‘’:,;()<>\[\]{}=]+""")
_QUOTED = re.compile(r"""['"‘]([^'"’]+)['"’]""")
_GIT = (
    "A command tried to change the git repository, which is read-only in the sandbox. "
    "Treadle makes the commits itself. To allow it all the same: --sandbox-write {}"
)


def _error_lines(output: str) -> list[str]:
    """Return the lines that may report a refusal. An agent's output has them inside JSON."""
    patterns = (_CANNOT_WRITE, _CANNOT_READ, _READ_ONLY_DATABASE, _NOT_SET)
    lines = output.replace("\\n", "\n").replace('\\"', '"').splitlines()
    found = (line[-2000:] for line in lines if any(each.search(line) for each in patterns))
    return list(dict.fromkeys(found))[-MOST_LINES:]


def of_paths(output: str, view: View, cwd: Path, tree: Path) -> Iterator[Refusal]:
    """Yield a refusal for each error that names a path which the process could not use."""
    mounts = view.mounts
    for line in _error_lines(output):
        if _READ_ONLY_DATABASE.search(line):  # SQLite does not name the file.
            yield from (_cannot_write(path, tree) for path in view.guarded if _is_database(path))
        elif _CANNOT_WRITE.search(line):
            for path in _paths_in(line, cwd):
                if mounts.mode_of(path) in ("read-only", "hidden") and not _is_program(path):
                    yield _cannot_write(path, tree)
                    break
        elif _CANNOT_READ.search(line):
            for path in _paths_in(line, cwd):
                if os.path.exists(path) and not mounts.is_visible(path):
                    yield _cannot_read(path)


def of_variables(
    argv: Sequence[str], output: str, withheld: Iterable[str], access: Access
) -> Iterator[Refusal]:
    """Yield a refusal for each withheld variable that a failed command or its output names."""
    if not output:
        return
    # An agent's output names variables for many reasons, so only its errors count.
    text = "\n".join(_error_lines(output) if access.agent else (*argv, output))
    for name in withheld:
        if re.search(rf"\b{re.escape(name)}\b", text):
            explanation = f"The sandbox withholds {name}. To pass it on: --sandbox-env {name}"
            yield Refusal("variable", name, explanation)


def of_host(host: str) -> Refusal:
    explanation = f"The sandbox refused a connection to {host}. To allow it: --allow-host {host}"
    return Refusal("host", host, explanation)


def _paths_in(line: str, cwd: Path) -> Iterator[Path]:
    """Yield what may be a path in the line. Those in quotes come first, then the last ones."""
    for word in (*_QUOTED.findall(line), *reversed(_WORD.findall(line))):
        name = word.rstrip(".") or word
        if "\0" not in name and len(name) < 1000:
            yield real(cwd / os.path.expanduser("/" + name.lstrip("/") if name[0] == "/" else name))


def _is_program(path: Path) -> bool:
    """Tell whether the path is likely the one that printed the message, such as /bin/sh."""
    return os.path.isfile(path) and os.access(path, os.X_OK) and "bin" in path.parts


def _is_database(path: Path) -> bool:
    return path.suffix in (".db", ".sqlite", ".sqlite3")


def _cannot_write(path: Path, tree: Path) -> Refusal:
    if ".git" in path.parts:
        folder = Path(*path.parts[: path.parts.index(".git") + 1])
        return Refusal("git", str(folder), _GIT.format(_argument(folder, tree)))
    # Only a path that exists can be granted.
    grant = next(place for place in (path, *path.parents) if os.path.exists(place))
    remedy = f"To allow it: --sandbox-write {_argument(grant, tree)}"
    if grant != path and grant in (Path.home(), *Path.home().parents):
        remedy = f"To allow it, create it and pass --sandbox-write {_argument(path, tree)}"
    target = str(path.relative_to(tree) if path.is_relative_to(tree) else path)
    return Refusal("write", target, f"The sandbox refused a change to {target}. {remedy}")


def _cannot_read(path: Path) -> Refusal:
    explanation = f"The sandbox hides {path}. To show it: --sandbox-read {shlex.quote(str(path))}"
    return Refusal("read", str(path), explanation)


def _argument(path: Path, tree: Path) -> str:
    return shlex.quote(str(path.relative_to(tree) if path.is_relative_to(tree) else path))
