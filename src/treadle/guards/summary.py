"""This module sums up what a change did to the tests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from treadle.core.text import one_line
from treadle.guards.change import Reader
from treadle.guards.material import language_of_tests

if TYPE_CHECKING:
    from treadle.guards.suite import Test

_MAX_FINDINGS = 20
_MAX_LENGTH = 600


@dataclass(frozen=True)
class DefinedTest:
    path: str
    name: str
    """This is the function's name or the test's own title, without its group or parameters."""


@dataclass(frozen=True)
class SuiteChanges:
    """This says what a change did to the tests, as far as reading them can show."""

    findings: list[str]
    """These stand whatever a run shows: lost tests, skips, bypasses and overrides of results."""
    rewritten: dict[str, list[DefinedTest]]
    """These findings, about lost assertions and cases, are void if the old tests still pass.

    Each is mapped to the old tests that it is about, or to none if it is about code outside tests.
    """
    added: list[DefinedTest]
    changed: list[DefinedTest]
    """These existed before and their code differs. They have their new names and paths."""
    removed: list[DefinedTest]
    """These were deleted, renamed or moved. They have their old names and paths."""
    remaining: list[DefinedTest]
    """These are all the tests that the changed files have now."""


def compare_tests(paths: Sequence[str], before: Reader, after: Reader) -> SuiteChanges:
    """Compare the tests in the changed files `paths`, before and after the change."""
    languages = {path: language for path in paths if (language := language_of_tests(path))}
    if not languages:
        return SuiteChanges([], {}, [], [], [], [])
    # These take time to import, which a change to the product alone need not spend.
    from treadle.guards.collection import conftest_findings
    from treadle.guards.weakening import Comparison

    comparison = Comparison(languages, before, after)
    findings = [*conftest_findings(paths, before, after), *comparison.findings()]
    findings = [one_line(finding, _MAX_LENGTH) for finding in dict.fromkeys(findings)]
    omitted = len(findings) - _MAX_FINDINGS
    if omitted > 1:
        findings[_MAX_FINDINGS:] = [f"There are {omitted} more findings like these."]
    rewritten: dict[str, list[DefinedTest]] = {}
    for finding, test in comparison.rewritten():
        rewritten.setdefault(one_line(finding, _MAX_LENGTH), []).extend(_defined([test]))
    predecessors = comparison.predecessors
    remaining = dict.fromkeys(_defined(comparison.new_tests))
    return SuiteChanges(
        findings,
        rewritten,
        added=_defined(test for test in comparison.new_tests if test not in predecessors),
        changed=_defined(new for new, old in predecessors.items() if new.code != old.code),
        removed=[test for test in _defined(comparison.old_tests) if test not in remaining],
        remaining=list(remaining),
    )


def _defined(tests: Iterable["Test"]) -> list[DefinedTest]:
    return list(dict.fromkeys(DefinedTest(test.path, test.name) for test in tests if test.name))
