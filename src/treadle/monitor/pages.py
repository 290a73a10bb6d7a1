"""A watched run, or a job's report, told as the dashboard's records."""

from collections import Counter

from msgspec.structs import asdict

from treadle.core.flow import END, GATE
from treadle.core.jobs import PREFIX, JobReport
from treadle.core.profiles import PROFILES
from treadle.core.records import RunReport, TaskReport
from treadle.core.state import State
from treadle.core.text import one_line, printable
from treadle.monitor.records import (
    Current,
    JobCard,
    JobPage,
    Node,
    RunCard,
    RunPage,
    TaskRow,
    Worker,
)
from treadle.monitor.timeline import Timeline
from treadle.runs import liveness
from treadle.store import activity
from treadle.store.paths import Home

_DETOURS = (("doubt", "vouch"), ("moved", "regate"))
"""Routes, by signal and target, that are drawn once a task has taken them."""


def workers(home: Home, timeline: Timeline) -> tuple[Worker, ...]:
    state = timeline.state
    if not timeline.alive or state.closed:
        return ()
    actions = activity.read(home.activity(state.run_id))
    return tuple(
        Worker(
            task=name,
            title=one_line(active.task.title),
            step=active.step,
            attempt=active.attempt,
            max_attempts=state.attempts(active),
            agent=str(active.agent) if active.agent else None,
            since=active.step_started_at if active.phase == "running" else None,
            action=actions.get(name) if active.phase == "running" else None,
        )
        for name, active in state.active_tasks.items()
    )


def job_page(report: JobReport, revision: int) -> JobPage:
    tally = Counter(item.status for item in report.items)
    numbered = enumerate(report.items, 1)
    left = (Current(n, item) for n, item in numbered if item.status not in ("done", "skipped"))
    return JobPage(
        **asdict(report),
        completed=tally["done"],
        failed=tally["blocked"],
        skipped=tally["skipped"],
        total=len(report.items) - tally["skipped"],
        current=next(left, None),
        workers=(),
        revision=revision,
    )


def job_card(page: JobPage) -> JobCard:
    return JobCard(*(getattr(page, name) for name in JobCard.__struct_fields__))


def run_card(page: RunPage) -> RunCard:
    return RunCard(*(getattr(page, name) for name in RunCard.__struct_fields__))


def run_page(timeline: Timeline) -> RunPage:
    run, state = timeline.run, timeline.state
    report, needs = timeline.report(), timeline.needs()
    question = _question(state) if report.status == "paused" else None
    return RunPage(
        **asdict(liveness.summary(run, report)),
        title=_title(timeline),
        directory=run.tree,
        failed=sum(task.outcome in ("failed", "blocked") for task in report.tasks),
        ended_at=None if report.status == "running" else state.updated_at,
        last_error=_last_error(state, report),
        question=question,
        workers=(),
        actions=_run_actions(run.kind, report, asking=question is not None),
        revision=timeline.revision,
        job_id=state.policy.job_id or None,
        gaps=tuple(map(printable, report.gaps)),
        scripted=state.flow.script is not None,
        flow=_flow(timeline),
        tasks=tuple(
            TaskRow(task.id, task.title, task.outcome, task.attempts, needs.get(task.id, ()))
            for task in report.tasks
        ),
    )


def _title(timeline: Timeline) -> str:
    given = timeline.state.policy.tasks
    if given and timeline.state.policy.single_task and not timeline.state.policy.managed:
        name, prompt = given[0].id, given[0].body
        return one_line(f"{name}: {prompt}" if prompt.strip() else name)
    if given and timeline.state.policy.single_task:
        return one_line(given[0].title)
    return one_line(timeline.run.source.removeprefix(PREFIX))


def _question(state: State) -> str | None:
    for active in state.unanswered():
        if active.question and not active.question.choices:  # The page has a field for free text.
            return printable(active.question.text)
    return None


def _last_error(state: State, report: RunReport) -> str | None:
    troubled = [
        t for t in report.tasks if t.last_error and t.outcome not in ("completed", "skipped")
    ]
    latest = max(reversed(troubled), key=lambda task: task.id in state.active_tasks, default=None)
    return printable(f"{one_line(latest.id, 80)}: {latest.last_error}") if latest else None


def _run_actions(kind: str, report: RunReport, *, asking: bool) -> tuple[str, ...]:
    if report.status == "running":
        return ("stop",)
    if PROFILES[kind].own_controls:
        return ()
    if report.status in ("done", "incomplete"):
        reopened = any(task.outcome == "pending" for task in report.tasks)
        return ("again",) if reopened or PROFILES[kind].always_repeatable else ()
    return ("answer",) if asking else ("resume",)


def task_actions(timeline: Timeline, task: TaskReport) -> tuple[str, ...]:
    if PROFILES[timeline.run.kind].own_controls or task.id in timeline.state.active_tasks:
        return ()
    if task.outcome in ("failed", "blocked"):
        return ("retry", "keep", "skip") if task.shelf else ("retry", "skip")
    if task.outcome in ("pending", "waiting"):
        return ("skip",)
    return ("retry",) if task.outcome == "skipped" else ()


def _flow(timeline: Timeline) -> tuple[Node, ...]:
    """The steps that a task can come to from the entry, without the housekeeping."""
    state = timeline.state
    flow, policy = state.flow, state.policy
    checked = (
        policy.gates or policy.grading or any(t.verify or t.gates for t in state.tasks.values())
    )

    def is_hidden(name: str) -> bool:
        traits = flow.steps[name].traits
        if name == GATE:
            return not checked
        return traits.stage == "cleanup" or (traits.routine and not traits.runs_gates)

    def drawn(name: str) -> str:
        while name != END and is_hidden(name):
            route = flow.steps[name].route("ok")
            name = route.to if route else END
        return name

    detours = {route for route in _DETOURS if route[1] in timeline.visits}
    nodes: dict[str, Node] = {}
    queue = [flow.entry]
    for name in queue:
        if name not in nodes:
            routes = flow.steps[name].routes if name != END else ()
            usual = (r.to for r in routes if r.on == "ok" or (r.on, r.to) in detours)
            onward = tuple(dict.fromkeys(map(drawn, usual)))
            nodes[name] = Node(name, onward, timeline.visits[name], timeline.signals.get(name))
            queue += onward
    return tuple(nodes.values())
