"""This module stores a person's decisions, and passes them to a run that is starting or at work."""

from collections.abc import Callable, Mapping, Sequence

from treadle.core.errors import TreadleError
from treadle.core.events import Decided, StoredOutcome
from treadle.core.model import Task
from treadle.runs import liveness
from treadle.runs.delivery import Delivery, deliver
from treadle.store.journal import Run
from treadle.store.project import Project


def record(
    project: Project,
    source_name: str,
    decisions: Sequence[StoredOutcome],
    *,
    seen: Mapping[str, StoredOutcome],
    latest_run: Callable[[], Run | None],
    tasks: Mapping[str, Task] | None = None,
) -> None:
    """Store the decisions, or refuse them. None is ever accepted and then ignored.

    `seen` is what the journal held before the caller looked at the `tasks`. A decision on a task
    that has been picked or settled since then is refused.
    """
    journal, run = project.writable_journal(), latest_run()
    current = journal.stored_outcomes(project.tree, source_name)
    for decision in decisions:
        if current.get(decision.key) != seen.get(decision.key):
            raise TreadleError(
                f"the outcome of {decision.record.id} changed a moment ago",
                "Look at it again, and repeat the command if you still want to.",
            )
    if run is None:
        journal.store_outcomes(project.tree, source_name, *decisions)
    else:
        _pass_on(project, run, decisions, tasks or {})
    # A run that was opened meanwhile may have read the journal before the decisions were stored.
    newest = latest_run()
    if newest and (run is None or (newest.id, newest.opened) != (run.id, run.opened)):
        _pass_on(project, newest, decisions, tasks or {})


def _pass_on(
    project: Project, run: Run, decisions: Sequence[StoredOutcome], tasks: Mapping[str, Task]
) -> None:
    for decision in decisions:
        name = decision.record.id
        definition = tasks.get(name) if project.is_remote(run) else None
        # One transaction records the event and stores the decision, unless the task is active.
        delivery = deliver(project, run, Decided(name, decision, definition))
        if delivery is Delivery.TOO_LATE and liveness.is_alive(project, project.find_run(run.id)):
            raise being_worked(name)
        if delivery is not Delivery.RECORDED:
            project.writable_journal().store_outcomes(project.tree, run.source, decision)


def being_worked(task_id: str) -> TreadleError:
    return TreadleError(f"{task_id} is being worked now", "Wait for it, or stop the run first.")
