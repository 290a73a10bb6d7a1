"""This step runs the gates before a run's first task, and keeps their reports for that task."""

from contextlib import suppress

from treadle.core.results import RedGate, Result
from treadle.core.text import tail
from treadle.evidence import wording
from treadle.evidence.gate_run import Halted
from treadle.steps.capture import capture_after_checks
from treadle.steps.context import StepContext
from treadle.steps.examining import gate_runner, saved_runs


def try_gates(context: StepContext) -> Result:
    """Run the gates on the unchanged tree, and report each red one."""
    context.base = context.snapshots.record_baseline()
    # No event records this step, so it works on a throwaway state, which it may change.
    context.active.tree = context.base.tree
    with suppress(Halted), context.running_gates():
        _run_gates(context)
    # No agent has run yet. If HEAD has moved, the user is at work, so nothing is undone.
    if not context.policy.isolate and not context.snapshots.head_has_moved(context.base):
        capture_after_checks(context)
    return context.result()


def _run_gates(context: StepContext) -> None:
    policy, runner = context.policy, gate_runner(context)
    for position, command in enumerate(policy.gates):
        run = runner.run(command)
        saved_runs(context).save(run, context.base.tree)
        if run.flaky:
            context.note(wording.flaky(run.flaky))
        if not run.exit_code:
            continue
        ended = wording.how_it_ended(run, policy)
        if not run.missing_program:
            ended += " before any task"
        description = f"{ended}\n{tail(wording.failures(run), 15)}".strip()
        context.facts.append(RedGate(position, description, wording.remedy(run)))
        if not (policy.allow_red or command in context.state.expected_failures):
            break
