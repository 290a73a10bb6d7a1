"""This module works out from a failed command's output what the sandbox has refused it.

The kernel does not say what it refuses, so the paths in error messages are compared with the
process's mounts.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from treadle.core.hosts import AllowedHost
from treadle.core.records import Refusal
from treadle.sandbox.mounts import real
from treadle.sandbox.view import View
from treadle.system.confinement import Access

MOST_LINES = 200
_CANNOT_WRITE = re.compile(r"(?i)read-only file system|\bEROFS, |resource busy")
_CANNOT_READ = re.compile(
    r"(?i)no such file|\bENOENT\b|not found|not exist|not accessible|can(?:not|'t) (?:open|connect)"
    r"|connection refused|\bECONNREFUSED\b"
)
_READ_ONLY_DATABASE = re.compile(r"readonly database|SQLITE_READONLY")
_NOT_SET = re.compile(
    r"(?i)not (?:set|defined|found)|must be (?:set|defined)|unset|unbound|missing|required"
    r"|undefined|KeyError|is empty|please set|environment variable"
)
_NO_LOGIN = re.compile(r"\bE401\b|\bENEEDAUTH\b|Authentication failed for")
_WORD = re.compile(r"""[^\s'"`‘’:,;()<>\[\]{}=]+""")
_QUOTED = re.compile(r"""['"‘`]([^'"’`]+)['"’`]""")
_AFTER_VERB = re.compile(r"(?:cannot create|line \d+:) ([^:'\"]+): ")
_RUST_CAUSE = re.compile(r"\s*[\w -]+ \(os error \d+\)")
_NO_NETWORK = re.compile(
    r"Network is unreachable|\bENETUNREACH\b|\bEAI_AGAIN\b|Temporary failure in name resolution"
)
_UNKNOWN_PATH = (
    "A command could not change a path that is read-only in the sandbox. "
    "Find it in the log, and allow it with --sandbox-write PATH."
)
_WITHOUT_PROXY = (
    "A command tried to reach the network directly. With --allow-host, only a program that uses "
    "HTTPS_PROXY reaches another machine. Set the program to use it, or leave out --allow-host."
)
# No option is named, because git would prune the worktrees that the sandbox hides.
_OTHER_WORKTREES = (
    "A command tried to change the repository's other worktrees, as `git gc` does. "
    "That cannot be done safely in the sandbox."
)
_GIT = (
    "A command tried to change the git repository, which is read-only in the sandbox. "
    "Treadle makes the commits itself. To allow it all the same: --sandbox-write {}"
)


def of_paths(output: str, view: View, cwd: Path, access: Access) -> Iterator[Refusal]:
    """Yield a refusal for each error that names a path which the process could not use."""
    for _ in _lines_with(_READ_ONLY_DATABASE, output)[:1]:  # SQLite does not name the file.
        yield from (_cannot_write(path, view.tree) for path in view.guarded if _is_database(path))
    for line in _lines_with(_CANNOT_WRITE, output):
        before = _text_before(line, output) if _RUST_CAUSE.fullmatch(line) else ""
        named = (path for text in (line, before) for path in _paths_in(text, cwd))
        if refusal := next(filter(None, (_of_write(path, line, view) for path in named)), None):
            yield refusal
        # An agent may only have read such a line, so nothing is guessed from its output.
        elif not access.agent and ("busy" not in line or "rename" in line):
            yield Refusal("write", "", _UNKNOWN_PATH)
    if not access.agent and _NO_LOGIN.search(output):
        yield from map(_without_login, view.mounts.substituted())
    for line in _lines_with(_CANNOT_READ, output):
        existing = filter(os.path.exists, _paths_in(line, cwd))
        yield from (_cannot_read(path) for path in existing if not view.mounts.is_visible(path))


def _of_write(path: Path, line: str, view: View) -> Refusal | None:
    """Return the refusal, if the sandbox is why the line's error came about at this path."""
    if _is_program(path):
        return None
    place, rule = view.mounts.rule_for(path)
    if rule.mode in ("read-only", "hidden"):
        if place.parts[-2:] == (".git", "worktrees"):
            return Refusal("git", str(place), _OTHER_WORKTREES)
        if ".git" in place.parts:
            return Refusal("git", str(place), _GIT.format(_argument(place, view.tree)))
        return _cannot_write(path, view.tree)
    if "busy" not in line:
        return None
    if view.mounts.is_writable_file(path):  # Replacing a file changes its folder.
        return _cannot_write(path.parent, view.tree)
    is_pinned = view.tree in path.parents and any(path in each.parents for each in view.guarded)
    return _cannot_write(path, view.tree) if is_pinned else None


def of_variables(argv: Sequence[str], output: str, withheld: Iterable[str]) -> Iterator[Refusal]:
    """Yield a refusal for each withheld variable that a failed command uses or says it lacks."""
    if not output:
        return
    used = re.findall(r"\$\{?(\w+)", " ".join(argv))
    named = {*used, *re.findall(r"\w+", "\n".join(_lines_with(_NOT_SET, output)))}
    for name in filter(named.__contains__, withheld):
        explanation = f"The sandbox withholds {name}. To pass it on: --sandbox-env {name}"
        yield Refusal("variable", name, explanation)


def of_network(refused_hosts: Iterable[str], output: str) -> Iterator[Refusal]:
    for host in refused_hosts:
        remedy = f"To allow it: --allow-host {shlex.quote(host)}"
        yield Refusal("host", host, f"The sandbox refused a connection to {host}. {remedy}")
    if _NO_NETWORK.search(output):
        yield Refusal("host", "", _WITHOUT_PROXY)


def of_service(hosts: Iterable[str]) -> Iterator[Refusal]:
    """Yield a refusal for each of an agent's own hosts that cannot be listed."""
    for host in hosts:
        try:
            AllowedHost.parse(host)
        except ValueError as wanted:
            problem = f"The sandbox cannot allow the agent's service at {host}. It needs {wanted}."
            yield Refusal("host", host, f"{problem} Move the service, or leave out --allow-host.")


def _lines_with(error: re.Pattern[str], output: str) -> list[str]:
    """Return the last lines that have this error. An agent's output has them inside JSON."""
    lines = output.replace("\\n", "\n").replace('\\"', '"').splitlines()
    return list(dict.fromkeys(line[-2000:] for line in lines if error.search(line)))[-MOST_LINES:]


def _text_before(line: str, output: str) -> str:
    """Return the few lines before this one, since cargo names the path there."""
    return " ".join(output[: max(output.rfind(line), 0)][-1000:].splitlines()[-6:])


def _paths_in(line: str, cwd: Path) -> Iterator[Path]:
    """Yield what may be a path in the line, with the most likely first."""
    # A shell does not quote the name in "cannot create my notes.txt: Read-only file system".
    whole_names = (*_QUOTED.findall(line), *_AFTER_VERB.findall(line))
    for word in (*whole_names, *reversed(_WORD.findall(line))):
        name = word.rstrip(".") or word
        if "\0" not in name and len(name) < 1000:
            yield real(cwd / os.path.expanduser(name))


def _is_program(path: Path) -> bool:
    """Tell whether the path is likely the one that printed the message, such as /bin/sh."""
    return os.path.isfile(path) and os.access(path, os.X_OK) and "bin" in path.parts


def _is_database(path: Path) -> bool:
    return path.suffix in (".db", ".sqlite", ".sqlite3")


def _cannot_write(path: Path, tree: Path) -> Refusal:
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


def _without_login(file: Path) -> Refusal:
    remedy = f"To show it whole: --sandbox-read {shlex.quote(str(file))}"
    return Refusal("read", str(file), f"The sandbox shows {file} without its logins. {remedy}")


def _argument(path: Path, tree: Path) -> str:
    return shlex.quote(str(path.relative_to(tree) if path.is_relative_to(tree) else path))
