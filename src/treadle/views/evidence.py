"""This module words a change's evidence: its tests, its findings, and the checks that ran."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treadle.core.records import Check, SuiteResult, TaskReport
from treadle.core.review_records import EvidenceRow
from treadle.core.text import count, join_names, one_line

MOST_LISTED = 5
STYLES = {"plain": "", "warning": "yellow", "bad": "red"}
"""A terminal shows each tone of a row in this style."""
# Each check has a name for the summary, and a longer one for the rows.
_CHECKS: dict[Check, tuple[str, str]] = {
    "guards": ("guards", "the guards"),
    "gates": ("gates", "the gates"),
    "test-results": ("test results", "each test's result"),
    "old-tests": ("old tests", "the old tests on the new code"),
    "clean-checkout": ("clean checkout", "the gates on a clean checkout"),
    "verifier": ("verifier", "a verifier"),
}


class Evidence(NamedTuple):
    """Every text is one printable line, which a view still has to escape for its own markup."""

    summary: str
    """This only counts. It is empty if there is no evidence."""
    rows: tuple[EvidenceRow, ...]
    """These take the summary's place where there is room, and name the tests and findings."""


def describe(
    findings: Sequence[str],
    tests: SuiteResult | None,
    added_tests: Sequence[str],
    checks: Sequence[Check],
    *,
    accepted: bool = False,
    shown: Sequence[str] = (),
    limit: int = MOST_LISTED,
) -> Evidence:
    """Return the evidence in words. Each list is cut after `limit` entries.

    With `accepted`, the change has passed despite its findings. A finding gets no row if it is a
    part of one of the texts that the caller has `shown` anyway.
    """
    counts = _test_counts(tests, added_tests)
    names = [each for check, each in _CHECKS.items() if check in checks]
    summary = (
        counts,
        count(len(findings), "accepted finding" if accepted else "finding") if findings else "",
        f"checked by {', '.join(short for short, _ in names)}" if names else "",
    )
    unsaid = [finding for finding in findings if not any(finding in text for text in shown)]
    rows = (
        EvidenceRow("Tests", counts),
        *_test_rows(tests, added_tests, limit),
        *_finding_rows(unsaid, accepted, limit),
        EvidenceRow("Checked by", ", ".join(long for _, long in names)),
    )
    return Evidence(" · ".join(filter(None, summary)), tuple(row for row in rows if row.text))


def of_task(task: TaskReport, *, shown: Sequence[str] = (), limit: int = MOST_LISTED) -> Evidence:
    return describe(
        task.findings,
        task.tests,
        task.added_tests,
        task.checks,
        accepted=task.outcome == "completed",
        shown=shown,
        limit=limit,
    )


def _test_counts(tests: SuiteResult | None, added: Sequence[str]) -> str:
    """Return a phrase such as "12 tests passed, 2 added, 1 flaky"."""
    if tests is None:
        return f"{count(len(added), 'test')} added" if added else ""
    others = {
        "added": added,
        "failed": tests.failed,
        "skipped": tests.skipped,
        "flaky": tests.flaky,
    }
    counts = (f"{len(ids)} {word}" for word, ids in others.items() if ids)
    return ", ".join([f"{count(tests.passed, 'test')} passed", *counts])


def _test_rows(
    tests: SuiteResult | None, added: Sequence[str], limit: int
) -> Iterator[EvidenceRow]:
    def listed(ids: Sequence[str]) -> str:
        return join_names([one_line(name, 160) for name in ids], limit)

    yield EvidenceRow("Added", listed(added))
    if tests:
        yield EvidenceRow("Failed", listed(tests.failed), "bad")
        yield EvidenceRow("Skipped", listed(tests.skipped))
        yield EvidenceRow("Flaky", listed(tests.flaky), "warning")


def _finding_rows(findings: Sequence[str], accepted: bool, limit: int) -> Iterator[EvidenceRow]:
    texts = [f"{'Accepted: ' * accepted}{one_line(finding, 600)}" for finding in findings[:limit]]
    if len(findings) > limit:
        texts.append(f"… and {len(findings) - limit} more")
    return (EvidenceRow("Finding", text, "warning" if accepted else "bad") for text in texts)
