"""These are the dashboard's decisions on a run's tasks, and its guidance for their agents."""

from treadle.commands.actions.common import Body, Outdated, Reply, project_and_run
from treadle.commands.decide import Decisions, HasDependants
from treadle.commands.resume import refuse_own_controls
from treadle.store.project import Project


class Retry(Body):
    task: str
    keep: bool = False


class Skip(Body):
    task: str
    done: bool = False


class TaskText(Body):
    task: str
    text: str


class Undo(Body):
    task: str
    dependants: frozenset[str] = frozenset()
    """The user has agreed to undo these tasks too."""


class Say(Body):
    text: str
    task: str | None = None


class ClearGuidance(Body):
    task: str | None = None


def _decisions(project: Project, run_id: str) -> Decisions:
    project, run = project_and_run(project, run_id)
    refuse_own_controls(run)
    return Decisions(project, shown=run)


def _who_acts(decisions: Decisions) -> Reply:
    return {"live": decisions.live_run() is not None}


def retry(project: Project, run_id: str, given: Retry) -> Reply:
    decisions = _decisions(project, run_id)
    decisions.retry([given.task], keep=given.keep)
    return _who_acts(decisions)


def skip(project: Project, run_id: str, given: Skip) -> Reply:
    _decisions(project, run_id).skip([given.task], done=given.done)
    return {}


def answer(project: Project, run_id: str, given: TaskText) -> Reply:
    decisions = _decisions(project, run_id)
    decisions.answer(given.task, given.text)
    return _who_acts(decisions)


def redo(project: Project, run_id: str, given: TaskText) -> Reply:
    decisions = _decisions(project, run_id)
    decisions.redo(given.task, given.text)
    return _who_acts(decisions)


def undo(project: Project, run_id: str, given: Undo) -> Reply:
    """Revert the task. No dependant is reverted that the user has not agreed to by its id."""
    decisions = _decisions(project, run_id)
    try:
        undone = decisions.undo(given.task)
    except HasDependants as error:
        if not given.dependants.issuperset(error.names):
            remedy = "Agree to undo them too."
            raise Outdated(error.message, remedy, dependants=error.names) from error
        undone = decisions.undo(given.task, with_dependants=True)
    return {
        "undone": [record.id for record in undone],
        "reverted": all(record.reverted_by for record in undone),
        "on_remote": decisions.lands_on_remote,
    }


def say(project: Project, run_id: str, given: Say) -> Reply:
    _decisions(project, run_id).say(given.text, given.task)
    return {}


def clear_guidance(project: Project, run_id: str, given: ClearGuidance) -> Reply:
    _decisions(project, run_id).clear_guidance(given.task)
    return {}
