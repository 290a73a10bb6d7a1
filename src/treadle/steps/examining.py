"""This module sets up the gates and the examination of a change for a step."""

from collections.abc import Sequence

from treadle.evidence.change import ChangeUnderTest
from treadle.evidence.examination import Examination
from treadle.evidence.gate_run import GateRunner
from treadle.evidence.red_gates import Allowance
from treadle.evidence.saved_runs import SavedRuns
from treadle.steps.capture import outside_the_change
from treadle.steps.context import StepContext


def gate_runner(context: StepContext) -> GateRunner:
    spec, changed_files = context.process_spec("gate"), context.record.changed_files
    return GateRunner(context.policy, spec, context.root, changed_files, context.show_activity)


def saved_runs(context: StepContext) -> SavedRuns:
    return SavedRuns(context.services.logs / "test-results")


def matters_to_gates(context: StepContext, paths: Sequence[str]) -> list[str]:
    """Leave out the backlog and the lessons, which Treadle itself writes between gate runs."""
    is_outside = outside_the_change(context, backlog=True)
    return [path for path in paths if not is_outside(path)]


def examination_of(context: StepContext) -> Examination:
    """Return an examination of the task's change, in which no check has been made yet."""
    base, active, workspace = context.base, context.active, context.services.workspace

    def read(tree: str, path: str) -> bytes | None:
        return workspace.inspector.read(tree, path) if workspace.inspector else None

    def is_old_tree(tree: str) -> bool:
        if tree == base.tree:
            return True
        if not (workspace.recovery and workspace.recovery.has_snapshot(tree)):
            return False
        return not matters_to_gates(context, context.snapshots.changes(tree, base.tree))

    change = ChangeUnderTest(
        paths=matters_to_gates(context, context.record.changed_files),
        commands=context.checks,
        old_tree=base.tree,
        new_tree=active.tree,
        head=base.head,
        read=read,
        is_old_tree=is_old_tree,
        runner=gate_runner(context),
        saved_runs=saved_runs(context),
        second_folders=workspace.second_folders,
    )
    allowance = Allowance(
        red_from_start=active.red_gates,
        # A task may get its baseline between another task's commit and the record of that.
        expected_failures=context.state.expected_failures | active.expected_failures,
        writes_failing_tests=active.writes_failing_tests,
        is_last_task=active.is_last_task,
        must_pass=context.task.verify,
    )
    return Examination(change, allowance)
