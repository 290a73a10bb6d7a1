"""This module keeps one run's state current, and adds the history of each task's steps.

The state itself holds only the present, so the history is collected as the events are applied.
"""

import time
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from treadle.core import events
from treadle.core.fold import apply
from treadle.core.model import Task
from treadle.core.plan import Plan
from treadle.core.policy import Policy
from treadle.core.records import RunReport
from treadle.core.results import Change, GateResults, Grading, NewBaseline, Usage
from treadle.core.state import State
from treadle.monitor.liveness_cache import LivenessCache
from treadle.monitor.records import Attempt, Step
from treadle.runs import liveness
from treadle.store.journal import Journal, Run
from treadle.store.project import Project

MOST_NEEDS = 50


@dataclass
class TaskHistory:
    """This lists the attempts and steps of one task in this run."""

    attempts: list[Attempt] = field(default_factory=list)
    step_count: int = 0
    settled: bool = False
    trees: tuple[str, str] | None = None
    """These are the task's baseline and its snapshot after its latest step."""

    def running_step(self) -> Step | None:
        steps = self.attempts[-1].steps if self.attempts else []
        return steps[-1] if steps and steps[-1].signal is None else None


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
        self.histories: dict[str, TaskHistory] = {}
        self.visits: Counter[str] = Counter()
        self.signals: dict[str, str] = {}
        """This maps each step's name to the signal with which it last ended."""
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
            self._add_to_history(event, at)
            apply(self.state, event, at)
            self.revision += 1
            if isinstance(event, events.Finished) and event.task not in self.state.active_tasks:
                self.histories[event.task].settled = event.task not in self.state.parked
        was_resumed_meanwhile = not self.state.closed and self.state.invocation.began > run.opened
        if was_resumed_meanwhile:
            self.run = run._replace(unsettled=True, opened=self.state.invocation.began)
            self._liveness = self._liveness_cache.check(self.run)

    def _add_to_history(self, event: events.AnyEvent, at: float) -> None:
        """Take note of an event, before it is applied to the state."""
        match event:
            case events.Opened():
                for name in self.state.active_tasks:
                    self._mark_interrupted(name)
            case events.Listed():
                if event.ids is not None or any(map(self._has_new_links, event.changed)):
                    self._needs = None
            case events.Started():
                self._start(event, at)
            case events.Finished():
                self._finish(event, at)

    def _mark_interrupted(self, name: str) -> None:
        history = self.histories.get(name) or TaskHistory()
        if step := history.running_step():
            history.attempts[-1].steps[-1] = replace(step, signal="halt")

    def _has_new_links(self, task: Task) -> bool:
        old = self.state.tasks.get(task.id)
        return old is None or (old.blocked_by, old.children) != (task.blocked_by, task.children)

    def _start(self, event: events.Started, at: float) -> None:
        history = self.histories.setdefault(event.task, TaskHistory())
        number = self.state.active_tasks[event.task].attempt_number
        if history.settled or not history.attempts or history.attempts[-1].number != number:
            history.attempts.append(Attempt(number, []))
        history.settled, history.step_count = False, history.step_count + 1
        traits = self.state.flow.steps[event.step].traits
        agent = str(event.agent) if event.agent else None
        has_log = traits.role is not None or traits.runs_gates
        history.attempts[-1].steps.append(Step(history.step_count, event.step, agent, at, has_log))
        self.visits[event.step] += 1

    def _finish(self, event: events.Finished, at: float) -> None:
        result, active = event.result, self.state.active_tasks[event.task]
        history = self.histories.setdefault(event.task, TaskHistory())
        self.signals[active.step] = result.signal
        new_baseline, change = result.find(NewBaseline), result.find(Change)
        base = new_baseline.base if new_baseline else active.base
        tree = change.tree if change else active.tree
        if base and tree:
            history.trees = (base.tree, tree)
        step = history.running_step()
        if step is None:
            return
        steps = history.attempts[-1].steps
        gates, grading = result.find(GateResults), result.find(Grading)
        is_routine = self.state.step_of(active).traits.routine
        if is_routine and result.signal in ("ok", "kept") and not gates:
            steps.pop()  # A routine step that went well is not worth showing.
            return
        usage = result.usage or Usage()
        steps[-1] = replace(
            step,
            seconds=round(at - step.started_at, 3),
            signal=result.signal,
            has_log=step.has_log or bool(result.log),
            reason=result.reason or None,
            detail=result.detail or None,
            gates=gates.gates if gates else (),
            verdict=grading.score if grading else None,
            grading=grading.text if grading else None,
            cost_usd=usage.cost_usd,
            cost_estimated=usage.estimated,
            cost_incomplete=usage.incomplete,
        )

    def attempts(self, name: str) -> tuple[Attempt, ...]:
        """Return a copy of the task's attempts, which other threads may read.

        If the run has died, the step that was running is shown as interrupted.
        """

        def shown(step: Step) -> Step:
            return step if step.signal or self.alive else replace(step, signal="halt")

        history = self.histories.get(name) or TaskHistory()
        return tuple(
            Attempt(attempt.number, [shown(step) for step in attempt.steps])
            for attempt in history.attempts
            if attempt.steps
        )

    def report(self) -> RunReport:
        return liveness.report_of(self._project, self.state, self._liveness)

    def needs(self) -> dict[str, tuple[str, ...]]:
        """Return the ids that each task waits for, or has waited for."""
        if self._needs is None:
            # A plan forgets finished blockers, so this one treats every task as open.
            reopened = (replace(task, status="open") for task in self.state.tasks.values())
            plan = Plan(reopened, (), Policy(order="listed"))
            self._needs = {name: _needs_of(plan, name) for name in plan.tasks}
        return self._needs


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
