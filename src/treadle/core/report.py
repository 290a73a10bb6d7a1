"""A run's state, told as the public records."""

from msgspec.structs import replace

from treadle.core import costs
from treadle.core.machine import Wait, next_action
from treadle.core.model import Task
from treadle.core.records import (
    PlannedTask,
    PlanReport,
    PlanState,
    RunReport,
    RunStatus,
    TaskReport,
)
from treadle.core.state import State
from treadle.core.text import some


def run_report(state: State, now: float, *, alive: bool) -> RunReport:
    """`alive` says whether the process that last opened the run still exists."""
    stop = state.stop if state.closed and state.scheduled is None else None
    status: RunStatus = stop.status if stop else "running" if alive else "crashed"
    reason = stop.reason if stop else f"Treadle died. To go on: treadle runs resume {state.run_id}"
    waiting = waiting_for(state, now) if status == "running" else None
    if status == "running":
        reason = waiting.reason if waiting else ""
    tasks = task_reports(state)
    if status != "running":
        tasks = [replace(t, outcome="pending") if t.outcome == "running" else t for t in tasks]
    # Once the run is resumed, its state takes note of these.
    lost = {n: costs.lost_call(f) for n, f in state.active_tasks.items() if f.calling and not alive}
    tasks = [replace(task, cost_incomplete=True) if task.id in lost else task for task in tasks]
    uncounted = [costs.warning(state, what) for what in (*state.uncounted, *lost.values())]
    end = now if status == "running" and not state.closed else state.updated_at
    return RunReport(
        run_id=state.run_id,
        status=status,
        reason=reason or None,
        cost_usd=state.cost_usd,
        gaps=tuple(dict.fromkeys([*_gaps(state, tasks), *uncounted])),
        tasks=tuple(tasks),
        source=state.source_name,
        exit_code=stop.exit_code if stop else None,
        started_at=state.started_at,
        seconds=round(state.earlier_seconds + end - state.invocation.began, 3),
        kind=state.kind,
        resumes_at=waiting.until if waiting else None,
        cost_estimated=state.cost_estimated,
        cost_incomplete=state.cost_incomplete or bool(lost),
    )


def waiting_for(state: State, now: float) -> Wait | None:
    """What a live run is waiting for, if that is a time."""
    wait = Wait(state.scheduled, "scheduled") if state.scheduled else next_action(state, now)
    return wait if isinstance(wait, Wait) and wait.until else None


def task_reports(state: State) -> list[TaskReport]:
    """Every task that is, or was, work for Treadle. Parents and others' finished tasks are not."""
    plan, reports = state.plan, []
    for name, task in state.tasks.items():
        record = state.records.get(name)
        worked = record is not None and not record.earlier
        if (name not in plan.selected or task.children) and not worked:
            continue
        if record and (name in state.active_tasks or record.outcome == "completed"):
            reports.append(record)
        elif task.status == "done":
            if record and (record.attempts or record.outcome != "pending"):
                reports.append(replace(record, outcome="completed", reason="marked in the source"))
        elif name in plan.held:
            reports.append(TaskReport(name, task.title, "held", plan.held[name]))
        elif record and name in state.settled:
            reports.append(record)
        else:
            why = plan.why_waiting(name)
            if state.policy.claims and state.is_anothers(name):
                why = "the source shows it as in progress"
            known = record or TaskReport(name, task.title)
            reports.append(
                replace(known, outcome="waiting" if why else "pending", reason=why or None)
            )
    gone = (record for name, record in state.records.items() if name not in state.tasks)
    return reports + [record for record in gone if record.outcome != "pending"]


def _gaps(state: State, tasks: list[TaskReport]) -> list[str]:
    gaps = []
    completed = [task for task in tasks if task.outcome == "completed" and task.attempts]
    unchecked = [task.id for task in completed if not task.gates and not task.verdict]
    if unchecked:
        gaps.append(
            f"No gate is configured, so no command checked {some(unchecked)}. Add one with --gate."
        )
    for gate in sorted(state.red_gates):
        gaps.append(f"The gate `{gate}` was red at the start and has not turned green.")
    for task in completed:
        gaps += (f"{task.id}: {gap}" for gap in task.gaps)
        if task.follow_up:
            gaps.append(f"{task.id}: follow-up: {task.follow_up}")
    unscorable = (criteria for task in tasks if not task.earlier for criteria in task.unscorable)
    gaps += (f"Revise this rubric, which has unscorable criteria: {text}" for text in unscorable)
    gaps += (f"{t.id} needs a decision: {t.reason}" for t in tasks if t.outcome == "blocked")
    return [*gaps, *state.notes, *state.errors, *state.warnings, *state.plan.warnings()]


def plan_report(state: State, source_format: str) -> PlanReport:
    plan = state.plan
    tasks = []
    for task in state.tasks.values():
        standing, reason = _standing(state, task)
        tasks.append(
            PlannedTask(
                id=task.id,
                title=task.title,
                body=task.body,
                state=standing,
                reason=reason or None,
                blocked_by=task.blocked_by,
                children=task.children,
                acceptance=task.acceptance,
                location=task.location,
            )
        )
    paused = [state.stop.reason] if state.stop else []
    warnings = (*state.errors, *state.warnings, *plan.warnings(), *paused)
    order = tuple(plan.forecast(state.settled))
    return PlanReport(state.source_name, source_format, order, warnings, tuple(tasks))


def _standing(state: State, task: Task) -> tuple[PlanState, str | None]:
    record = state.records.get(task.id)
    outcome = record.outcome if record else "pending"
    if task.status == "done":
        return "done", None
    if record and outcome == "completed":
        return "done", f"committed as {record.commit[:10]}" if record.commit else record.reason
    if task.id in state.plan.held:
        return "held", state.plan.held[task.id]
    if task.children:
        return "parent", None
    if record and (outcome == "failed" or outcome == "blocked" or outcome == "skipped"):
        return outcome, record.reason
    if task.id not in state.plan.selected:
        return "skipped", "not selected by --only or --label"
    why = state.plan.why_waiting(task.id)
    return ("waiting", why) if why else ("ready", None)
