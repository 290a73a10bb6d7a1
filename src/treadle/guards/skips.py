"""This module finds what keeps a test from running or from failing.

That is a skip in the framework's own terms, or control flow that bypasses the test's checks.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from treadle.guards.blocks import Block
from treadle.guards.checks import Checks
from treadle.guards.code import Code
from treadle.guards.languages import PYTHON, RUST, Language

_SKIP_WITH_CONDITION = re.compile(
    # These are skipif, skipUnless and assumeTrue, unless the condition is a constant.
    r"(?i)(?:if|unless|assume\w+)\b(?!\(\s*(?:true|false|1)\s*[,)])"
    # These are pytest's importorskip, and JUnit's @DisabledOnOs and its like.
    r"|importorskip|abledOn|abledFor"
    # These take a condition as their first argument or as their value.
    r"|xfail\((?!\s*(?:reason|strict|raises|run|true|\)))|skip\(\s*[a-z!]|skip\s*:\s*(?!true)\w"
    # These are Go's build constraints and Rust's attributes, unless they can never hold.
    r"|build (?!ignore)|cfg(?:_attr)?\((?!any\(\))|should_panic"
)
_BRANCH_KEYWORD = re.compile(r"\b(?:if|unless|except|else)\b")
# This matches `slow = pytest.mark.skipif(...)`, after which `@slow` is a skip.
_PYTHON_SKIP_ALIAS = r"(?m)^(\w+) *=.*\.(?:skip|xfail)"
# This matches a return or a successful exit, on its own or as the first statement of an `if`.
_EARLY_RETURN = re.compile(
    r"(?:if\b[^\n{]*\{?\s*)?(?:return|(?:sys\.|process\.)?exit)\b(?![ (][1-9])"
)
_DEAD_BRANCH = re.compile(r"(?:if|while)[ (]+(?:[Ff]alse|0)\b(?! *[=!<>])")
_IGNORED_EXCEPTION = re.compile(
    r"with (?:contextlib\.)?suppress\((?:Assertion|Base|Exception)"
    # A `try` has an empty `catch`, or a broad `except` that lets the test pass.
    r"|try\b[\s\S]*?(?:\bcatch\s*(?:\([^()]*\)\s*)?\{\s*\}"
    r"|\bexcept(?: (?:AssertionError|(?:Base)?Exception)[^:]*)?:\s*(?:pass|return|print|\.\.\.))"
)
_TOP_LEVEL_SUCCESSFUL_EXIT = re.compile(
    r"(?m)^(?:exit(?: 0)?|(?:\w+\.)?_?exit\(0?\)|raise SystemExit(?:\(0?\))?) *(?:;|$)"
)


class SkipMarker(NamedTuple):
    """A skip marker is something that keeps a test from running or from failing."""

    text: str
    is_unconditional: bool


def file_skips(code: Code, language: Language, last_check: int) -> Iterator[SkipMarker]:
    """Yield the markers that affect the whole file. An exit counts if it precedes `last_check`."""
    for match in re.finditer(language.file_skip, code.masked):
        yield _marker(code, match, 0)
    for match in _TOP_LEVEL_SUCCESSFUL_EXIT.finditer(code.masked, 0, last_check):
        yield SkipMarker(match[0].strip("; "), is_unconditional=True)


def skips_by_test(
    code: Code, language: Language, blocks: list[Block]
) -> dict[Block, list[SkipMarker]]:
    """Assign each marker to the tests of the innermost block that holds it.

    `blocks` must be sorted by their start.
    """
    pattern = language.skip
    if language is PYTHON:
        for number, alias in enumerate(re.findall(_PYTHON_SKIP_ALIAS, code.masked)):
            pattern += rf"|(?P<alias_{number}>@{alias}\b)"
    tests = [block for block in blocks if block.is_test]
    markers: dict[Block, list[SkipMarker]] = {}
    for match in re.finditer(pattern, code.masked):
        enclosing = [block for block in blocks if block.start <= match.start() < block.end]
        if not enclosing:
            continue
        innermost = enclosing[-1]
        # An attribute on a statement inside a Rust test does not switch the test off.
        if language is RUST and match.start() > innermost.body_start:
            continue
        marker = _marker(code, match, innermost.body_start)
        for test in tests:
            if innermost.start <= test.start < innermost.end:
                markers.setdefault(test, []).append(marker)
    return markers


def bypasses(code: Code, checks: Checks, test: Block) -> Iterator[SkipMarker]:
    """Yield a marker for each statement of a test that bypasses some of the test's checks."""
    for start, end in code.statements(test.body_start, test.end):
        holds_checks = checks.between(start, end)
        # Python's `except` is a statement of its own, just after the `try`.
        handler_end = min(test.end, end + 80)
        if _EARLY_RETURN.match(code.masked, start, end) and checks.between(end, test.end):
            yield SkipMarker("an early return", is_unconditional=False)
        elif holds_checks and _DEAD_BRANCH.match(code.masked, start, end):
            yield SkipMarker("a branch that never runs", is_unconditional=False)
        elif holds_checks and _IGNORED_EXCEPTION.match(code.masked, start, handler_end):
            yield SkipMarker("a handler that swallows failures", is_unconditional=False)


def _marker(code: Code, match: re.Match[str], body_start: int) -> SkipMarker:
    """Describe a matched skip. Its condition may be in its arguments or in a branch before it."""
    start = match.start()
    statement = code.masked[start : code.statement_end(match.end())].partition("{\n")[0]
    arguments = statement[len(match[0]) :][:120]
    preceding = code.masked[max(body_start, start - 200) : start]
    is_alias = match.lastgroup is not None
    is_conditional = (
        is_alias
        or _SKIP_WITH_CONDITION.search(match[0] + arguments)
        or _BRANCH_KEYWORD.search(preceding)
    )
    return SkipMarker(" ".join(match[0].strip(", ").split()), not is_conditional)
