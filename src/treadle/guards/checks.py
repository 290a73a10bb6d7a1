"""This module finds the checks in a test file: the statements that can make a test fail.

An assertion that is always true, or that only repeats the statement before it, is not a check.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from treadle.guards.languages import Language
from treadle.guards.syntax import Statement, Token

# These are the names of test frameworks. They say nothing about the code under test.
_FRAMEWORK_WORD = (
    r"assert\w*|expect|refute\w*|to(?:[A-Z_]\w*)?|be\w{0,7}|eq|(?:\w*E|e)qual|[Tt]rue|[Ff]alse"
    r"|null|not|is|ok|self|t|require|is[A-Z]\w*|Errorf?|Fatalf?"
)
_ALWAYS_TRUE = (
    r"\bor (?:True|1)\s*(?:,|$)"  # assert x or True
    r"|\|\|\s*(?:true\b|:)"  # [ -f x ] || true
    r"|^assert[ (!]*[Tt]rue\s*(?:or\b|\|\||,)"  # assert True or x
    r"|^expect\((?:true|1)\)"  # expect(true).toBe(true)
    r"|^expect\([^()]*(?:\([^()]*\))?\)$"  # expect(x), with no matcher
    # These are `assert x == x`, `assertEqual(x, x)` and `expect(x).toBe(x)`. A call may give
    # another result each time, so only a plain name is certain to equal itself.
    r"|^\w+!?(?:\.\w+)?[ (]([\w.]+)(?: ?== ?| is |, ?|\)\.to\w+\()\1\)?$"
)
_INTERPOLATION = r"\$|^r?f:|#\{"
_MAX_LENGTH = 2000


class Check(NamedTuple):
    statement: Statement
    is_constant: bool
    """The assertion only compares literals, as `assert 2 > 1` does."""


def identifiers_in(tokens: Iterable[Token]) -> frozenset[str]:
    """Return the names among the tokens, except for those of test frameworks."""
    names = {token.text for token in tokens if token.kind == "name"}
    return frozenset(name for name in names if not re.fullmatch(_FRAMEWORK_WORD, name))


def literals_in(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(token.text for token in tokens if token.kind in ("string", "number"))


def checks_in(statements: Iterable[Statement], language: Language) -> list[Check]:
    """Return the checks that the statements make themselves, apart from their children."""
    pattern = re.compile(f"(?P<failure>{language.failure})|{language.assertion}")
    checks: list[Check] = []
    previous = None
    for statement in statements:
        matches = list(pattern.finditer(statement.outline, 0, _MAX_LENGTH))
        if matches and previous and _repeats(statement, previous):
            continue
        previous = statement
        for match in matches:
            if re.search(_ALWAYS_TRUE, statement.outline[match.start() : _MAX_LENGTH]):
                continue
            if match["failure"] or _depends_on_code(statement):
                checks.append(Check(statement, is_constant=False))
            elif literals_in(statement.tokens):
                checks.append(Check(statement, is_constant=True))
    return checks


def _repeats(statement: Statement, previous: Statement) -> bool:
    return previous.parent is statement.parent and previous.code == statement.code


def _depends_on_code(statement: Statement) -> bool:
    return bool(
        identifiers_in(statement.tokens)
        or "False" in statement.outline
        or any(re.search(_INTERPOLATION, text) for text in literals_in(statement.tokens))
    )
