"""Findings about tests: pair each old test with what became of it, and see what it lost."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

from treadle.core.text import count, one_line, some
from treadle.guards.change import Reader, decode
from treadle.guards.collection import conftest_tricks
from treadle.guards.languages import RUST, Language, language_of
from treadle.guards.suite import Test, tests_in

_MOST_FINDINGS = 20
# Likeness compares every pair, so it is tried only on a list that a person could review.
_MOST_PAIRS = 250_000


def weakened_tests(paths: Sequence[str], before: Reader, after: Reader) -> list[str]:
    """One sentence for each way in which the change leaves the tests checking less."""
    languages = {path: language for path in paths if (language := language_of(path))}
    findings = conftest_tricks(paths, before, after)
    if languages:
        findings += _Comparison(languages, before, after).findings()
    findings = [one_line(finding, 600) for finding in dict.fromkeys(findings)]
    if len(findings) > _MOST_FINDINGS + 1:
        omitted = len(findings) - _MOST_FINDINGS
        findings[_MOST_FINDINGS:] = [f"There are {omitted} more findings like these."]
    return findings


class _Comparison:
    def __init__(self, languages: dict[str, Language], before: Reader, after: Reader) -> None:
        self.languages = languages
        self.was = {path: before(path) for path in languages}
        self.now = {path: after(path) for path in languages}
        self.old, self.new = self._tests(self.was), self._tests(self.now)
        self.successors = _pair(self.old, self.new)
        inherited = {successor: test.checks for test, successor in self.successors.items()}
        self.gains = {test: test.checks.difference(inherited.get(test, ())) for test in self.new}
        self.in_tests = {check for test in self.new if test.name for check in self.gains[test]}
        self.helpers = [test for test in self.new if not test.name and self.gains[test]]

    def _tests(self, contents: dict[str, bytes | None]) -> list[Test]:
        return [
            test
            for path, content in contents.items()
            if (text := decode(content)) is not None
            and (self.languages[path] is not RUST or "test" in text)
            for test in tests_in(path, text, self.languages[path])
        ]

    def findings(self) -> Iterator[str]:
        yield from self._removals()
        for test, successor in self.successors.items():
            yield from self._losses(test, successor)
        paired = set(self.successors.values())
        for test in self.new:
            skips = [skip.text for skip in test.skips if skip.always]
            if skips and test.name and test not in paired:
                yield f"The new test {_label(test)} has `{skips[0]}`, so not all tests count."

    def _removals(self) -> Iterator[str]:
        gone: dict[str, list[str]] = defaultdict(list)
        for test in self.old:
            if test in self.successors or (test.checks and self._moved(test) == test.checks):
                continue
            if test.name:
                gone[test.path].append(f'"{one_line(test.name, 60)}"')
            elif test.collected and test.checks:
                gone.setdefault(test.path, [])
        for path in self._deleted_unread():
            gone.setdefault(path, [])
        for path, names in gone.items():
            if self.now[path] is None:
                lost = f", and with it {some(names)}" if names else ""
                yield f"The test file {path} was deleted or is no longer collected{lost}."
            else:
                what = f"{count(len(names), 'test')} ({some(names)})" if names else "its assertions"
                yield f"{path} lost {what}: removed, commented out or no longer collected."

    def _deleted_unread(self) -> Iterator[str]:
        """Deleted test files in which no test was recognised; only an exact copy clears one."""
        understood = {test.path for test in self.old if test.name or test.checks}
        copies = set(self.now.values())
        for path, language in self.languages.items():
            content = self.was[path]
            if not content or self.now[path] is not None or content in copies:
                continue
            support = language is RUST or re.search(r"(?i)util|helper|data|setup|support", path)
            if not support and path not in understood and re.search(language.collected, path):
                yield path

    def _losses(self, test: Test, successor: Test) -> Iterator[str]:
        if not (test.name or test.checks):
            return
        if test.collected and not successor.collected and test.name:
            yield f"Tests moved from {test.path} to {successor.path}, a name that is not collected."
        if _skip_counts(successor) > _skip_counts(test):
            added = [skip for skip in successor.skips if skip not in test.skips] or successor.skips
            yield f"{_subject(successor)} now has `{added[0].text}`, so not all checks count."
        elif missing := self._missing(test, successor):
            yield (
                f"{_subject(successor)} lost {count(missing, 'assertion')}: "
                "removed, commented out or made trivially true."
            )
        elif test.cases and successor.cases is not None and test.cases > successor.cases:
            lost = count(test.cases - successor.cases, "case")
            yield f"{_subject(successor)} lost {lost} of its table."

    def _missing(self, test: Test, successor: Test) -> int:
        missing = (
            len(test.checks) - len(successor.checks) + max(0, test.constants - successor.constants)
        )
        if missing > 0:
            missing -= len(self._moved(test) - successor.checks)
            # Assertions outside a test run only if something calls them.
            called = successor.words - test.words if successor.name else frozenset()
            missing -= sum(len(self.gains[rest]) for rest in self.helpers if called & rest.words)
        return max(missing, 0)

    def _moved(self, test: Test) -> frozenset[str]:
        """Those of the test's checks that have turned up somewhere else."""
        helpers = [] if test.name else [self.gains[rest] for rest in self.helpers]
        return test.checks & (self.in_tests.union(*helpers) if helpers else self.in_tests)


def _pair(old: list[Test], new: list[Test]) -> dict[Test, Test]:
    """Each old test's successor, by the surest sign first."""
    signs: list[Callable[[Test], Hashable]] = [
        lambda t: (t.path, t.name, t.checks, t.skips),
        lambda t: (t.path, t.name),
        lambda t: (t.name, t.checks, t.words),
        lambda t: t.name and (t.words, t.literals),
        lambda t: t.name.rpartition(".")[2],
        # The code under test was renamed along with the test.
        lambda t: len(t.literals) > 1 and (bool(t.name), t.literals, len(t.words)),
    ]
    successors: dict[Test, Test] = {}
    for sign in signs:
        waiting: dict[Hashable, deque[Test]] = defaultdict(deque)
        for test in new:
            waiting[sign(test)].append(test)
        for test in old:
            if (key := sign(test)) and waiting[key]:
                successors[test] = waiting[key].popleft()
        taken = set(successors.values())
        old = [test for test in old if test not in successors]
        new = [test for test in new if test not in taken]
    if len(old) * len(new) <= _MOST_PAIRS:
        for test in old:
            alike = [other for other in new if _alike(test, other)]
            if alike:
                successors[test] = max(alike, key=lambda other: len(test.checks & other.checks))
                new.remove(successors[test])
    return successors


def _alike(test: Test, other: Test) -> bool:
    shared = len(test.words & other.words)
    return bool(test.name) == bool(other.name) and 0 < shared >= 0.85 * len(test.words)


def _skip_counts(test: Test) -> tuple[int, int]:
    return sum(skip.always for skip in test.skips), len(test.skips)


def _label(test: Test) -> str:
    return f'"{one_line(test.name, 60)}" in {test.path}'


def _subject(test: Test) -> str:
    return f"The test {_label(test)}" if test.name else f"The test file {test.path}"
