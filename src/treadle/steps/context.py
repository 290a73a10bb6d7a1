"""What a step has to work with."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from treadle.core.events import Baseline, Result, Signal
from treadle.core.model import Backlog, digest
from treadle.core.policy import Rubric
from treadle.core.state import ActiveTask, State
from treadle.core.text import one_line
from treadle.ports import Agent, Call, Observer, Reply, Source, Tracker, Workspace, WorktreePool
from treadle.steps import rubrics
from treadle.system.process import ProcessSpec
from treadle.system.secrets import Secrets
from treadle.system.stop_flag import StopFlag


@dataclass
class Services:
    """The adapters and places of one run."""

    source: Source
    agents: Mapping[str, Agent]
    workspace: Workspace
    root: Path
    """The project's, where `.loop/` is."""
    tracker: Callable[[], Tracker]
    logs: Path
    stop_flag: StopFlag
    pid_file: Path
    secrets: Secrets
    env: Mapping[str, str] = field(default_factory=dict)
    on_activity: Callable[[str, str], None] = lambda task, action: None
    person: Observer = field(default_factory=Observer)
    listed: Backlog | None = None
    """The reading of the source that the run's state reflects; in a worktree, its baseline."""
    worktree_pool: WorktreePool | None = None
    """Where tasks are isolated. A step's own `workspace` and `source` then come from it."""
    source_lock: "threading.Lock" = field(default_factory=threading.Lock)
    mark: str = ""
    """What the children carry, if not the run's id."""
    running_costs: dict[str, float] = field(default_factory=dict)
    """By task, what the steps that are in a call have cost so far. Kept only under a budget."""


def slug(name: str) -> str:
    """`name` made fit for a file or a ref."""
    safe = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:48]
    return safe if safe and safe == name else f"{safe or 'task'}-{digest(name)[:4]}"


def label(run_id: str, task_id: str) -> str:
    return f"{run_id}/{slug(task_id)}"


def log_name(task_id: str, attempt: int, step: str) -> str:
    """Of a step's log, in the run's folder."""
    return f"{slug(task_id)}.{attempt}.{slug(step)}.log"


class StepContext:
    """One step of one task. It collects the notes that go into the step's result."""

    def __init__(self, services: Services, state: State, active: ActiveTask) -> None:
        self.services = services
        self.state = state
        self.active = active
        self.task = active.task
        self.policy = state.policy
        self.workspace = services.workspace
        self.label = label(state.run_id, active.task.id)
        self.notes: list[str] = []
        self.replies: list[Reply] = []
        """Those of the step's agent calls, whose cost counts however the step ends."""
        self.last_call: Call | None = None
        self.removed: tuple[str, ...] = ()
        self.chosen = active.rubrics

    @cached_property
    def base(self) -> Baseline:
        assert self.active.base is not None
        return self.active.base

    @cached_property
    def rubrics(self) -> list[Rubric]:
        if not self.policy.grading:
            return []
        chosen = self.chosen or rubrics.matching(self.policy, self.active.record.changed_files)
        return rubrics.named(self.policy, self.task, chosen)

    @property
    def commands(self) -> tuple[str, ...]:
        """What must pass: the gates, then the task's own checks."""
        paths = self.active.record.changed_files
        covered = bool(self.rubrics and (self.chosen or rubrics.covers(self.policy, paths)))
        gates = rubrics.gates(self.policy, self.task, self.rubrics, covered=covered)
        return tuple(dict.fromkeys((*gates, *self.task.verify)))

    def note(self, *notes: str) -> None:
        self.notes += map(self.about_task, notes)

    def about_task(self, note: str) -> str:
        return f"{self.task.id or 'The first run of the gates'}: {note}"

    def say(self, action: str) -> None:
        self.services.on_activity(self.task.id, self.services.secrets.mask(action))

    def ask(self, question: str, choices: Sequence[str]) -> str | None:
        return self.services.person.ask(question, choices, lambda: bool(self.services.stop_flag))

    def spec(
        self, role: str, *, deadline: float | None = None, cwd: Path | None = None
    ) -> ProcessSpec:
        run, task, attempt = self.state.run_id, self.task, self.active.attempt
        return ProcessSpec(
            cwd=cwd or self.workspace.root / self.policy.folder,
            log=self.services.logs / log_name(task.id, attempt, self.active.step),
            env={
                **self.services.env,
                "TREADLE_RUN_ID": run,
                "TREADLE_TASK_ID": task.id.replace("\0", "")[:2000],
                "TREADLE_TASK_TITLE": task.title.replace("\0", "")[:2000],
                "TREADLE_ATTEMPT": str(attempt),
                "TREADLE_ROLE": role,
            },
            timeout=self.policy.timeout,
            idle_timeout=self.policy.idle_timeout,
            deadline=deadline,
            stop_flag=self.services.stop_flag,
            mark=self.services.mark or run,
            pid_file=self.services.pid_file,
        )

    def result(self, signal: Signal = "ok", reason: str = "", **learned: Any) -> Result:
        if tree := learned.get("tree"):
            paths = self.workspace.changes(self.base.tree, tree)
            if self.policy.claims:  # The mark of progress is not the task's change.
                paths = [p for p in paths if not self.services.source.owns(self.workspace.root / p)]
            learned["changed_files"] = tuple(paths)
        if signal not in ("pause", "stall", "ask"):
            reason = one_line(reason, 600)
        if self.policy.grading:
            learned |= {
                "rubrics": self.chosen,
                "attempts": rubrics.attempts(self.policy, self.rubrics),
            }
        return Result(signal, reason, notes=tuple(self.notes), removed=self.removed, **learned)
