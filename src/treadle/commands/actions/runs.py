"""These are the dashboard's actions on a whole run."""

from treadle.commands import resume as resume_command
from treadle.commands import runs
from treadle.commands.actions.common import Body, Reply, launch, project_and_run
from treadle.commands.decide import refuse_empty
from treadle.core.errors import TreadleError
from treadle.monitor.run_cache import find_run
from treadle.store.project import Project


class Resume(Body):
    answer: str | None = None


def stop(project: Project, run_id: str, _: Body) -> Reply:
    runs.stop(project, find_run(project.journal.runs(None), run_id))
    return {}


def pause(project: Project, run_id: str, _: Body) -> Reply:
    if not runs.pause(*project_and_run(project, run_id)):
        raise TreadleError(f"run {run_id} is not running, so there is nothing to pause")
    return {}


def resume(project: Project, run_id: str, given: Resume) -> Reply:
    if given.answer is not None:
        refuse_empty(given.answer, "answer")
    project, run = project_and_run(project, run_id)
    return launch(project, resume_command.resume(project, run, given.answer))


def again(project: Project, run_id: str, _: Body) -> Reply:
    """Start a new run with the options of one that has ended."""
    project, run = project_and_run(project, run_id)
    return launch(project, resume_command.repeat(project, run))
