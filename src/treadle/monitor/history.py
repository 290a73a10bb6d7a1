"""This module collects a task's attempts and steps from events, and joins those of several runs.

A run's state holds only the present, so the history is collected as the events are applied.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core import events
from treadle.core.active_task import ActiveTask
from treadle.core.efforts import with_time_and_cost
from treadle.core.flow import REBASE
from treadle.core.records import TaskReport
from treadle.core.results import Change, GateResults, Grading, NewBaseline, Question, Result, Usage
from treadle.core.step_kinds import StepKind
from treadle.monitor.records import Attempt, Step
from treadle.steps.names import log_name


@dataclass
class RecordedAttempt:
    number: int
    """This is the attempt's place among those of its run."""
    since_reopened: int
    """This number starts again at 1 whenever a person reopens the task."""
    log_number: int
    """The names of the attempt's logs hold this number."""
    steps: list[Step] = field(default_factory=list)


@dataclass
class TaskHistory:
    """This lists the attempts and steps of one task in one run."""

    attempts: list[RecordedAttempt] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """The task had these keys when it was worked. There are several if its title was changed."""
    step_count: int = 0
    settled: bool = False
    trees: tuple[str, str] | None = None
    """These are the task's baseline and its snapshot after its latest step."""

    def _running_step(self) -> Step | None:
        steps = self.attempts[-1].steps if self.attempts else []
        return steps[-1] if steps and steps[-1].signal is None else None

    def interrupt(self) -> None:
        if step := self._running_step():
            self.attempts[-1].steps[-1] = replace(step, signal="halt")

    def start(self, active: ActiveTask, event: events.Started, kind: StepKind, at: float) -> None:
        number = active.attempt_number
        if self.settled or not self.attempts or self.attempts[-1].number != number:
            self.attempts.append(RecordedAttempt(number, active.attempt, number))
        self.keys.add(active.task.key)
        self.settled, self.step_count = False, self.step_count + 1
        agent = str(event.agent) if event.agent else None
        has_log = kind.role is not None or kind.runs_gates
        self.attempts[-1].steps.append(Step(self.step_count, event.step, agent, at, has_log))

    def cancel(self) -> None:
        if step := self._running_step():
            self.attempts[-1].steps[-1] = replace(step, cancelled=True)

    def mark_provisional(self) -> None:
        """Note that the failure of the latest step does not count yet."""
        steps = self.attempts[-1].steps
        steps[-1] = replace(steps[-1], provisional=True)

    def note_trees(self, active: ActiveTask, result: Result) -> None:
        new_baseline, change = result.find(NewBaseline), result.find(Change)
        base = new_baseline.base if new_baseline else active.base
        tree = change.tree if change else active.tree
        if base and tree:
            self.trees = (base.tree, tree)

    def finish(self, active: ActiveTask, result: Result, kind: StepKind, at: float) -> None:
        step = self._running_step()
        if step is None:
            return
        attempt = self.attempts[-1]
        # The first release numbered a task's logs from 1 again after a retry.
        if PurePath(result.log).name == log_name(active.task.id, attempt.since_reopened, step.step):
            attempt.log_number = attempt.since_reopened
        if kind.routine and result.signal in ("ok", "kept") and not result.find(GateResults):
            attempt.steps.pop()  # A routine step that went well is not worth showing.
        else:
            attempt.steps[-1] = _finished(step, result, at)
        if len(attempt.steps) > 1 and _is_repeated_rebase(*attempt.steps[-2:]):
            del attempt.steps[-2]  # The queue rebases a task again whenever one ahead drops out.

    def answer(self, text: str) -> None:
        """Add a person's answer to the latest step that asked for one."""
        steps = self.attempts[-1].steps if self.attempts else []
        if asking := [index for index, step in enumerate(steps) if step.signal == "ask"]:
            steps[asking[-1]] = replace(steps[asking[-1]], answer=text)


def _is_repeated_rebase(earlier: Step, later: Step) -> bool:
    return earlier.step == later.step == REBASE and earlier.signal == later.signal


def _finished(step: Step, result: Result, at: float) -> Step:
    gates, grading, question = result.find(GateResults), result.find(Grading), result.find(Question)
    usage = result.usage or Usage()
    return replace(
        step,
        seconds=round(at - step.started_at, 3),
        signal=result.signal,
        cancelled=step.cancelled and result.signal == "halt",  # The gates may have ended first.
        has_log=step.has_log or bool(result.log),
        reason=result.reason or None,
        detail=result.detail or None,
        gates=gates.gates if gates else (),
        verdict=grading.score if grading else None,
        grading=grading.text if grading else None,
        question=question.text if question else None,
        cost_usd=usage.cost_usd,
        cost_estimated=usage.estimated,
        cost_incomplete=usage.incomplete,
    )


class Part(NamedTuple):
    """This is one run's part in the work on a task."""

    run_id: str
    alive: bool
    history: TaskHistory
    record: TaskReport
    """This has the time and the cost that the run has spent on the task."""


class StepLog(NamedTuple):
    run_id: str
    name: str
    """This is the file's name in the run's folder."""
    step: Step
    shared: bool
    """Other attempts have written to the same file."""


class WholeHistory:
    """This holds a task's attempts in all runs, with attempts and steps numbered across them.

    The attempts are copies, which other threads may read.
    """

    def __init__(self, task_id: str, parts: Sequence[Part]) -> None:
        """`parts` has the oldest run first."""
        self.parts = parts
        self.logs: dict[int, StepLog] = {}
        attempts, earlier_steps = [], 0
        for part in parts:
            recorded = [attempt for attempt in part.history.attempts if attempt.steps]
            for attempt in recorded:
                shared = sum(other.log_number == attempt.log_number for other in recorded) > 1
                steps = [_shown(step, earlier_steps, part.alive) for step in attempt.steps]
                for step in steps:
                    name = log_name(task_id, attempt.log_number, step.step)
                    self.logs[step.number] = StepLog(part.run_id, name, step, shared)
                attempts.append(Attempt(0, steps, part.run_id))
            earlier_steps += part.history.step_count
        attempts.sort(key=lambda attempt: attempt.steps[0].started_at)
        self.attempts = tuple(replace(each, number=n) for n, each in enumerate(attempts, 1))

    def with_totals(self, record: TaskReport) -> TaskReport:
        """Return `record` with the attempts, time and cost of all the runs."""
        if not self.parts:
            return record
        summed = with_time_and_cost(record, [part.record for part in self.parts])
        return replace(summed, attempts=max(record.attempts, len(self.attempts)))


def _shown(step: Step, earlier_steps: int, alive: bool) -> Step:
    """If the run has died, the step that was running is shown as interrupted."""
    signal = step.signal if step.signal or alive else "halt"
    return replace(step, number=earlier_steps + step.number, signal=signal)
