"""This module builds the page of one task or item, and finds its logs and its change."""

from pathlib import Path

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.core.records import TaskReport
from treadle.core.step_kinds import STEP_KINDS
from treadle.core.text import one_line
from treadle.monitor import offered
from treadle.monitor.diffs import Change
from treadle.monitor.history import Part, WholeHistory
from treadle.monitor.labels import label
from treadle.monitor.logs import LogFile
from treadle.monitor.records import Dependant, Missing, TaskPage
from treadle.monitor.run_cache import RunCache
from treadle.monitor.run_tasks import RunTasks
from treadle.monitor.timeline import Timeline
from treadle.store.journal import Run
from treadle.store.paths import Home


def whole_history(cache: RunCache, run: Run | None, task: Task) -> WholeHistory:
    """Return what `run`, and the other runs of the same work, have done about the task."""
    timelines = cache.that_worked(run, task.id) if run else []
    parts = [
        _part(timeline, task.id)
        for timeline in sorted(timelines, key=lambda timeline: timeline.state.started_at)
        # In another run, the same id with another title is another task.
        if run and (timeline.run.id == run.id or task.key in timeline.histories[task.id].keys)
    ]
    return WholeHistory(task.id, parts)


def _part(timeline: Timeline, name: str) -> Part:
    record = timeline.state.records.get(name) or TaskReport(name, "")
    active = timeline.state.active_tasks.get(name)
    if active and active.cost_pending and not timeline.alive:
        record = replace(record, cost_incomplete=True)
    return Part(timeline.run.id, timeline.alive, timeline.histories[name], record)


def page(
    task: Task, record: TaskReport, history: WholeHistory, run: Run | None, actions: tuple[str, ...]
) -> TaskPage:
    run_id = run.id if run else None
    return TaskPage(
        report=history.with_totals(record),
        body=task.body,
        acceptance=task.acceptance,
        location=task.location,
        run_id=history.attempts[-1].run_id if history.attempts else run_id,
        attempts=history.attempts,
        actions=actions,
    )


class TaskOfRun:
    """This is one task as the page of one run shows it."""

    def __init__(self, cache: RunCache, tasks: RunTasks, name: str) -> None:
        self._tasks, self._run = tasks, tasks.timeline.run
        if name not in tasks.records:
            raise Missing(f'run {self._run.id} has no task "{one_line(name, 80)}"')
        self._task, self._record = tasks.task(name), tasks.records[name]
        self._history = whole_history(cache, self._run, self._task)

    def page(self) -> TaskPage:
        actions = offered.for_task(self._tasks, self._record)
        finished = self._tasks.latest.state.plan.finished
        dependants = tuple(
            Dependant(task.id, label(task.id, task.title), task.title, task.id in finished)
            for task in self._tasks.latest.dependants(self._task.id)
        )
        shown = page(self._task, self._record, self._history, self._run, actions)
        return replace(shown, dependants=dependants)

    def log_file(self, home: Home, number: int) -> LogFile:
        """Return the log of a step. Its path comes from the journal, never from the request."""
        log = self._history.logs.get(number)
        if log is None:
            raise Missing(f'task "{one_line(self._task.id, 80)}" has no step {number}')
        kind = STEP_KINDS.get(log.step.step)
        is_gate = kind is not None and kind.runs_gates
        path = home.run_folder(log.run_id) / log.name
        return LogFile(path, log.step.signal is None, events=not is_gate, shared=log.shared)

    def change(self, commit: str | None) -> Change:
        """Return where `diffs.read` can find the task's change, or one of its commits."""
        record, root = self._record, Path(self._run.tree)
        managed = self._tasks.timeline.state.policy.managed
        if commit:
            if commit not in (*record.earlier_commits, record.commit, record.reverted_by):
                raise Missing(f'task "{one_line(record.id, 80)}" has no such commit')
            return Change(root, managed, commit, None, None)
        recorded = (part.history.trees for part in reversed(self._history.parts))
        shelf = None if record.id in self._tasks.latest.state.active_tasks else record.shelf
        return Change(root, managed, record.commit, shelf, next(filter(None, recorded), None))
