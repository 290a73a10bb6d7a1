"""One run, kept up to date: its state, and the history of each task, which the state forgets."""

import time
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from treadle.core import events
from treadle.core.fold import apply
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
    """What one task has been through in this run."""

    attempts: list[Attempt] = field(default_factory=list)
    steps: int = 0
    settled: bool = False
    trees: tuple[str, str] | None = None
    """Its baseline, and its files after its latest step."""

    def open_step(self) -> Step | None:
        steps = self.attempts[-1].steps if self.attempts else []
        return steps[-1] if steps and steps[-1].signal is None else None


class Timeline:
    def __init__(self, project: Project, run: Run, cache: LivenessCache) -> None:
        self._project = project
        self._liveness_cache = cache
        # Its own, since a journal keeps one bookmark for each run.
        self._journal = Journal(project.home.journal, create=False)
        self.run = run
        self.state = State(run.id)
        self._liveness = liveness.ENDED
        self.revision = 0
        self.used = 0.0
        self.histories: dict[str, TaskHistory] = {}
        self.visits: Counter[str] = Counter()
        self.signals: dict[str, str] = {}
        self._needs: dict[str, tuple[str, ...]] | None = None

    @property
    def alive(self) -> bool:
        return self._liveness.alive

    def close(self) -> None:
        self._journal.close()

    def refresh(self, run: Run) -> None:
        # Asked first: a run that ends in between must not look crashed.
        self._liveness = self._liveness_cache.check(run)
        self.run, self.used = run, time.monotonic()
        for event, at in self._journal.unseen(run.id):
            self._note(event, at)
            apply(self.state, event, at)
            self.revision += 1
            if isinstance(event, events.Finished) and event.task not in self.state.active_tasks:
                self.histories[event.task].settled = event.task not in self.state.parked
        if (
            not self.state.closed and self.state.invocation.began > run.opened
        ):  # Resumed in between.
            self.run = run._replace(unsettled=True, opened=self.state.invocation.began)
            self._liveness = self._liveness_cache.check(self.run)

    def _note(self, event: events.AnyEvent, at: float) -> None:
        match event:
            case events.Opened():
                for name in self.state.active_tasks:
                    if (history := self.histories.get(name)) and (step := history.open_step()):
                        history.attempts[-1].steps[-1] = replace(step, signal="halt")
            case events.Listed():
                known = self.state.tasks
                if event.ids is not None or any(
                    (old := known.get(new.id)) is None
                    or (old.blocked_by, old.children) != (new.blocked_by, new.children)
                    for new in event.changed
                ):
                    self._needs = None
            case events.Started():
                self._start(event, at)
            case events.Finished():
                self._finish(event, at)

    def _start(self, event: events.Started, at: float) -> None:
        history = self.histories.setdefault(event.task, TaskHistory())
        number = self.state.active_tasks[event.task].attempt
        if history.settled or not history.attempts or history.attempts[-1].number != number:
            history.attempts.append(Attempt(number, []))
        history.settled, history.steps = False, history.steps + 1
        traits = self.state.flow.steps[event.step].traits
        agent = str(event.agent) if event.agent else None
        logged = traits.role is not None or traits.runs_gates
        history.attempts[-1].steps.append(Step(history.steps, event.step, agent, at, logged))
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
        if not (step := history.open_step()):
            return
        steps = history.attempts[-1].steps
        gates, grading = result.find(GateResults), result.find(Grading)
        is_routine = self.state.step_of(active).traits.routine
        if is_routine and result.signal in ("ok", "kept") and not gates:
            steps.pop()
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
        """A copy, which other threads may read."""

        def shown(step: Step) -> Step:
            return step if step.signal or self.alive else replace(step, signal="halt")

        attempts = history.attempts if (history := self.histories.get(name)) else []
        return tuple(Attempt(a.number, list(map(shown, a.steps))) for a in attempts if a.steps)

    def report(self) -> RunReport:
        return liveness.report_of(self._project, self.state, self._liveness)

    def needs(self) -> dict[str, tuple[str, ...]]:
        """What each task waits for or has waited for, with a parent spelt out as its tasks."""
        if self._needs is None:
            tasks = self.state.tasks
            reopened = (replace(task, status="open") for task in tasks.values())
            plan = Plan(reopened, (), Policy(order="listed"))
            self._needs = {}
            for name in tasks:
                found = dict.fromkeys(plan.waits_for(name)[:MOST_NEEDS])
                queue = list(found)
                for need in queue:
                    if need in tasks and tasks[need].children and len(found) < MOST_NEEDS:
                        more = [n for n in plan.waits_for(need)[:MOST_NEEDS] if n not in found]
                        found |= dict.fromkeys(more)
                        queue += more
                self._needs[name] = tuple(n for n in found if n in tasks and not tasks[n].children)
        return self._needs
