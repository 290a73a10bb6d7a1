"""This module works out a job's progress, from its items' stored outcomes and its latest run."""

import time

from treadle.core.jobs import Item, ItemReport, ItemStatus, Job, JobReport, JobStatus
from treadle.core.model import Task
from treadle.core.records import Outcome, TaskReport
from treadle.core.report import timed_wait
from treadle.core.state import State
from treadle.runs import liveness
from treadle.store.journal import Run
from treadle.store.project import Project

_STATUSES: dict[Outcome, ItemStatus] = {
    "completed": "done",
    "failed": "blocked",
    "blocked": "blocked",
    "skipped": "skipped",
}


def tasks(job: Job) -> tuple[Task, ...]:
    return tuple(Task(item.id, item.text) for item in job.items)


def latest_run(project: Project, job: Job) -> Run | None:
    return latest_of(project.journal.runs(None), job)


def latest_of(runs: list[Run], job: Job) -> Run | None:
    """Return the job's latest run since it was last reset. `runs` must have the newest first."""
    run = next((run for run in runs if run.source == job.source), None)
    return run if run and run.opened > job.since else None


def stored_records(project: Project, job: Job) -> dict[str, TaskReport]:
    """Return the record of each item that has a stored outcome, by the item's id."""
    stored_outcomes = project.journal.stored_outcomes("", job.source)
    return {
        task.id: stored_outcomes[task.key].record
        for task in tasks(job)
        if task.key in stored_outcomes
    }


def report(project: Project, job: Job) -> JobReport:
    run = latest_run(project, job)
    if run is None:
        return report_of(project, job, State(""), alive=False)
    alive = liveness.is_alive(project, run)
    return report_of(project, job, project.journal.replay(run.id), alive)


def report_of(project: Project, job: Job, state: State, alive: bool) -> JobReport:
    """Return the job's report, given the state of its latest run, or an empty state.

    Find out `alive` before reading `state`. Otherwise a run that has just ended looks crashed.
    """
    run_id = state.run_id or None
    records = stored_records(project, job)
    items = [_item_report(item, records.get(item.id), state, alive) for item in job.items]
    unfinished = [item for item in items if item.status not in ("done", "skipped")]
    status: JobStatus
    if alive:
        status = "running"
    elif not unfinished:
        status = "done"
    elif run_id or any(item.status != "pending" or item.attempts for item in items):
        status = "paused"
    else:
        status = "idle"
    crashed = bool(run_id) and not alive and was_cut_short(state)
    lost_a_call = not alive and any(active.cost_pending for active in state.active_tasks.values())
    wait = timed_wait(state, time.time()) if alive else None
    return JobReport(
        name=job.name,
        id=job.id,
        status=status,
        last_error=_last_error(state, unfinished, crashed=crashed),
        next_retry_at=wait.until if wait else None,
        directory=job.directory,
        options={key: value for key, value in job.options.items() if key != "notify"},
        run_id=run_id,
        cost_usd=state.cost_usd,
        cost_estimated=state.cost_estimated,
        cost_incomplete=state.cost_incomplete or lost_a_call,
        items=tuple(items),
    )


def _item_report(item: Item, stored: TaskReport | None, state: State, alive: bool) -> ItemReport:
    active = state.active_tasks.get(item.id) or state.parked.get(item.id)
    record = state.records.get(item.id) if active else stored
    record = record or TaskReport(item.id, item.text)
    status, attempts = _STATUSES.get(record.outcome, "pending"), record.attempts
    if active and active.step == state.flow.entry and not (alive and active.phase == "running"):
        attempts = active.attempt - 1  # An attempt that has not begun, or was cut short, is unused.
    elif alive and item.id in state.active_tasks:
        status = "running"
    return ItemReport(item.id, item.text, status, attempts, record.last_error)


def was_cut_short(state: State) -> bool:
    """Tell whether a run whose process is gone was ended by a crash or a shutdown."""
    return not state.closed or bool(state.stop and state.stop.cut_short)


def _last_error(state: State, unfinished: list[ItemReport], *, crashed: bool) -> str | None:
    if not unfinished:
        return None
    if crashed:
        return "The job's run was cut short. Start the job to go on."
    if state.stop and state.stop.status == "paused":
        return state.stop.reason
    return next((item.last_error for item in unfinished if item.last_error), None)
