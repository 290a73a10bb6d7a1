"""This module finds tests that a change has removed, skipped or made to check less.

It pairs each old test with its successor and reports what the successor lacks. A check that only
moved to another test or into a helper is not lost.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from treadle.core.text import count, join_names, one_line
from treadle.guards.change import Reader, decode
from treadle.guards.collection import conftest_findings
from treadle.guards.languages import RUST, Language, language_of
from treadle.guards.pairing import find_successors
from treadle.guards.suite import Test, tests_in

_MAX_FINDINGS = 20
_SUPPORT_FILE = r"(?i)util|helper|data|setup|support"


def weakened_tests(paths: Sequence[str], before: Reader, after: Reader) -> list[str]:
    """Return a finding for each way in which the change to `paths` makes the tests check less."""
    languages = {}
    for path in paths:
        if language := language_of(path):
            languages[path] = language
    findings = conftest_findings(paths, before, after)
    if languages:
        findings += _Comparison(languages, before, after).findings()
    findings = [one_line(finding, 600) for finding in dict.fromkeys(findings)]
    omitted = len(findings) - _MAX_FINDINGS
    if omitted > 1:
        findings[_MAX_FINDINGS:] = [f"There are {omitted} more findings like these."]
    return findings


class _Comparison:
    """This compares the tests of the changed files, all together, before and after the change."""

    def __init__(self, languages: dict[str, Language], before: Reader, after: Reader) -> None:
        self.languages = languages
        self.old_contents = {path: before(path) for path in languages}
        self.new_contents = {path: after(path) for path in languages}
        self.old_tests = self._read_tests(self.old_contents)
        self.new_tests = self._read_tests(self.new_contents)
        self.successors = find_successors(self.old_tests, self.new_tests)
        old_checks = {successor: test.checks for test, successor in self.successors.items()}
        self.added_checks = {
            test: test.checks.difference(old_checks.get(test, ())) for test in self.new_tests
        }
        self.added_to_tests = {
            check for test in self.new_tests if test.name for check in self.added_checks[test]
        }
        self.helpers = [
            test for test in self.new_tests if not test.name and self.added_checks[test]
        ]
        """These entries stand for code outside any test that has gained checks."""

    def _read_tests(self, contents: dict[str, bytes | None]) -> list[Test]:
        tests = []
        for path, content in contents.items():
            text, language = decode(content), self.languages[path]
            # Any Rust file may hold tests, so those that plainly hold none are passed over.
            if text is None or (language is RUST and "test" not in text):
                continue
            tests += tests_in(path, text, language)
        return tests

    def findings(self) -> Iterator[str]:
        yield from self._removed_tests()
        for test, successor in self.successors.items():
            yield from self._losses(test, successor)
        yield from self._skipped_new_tests()

    def _skipped_new_tests(self) -> Iterator[str]:
        paired = set(self.successors.values())
        for test in self.new_tests:
            skips = [skip.text for skip in test.skips if skip.is_unconditional]
            if skips and test.name and test not in paired:
                yield (
                    f"The new test {_label(test)} has `{skips[0]}`, "
                    "which keeps tests from running or failing."
                )

    def _removed_tests(self) -> Iterator[str]:
        removed_names: dict[str, list[str]] = defaultdict(list)
        for test in self.old_tests:
            if test in self.successors or (test.checks and self._moved_checks(test) == test.checks):
                continue
            if test.name:
                removed_names[test.path].append(f'"{one_line(test.name, 60)}"')
            elif test.is_collected and test.checks:
                removed_names.setdefault(test.path, [])
        for path in self._deleted_unrecognised_files():
            removed_names.setdefault(path, [])
        for path, names in removed_names.items():
            if self.new_contents[path] is None:
                lost = f", and with it {join_names(names)}" if names else ""
                yield f"The test file {path} was deleted or is no longer collected{lost}."
            else:
                lost = (
                    f"{count(len(names), 'test')} ({join_names(names)})"
                    if names
                    else "its assertions"
                )
                yield f"{path} lost {lost}: removed, commented out or no longer collected."

    def _deleted_unrecognised_files(self) -> Iterator[str]:
        """Yield the deleted test files in which no test was recognised.

        Such a file counts as moved only if the change adds an exact copy of it.
        """
        recognised = {test.path for test in self.old_tests if test.name or test.checks}
        copies = set(self.new_contents.values())
        for path, language in self.languages.items():
            content = self.old_contents[path]
            if not content or self.new_contents[path] is not None or content in copies:
                continue
            if path in recognised or language is RUST or re.search(_SUPPORT_FILE, path):
                continue
            if re.search(language.collected_path, path):
                yield path

    def _losses(self, test: Test, successor: Test) -> Iterator[str]:
        if not (test.name or test.checks):
            return
        if test.is_collected and not successor.is_collected and test.name:
            yield (
                f"Tests moved from {test.path} to {successor.path}, "
                "where they are not collected by the test runner."
            )
        if _skip_counts(successor) > _skip_counts(test):
            added = [skip for skip in successor.skips if skip not in test.skips] or successor.skips
            yield (
                f"{_subject(successor)} now has `{added[0].text}`, "
                "which can keep assertions from running or failing."
            )
        elif lost_checks := self._count_lost_checks(test, successor):
            yield (
                f"{_subject(successor)} lost {count(lost_checks, 'assertion')}: "
                "removed, commented out or made trivially true."
            )
        elif test.case_count is not None and successor.case_count is not None:
            lost_cases = test.case_count - successor.case_count
            if lost_cases > 0:
                yield f"{_subject(successor)} lost {count(lost_cases, 'case')} from its parameters."

    def _count_lost_checks(self, test: Test, successor: Test) -> int:
        lost = len(test.checks) - len(successor.checks)
        lost += max(0, test.constant_assertions - successor.constant_assertions)
        if lost <= 0:
            return 0
        lost -= len(self._moved_checks(test) - successor.checks)
        if successor.name:
            # A helper's new checks make up for the loss only if the test now calls the helper.
            new_identifiers = successor.identifiers - test.identifiers
            for helper in self.helpers:
                if new_identifiers & helper.identifiers:
                    lost -= len(self.added_checks[helper])
        return max(lost, 0)

    def _moved_checks(self, test: Test) -> frozenset[str]:
        """Return the checks of an old test that the change has added somewhere else."""
        moved = test.checks & self.added_to_tests
        if not test.name:
            for helper in self.helpers:
                moved |= test.checks & self.added_checks[helper]
        return moved


def _skip_counts(test: Test) -> tuple[int, int]:
    """Return the number of unconditional skips and the number of all skips, for comparison."""
    return sum(skip.is_unconditional for skip in test.skips), len(test.skips)


def _label(test: Test) -> str:
    return f'"{one_line(test.name, 60)}" in {test.path}'


def _subject(test: Test) -> str:
    return f"The test {_label(test)}" if test.name else f"The test file {test.path}"
