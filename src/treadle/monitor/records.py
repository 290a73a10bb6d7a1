"""What the dashboard's API answers. These fields are its keys: add to them, never rename one."""

from typing import Any, Literal

from msgspec import Struct

from treadle.core.errors import TreadleError
from treadle.core.jobs import ItemReport, JobStatus
from treadle.core.records import GateResult, Outcome, RunSummary, TaskReport, Verdict


class Missing(TreadleError):
    """No job, run, task or step has the name that was asked for."""


class Worker(Struct, frozen=True):
    """One task in flight."""

    task: str
    title: str
    step: str
    attempt: int
    max_attempts: int
    agent: str | None
    since: float | None
    """When the step started; None between steps, as in a cooldown."""
    action: str | None


class Current(Struct, frozen=True):
    """A job's first unfinished item."""

    number: int
    item: ItemReport


class JobCard(Struct, frozen=True):
    id: str
    name: str
    status: JobStatus
    directory: str
    completed: int
    failed: int
    skipped: int
    total: int
    current: Current | None
    next_retry_at: float | None
    last_error: str | None
    cost_usd: float | None
    run_id: str | None
    workers: tuple[Worker, ...]
    cost_estimated: bool
    cost_incomplete: bool


class JobPage(JobCard, frozen=True):
    revision: int
    options: dict[str, Any]
    items: tuple[ItemReport, ...]


class RunCard(RunSummary, frozen=True):
    title: str
    directory: str
    failed: int
    ended_at: float | None
    last_error: str | None
    question: str | None
    workers: tuple[Worker, ...]
    actions: tuple[str, ...]


class TaskRow(Struct, frozen=True):
    id: str
    title: str
    outcome: Outcome
    attempts: int
    needs: tuple[str, ...]


class Node(Struct, frozen=True):
    step: str
    next: tuple[str, ...]
    visits: int
    signal: str | None
    """How it last ended."""


class RunPage(RunCard, frozen=True):
    revision: int
    job_id: str | None
    gaps: tuple[str, ...]
    scripted: bool
    flow: tuple[Node, ...]
    tasks: tuple[TaskRow, ...]


class Overview(Struct, frozen=True):
    directory: str
    jobs: tuple[JobCard, ...]
    runs: tuple[RunCard, ...]
    older_runs: int


class Step(Struct, frozen=True):
    number: int
    step: str
    agent: str | None
    started_at: float
    has_log: bool
    seconds: float | None = None
    signal: str | None = None
    """None while it runs."""
    reason: str | None = None
    detail: str | None = None
    gates: tuple[GateResult, ...] = ()
    verdict: Verdict | None = None
    grading: str | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False
    cost_incomplete: bool = False


class Attempt(Struct, frozen=True):
    number: int
    steps: list[Step]


class TaskPage(Struct, frozen=True):
    report: TaskReport
    body: str
    acceptance: tuple[str, ...]
    location: str
    run_id: str | None
    """The run that holds its attempts, which may be an earlier one."""
    attempts: tuple[Attempt, ...]
    actions: tuple[str, ...]


class LogLine(Struct, frozen=True):
    kind: Literal["text", "message", "action", "output", "result", "error"]
    text: str


class Log(Struct, frozen=True):
    lines: tuple[LogLine, ...]
    next: int
    cut: bool = False
    note: str | None = None


class Diff(Struct, frozen=True):
    of: Literal["commit", "shelf", "tree"] | None
    patch: str = ""
    cut: bool = False
    note: str | None = None
