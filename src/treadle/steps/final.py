"""This step makes the checks at the end of a run, on a clean checkout.

It runs the final gate, and looks for the first commit that breaks it. It also finds out whether the
tests that were written first still fail.
"""

from bisect import bisect_left

from treadle.core.results import FinalResult, Result
from treadle.core.text import one_line, tail
from treadle.evidence import wording
from treadle.evidence.fresh_clone import FreshClones
from treadle.evidence.gate_run import GateRun, Halted
from treadle.steps import commit_log
from treadle.steps.commit_log import Commit
from treadle.steps.commit_message import source_trailer
from treadle.steps.context import StepContext
from treadle.steps.examining import gate_runner


def check(context: StepContext) -> Result:
    context.base = context.snapshots.record_baseline()
    checks = _FinalChecks(context)
    try:
        expected_failures = checks.expected_failures()
        failure, output = checks.final_gate() if context.policy.final_gate else ("", "")
    except Halted:
        return context.result("halt")
    context.facts.append(FinalResult(failure, output, expected_failures))
    return context.result()


class _FinalChecks:
    def __init__(self, context: StepContext) -> None:
        self._context = context
        base = context.base
        self._commits: list[Commit] = []
        if context.policy.commit and base.head:
            self._commits = commit_log.of_latest_run(
                context.root, base.head, source_trailer(context.state)
            )
        # Without commits, the tasks' work exists only in the files.
        self._newest = base.head if context.policy.commit and base.head else base.tree
        self._runner = gate_runner(context)
        folders = context.services.workspace.second_folders
        assert folders is not None
        self._clones = FreshClones(
            folders, [*context.policy.all_gates, *context.state.expected_failures]
        )

    def _run(self, command: str, commit: Commit | None = None) -> GateRun:
        """Run a gate on a clean checkout of `commit`, or else of all the work."""
        tree, head = (commit.id, commit.id) if commit else (self._newest, self._context.base.head)
        purpose = f"on {commit.id[:10]}" if commit else "on a clean checkout"
        with self._clones.open(tree, head) as folder:
            return self._runner.run(command, folder, purpose=purpose)

    def _run_on_all_work(self, command: str) -> GateRun:
        run, clones = self._run(command), self._clones
        start = self._commits[0].id if self._commits else ""
        if run.exit_code and clones.may_need_ignored_files(start, self._runner, command):
            gap = clones.add_ignored_files()
            run = self._run(command)
            if not run.exit_code:
                self._context.note(gap)
        if run.flaky:
            self._context.note(wording.flaky(run.flaky))
        return run

    def expected_failures(self) -> dict[str, tuple[str, ...]]:
        remaining = {}
        for command, tests in self._context.state.expected_failures.items():
            run = self._run_on_all_work(command)
            passed = {case.id for case in run.cases or () if case.status == "passed"}
            failing = tuple(name for name in tests if name not in passed)
            if run.exit_code and (failing or not tests):
                remaining[command] = failing
        return remaining

    def final_gate(self) -> tuple[str, str]:
        """Return a clause that says how the final gate fails, and the output that shows it."""
        policy = self._context.policy
        run = self._run_on_all_work(policy.final_gate)
        if not run.exit_code:
            return "", ""
        failure = wording.how_it_ended(run, policy, "final gate")
        if self._commits and not run.missing_program:
            failure += f", and {self._origin(run)}"
        log = f"The whole output is in {self._context.log_file}"
        return failure, f"{tail(wording.failures(run), 15)}\n{log}".strip()

    def _origin(self, newest: GateRun) -> str:
        """Bisect the commits, and return a clause that names the first with this failure."""

        def is_broken(commit: Commit) -> bool:
            run = self._run(newest.command, commit)
            if newest.failed and run.cases is not None:
                return len(newest.failed_only_here(run)) < len(newest.failed)
            return bool(run.exit_code)

        commits = self._commits
        position = bisect_left(commits, True, hi=len(commits) - 1, key=is_broken)
        first = commits[position]
        name = f'{first.id[:10]} ("{one_line(first.subject, 80)}")'
        if position == 0 and not first.is_of_run:
            return f"it already fails on {name}, before the run's first commit"
        return f"the first commit that breaks it is {name}"
