"""This module builds the dashboard's records from a run's timeline or from a job's report."""

from collections import Counter

from msgspec.structs import asdict, replace

from treadle.core import sandbox_report, waiting
from treadle.core.flow import END, GATE
from treadle.core.jobs import PREFIX, Job, JobReport
from treadle.core.profiles import PROFILES
from treadle.core.records import RunReport, TaskReport
from treadle.core.state import State
from treadle.core.text import one_line, printable
from treadle.monitor import offered, wording
from treadle.monitor.labels import label
from treadle.monitor.records import (
    Current,
    JobCard,
    JobPage,
    Node,
    OpenQuestion,
    RunCard,
    RunPage,
    TaskRow,
    Worker,
)
from treadle.monitor.run_tasks import RunTasks
from treadle.monitor.timeline import Timeline
from treadle.runs import liveness
from treadle.store import activity
from treadle.store.paths import Home

_OPTIONAL_ROUTES = (("doubt", "vouch"), ("moved", "regate"), ("reword", "reword"))
"""These routes, given by signal and target, are drawn only once a task has taken them."""


def workers(home: Home, timeline: Timeline) -> tuple[Worker, ...]:
    """Return what each active task of a live run is doing now."""
    state = timeline.state
    if not timeline.alive or state.closed:
        return ()
    latest_actions = activity.read(home.activity(state.run_id))
    return tuple(
        Worker(
            task=name,
            title=one_line(active.task.title),
            step=active.step,
            attempt=active.attempt,
            max_attempts=state.attempts(active),
            agent=str(active.agent) if active.agent else None,
            since=active.step_started_at if active.phase == "running" else None,
            action=latest_actions.get(name) if active.phase == "running" else None,
            label=label(name, active.task.title),
            waits_for=waiting.waits_for(state, active),
        )
        for name, active in state.active_tasks.items()
    )


def job_page(job: Job, report: JobReport, state: State, revision: int) -> JobPage:
    if state.stop and report.last_error == state.stop.reason:  # An item's error is the runner's.
        report = replace(report, last_error=wording.for_page(state.stop.reason))
    counts = Counter(item.status for item in report.items)
    numbered = enumerate(report.items, 1)
    unfinished = (
        Current(number, item) for number, item in numbered if item.status not in ("done", "skipped")
    )
    current = next(unfinished, None)
    is_blocked = current is not None and current.item.status == "blocked"
    record = state.records.get(current.item.id) if current and is_blocked else None
    return JobPage(
        **asdict(report),
        completed=counts["done"],
        failed=counts["blocked"],
        skipped=counts["skipped"],
        total=len(report.items) - counts["skipped"],
        current=current,
        question=record.question if record and _is_asking(record) else None,
        workers=(),
        revision=revision,
        version=job.version,
    )


def job_card(page: JobPage) -> JobCard:
    return JobCard(*(getattr(page, name) for name in JobCard.__struct_fields__))


def run_card(page: RunPage) -> RunCard:
    return RunCard(*(getattr(page, name) for name in RunCard.__struct_fields__))


def superseded(card: RunCard, later_run_id: str) -> RunCard:
    """Return the card of a run whose work a later run has taken over, questions and all."""
    actions = tuple(action for action in card.actions if action != "again")
    return replace(card, later_run_id=later_run_id, questions=(), actions=actions)


def run_page(tasks: RunTasks) -> RunPage:
    timeline, report = tasks.timeline, tasks.report
    run, state, needs = timeline.run, timeline.state, timeline.needs()
    question = _question(state) if report.status == "paused" else None
    summary = liveness.summary(run, report)
    if summary.status == "paused" and summary.reason:
        summary = replace(summary, reason=wording.for_page(summary.reason))
    return RunPage(
        **asdict(summary),
        title=_title(timeline),
        directory=run.tree,
        failed=sum(task.outcome in ("failed", "blocked") for task in report.tasks),
        ended_at=None if report.status == "running" else state.updated_at,
        last_error=_last_error(state, report),
        question=question,
        workers=(),
        actions=offered.for_run(tasks, asking=question is not None),
        questions=_open_questions(tasks),
        pausing=report.status == "running" and state.invocation.pause_requested,
        later_run_id=None,
        queue=report.queue,
        revision=timeline.revision + (0 if tasks.latest is timeline else tasks.latest.revision),
        job_id=state.policy.job_id or None,
        gaps=tuple(map(printable, report.gaps)),
        sandbox=sandbox_report.describe(report.sandbox),
        scripted=state.flow.script is not None,
        flow=_flow(timeline),
        tasks=tuple(
            TaskRow(
                id=name,
                title=task.title,
                outcome=task.outcome,
                attempts=task.attempts,
                needs=needs.get(name, ()),
                label=label(name, task.title),
                later=name in tasks.changed_later,
            )
            for name, task in tasks.records.items()
        ),
    )


def _open_questions(tasks: RunTasks) -> tuple[OpenQuestion, ...]:
    if PROFILES[tasks.timeline.run.kind].own_controls:
        return ()
    return tuple(
        OpenQuestion(name, label(name, task.title), one_line(task.title), task.question or "")
        for name, task in tasks.records.items()
        if _is_asking(task)
    )


def _is_asking(task: TaskReport) -> bool:
    return task.outcome == "blocked" and bool(task.question)


def _title(timeline: Timeline) -> str:
    """Name a run after its single task, or after a flow's prompt, or else after its source."""
    policy = timeline.state.policy
    if not (policy.tasks and policy.single_task):
        return one_line(timeline.run.source.removeprefix(PREFIX))
    task = policy.tasks[0]
    if policy.managed:
        return one_line(task.title)
    return one_line(f"{task.id}: {task.body}" if task.body.strip() else task.id)


def _question(state: State) -> str | None:
    for active in state.unanswered():
        if active.question and not active.question.choices:  # The page has a field for free text.
            return printable(active.question.text)
    return None


def _last_error(state: State, report: RunReport) -> str | None:
    """Return the error of the last unfinished task that has one. Active tasks take precedence."""
    unfinished = (task for task in report.tasks if task.outcome not in ("completed", "skipped"))
    # A task with a question has not met an error, and the question is shown on its own.
    with_error = [task for task in unfinished if task.last_error and not _is_asking(task)]
    if not with_error:
        return None
    active = [task for task in with_error if task.id in state.active_tasks]
    latest = (active or with_error)[-1]
    name = label(latest.id, latest.title) or latest.title
    return printable(f"{one_line(name, 80)}: {latest.last_error}")


def _flow(timeline: Timeline) -> tuple[Node, ...]:
    """Return the graph of the steps that a task passes on its way to success.

    Routine steps are left out, and so is the gate step if there is nothing for it to run.
    """
    state = timeline.state
    flow, policy = state.flow, state.policy
    has_checks = (
        policy.gates or policy.grading or any(t.verify or t.gates for t in state.tasks.values())
    )

    def is_hidden(name: str) -> bool:
        traits = flow.steps[name].traits
        if name == GATE:
            return not has_checks and "vouch" not in timeline.visits
        return traits.stage == "cleanup" or (traits.routine and not traits.runs_gates)

    def next_visible(name: str) -> str:
        while name != END and is_hidden(name):
            route = flow.steps[name].route("ok")
            name = route.to if route else END
        return name

    taken = {route for route in _OPTIONAL_ROUTES if route[1] in timeline.visits}
    nodes: dict[str, Node] = {}
    queue = [flow.entry]
    for name in queue:  # The queue grows while it is read.
        if name not in nodes:
            routes = flow.steps[name].routes if name != END else ()
            targets = (r.to for r in routes if r.on == "ok" or (r.on, r.to) in taken)
            onward = tuple(dict.fromkeys(map(next_visible, targets)))
            nodes[name] = Node(name, onward, timeline.visits[name], timeline.signals.get(name))
            queue += onward
    return tuple(nodes.values())
