"""This module carries out what the dashboard's buttons ask for.

The structs are the bodies of the requests. Each action takes the id in the request's path and its
body, and returns the reply.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from treadle.commands import resume as resume_command
from treadle.commands import runs
from treadle.commands.decide import Decisions
from treadle.commands.jobs import control, saved
from treadle.commands.start import start
from treadle.core.errors import TreadleError
from treadle.core.jobs import Job
from treadle.core.request import Request
from treadle.monitor.reader import find_job
from treadle.monitor.run_cache import find_run
from treadle.store.journal import Run
from treadle.store.project import Project


class Outdated(TreadleError):
    """A request was made from a view that no longer holds."""


class _Body(Struct, forbid_unknown_fields=True):
    """A request with a key that its struct lacks is refused."""


class EmptyBody(_Body):
    """This is the body of a request that takes no arguments."""


class NewJob(_Body):
    name: str
    directory: str
    items: list[str]
    options: dict[str, Any]


class JobEdit(_Body):
    """A field that is None stays as it is."""

    name: str | None = None
    directory: str | None = None
    items: list[str] | None = None
    options: dict[str, Any] | None = None
    version: str | None = None
    """The edit is refused unless the job still has this version."""


class ItemChoice(_Body):
    item: str | None = None


class Resume(_Body):
    answer: str | None = None


class Retry(_Body):
    task: str
    keep: bool = False


class Skip(_Body):
    task: str
    done: bool = False


Reply = dict[str, object]


class Actions:
    """The actions block, and use a SQLite connection. Create this in the thread that calls them."""

    def __init__(self, cwd: Path) -> None:
        self._project = Project(cwd)

    def _job(self, name: str) -> Job:
        return find_job(self._project.journal.jobs(), name)

    def _project_and_run(self, run_id: str) -> tuple[Project, Run]:
        run = find_run(self._project.journal.runs(None), run_id)
        if not Path(run.tree).is_dir():
            raise TreadleError(
                f"the folder {run.tree} is gone", "Restore the folder, and try again."
            )
        return self._project.of(run), run

    def add_job(self, _: str, new: NewJob) -> Reply:
        job = saved.add(self._project, new.name, new.directory, new.items, new.options)
        return {"id": job.id}

    def edit_job(self, name: str, edit: JobEdit) -> Reply:
        job = self._job(name)
        if edit.version not in (None, job.version):
            raise Outdated(f'the job "{job.name}" was changed elsewhere', "Look at it again first.")
        job = saved.edit(
            self._project,
            job,
            name=edit.name,
            directory=edit.directory,
            items=edit.items,
            options=edit.options,
        )
        return {"id": job.id}

    def delete_job(self, name: str, _: EmptyBody) -> Reply:
        control.remove(self._project, self._job(name))
        return {}

    def start_job(self, name: str, _: EmptyBody) -> Reply:
        return _launch(*control.request(self._project, self._job(name)))

    def pause_job(self, name: str, _: EmptyBody) -> Reply:
        control.pause(self._project, self._job(name))
        return {}

    def reset_job(self, name: str, _: EmptyBody) -> Reply:
        control.reset(self._project, self._job(name))
        return {}

    def skip_item(self, name: str, choice: ItemChoice) -> Reply:
        return {"item": control.skip(self._project, self._job(name), choice.item).id}

    def unskip_item(self, name: str, choice: ItemChoice) -> Reply:
        return {"item": control.unskip(self._project, self._job(name), choice.item).id}

    def stop(self, run_id: str, _: EmptyBody) -> Reply:
        runs.stop(self._project, find_run(self._project.journal.runs(None), run_id))
        return {}

    def resume(self, run_id: str, resume: Resume) -> Reply:
        if resume.answer is not None and not resume.answer.strip():
            raise TreadleError("the answer is empty", "Type your answer first.")
        project, run = self._project_and_run(run_id)
        return _launch(project, resume_command.resume(project, run, resume.answer))

    def again(self, run_id: str, _: EmptyBody) -> Reply:
        """Start a new run with the options of one that has ended."""
        project, run = self._project_and_run(run_id)
        return _launch(project, resume_command.repeat(project, run))

    def retry(self, run_id: str, retry: Retry) -> Reply:
        self._decisions(run_id).retry([retry.task], keep=retry.keep)
        return {}

    def skip(self, run_id: str, skip: Skip) -> Reply:
        self._decisions(run_id).skip([skip.task], done=skip.done)
        return {}

    def _decisions(self, run_id: str) -> Decisions:
        project, run = self._project_and_run(run_id)
        resume_command.refuse_own_controls(run)
        return Decisions(project, shown=run)

    def resume_jobs(self) -> Iterator[str]:
        """Resume the jobs that a shutdown or a crash ended, and yield a message about each."""
        for job in control.cut_short(self._project):
            try:
                self.start_job(job.id, EmptyBody())
                yield f'Resumed the job "{job.name}", which had been cut short.'
            except TreadleError as error:
                yield f'The job "{job.name}" was cut short, and cannot be resumed: {error}'


def _launch(project: Project, request: Request) -> Reply:
    reply = start(project, request, "detach").launch
    assert reply is not None
    return {"run_id": reply.run_id, "notices": reply.notices}
