"""These are the dashboard's actions on jobs and their items."""

from collections.abc import Iterator
from typing import Any

from treadle.commands.actions.common import Body, Outdated, Reply, launch
from treadle.commands.jobs import control, saved
from treadle.core.errors import TreadleError
from treadle.core.jobs import Job
from treadle.monitor.reader import find_job
from treadle.store.project import Project


class NewJob(Body):
    name: str
    directory: str
    items: list[str]
    options: dict[str, Any]


class JobEdit(Body):
    """A field that is None stays as it is."""

    name: str | None = None
    directory: str | None = None
    items: list[str] | None = None
    options: dict[str, Any] | None = None
    version: str | None = None
    """The edit is refused unless the job still has this version."""


class ItemChoice(Body):
    item: str | None = None


class ItemAnswer(Body):
    item: str
    text: str


def _job(project: Project, name: str) -> Job:
    return find_job(project.journal.jobs(), name)


def add(project: Project, _: str, new: NewJob) -> Reply:
    return {"id": saved.add(project, new.name, new.directory, new.items, new.options).id}


def edit(project: Project, name: str, change: JobEdit) -> Reply:
    job = _job(project, name)
    if change.version not in (None, job.version):
        raise Outdated(f'the job "{job.name}" was changed elsewhere', "Look at it again first.")
    saved.edit(
        project,
        job,
        name=change.name,
        directory=change.directory,
        items=change.items,
        options=change.options,
    )
    return {"id": job.id}


def delete(project: Project, name: str, _: Body) -> Reply:
    control.remove(project, _job(project, name))
    return {}


def start(project: Project, name: str, _: Body) -> Reply:
    return launch(*control.request(project, _job(project, name)))


def pause(project: Project, name: str, _: Body) -> Reply:
    control.pause(project, _job(project, name))
    return {}


def reset(project: Project, name: str, _: Body) -> Reply:
    control.reset(project, _job(project, name))
    return {}


def skip(project: Project, name: str, choice: ItemChoice) -> Reply:
    return {"item": control.skip(project, _job(project, name), choice.item).id}


def unskip(project: Project, name: str, choice: ItemChoice) -> Reply:
    return {"item": control.unskip(project, _job(project, name), choice.item).id}


def answer(project: Project, name: str, given: ItemAnswer) -> Reply:
    """Answer a blocked item, and start the job, which has paused at that item."""
    control.answer(project, _job(project, name), given.item, given.text)
    return start(project, name, Body())


def resume_cut_short(project: Project) -> Iterator[str]:
    """Resume the jobs that a shutdown or a crash ended, and yield a message about each."""
    for job in control.cut_short(project):
        try:
            start(project, job.id, Body())
            yield f'Resumed the job "{job.name}", which had been cut short.'
        except TreadleError as error:
            yield f'The job "{job.name}" was cut short, and cannot be resumed: {error}'
