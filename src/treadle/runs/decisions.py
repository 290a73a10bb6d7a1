"""This module stores a person's decisions, and passes them to a run that is starting or at work."""

import time
from collections.abc import Callable, Mapping, Sequence

from treadle.core.errors import TreadleError
from treadle.core.events import Decided, StoredOutcome
from treadle.core.state import State
from treadle.runs import liveness
from treadle.store.journal import Run
from treadle.store.project import Project


def record(
    project: Project,
    source_name: str,
    decisions: Sequence[StoredOutcome],
    *,
    seen: Mapping[str, StoredOutcome],
    latest_run: Callable[[], Run | None],
) -> None:
    """Store the decisions, or refuse them. None is ever accepted and then ignored.

    `seen` is what the journal held before the caller looked at the tasks. A decision on a task that
    has been picked or settled since then is refused.
    """
    journal, run = project.writable_journal(), latest_run()
    state = journal.replay(run.id) if run else None
    current = journal.stored_outcomes(project.tree, source_name)
    for decision in decisions:
        if current.get(decision.key) != seen.get(decision.key):
            raise TreadleError(
                f"the outcome of {decision.record.id} changed a moment ago",
                "Look at it again, and repeat the command if you still want to.",
            )
    _pass_on(project, source_name, decisions, run, state)
    # A run that was opened meanwhile may have read the journal before the decisions were stored.
    newest = latest_run()
    if newest and (run is None or (newest.id, newest.opened) != (run.id, run.opened)):
        _pass_on(project, source_name, decisions, newest, journal.replay(newest.id))


def _pass_on(
    project: Project,
    source_name: str,
    decisions: Sequence[StoredOutcome],
    run: Run | None,
    state: State | None,
) -> None:
    journal = project.writable_journal()
    require_local(project, run)
    if run is None or state is None or _is_being_submitted(project, run):
        journal.store_outcomes(project.tree, source_name, *decisions)
        return
    for decision in decisions:
        task_id = decision.record.id
        # One transaction records the event and stores the decision, unless the task is active.
        journal.record(run, state, Decided(task_id, decision), time.time())
        if task_id in state.active_tasks:
            if project.home.run_lock(run.id).is_held():
                raise being_worked(task_id)
            journal.store_outcomes(project.tree, source_name, decision)


def _is_being_submitted(project: Project, run: Run) -> bool:
    """The process that submits a run to Temporal counts its events, so no other may add one."""
    return project.is_remote(run) and project.home.run_lock(run.id).is_held()


def require_local(project: Project, run: Run | None) -> None:
    """Refuse to decide while the run is at work on Temporal, where no decision would reach it."""
    if run and project.is_remote(run) and liveness.is_alive(project, run):
        raise TreadleError(f"run {run.id} is at work on Temporal", "Stop it first, or wait.")


def being_worked(task_id: str) -> TreadleError:
    return TreadleError(f"{task_id} is being worked now", "Wait for it, or stop the run first.")
