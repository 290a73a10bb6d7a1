"""This module decides which actions the dashboard offers for a run, a task or a job's item."""

from treadle.core.jobs import ItemReport
from treadle.core.profiles import PROFILES
from treadle.core.records import TaskReport
from treadle.monitor.records import JobPage
from treadle.monitor.run_tasks import RunTasks
from treadle.monitor.timeline import Timeline

_ENDED = ("done", "incomplete")


def for_run(tasks: RunTasks, *, asking: bool) -> tuple[str, ...]:
    profile, status = PROFILES[tasks.timeline.run.kind], tasks.report.status
    if status == "running":
        state = tasks.timeline.state
        has_next_task = not (state.policy.single_task or state.closed or profile.own_controls)
        can_pause = has_next_task and not (state.invocation.pause_requested or state.stop)
        return ("pause", "stop") if can_pause else ("stop",)
    if profile.own_controls:
        return ()
    if status in _ENDED:
        return ("again",) if profile.always_repeatable or _has_work_left(tasks) else ()
    return ("answer",) if asking else ("resume",)


def _has_work_left(tasks: RunTasks) -> bool:
    """Tell whether a task can start, and no later run is there to take it up."""
    return tasks.latest_report.status in _ENDED and any(
        record.outcome == "pending" and name in tasks.latest.state.tasks
        for name, record in tasks.records.items()
    )


def for_task(tasks: RunTasks, record: TaskReport) -> tuple[str, ...]:
    profile, state = PROFILES[tasks.timeline.run.kind], tasks.latest.state
    if profile.own_controls or record.id in (*state.active_tasks, *state.to_revert):
        return ()
    # A flow on its own has no shelves and no commits, and takes its answer when it is resumed.
    is_managed = state.policy.managed
    offers = {
        "retry": record.outcome in ("failed", "blocked", "skipped"),
        "keep": record.outcome in ("failed", "blocked") and record.shelf,
        "skip": record.outcome in ("failed", "blocked", "pending", "waiting"),
        "answer": record.outcome in ("failed", "blocked") and is_managed,
        "redo": record.outcome == "completed" and is_managed,
        "undo": record.outcome == "completed" and record.commit,
    }
    return tuple(action for action, is_offered in offers.items() if is_offered)


def for_item(job: JobPage, item: ItemReport, timeline: Timeline | None) -> tuple[str, ...]:
    if item.status in ("done", "skipped"):
        return ("unskip",) if item.status == "skipped" else ()
    if timeline is not None and timeline.alive and item.id in timeline.state.active_tasks:
        return ()
    return ("start", "skip") if item.status == "blocked" and job.status != "running" else ("skip",)
