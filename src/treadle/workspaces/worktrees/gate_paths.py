"""This module reads the full paths in a gate's command, which do not move with a worktree."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path


def named_in(commands: Iterable[str]) -> list[Path]:
    """Return the full paths among the commands' words."""
    paths = (_as_path(word) for command in commands for word in _words(command))
    return [path for path in paths if path.is_absolute()]


def _words(command: str) -> list[str]:
    """Split a command as a shell does, and also between an option or a variable and its value."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return [part for word in lexer for part in word.split("=", 1)]
    except ValueError:  # The shell will say what is wrong with the quotes.
        return []


def _as_path(word: str) -> Path:
    return Path(os.path.expanduser(os.path.expandvars(word)))
