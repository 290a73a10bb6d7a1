"""The dashboard's API answers with these records.

Their fields are its JSON keys, so a field may be added, but never renamed or removed. A card is
what the front page shows of a job or a run, and a page adds the details.
"""

from typing import Any, Literal

from msgspec import Struct

from treadle.core.errors import TreadleError
from treadle.core.events import Guidance
from treadle.core.jobs import ItemReport, JobStatus
from treadle.core.records import GateResult, Outcome, QueuedTask, RunSummary, TaskReport, Verdict
from treadle.core.review_records import EvidenceRow
from treadle.core.waiting import WaitsFor


class Missing(TreadleError):
    """No job, run, task or step has the name that was asked for."""


class Worker(Struct, frozen=True):
    """This says what one active task is doing now."""

    task: str
    title: str
    step: str
    attempt: int
    max_attempts: int
    agent: str | None
    since: float | None
    """The step started at this time. It is None between steps, as in a cooldown."""
    action: str | None
    label: str
    """This is the task's id, or is empty if the id was made from the title."""
    waits_for: WaitsFor | None


class OpenQuestion(Struct, frozen=True):
    """The agent of a blocked task has asked this."""

    task: str
    label: str
    title: str
    text: str


class Current(Struct, frozen=True):
    """This is a job's first unfinished item, with its number in the list."""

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
    question: str | None
    """The agent of the current item asks this."""


class JobPage(JobCard, frozen=True):
    revision: int
    options: dict[str, Any]
    items: tuple[ItemReport, ...]
    version: str
    """This changes whenever the job is edited."""


class RunCard(RunSummary, frozen=True):
    title: str
    directory: str
    failed: int
    ended_at: float | None
    last_error: str | None
    question: str | None
    """A flow waits for the answer to this."""
    workers: tuple[Worker, ...]
    actions: tuple[str, ...]
    questions: tuple[OpenQuestion, ...]
    pausing: bool
    """The run will pause when its running tasks have finished."""
    later_run_id: str | None
    """This is the latest run of the same work, unless that is this run."""
    queue: tuple[QueuedTask, ...]
    """These tasks are in the landing queue, in this order. Each is among the `workers` too."""


class TaskRow(Struct, frozen=True):
    id: str
    title: str
    outcome: Outcome
    attempts: int
    needs: tuple[str, ...]
    """The task waits, or has waited, for the tasks with these ids."""
    label: str
    later: bool
    """A later run, or a decision made since that run began, has given the task its outcome."""


class Node(Struct, frozen=True):
    """This is one step in the drawing of a run's flow."""

    step: str
    next: tuple[str, ...]
    visits: int
    signal: str | None
    """The step last ended with this signal."""


class RunPage(RunCard, frozen=True):
    revision: int
    """This number grows with each event, so a client knows when to fetch a task again."""
    job_id: str | None
    gaps: tuple[str, ...]
    sandbox: str
    """These words say whether the sandbox was on."""
    scripted: bool
    """The run follows a user's graph of skills."""
    flow: tuple[Node, ...]
    tasks: tuple[TaskRow, ...]
    guidance: tuple[Guidance, ...] | None = None
    """Later prompts get this. It is None if the page cannot give the run any."""


class Overview(Struct, frozen=True):
    directory: str
    jobs: tuple[JobCard, ...]
    runs: tuple[RunCard, ...]
    older_runs: int


class Step(Struct, frozen=True):
    """This is one performance of a step. `number` counts the task's steps across runs."""

    number: int
    step: str
    agent: str | None
    started_at: float
    has_log: bool
    seconds: float | None = None
    signal: str | None = None
    """This is None while the step runs."""
    reason: str | None = None
    detail: str | None = None
    gates: tuple[GateResult, ...] = ()
    verdict: Verdict | None = None
    grading: str | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False
    cost_incomplete: bool = False
    question: str | None = None
    """The step asked a person this."""
    answer: str | None = None
    provisional: bool = False
    """The step failed in the landing queue. That counts only if a `confirm` step fails after it."""
    cancelled: bool = False
    """The gates were ended early, because the tree that they checked was not going to land."""


class Attempt(Struct, frozen=True):
    number: int
    steps: list[Step]
    run_id: str


class Dependant(Struct, frozen=True):
    id: str
    label: str
    title: str
    finished: bool


class TaskPage(Struct, frozen=True):
    report: TaskReport
    """Its attempts, time and cost are those of all runs together."""
    body: str
    acceptance: tuple[str, ...]
    location: str
    run_id: str | None
    """This run made the latest attempt. It need not be the run that was asked about."""
    attempts: tuple[Attempt, ...]
    actions: tuple[str, ...]
    dependants: tuple[Dependant, ...] = ()
    evidence: tuple[EvidenceRow, ...] = ()
    """These lines put the report's tests, findings and checks into words."""


class LogLine(Struct, frozen=True):
    kind: Literal["text", "message", "action", "output", "result", "error"]
    text: str


class Log(Struct, frozen=True):
    lines: tuple[LogLine, ...]
    next: int
    """The next request goes on from this byte offset."""
    cut: bool = False
    """Some lines before these were left out."""
    note: str | None = None


class Diff(Struct, frozen=True):
    of: Literal["commit", "shelf", "tree"] | None
    patch: str = ""
    cut: bool = False
    """The end of the patch was left out."""
    note: str | None = None
