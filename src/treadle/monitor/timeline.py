"""This module keeps one run's state current, together with the history of each task's steps."""

import time
from collections import Counter, defaultdict

from treadle.core import events, waiting
from treadle.core.flow import COMMIT, CONFIRM
from treadle.core.fold import apply
from treadle.core.model import Task
from treadle.core.plan import Plan, plan_with_all_open
from treadle.core.records import RunReport
from treadle.core.state import State
from treadle.core.step_kinds import StepKind
from treadle.monitor.history import TaskHistory
from treadle.monitor.liveness_cache import LivenessCache
from treadle.runs import liveness
from treadle.store.journal import Journal, Run
from treadle.store.project import Project

MOST_NEEDS = 50


class Timeline:
    def __init__(self, project: Project, run: Run, cache: LivenessCache) -> None:
        self._project = project
        self._liveness_cache = cache
        # A connection remembers which events it has seen, so each timeline needs its own.
        self._journal = Journal(project.home.journal, create=False)
        self.run = run
        self.state = State(run.id)
        self._liveness = liveness.ENDED
        self.revision = 0
        self.used_at = 0.0
        self.histories: dict[str, TaskHistory] = defaultdict(TaskHistory)
        self.visits: Counter[str] = Counter()
        self.signals: dict[str, str] = {}
        """This maps each step's name to the signal with which it last ended."""
        self._plan: Plan | None = None
        self._needs: dict[str, tuple[str, ...]] | None = None

    @property
    def alive(self) -> bool:
        return self._liveness.alive

    def close(self) -> None:
        self._journal.close()

    def refresh(self, run: Run) -> None:
        """Apply the events that have been recorded since the last call."""
        # Liveness is checked first, or a run that ends in between would look crashed.
        self._liveness = self._liveness_cache.check(run)
        self.run, self.used_at = run, time.monotonic()
        for event, at in self._journal.unread_events(run.id):
            self._note_before(event, at)
            apply(self.state, event, at)
            self.revision += 1
            self._note_after(event, at)
        was_resumed_meanwhile = not self.state.closed and self.state.invocation.began > run.opened
        if was_resumed_meanwhile:
            self.run = run._replace(unsettled=True, opened=self.state.invocation.began)
            self._liveness = self._liveness_cache.check(self.run)

    def _note_before(self, event: events.AnyEvent, at: float) -> None:
        """Take note of an event, before it is applied to the state."""
        match event:
            case events.Opened():
                for name in self.state.active_tasks:
                    self.histories[name].interrupt()
            case events.Listed():
                if event.ids is not None or any(map(self._has_new_links, event.changed)):
                    self._plan = self._needs = None
            case events.Finished():
                active = self.state.active_tasks[event.task]
                kind = self._kind_of(active.step)
                history = self.histories[event.task]
                history.finish(active, event.result, kind, at)
                # Until a queued task's turn comes, its files may hold conflicts that never count.
                if event.task not in self.state.queue or active.step in (CONFIRM, COMMIT):
                    history.note_trees(active, event.result)
                self.signals[active.step] = event.result.signal
            case events.Cancelled():
                self.histories[event.task].cancel()
            case events.Answered():
                self.histories[event.task].answer(event.text)

    def _note_after(self, event: events.AnyEvent, at: float) -> None:
        """Take note of an event, once it is applied to the state."""
        match event:
            case events.Started():
                active, kind = self.state.active_tasks[event.task], self._kind_of(event.step)
                self.histories[event.task].start(active, event, kind, at)
                self.visits[event.step] += 1
            case events.Finished() if waiting.is_provisional(self.state, event):
                self.histories[event.task].mark_provisional()
            case events.Finished() if event.task not in self.state.active_tasks:
                self.histories[event.task].settled = event.task not in self.state.parked

    def _kind_of(self, step: str) -> StepKind:
        return self.state.flow.steps[step].traits

    def _has_new_links(self, task: Task) -> bool:
        old = self.state.tasks.get(task.id)
        return old is None or (old.blocked_by, old.children) != (task.blocked_by, task.children)

    def report(self) -> RunReport:
        return liveness.report_of(self._project, self.state, self._liveness)

    def _open_plan(self) -> Plan:
        if self._plan is None:
            self._plan = plan_with_all_open(self.state.tasks.values())
        return self._plan

    def needs(self) -> dict[str, tuple[str, ...]]:
        """Return the ids that each task waits for, or has waited for."""
        if self._needs is None:
            plan = self._open_plan()
            self._needs = {name: _needs_of(plan, name) for name in plan.tasks}
        return self._needs

    def dependants(self, name: str) -> list[Task]:
        """Return the tasks that depend on this one, directly or not, and finished or not."""
        return [self.state.tasks[each] for each in self._open_plan().dependants(name)]


def _needs_of(plan: Plan, name: str) -> tuple[str, ...]:
    """Return the tasks that `name` waits for, with each parent replaced by what that waits for."""
    tasks = plan.tasks
    needs = dict.fromkeys(plan.waits_for(name)[:MOST_NEEDS])
    queue = list(needs)
    for need in queue:  # The queue grows while it is read.
        if need in tasks and tasks[need].children and len(needs) < MOST_NEEDS:
            more = [each for each in plan.waits_for(need)[:MOST_NEEDS] if each not in needs]
            needs |= dict.fromkeys(more)
            queue += more
    return tuple(need for need in needs if need in tasks and not tasks[need].children)
