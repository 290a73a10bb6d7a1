"""This module finds the commands in a shell script, and reads their arguments."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache

from treadle.guards.paths import join

SCRIPT_FOLDER = "$HERE"
"""This stands for `$(dirname "$0")` and its like in the words that `commands_in` returns."""

_OPERATORS = "();<>|&`\n"
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{"}
_COMMENT_OR_CONTINUATION = r"(?m)(?<!\S)#[^\n\"]*$|^\s*#.*|\\\n"
_DIRNAME = r"\$\(dirname [^()]*\)|\$\{0%/\*\}"
_LEADING_VARIABLE = r"\$\{?(\w+)\}?(?:/|$)"
# A wrapper is one or two words that run the command after them.
_WRAPPER = (
    r"(?:env|exec|command|time|timeout|nice|nohup|npx|bunx|uvx|cross-env|xvfb-run|c8|nyc"
    r"|(?:uv|poetry|pdm|pipenv|hatch|rye|pixi) run|(?:bundle|npm|pnpm|yarn) (?:exec|dlx)) "
)
_OPTION_OR_DURATION = r"-.*|[\d.]+[smh]?"
_WRAPPER_OPTIONS_WITH_VALUE = {
    *("-u", "-n", "-k", "-s", "-p", "--with", "--python", "--extra", "--group", "--project"),
    *("--package", "--env-file", "--from"),
}


@lru_cache(maxsize=256)
def commands_in(script: str) -> tuple[tuple[str, ...], ...]:
    """Return the words of each simple command, without wrappers and redirections.

    Each bracket of a subshell is returned as a command of its own.
    """
    script = re.sub(_COMMENT_OR_CONTINUATION, " ", script)
    script = re.sub(_DIRNAME, SCRIPT_FOLDER, script)
    commands: list[tuple[str, ...]] = []
    words: list[str] = []
    follows_redirection = False
    for token in _tokens(script):
        is_word = bool(token.strip(_OPERATORS)) or not token
        if is_word:
            if not follows_redirection:
                words.append(token)
            follows_redirection = False
        elif token[-1] in "<>" or token in (">&", "<&"):
            follows_redirection = True
        else:
            commands.append(_without_wrappers(words))
            commands += [(char,) for char in token if char in "()"]
            words = []
    commands.append(_without_wrappers(words))
    return tuple(command for command in commands if command)


def _tokens(script: str) -> Iterator[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        yield from lexer
    except ValueError:
        return  # A quote is never closed. The commands before it still count.


def _without_wrappers(words: list[str]) -> tuple[str, ...]:
    """Drop the keywords, assignments and wrappers, such as `timeout 5`, before the real program."""
    index, in_wrapper = 0, False
    while index < len(words):
        word = words[index]
        name = word.rpartition("/")[2] if word.startswith("/") else word
        two_words = " ".join([name, *words[index + 1 : index + 2]])
        if wrapper := re.match(_WRAPPER, f"{two_words} "):
            index += wrapper[0].count(" ")
            in_wrapper = True
        elif in_wrapper and word == "-m":
            return ("python", *words[index:])
        elif in_wrapper and re.fullmatch(_OPTION_OR_DURATION, word):
            index += 2 if word in _WRAPPER_OPTIONS_WITH_VALUE else 1
        elif word in _KEYWORDS or re.match(r"\w+=", word):
            index += 1
        else:
            break
    return tuple(words[index:])


def possible_paths(word: str, folder: str, script_folder: str) -> list[str]:
    """Return the paths that a word may name in a script that is running in `folder`.

    An unknown variable at the start of a path most often holds one of the two folders.
    """
    variable = re.match(_LEADING_VARIABLE, word)
    if not variable:
        return [join(folder, word)]
    rest = word[variable.end() :]
    if f"${variable[1]}" == SCRIPT_FOLDER:
        return [join(script_folder, rest)]
    return [join(script_folder, rest), join(folder, rest)]


def take_option(args: list[str], flags: Sequence[str]) -> tuple[str, list[str]]:
    """Return the value of the first of `flags` in `args`, and the other arguments."""
    for index, arg in enumerate(args):
        flag, equals, value = arg.partition("=")
        if flag in flags and equals:
            return value, args[:index] + args[index + 1 :]
        if flag in flags and index + 1 < len(args):
            return args[index + 1], args[:index] + args[index + 2 :]
    return "", args
