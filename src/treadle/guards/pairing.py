"""This module pairs each test from before a change with its successor after the change.

A test may have been edited, renamed or moved, so several keys are tried, the most reliable first.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from treadle.guards.suite import Test

# The search for similar tests compares every pair, so it is skipped in a huge change.
_MAX_PAIRS = 250_000
_MIN_SHARE_OF_IDENTIFIERS = 0.85
_MIN_SHARE_OF_LITERALS = 0.5


def _body_key(test: Test) -> Hashable:
    """Return a key that stays the same when the test is renamed."""
    if not test.name:
        return None
    return test.identifiers, test.literals


def _literals_key(test: Test) -> Hashable:
    """Return a key that stays the same when the code under test is renamed along with the test."""
    if len(test.literals) < 2:
        return None
    return bool(test.name), test.literals, len(test.identifiers)


# A key that is None or empty pairs nothing.
_KEYS: list[Callable[[Test], Hashable]] = [
    lambda test: (test.path, test.groups, test.name, test.code),
    lambda test: (test.path, test.name, test.code),
    lambda test: (test.path, test.groups, test.name),
    lambda test: (test.name, test.checks, test.identifiers),
    _body_key,
    lambda test: (test.path, test.name),  # The test moved to another group.
    lambda test: test.name,  # The test moved to another file.
    _literals_key,
]


def find_successors(old: list[Test], new: list[Test]) -> dict[Test, Test]:
    """Map each old test that still exists to the new test that it became."""
    successors: dict[Test, Test] = {}
    for key_of in _KEYS:
        candidates: dict[Hashable, deque[Test]] = defaultdict(deque)
        for test in new:
            candidates[key_of(test)].append(test)
        for test in old:
            key = key_of(test)
            if key and candidates[key]:
                successors[test] = candidates[key].popleft()
        paired = set(successors.values())
        old = [test for test in old if test not in successors]
        new = [test for test in new if test not in paired]
    if len(old) * len(new) <= _MAX_PAIRS:
        for test in old:
            similar = [other for other in new if _is_similar(test, other)]
            if similar:
                successors[test] = max(similar, key=lambda other: len(test.checks & other.checks))
                new.remove(successors[test])
    return successors


def _is_similar(test: Test, other: Test) -> bool:
    """Tell whether two tests call the same code, and do so with much the same values."""
    if bool(test.name) != bool(other.name):
        return False
    literals = set(test.literals)
    if len(literals.intersection(other.literals)) < _MIN_SHARE_OF_LITERALS * len(literals):
        return False
    shared = len(test.identifiers & other.identifiers)
    return shared > 0 and shared >= _MIN_SHARE_OF_IDENTIFIERS * len(test.identifiers)


def are_merged(test: Test, successor: Test) -> bool:
    """Tell whether the new assertions of a test hold every value of those that they replace."""
    gained = {token[:2] for code, _ in successor.checks - test.checks for token in code}
    text = "\0".join(value for kind, value in gained if kind == "string")
    lost = [{token[:2] for token in code} for code, _ in test.checks - successor.checks]
    for tokens in lost:
        values = {token for token in tokens if token[0] in ("string", "number")}
        missing = (values or {token for token in tokens if token[0] == "name"}) - gained
        if any(kind != "string" or value not in text for kind, value in missing):
            return False
    return bool(lost and gained)


def is_duplicate(test: Test, other: Test) -> bool:
    """Tell whether two tests do the same. In unrelated groups, they may be set up differently."""
    if not other.name or (test.path != other.path and test.name != other.name):
        return False
    is_nested = all(a == b for a, b in zip(test.groups, other.groups, strict=False))
    return is_nested and _behaviour(test) == _behaviour(other)


def _behaviour(test: Test) -> object:
    return test.checks, test.literals, test.identifiers, test.skips
