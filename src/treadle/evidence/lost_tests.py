"""This module finds the signs in a gate's report that its exit code does not tell the truth."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from treadle.core.cases import CaseResult
from treadle.evidence import wording
from treadle.evidence.change import ChangeUnderTest, is_among
from treadle.evidence.gate_run import CHANGED_FILES, GateRun


def hidden_failures(run: GateRun, change: ChangeUnderTest) -> list[CaseResult]:
    """Return the tests that failed although the gate exited 0, unless it hid them before too."""
    if run.exit_code or not run.failed:
        return []
    before = change.baseline.to_compare_with(run)
    return run.failed_only_here(before) if before and not before.exit_code else run.failed


def tests_that_stopped(run: GateRun, change: ChangeUnderTest, judged: Collection[str]) -> str:
    """Return a finding if tests that ran before the change are still defined, but did not run.

    The run of the old tests has already `judged` the new code by the tests with those ids.
    """
    if not _finding(run, change.baseline.to_compare_with(run), change, judged):
        return ""
    return _finding(run, change.baseline.fresh(run.command), change, judged)


def _finding(
    run: GateRun, before: GateRun | None, change: ChangeUnderTest, judged: Collection[str]
) -> str:
    if before is None or not before.cases:
        return ""
    gate = f"The gate `{run.command}`"
    if run.cases is None:
        return f"{gate} gave no report of its tests, although it did before the change."
    if change.is_merge:  # The other branch's commits answer for the tests that they have stopped.
        return ""
    stopped = list(_skipped(before.cases, run.cases, change))
    if CHANGED_FILES not in run.command:  # Such a gate may choose other tests for each change.
        stopped += _left_out(before.cases, run.cases, change, judged)
    if not stopped:
        return ""
    whose = "its" if len(stopped) == 1 else "their"
    return f"{gate} no longer runs {wording.named(stopped)}, although {whose} code is still there."


def _skipped(
    old: Sequence[CaseResult], new: Sequence[CaseResult], change: ChangeUnderTest
) -> Iterator[CaseResult]:
    """Yield the skipped tests that ran before, or whose file could not be loaded before."""
    ran = {case.id for case in old if case.status != "skipped"}
    yield from (case for case in new if case.status == "skipped" and case.id in ran)
    for unloaded in (case for case in old if case.status == "failed" and not case.name):
        inside = [case for case in new if case.id.startswith(f"{unloaded.id}::")]
        skipped = [case for case in inside if case.status == "skipped"]
        # A file may always have meant to skip some of its tests, for example on this platform.
        source = change.old_file(unloaded.file) if unloaded.file else None
        has_markers = source is None or re.search(rb"(?i)skip|xfail|todo", source)
        if len(skipped) == len(inside) or not has_markers:
            yield from skipped


def _left_out(
    old: Sequence[CaseResult],
    new: Sequence[CaseResult],
    change: ChangeUnderTest,
    judged: Collection[str],
) -> Iterator[CaseResult]:
    """Yield the tests that ran before and are still defined, but are missing from the report."""
    old_ids, new_ids = {case.id for case in old}, {case.id for case in new}
    # A test gets a new id if it is moved, or if its group or its parameters are renamed.
    newcomers = Counter(
        case.name for case in new if case.status != "skipped" and case.id not in old_ids
    )
    reported = {(case.file, case.name) for case in new}
    for case in old:
        if case.status == "skipped" or case.id in new_ids:
            continue
        if newcomers[case.name]:
            newcomers[case.name] -= 1
        elif case.name and (case.file, case.name) in reported:  # The test has lost a parameter.
            if case.id not in judged:
                yield case
        elif _is_still_defined(case, new, change):
            yield case


def _is_still_defined(case: CaseResult, new: Sequence[CaseResult], change: ChangeUnderTest) -> bool:
    if not case.name:  # A file that could not be loaded may now show its tests instead.
        has_tests = any(each.name and each.file == case.file for each in new)
        return bool(case.file) and not has_tests and change.new_file(case.file) is not None
    defined_names = {test.name for test in change.tests.remaining}
    if is_among(case, change.tests.removed):  # The guards report it, unless it was only moved.
        return case.name in defined_names and not any(each.name == case.name for each in new)
    if is_among(case, change.tests.changed):  # Its title may be made from its parameters.
        return case.name in defined_names
    return case.file not in change.paths or case.name in defined_names
