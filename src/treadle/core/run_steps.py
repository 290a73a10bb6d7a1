"""Two steps belong to no task: the first run of the gates, and the checks at the end of a run.

They are performed as the step of a task without an id, so that gates run exactly as they do for a
task, in a worktree or on a worker. Each has a temporary state, which the journal never sees.
"""

from treadle.core.active_task import ActiveTask
from treadle.core.flow import Flow, Step
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.core.records import TaskReport
from treadle.core.state import State


def trial(run_id: str, policy: Policy, start: State) -> State:
    """Return the state for the step that tries the gates before the first task."""
    return _with_one_step("first-gates", "trial", run_id, policy, start)


def final(state: State) -> State:
    """Return the state for the step that makes the final checks."""
    final = _with_one_step("final-gate", "final", state.run_id, state.policy, state)
    completed = (record for record in state.records.values() if record.outcome == "completed")
    paths = {path for record in completed for path in record.changed_files}
    final.records[""].changed_files = tuple(sorted(paths))
    return final


def _with_one_step(name: str, kind: str, run_id: str, policy: Policy, run: State) -> State:
    return State(
        run_id,
        policy,
        Flow({name: Step(kind)}, entry=name, recheck=name),
        run.source_name,
        run.tasks,
        sections=run.sections,
        records={"": TaskReport("", "")},
        active_tasks={"": ActiveTask(Task("", ""), "running", name)},
        expected_failures=run.expected_failures,
    )
