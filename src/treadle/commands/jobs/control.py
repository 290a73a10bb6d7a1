"""Start, pause, skip, reset and delete."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from treadle import settings
from treadle.commands import runs
from treadle.commands.decide import record_decisions
from treadle.config.options import Options, check
from treadle.core.errors import TreadleError
from treadle.core.events import StoredOutcome
from treadle.core.jobs import ItemReport, Job
from treadle.core.records import TaskReport
from treadle.core.request import Request
from treadle.monitor import jobs as progress
from treadle.store.project import Project


def request(project: Project, job: Job) -> tuple[Project, Request]:
    """Where and how the job runs. Its blocked items get fresh attempts."""
    _require_idle(project, job, "It is at work; see: treadle jobs show")
    if not Path(job.directory).is_dir():
        raise TreadleError(
            f"the directory {job.directory} does not exist", "Make it, or edit the job."
        )
    place, chosen = progress.place(job), check(job.options, lambda key: key)
    own: Options = {
        "source": job.source,
        "tasks": progress.tasks(job),
        "job_id": job.id,
        "folder": settings.rooted(place, "."),
        "managed": chosen.setdefault("commit", False),
        "pinned": ("attempts", "gates") if "attempts" in chosen else ("gates",),
        "order": "listed",
        "on_failure": "halt",
        "max_failures": 0,
    }
    made = settings.request(place, "job", chosen | own)
    seen = project.journal.stored_outcomes("", job.source)
    blocked = [item for item in progress.report(project, job).items if item.status == "blocked"]
    _decide(project, job, [TaskReport(item.id, item.text) for item in blocked], seen)
    if run := progress.latest_run(project, job):
        project.home.stop_request(run.id).unlink(missing_ok=True)
    return place, replace(made, anew=run is None)


def _require_idle(project: Project, job: Job, remedy: str) -> None:
    if (run := progress.latest_run(project, job)) and project.is_alive(run):
        raise TreadleError(f'the job "{job.name}" is running', remedy)


def pause(project: Project, job: Job) -> bool:
    """End the running attempt, which is refunded. Returns False if nothing ran."""
    run = progress.latest_run(project, job)
    return bool(run and runs.stop(project, run))


def settle(project: Project, job: Job) -> None:
    """Make sure that no run of the job is at work, or has left anything half done."""
    _require_idle(project, job, "Pause it first.")
    pause(project, job)


def skip(project: Project, job: Job, which: str | None = None) -> ItemReport:
    """`which` is an item's id or number; by default the first that is not finished."""
    seen = project.journal.stored_outcomes("", job.source)
    items = progress.report(project, job).items
    left = [item for item in items if item.status not in ("done", "skipped")]
    named = [item for n, item in enumerate(items, 1) if which in (item.id, str(n))]
    if not (chosen := next(iter(left if which is None else named), None)) or chosen not in left:
        what = f'no unfinished item "{which}"' if which else "no unfinished item"
        raise TreadleError(f'the job "{job.name}" has {what}', "See: treadle jobs show")
    run = progress.latest_run(project, job)
    if run and chosen.id in project.journal.replay(run.id).active_tasks:
        settle(project, job)
    record = TaskReport(chosen.id, chosen.text, "skipped", "skipped by hand", chosen.attempts)
    _decide(project, job, [record], seen)
    return chosen


def _decide(
    project: Project, job: Job, records: Sequence[TaskReport], seen: Mapping[str, StoredOutcome]
) -> None:
    if records:
        latest = partial(progress.latest_run, project, job)
        record_decisions(
            project, job.source, _stored_outcomes(job, records), seen=seen, latest_run=latest
        )


def _stored_outcomes(job: Job, records: Sequence[TaskReport]) -> list[StoredOutcome]:
    tasks = {task.id: task for task in progress.tasks(job)}
    return [StoredOutcome(r, tasks[r.id].key, tasks[r.id].fingerprint) for r in records]


def remember(project: Project, job: Job, records: Sequence[TaskReport]) -> None:
    project.writable_journal().remember("", job.source, *_stored_outcomes(job, records))


def reset(project: Project, job: Job) -> None:
    pause(project, job)
    project.writable_journal().save_job(replace(job, since=time.time()), was=job)
    # Remembered as reopened, which outranks the commits of a job that makes them.
    remember(project, job, [TaskReport(item.id, item.text) for item in job.items])


def remove(project: Project, job: Job) -> None:
    pause(project, job)
    project.writable_journal().remove_job(job)


def cut_short(project: Project) -> list[Job]:
    """The jobs that were at work when the machine stopped, and that nobody has paused."""
    found = []
    for job in project.journal.jobs():
        run = progress.latest_run(project, job)
        if not run or project.is_alive(run) or project.home.stop_request(run.id).exists():
            continue
        if run.unsettled or progress.was_cut_short(project.journal.replay(run.id)):
            found.append(job)
    return found
