"""This module starts, pauses, resets and deletes jobs, and decides on their items."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from treadle import settings
from treadle.commands import runs
from treadle.commands.decide import checked_text
from treadle.config.options import check, without_effect
from treadle.core.errors import TreadleError
from treadle.core.events import StoredOutcome
from treadle.core.jobs import ItemReport, ItemStatus, Job
from treadle.core.profiles import JOB
from treadle.core.records import TaskReport, answered, reopened
from treadle.core.request import Request
from treadle.monitor import jobs
from treadle.runs import decisions, liveness
from treadle.store.project import Project


def request(project: Project, job: Job) -> tuple[Project, Request]:
    """Return the project in which the job works, and its request. Blocked items are reopened."""
    _require_idle(project, job, "To see its progress: treadle jobs show")
    if not Path(job.directory).is_dir():
        raise TreadleError(
            f"the directory {job.directory} does not exist", "Make it, or edit the job."
        )
    job_project, chosen = Project(Path(job.directory)), check(job.options, lambda key: key)
    fixed = {
        "source": job.source,
        "tasks": jobs.tasks(job),
        "job_id": job.id,
        "folder": settings.from_root(job_project, "."),
        "managed": chosen.get("commit", False),
        "pinned": ("attempts", "gates") if "attempts" in chosen else ("gates",),
        "order": "listed",
        "on_failure": "halt",
        "max_failures": 0,
        "resume_after_shutdown": True,
    }
    job_request = settings.build(job_project, JOB, chosen | fixed)
    # A job may have such options from an earlier release. It still starts.
    errors = without_effect(chosen, job_request.policy).values()
    warnings = tuple(f"{error.message}." for error in errors)

    seen = project.journal.stored_outcomes("", job.source)
    blocked = [item for item in jobs.report(project, job).items if item.status == "blocked"]
    stored = jobs.stored_records(project, job)
    _decide(project, job, [_afresh(item, stored) for item in blocked], seen)
    run = jobs.latest_run(project, job)
    if run:
        project.home.stop_request(run.id).unlink(missing_ok=True)
    return job_project, replace(job_request, anew=run is None, notes=warnings)


def _afresh(item: ItemReport, stored: Mapping[str, TaskReport]) -> TaskReport:
    """Return the record of an item that gets all its attempts again, and keeps any answers."""
    return reopened(stored.get(item.id) or TaskReport(item.id, item.text))


def _require_idle(project: Project, job: Job, remedy: str) -> None:
    run = jobs.latest_run(project, job)
    if run and liveness.is_alive(project, run):
        raise TreadleError(f'the job "{job.name}" is running', remedy)


def pause(project: Project, job: Job) -> bool:
    """End the running attempt, which does not count. Return False if nothing was running."""
    run = jobs.latest_run(project, job)
    return run is not None and runs.stop(project, run)


def require_stopped(project: Project, job: Job) -> None:
    """Make sure that no run of the job is at work, or has left anything half done."""
    _require_idle(project, job, "Pause it first.")
    pause(project, job)


def skip(project: Project, job: Job, which: str | None = None) -> ItemReport:
    """Skip the item with this id or number, or else the first one that is not finished."""
    seen = project.journal.stored_outcomes("", job.source)
    item = _find_item(jobs.report(project, job).items, which, ("pending", "running", "blocked"))
    if item is None:
        wanted = f'no unfinished item "{which}"' if which else "no unfinished item"
        raise TreadleError(f'the job "{job.name}" has {wanted}', "See: treadle jobs show")
    run = jobs.latest_run(project, job)
    if run and item.id in project.journal.replay(run.id).active_tasks:
        require_stopped(project, job)
    record = TaskReport(item.id, item.text, "skipped", "skipped by hand", item.attempts)
    _decide(project, job, [record], seen)
    return item


def unskip(project: Project, job: Job, which: str | None = None) -> ItemReport:
    """Return a skipped item to pending: the one with this id or number, or else the first."""
    seen = project.journal.stored_outcomes("", job.source)
    item = _find_item(jobs.report(project, job).items, which, ("skipped",))
    if item is None:
        wanted = f'no skipped item "{which}"' if which else "no skipped item"
        raise TreadleError(f'the job "{job.name}" has {wanted}', "See: treadle jobs show")
    _decide(project, job, [TaskReport(item.id, item.text)], seen)
    return item


def answer(project: Project, job: Job, which: str, text: str) -> None:
    """Reopen a blocked item from its shelf, with `text` in its agent's prompt."""
    text = checked_text(text, "answer")
    seen = project.journal.stored_outcomes("", job.source)
    item = _find_item(jobs.report(project, job).items, which, ("blocked",))
    if item is None:
        raise TreadleError(f'the job "{job.name}" has no blocked item "{which}"')
    last = jobs.stored_records(project, job)[item.id]
    _decide(project, job, [answered(last, text, time.time())], seen)


def _find_item(
    items: Sequence[ItemReport], which: str | None, statuses: tuple[ItemStatus, ...]
) -> ItemReport | None:
    for number, item in enumerate(items, 1):
        if which in (None, item.id, str(number)) and item.status in statuses:
            return item
    return None


def _decide(
    project: Project, job: Job, records: Sequence[TaskReport], seen: Mapping[str, StoredOutcome]
) -> None:
    if records:
        latest_run = partial(jobs.latest_run, project, job)
        outcomes = _as_outcomes(job, records)
        decisions.record(project, job.source, outcomes, seen=seen, latest_run=latest_run)


def _as_outcomes(job: Job, records: Sequence[TaskReport]) -> list[StoredOutcome]:
    tasks = {task.id: task for task in jobs.tasks(job)}
    return [
        StoredOutcome(record, tasks[record.id].key, tasks[record.id].fingerprint)
        for record in records
    ]


def store_progress(project: Project, job: Job, records: Sequence[TaskReport]) -> None:
    """Store the items' progress, for a job that has no run at work."""
    project.writable_journal().store_outcomes("", job.source, *_as_outcomes(job, records))


def reset(project: Project, job: Job) -> None:
    pause(project, job)
    project.writable_journal().save_job(replace(job, since=time.time()), replaces=job)
    # The items are stored as reopened, which outranks the commits that a job may have made.
    store_progress(project, job, [TaskReport(item.id, item.text) for item in job.items])


def remove(project: Project, job: Job) -> None:
    pause(project, job)
    project.writable_journal().remove_job(job)


def cut_short(project: Project) -> list[Job]:
    """Return the jobs that were at work when the machine stopped, and that nobody has paused."""
    interrupted = []
    for job in project.journal.jobs():
        run = jobs.latest_run(project, job)
        if not run or liveness.is_alive(project, run) or project.home.stop_request(run.id).exists():
            continue
        if run.unsettled or jobs.was_cut_short(project.journal.replay(run.id)):
            interrupted.append(job)
    return interrupted
