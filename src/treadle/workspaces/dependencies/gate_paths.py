"""This module reads the full paths in a gate's command, which do not move with the project."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from string import Template

from treadle.core.errors import TreadleError
from treadle.system.git import Git

_CHANGES_FOLDER = ("cd", "pushd", "-C", "--prefix", "--cwd", "--dir", "--directory", "--project")
_GIT_IN_FOLDER = re.compile(r"\bgit +-C")  # A gate may well read the user's repository.
_WORKTREE_VARIABLES = ("PWD", "OLDPWD", "VIRTUAL_ENV")
"""These variables have other values in a worktree, so Treadle does not expand them."""


def named_in(commands: Iterable[str]) -> list[Path]:
    """Return the full paths among the commands' words, also those in a list such as PATH."""
    words = {word for command in commands for word in _words_and_inner_words(command)}
    paths = (_as_path(part) for word in words for part in word.split(os.pathsep))
    return [path for path in paths if path.is_absolute()]


def require_relative(commands: Iterable[str], root: Path) -> None:
    """Refuse a gate that would leave the worktree for the user's tree, and check that instead."""
    for command in commands:
        for before, word in pairwise(_words(_GIT_IN_FOLDER.sub("git", command))):
            if before in _CHANGES_FOLDER and (path := _as_path(word)).is_absolute():
                folder = Path(os.path.realpath(path))
                if folder.is_relative_to(root) and _has_tracked_files(root, folder):
                    raise TreadleError(
                        f"the gate `{command}` would check your own tree, and not the worktree "
                        "that has the task's change",
                        f"Write `{folder.relative_to(root)}` in place of `{word}`. A gate starts "
                        "in the worktree's copy of the project.",
                    )


def _has_tracked_files(root: Path, folder: Path) -> bool:
    """Return whether the folder holds project code. A gate may go to ignored data or tools."""
    return bool(Git(root).run("--literal-pathspecs", "ls-files", "--", str(folder)).text)


def _words(command: str) -> list[str]:
    """Split a command as a shell does, and also between an option or a variable and its value."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return [part for word in lexer for part in word.split("=", 1)]
    except ValueError:  # The shell will say what is wrong with the quotes.
        return []


def _words_and_inner_words(command: str) -> Iterator[str]:
    """Yield the command's words, and the words of each quoted command, as after `sh -c`."""
    for word in _words(command):
        yield word
        if word != command:
            yield from _words_and_inner_words(word)


def _as_path(word: str) -> Path:
    env = {name: value for name, value in os.environ.items() if name not in _WORKTREE_VARIABLES}
    return Path(os.path.expanduser(Template(word).safe_substitute(env)))
