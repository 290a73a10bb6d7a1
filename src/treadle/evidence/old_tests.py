"""This module lets the tests from before a change judge the code after it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from treadle import guards
from treadle.core.errors import TreadleError
from treadle.core.text import join_names
from treadle.evidence import wording
from treadle.evidence.change import ChangeUnderTest, is_among
from treadle.evidence.gate_run import GateRun


@dataclass
class OldTests:
    """This says what the old tests made of the new code."""

    runs: list[GateRun] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)
    """These texts show how the old tests failed."""
    gaps: list[str] = field(default_factory=list)

    @property
    def ids(self) -> set[str]:
        """Return the ids of the old tests that have run."""
        cases = (case for run in self.runs for case in run.cases or ())
        return {case.id for case in cases if case.status != "skipped"}

    def have_passed(self, tests: Sequence[guards.DefinedTest]) -> bool:
        """Tell whether no old test has failed, and each of `tests` is known to have passed."""
        cases = [case for run in self.runs for case in run.cases or ()]
        if self.findings or self.gaps or not cases:
            return False
        statuses = ({case.status for case in cases if is_among(case, [test])} for test in tests)
        return all("passed" in found and "failed" not in found for found in statuses)


def run_old_tests(
    runs: Sequence[GateRun], change: ChangeUnderTest, own_commands: Collection[str]
) -> OldTests:
    """Repeat the gates' `runs` with the old tests, if the change could have altered what they say.

    The task's `own_commands` may name new tests, so only a failed test counts against them.
    """
    result = OldTests()
    # A gate without a report is only of use if it passes, and is a linter if others have one.
    reporting = [run for run in runs if run.cases is not None]
    chosen = reporting or [r for r in runs if not r.exit_code and r.command not in own_commands]
    if not (chosen and change.old_suite):
        return result
    try:
        for run in chosen:
            _run_one(result, run, change, is_own_command=run.command in own_commands)
    except TreadleError as error:
        result.gaps.append(f"{_subject(change)} could not be run: {error.message}.")
    return result


def _subject(change: ChangeUnderTest) -> str:
    return f"the tests from before the change to {join_names(sorted(change.old_suite))}"


def _run_one(
    result: OldTests, run: GateRun, change: ChangeUnderTest, *, is_own_command: bool
) -> None:
    command, tree, subject = run.command, change.new_tree, _subject(change)
    old = change.run_elsewhere(command, tree, "with the old tests", replaced=change.old_suite)
    failed = old.failed_only_here(run)
    broke_down = not is_own_command and _broke_down(old, run, change)
    if failed or broke_down:
        # The second folder may lack something that the gate needs, whichever tests it runs.
        control = change.run_elsewhere(command, tree, "with the new tests, for comparison")
        failed = old.failed_only_here(run, control)
        if not failed and control.exit_code:
            result.gaps.append(
                f"{subject} could not judge it, because the gate `{command}` fails outside the "
                "working tree, even with the new tests."
            )
            return
    result.runs.append(old)
    if not (failed or broke_down):
        return
    if failed:
        outcome, cause = f"the new code fails {wording.named(failed)}", failed[0].message
    else:
        outcome, cause = wording.how_it_ended(old, change.runner.policy), old.failure_lines
    line = "" if old.end_reason else wording.main_line(cause)
    ending = f": {line}" if line else "."
    result.findings.append(f"With {subject}, {outcome}{ending}")
    result.output.append(f"$ {command}  # with the old tests\n{wording.failures(old, failed)}")


def _broke_down(old: GateRun, run: GateRun, change: ChangeUnderTest) -> bool:
    """Tell whether the gate is red only with the old tests, though it names no failed test."""
    if run.exit_code or old.failed or not old.exit_code:
        return False
    if run.cases is None:
        return True
    before = change.baseline.to_compare_with(run)
    return before is None or bool(before.cases)  # A runner may fail because it finds no test.
