"""This module decides whether a red gate counts against a change.

It does not if only those tests fail that failed before, or if the plan asks for failing tests.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from treadle import guards, test_reports
from treadle.core.cases import CaseResult
from treadle.evidence import wording
from treadle.evidence.change import ChangeUnderTest, is_among
from treadle.evidence.gate_run import GateRun


@dataclass(frozen=True)
class Allowance:
    """This says which gates may be red after the change."""

    red_from_start: Collection[str] = ()
    expected_failures: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Earlier tasks have left these gates red on purpose, with the tests that have these ids."""
    writes_failing_tests: bool = False
    is_last_task: bool = False
    """No later task could make the expected failures pass."""
    must_pass: Collection[str] = ()
    """Nothing above holds for these commands."""


@dataclass(frozen=True)
class Objection:
    reason: str
    detail: str


@dataclass(frozen=True)
class Ruling:
    objection: Objection | None = None
    expected_failures: tuple[str, ...] | None = None
    """If the gate is red on purpose, these are the tests. It may be red without naming any."""


def rule_on(run: GateRun, change: ChangeUnderTest, allowance: Allowance) -> Ruling:
    command = run.command
    if not run.exit_code:
        return Ruling()
    ended = wording.how_it_ended(run, change.runner.policy)
    was_red = command in allowance.red_from_start or command in allowance.expected_failures
    may_turn_red = allowance.writes_failing_tests and not allowance.is_last_task
    if command in allowance.must_pass or not (was_red or may_turn_red):
        return Ruling(Objection(ended, wording.failures(run)))

    before = change.baseline.to_compare_with(run)
    new = _new_failures(run, before, change)
    is_worse = bool(new) or not was_red or _is_worse_as_a_whole(run, before)
    if is_worse and not (may_turn_red and _fails_by_new_tests(run, before, new, change)):
        reason = f"{ended} with a new failure in {wording.named(new)}" if new else ended
        return Ruling(Objection(reason, wording.failures(run, new)))

    if not is_worse and command not in allowance.expected_failures:
        return Ruling()
    expected = _expected_failures(run, before, allowance)
    if run.failed and not expected:  # Only the failures from before the first task are left.
        return Ruling()
    if allowance.is_last_task:
        reason = f"{ended}, and no later task is left to make it pass"
        return Ruling(Objection(reason, wording.failures(run, expected)))
    return Ruling(expected_failures=tuple(case.id for case in expected))


def _new_failures(
    run: GateRun, before: GateRun | None, change: ChangeUnderTest
) -> list[CaseResult]:
    if before is None or before.cases is None:
        return [case for case in run.failed if change.has_written(case)]
    statuses = {case.id: case.status for case in before.cases}
    names = {(case.file, case.name) for case in before.cases}

    def is_new(case: CaseResult) -> bool:
        if case.id in statuses:
            return statuses[case.id] != "failed"
        # An earlier failure may have kept an old test from running, as with `pytest -x`.
        is_old = case.name and case.file not in change.paths and not change.has_written(case)
        return not is_old or (case.file, case.name) in names

    new = list(filter(is_new, run.failed))
    renamed = _renamed(before, new, change)
    return [case for case in new if case not in renamed]


def _renamed(
    before: GateRun, failed: list[CaseResult], change: ChangeUnderTest
) -> list[CaseResult]:
    """Return those of the `failed` tests that failed before, under another name or elsewhere."""
    gone = [case.name for case in before.failed if is_among(case, change.tests.removed)]
    old_names = {case.name for case in before.cases or ()}
    successors = [
        case
        for case in failed
        if case.name in gone
        or (case.name not in old_names and is_among(case, change.tests.changed))
    ]
    return successors[: len(gone)]


def _is_worse_as_a_whole(run: GateRun, before: GateRun | None) -> bool:
    """Tell whether the gate was green before, or has broken down since."""
    if before is None:
        return False
    return not before.exit_code or (before.cases is not None and run.cases is None)


def _fails_by_new_tests(
    run: GateRun, before: GateRun | None, new: list[CaseResult], change: ChangeUnderTest
) -> bool:
    """Tell whether nothing but the tests that the change adds can be why the gate is red."""
    if run.end_reason or run.missing_program:
        return False
    old_ids = {case.id for case in before.cases or ()} if before else set()
    if any(case.id in old_ids for case in new):
        return False
    if new and all(change.has_written(case) or case.file in change.paths for case in new):
        return True
    # The new tests may not compile yet, or the gate gives no report. A linter gets no such excuse.
    runs_tests = (
        bool(new or old_ids)
        or test_reports.names_a_test_runner(run.command)
        or len(change.runner.policy.gates) == 1
    )
    return runs_tests and bool(change.paths) and all(map(guards.is_test_material, change.paths))


def _expected_failures(
    run: GateRun, before: GateRun | None, allowance: Allowance
) -> list[CaseResult]:
    """Return the failed tests, without those that were red before any was written to fail."""
    if before is None or run.command not in allowance.red_from_start:
        return run.failed
    on_purpose = allowance.expected_failures.get(run.command, ())
    from_start = {case.id for case in before.failed}.difference(on_purpose)
    return [case for case in run.failed if case.id not in from_start]


def deserves_retry(run: GateRun, change: ChangeUnderTest, allowance: Allowance) -> bool:
    """Tell whether a red gate may be flaky. A test that the change has written may not be."""
    if rule_on(run, change, allowance).objection is None:
        return False
    if not run.failed:  # Nothing shows which test has failed.
        return not (change.tests.added or change.tests.changed)
    before = change.baseline.to_compare_with(run)
    old = {case.id: case.status for case in before.cases or ()} if before else {}
    return not any(
        change.has_written(case)
        or case.file in change.old_suite  # Its fixture or helper may have been edited.
        or (case.id not in old and case.file in change.paths)
        for case in run.failed
        if old.get(case.id) != "failed"
    )
