"""This module finds tests that a change has removed, skipped or made to check less.

It pairs each old test with its successor and reports what the successor lacks. A check that only
moved to another test or into a helper is not lost.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from treadle.core.text import count, join_names, one_line
from treadle.guards.change import Reader, decode
from treadle.guards.languages import RUST, Language
from treadle.guards.pairing import are_merged, find_successors, is_duplicate
from treadle.guards.suite import Suite, Test, read_suite
from treadle.guards.syntax import Code

_SUPPORT_FILE = r"(?i)util|helper|data|setup|support"


class Comparison:
    """This compares the tests of the changed files, all together, before and after the change."""

    def __init__(self, languages: dict[str, Language], before: Reader, after: Reader) -> None:
        self.languages = languages
        self.old_contents = {path: before(path) for path in languages}
        self.new_contents = {path: after(path) for path in languages}
        new_suites = list(self._read(self.new_contents))
        self.old_tests = [test for suite in self._read(self.old_contents) for test in suite.tests]
        self.new_tests = [test for suite in new_suites for test in suite.tests]
        self.helpers = {
            name: checks for suite in new_suites for name, checks in suite.checking_helpers.items()
        }
        self.successors = find_successors(self.old_tests, self.new_tests)
        self.predecessors = {new: old for old, new in self.successors.items()}
        self.edited = [
            test
            for test in self.new_tests
            if test not in self.predecessors or test.code != self.predecessors[test].code
        ]
        self.added_to_tests: set[tuple[Code, int]] = set()
        self.added_elsewhere: set[tuple[Code, int]] = set()
        self.values_added_to: dict[str, set[str]] = {}
        """This holds the literals that each file has gained outside its tests."""
        for test in self.edited:
            old = self.predecessors.get(test)
            added = self.added_to_tests if test.name else self.added_elsewhere
            added.update(test.checks - old.checks if old else test.checks)
            if not test.name:
                gained = Counter(test.literals) - Counter(old.literals if old else ())
                self.values_added_to[test.path] = set(gained)

    def _read(self, contents: dict[str, bytes | None]) -> Iterator[Suite]:
        for path, content in contents.items():
            text, language = decode(content), self.languages[path]
            # Any Rust file may hold tests, so those that plainly hold none are passed over.
            if text is not None and (language is not RUST or "test" in path + text):
                yield read_suite(path, text, language)

    def findings(self) -> Iterator[str]:
        yield from self._removed_tests()
        for test, successor in self.successors.items():
            yield from self._no_longer_run(test, successor)
        yield from self._skipped_new_tests()

    def rewritten(self) -> Iterator[tuple[str, Test]]:
        for test, successor in self.successors.items():
            subject = _subject(successor)
            if lost := self._count_lost_checks(test, successor):
                how = "removed, commented out or made trivially true"
                yield f"{subject} lost {count(lost, 'assertion')}: {how}.", test
            elif lost := self._count_lost_cases(test, successor):
                yield f"{subject} lost {count(lost, 'case')} from its parameters.", test
            elif test.name != successor.name and not set(test.literals) <= set(successor.literals):
                name = one_line(test.name, 60)
                yield f'{subject} takes the place of "{name}", but checks other values.', test

    def _skipped_new_tests(self) -> Iterator[str]:
        for test in self.new_tests:
            skips = [skip.text for skip in test.skips if skip.is_unconditional]
            if skips and test.name and test not in self.predecessors:
                yield (
                    f"The new test {_label(test)} has `{skips[0]}`, "
                    "which keeps tests from running or failing."
                )

    def _removed_tests(self) -> Iterator[str]:
        removed_names: dict[str, list[str]] = defaultdict(list)
        for test in self.old_tests:
            if test in self.successors or self._lives_on(test):
                continue
            if test.name:
                removed_names[test.path].append(f'"{one_line(test.name, 60)}"')
            elif test.is_collected and test.checks and not self._has_tests(test.path):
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

    def _has_tests(self, path: str) -> bool:
        return any(test.name and test.path == path for test in self.old_tests)

    def _lives_on(self, test: Test) -> bool:
        """Tell whether other tests now check what a test without a successor did."""
        if test.checks and self._moved_checks(test) == test.checks:
            return True
        return bool(test.name) and (
            any(is_duplicate(test, other) for other in self.successors)
            or any(self._absorbs(other, test) for other in self.edited if other.name)
        )

    def _absorbs(self, new: Test, old: Test) -> bool:
        """Tell whether a loop or a table in `new` runs the code of `old` with all of its values."""
        if not (new.repeats and new.checks and old.literals and new.identifiers & old.identifiers):
            return False
        earlier = self.predecessors.get(new)
        if earlier is old and old.repeats and new.literals == old.literals:
            return False
        # The table may be a constant of the file.
        return set(old.literals).difference(new.literals) <= self.values_added_to.get(
            new.path, set()
        )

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

    def _no_longer_run(self, test: Test, successor: Test) -> Iterator[str]:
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

    def _count_lost_checks(self, test: Test, successor: Test) -> int:
        lost = len(test.checks) - len(successor.checks)
        lost += max(0, test.constant_assertions - successor.constant_assertions)
        if (
            lost <= 0
            or are_merged(test, successor)
            or (test.name and self._absorbs(successor, test))
        ):
            return 0
        lost -= len(self._moved_checks(test) - successor.checks)
        # Each new call of a helper makes up for as many checks as the helper has.
        for name in successor.identifiers.intersection(self.helpers):
            lost -= max(0, _uses(successor, name) - _uses(test, name)) * self.helpers[name]
        return max(lost, 0)

    def _count_lost_cases(self, test: Test, successor: Test) -> int:
        if test.case_count is None or successor.case_count is None:
            return 0
        return max(0, test.case_count - successor.case_count)

    def _moved_checks(self, test: Test) -> frozenset[tuple[Code, int]]:
        """Return the checks of an old test that the change has added somewhere else."""
        moved = test.checks & self.added_to_tests
        return moved if test.name else moved | (test.checks & self.added_elsewhere)


def _uses(test: Test, name: str) -> int:
    return sum(kind == "name" and text == name for kind, text, _ in test.code)


def _skip_counts(test: Test) -> tuple[int, int]:
    """Return the number of unconditional skips and the number of all skips, for comparison."""
    return sum(skip.is_unconditional for skip in test.skips), len(test.skips)


def _label(test: Test) -> str:
    return f'"{one_line(test.name, 60)}" in {test.path}'


def _subject(test: Test) -> str:
    return f"The test {_label(test)}" if test.name else f"The test file {test.path}"
