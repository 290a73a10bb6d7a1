"""What Treadle reports. These fields are the keys of `--json`: add to them, never rename one."""

from typing import Literal

from msgspec import Struct

Outcome = Literal[
    "completed", "failed", "blocked", "skipped", "held", "waiting", "running", "pending"
]
RunStatus = Literal["running", "done", "incomplete", "paused", "stopped", "crashed"]
PlanState = Literal["done", "ready", "waiting", "parent", "held", "failed", "blocked", "skipped"]


class GateResult(Struct, frozen=True):
    command: str
    exit_code: int


class Verdict(Struct, frozen=True):
    passed: int
    total: int


class TaskReport(Struct):
    id: str
    title: str
    outcome: Outcome = "pending"
    reason: str | None = None
    attempts: int = 0
    summary: str | None = None
    verification: str | None = None
    follow_up: str | None = None
    commit: str | None = None
    changed_files: tuple[str, ...] = ()
    gates: tuple[GateResult, ...] = ()
    verdict: Verdict | None = None
    shelf: str | None = None
    cost_usd: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    agent: str | None = None
    last_error: str | None = None
    """Why the last attempt failed, with the output that shows it."""
    log: str | None = None
    gaps: tuple[str, ...] = ()
    earlier: bool = False
    """It was settled before this run, which therefore counts neither its time nor its cost."""
    grading: str | None = None
    """The last verdict, in the verifier's Markdown."""
    unscorable: tuple[str, ...] = ()
    writeback: str | None = None
    lessons: tuple[str, ...] = ()
    """The notes written under `.loop/memory/`."""
    cost_estimated: bool = False
    """Some of `cost_usd` was worked out from tokens and list prices."""
    cost_incomplete: bool = False
    """Some call's cost is unknown, in whole or in part, so `cost_usd` is a lower bound."""


class RunReport(Struct, frozen=True):
    run_id: str
    status: RunStatus
    reason: str | None
    cost_usd: float | None
    gaps: tuple[str, ...]
    tasks: tuple[TaskReport, ...]
    source: str
    exit_code: int | None
    started_at: float
    seconds: float
    resumes_at: float | None
    """While the run waits for a cooldown or a usage limit: until when, in epoch seconds."""
    kind: str
    """The command that made it: run, tick, task, grade, flow or job."""
    cost_estimated: bool = False
    cost_incomplete: bool = False


class TickReport(RunReport, frozen=True):
    next_tick_seconds: int | None = None
    """Set when another task is ready."""


class RunSummary(Struct, frozen=True):
    run_id: str
    kind: str
    source: str
    status: RunStatus
    reason: str | None
    started_at: float
    resumes_at: float | None
    completed: int
    total: int
    cost_usd: float | None
    cost_estimated: bool
    cost_incomplete: bool


class PlannedTask(Struct, frozen=True):
    id: str
    title: str
    body: str
    state: PlanState
    reason: str | None
    blocked_by: tuple[str, ...]
    children: tuple[str, ...]
    acceptance: tuple[str, ...]
    location: str


class PlanReport(Struct, frozen=True):
    source: str
    format: str
    order: tuple[str, ...]
    warnings: tuple[str, ...]
    tasks: tuple[PlannedTask, ...]
