"""This module finds what keeps a test from running or from failing.

That is a skip in the framework's own terms, or control flow that bypasses the test's checks.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from treadle.guards.languages import PYTHON, RUST, Language
from treadle.guards.syntax import Statement, outline_of

_SKIP_WITH_CONDITION = (
    # These are skipif, skipUnless and assumeTrue, unless the condition is a constant.
    r"(?i)(?:if|unless|assume\w+)\b(?!\(\s*(?:true|false|1)\s*[,)])"
    # These are pytest's importorskip, and JUnit's @DisabledOnOs and its like.
    r"|importorskip|abledOn|abledFor"
    # These take a condition as their first argument or as their value.
    r"|xfail\((?!\s*(?:reason|strict|raises|run|true|\)))|skip\(\s*[a-z!]|skip\s*:\s*(?!true)\w"
    # These are Go's build constraints and Rust's attributes, unless they can never hold.
    r"|build (?!ignore)|cfg(?:_attr)?\((?!any\(\))|should_panic"
)
_BRANCH = r"(?:if|unless|try|case|switch|match|when)\b"
# This matches `slow = pytest.mark.skipif(...)`, after which `@slow` is a skip.
_PYTHON_SKIP_ALIAS = r"(\w+) *=.*\.(?:skip|xfail)"
# This matches a return or a successful exit, on its own or as the first statement of an `if`.
_EARLY_RETURN = r"(?:if\b[^{]*?[:){] ?)?(?:return|(?:sys\.|process\.)?exit)\b(?![ (][1-9])"
_DEAD_BRANCH = r"(?:if|while)[ (]+(?:[Ff]alse|0)\b(?! *[=!<>])"
_IGNORED_EXCEPTION = (
    r"with (?:contextlib\.)?suppress\((?:Assertion|Base|Exception)"
    # A `try` has an empty `catch`, or a broad `except` that lets the test pass.
    r"|try\b.*?(?:\bcatch ?(?:\([^()]*\) ?)?\{ ?\}"
    r"|\bexcept(?: (?:AssertionError|(?:Base)?Exception)[^:]*)?: ?(?:pass|return|print|\.\.\.))"
)
_SUCCESSFUL_EXIT = r"exit(?: 0)?|(?:\w+\.)?_?exit\(0?\)|raise SystemExit(?:\(0?\))?"


class SkipMarker(NamedTuple):
    """A skip marker is something that keeps a test from running or from failing."""

    text: str
    is_unconditional: bool


def file_skips(file: Statement, language: Language, last_check: int) -> Iterator[SkipMarker]:
    """Yield the markers that affect the whole file. An exit counts if it precedes `last_check`."""
    for statement in (file, *file.children):
        if match := re.search(language.file_skip, statement.outline):
            yield _marker(statement, match)
        elif statement.start < last_check and re.fullmatch(_SUCCESSFUL_EXIT, statement.outline):
            yield SkipMarker(statement.outline, is_unconditional=True)


def skip_pattern(file: Statement, language: Language) -> str:
    """Return the language's pattern for skips, with the names that the file gives to them."""
    if language is not PYTHON:
        return language.skip
    aliases = [re.match(_PYTHON_SKIP_ALIAS, statement.outline) for statement in file.children]
    names = "|".join(alias[1] for alias in aliases if alias)
    return rf"{language.skip}|(?P<alias>@(?:{names})\b)" if names else language.skip


def skips_in(statements: list[Statement], language: Language, pattern: str) -> Iterator[SkipMarker]:
    """Yield the markers of a test or group. The first of the statements is its definition."""
    # An attribute on a statement inside a Rust test does not switch the test off.
    for statement in statements[:1] if language is RUST else statements:
        for match in re.finditer(pattern, statement.outline):
            yield _marker(statement, match, statements[0])


def bypasses(test: Statement, checks: Iterable[Statement]) -> Iterator[SkipMarker]:
    """Yield a marker for each statement of a test that bypasses some of the test's checks."""
    starts = [check.start for check in checks]
    for statement in test.children:
        if not re.match(r"if|while|with|try|return|[\w.]*exit", statement.outline):
            continue
        text = outline_of(statement.tokens)
        holds_checks = any(statement.start <= start < statement.end for start in starts)
        if re.match(_EARLY_RETURN, text) and max(starts, default=0) >= statement.end:
            yield SkipMarker("an early return", is_unconditional=False)
        elif holds_checks and re.match(_DEAD_BRANCH, text):
            yield SkipMarker("a branch that never runs", is_unconditional=False)
        elif holds_checks and re.match(_IGNORED_EXCEPTION, text):
            yield SkipMarker("a handler that swallows failures", is_unconditional=False)


def is_in_branch(statement: Statement, definition: Statement | None = None) -> bool:
    """Tell whether a condition within `definition`, or within the file, guards the statement."""
    for outer in (statement, *statement.ancestors):
        if outer is definition:
            break
        if re.match(_BRANCH, outer.outline):
            return True
    return False


def _marker(
    statement: Statement, match: re.Match[str], definition: Statement | None = None
) -> SkipMarker:
    """Describe a matched skip. Its condition may be in its arguments or in a branch around it."""
    arguments = re.split(r" @| #\[|\b(?:def|class|fn|fun|void) ", match.string[match.end() :])[0]
    is_conditional = (
        match.lastgroup == "alias"
        or re.search(_SKIP_WITH_CONDITION, match[0] + arguments[:120])
        or is_in_branch(statement, definition)
    )
    return SkipMarker(match[0].strip(", "), not is_conditional)
