"""How far a job is: what the journal remembers of each item, and what its latest run is doing."""

import time

from treadle.core.jobs import ItemReport, ItemStatus, Job, JobReport, JobStatus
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
    """`runs` has the newest first."""
    run = next((run for run in runs if run.source == job.source), None)
    return run if run and run.opened > job.since else None


def stored_records(project: Project, job: Job) -> dict[str, TaskReport]:
    stored_outcomes = project.journal.stored_outcomes("", job.source)
    return {
        task.id: stored_outcomes[task.key].record
        for task in tasks(job)
        if task.key in stored_outcomes
    }


def report(project: Project, job: Job) -> JobReport:
    run = latest_run(project, job)
    alive = bool(run and liveness.is_alive(project, run))
    return report_of(project, job, project.journal.replay(run.id) if run else State(""), alive)


def report_of(project: Project, job: Job, state: State, alive: bool) -> JobReport:
    """`state` is the latest run's, read after `alive`, or a run that just ended looks crashed."""
    run = state.run_id or None
    records = stored_records(project, job)
    begun = {**state.parked, **state.active_tasks}
    items = []
    for item in job.items:
        active = begun.get(item.id)
        record = (state.records if active else records).get(item.id)
        record = record or TaskReport(item.id, item.text)
        status, attempts = _STATUSES.get(record.outcome, "pending"), record.attempts
        if active and active.step == state.flow.entry and not (alive and active.phase == "running"):
            attempts = active.attempt - 1  # One that was cut short is refunded.
        elif active and alive and item.id in state.active_tasks:
            status = "running"
        items.append(ItemReport(item.id, item.text, status, attempts, record.last_error))
    left = [item for item in items if item.status not in ("done", "skipped")]
    touched = run or any(item.status != "pending" or item.attempts for item in items)
    standing: JobStatus = "done" if not left else "paused" if touched else "idle"
    wait = timed_wait(state, time.time()) if alive else None
    return JobReport(
        name=job.name,
        id=job.id,
        status="running" if alive else standing,
        last_error=_last_error(
            state, left, crashed=bool(run and not alive and was_cut_short(state))
        ),
        next_retry_at=wait.until if wait else None,
        directory=job.directory,
        options={key: value for key, value in job.options.items() if key != "notify"},
        run_id=run,
        cost_usd=state.cost_usd,
        cost_estimated=state.cost_estimated,
        cost_incomplete=state.cost_incomplete
        or (not alive and any(active.cost_pending for active in state.active_tasks.values())),
        items=tuple(items),
    )


def was_cut_short(state: State) -> bool:
    """Tell whether a run whose process is gone was ended by a crash or a shutdown."""
    return not state.closed or bool(state.stop and state.stop.cut_short)


def _last_error(state: State, left: list[ItemReport], *, crashed: bool) -> str | None:
    if not left:
        return None
    if crashed:
        return "Its run was cut short. Start it to go on."
    if state.stop and state.stop.status == "paused":
        return state.stop.reason
    return next((item.last_error for item in left if item.last_error), None)
