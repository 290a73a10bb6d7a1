"""The facts that the journal records.

Stored journals must open in every later release. So a field may be added, with a default, and
nothing else may change unless FORMAT rises and the journal migrates.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from treadle.core.flow import Flow
from treadle.core.model import Task
from treadle.core.policy import AgentChoice, Policy
from treadle.core.records import GateResult, RunStatus, TaskReport, Verdict
from treadle.core.text import valid

FORMAT = 1


class Baseline(Struct, frozen=True):
    """The workspace as a task found it."""

    head: str
    """Empty before the first commit."""
    ref: str
    """The branch's full name; empty when HEAD is detached."""
    tree: str
    """A snapshot of the files, the user's uncommitted work included."""


class StoredOutcome(Struct, frozen=True):
    """What outlives a run about one task. Outcome `pending` means that a person reopened it."""

    record: TaskReport
    key: str
    fingerprint: str = ""


Signal = Literal[
    "ok",
    "reject",  # The attempt is not good enough: try again at once.
    "crash",  # The attempt broke off: try again after a cooldown.
    "block",  # No attempt can help.
    "limit",  # The agent's service is unavailable: wait, at no cost in attempts.
    "pause",  # The set-up is at fault: stop the run, at no cost in attempts.
    "stall",  # The same, but the work is good and stays in the tree.
    "halt",  # Cut short by a signal or the deadline.
    "reformatted",  # A commit hook changed the task's files.
    "restart",  # Earlier work no longer fits the tree.
    "disturbed",  # The user was in the tree while the task waited.
    "doubt",  # The change may or may not be honest.
    "ask",  # Nothing more can be done until a person answers.
    "kept",  # An interrupted task's work stays in the tree.
    "shelved",  # The same, for one that had failed: its work is only saved.
    "again",  # A person grants one more attempt.
    "accept",  # A person overrules the verifier.
    "abandon",  # A person gives the task up.
    "idle",  # A skill fell silent, and may be started again.
    "moved",  # The branch has moved on under an isolated task.
    "conflict",  # Its change does not go with what has landed since: no fault of the attempt.
    "emptied",  # What has landed since holds its whole change.
    "landed",  # An interrupted commit turned out to be made.
]


class Usage(Struct, frozen=True, omit_defaults=True):
    cost_usd: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """Some of the cost was worked out from tokens."""
    incomplete: bool = False
    """The calls may have cost more."""
    uncounted: tuple[str, ...] = ()
    """What the cost is known to leave out, each as a noun phrase."""
    over_budget: bool = False
    """A call was ended because the budget was spent, counting the calls that still ran."""


class Claim(Struct, frozen=True, omit_defaults=True):
    """What the agent says that it did."""

    summary: str = ""
    verification: str = ""
    follow_up: str = ""


class Grading(Struct, frozen=True):
    score: Verdict
    text: str
    unscorable: tuple[str, ...]


class Result(Struct, frozen=True, omit_defaults=True):
    """How a step ended, and what it learned. What it leaves empty stays as it was."""

    signal: Signal = "ok"
    reason: str = ""
    detail: str = ""
    """Output that backs the reason, for the next attempt and the report."""
    base: Baseline | None = None
    tree: str = ""
    """The baseline's tree with the task's change so far."""
    changed_files: tuple[str, ...] | None = None
    claim: Claim | None = None
    usage: Usage | None = None
    gates: tuple[GateResult, ...] | None = None
    commit: str = ""
    shelf: str = ""
    until: float | None = None
    log: str = ""
    gaps: tuple[str, ...] = ()
    """Hold only if this attempt is the one accepted."""
    notes: tuple[str, ...] = ()
    """Hold whatever becomes of the task."""
    removed: tuple[str, ...] = ()
    """Tasks that vanished from the backlog during the step."""
    doubts: tuple[str, ...] = ()
    rubrics: tuple[str, ...] = ()
    """A person's choice."""
    attempts: int = 0
    """The cap that the task's rubrics set."""
    grading: Grading | None = None
    writeback: str = ""
    lessons: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    branch: int | None = None
    handover: str = ""
    """The file, in the run's folder, that the next skill is given."""
    output: str = ""
    """The file there that holds a skill's final message."""
    denials: tuple[str, ...] = ()
    """Permissions that the agent did without. A gate or the verifier must pass its change."""


class Request(Struct, frozen=True):
    """All that it takes to start or resume a run, in this process or another."""

    kind: str
    """The command that asks. A run is only ever resumed as the same kind."""
    policy: Policy
    flow: Flow
    run_id: str = ""
    """The run to resume. By default the latest of this kind and source, if it can be."""
    due: float | None = None
    """Not before then."""
    answer: str | None = None
    """For the task that waits for a person."""
    notes: tuple[str, ...] = ()
    """Warnings, for the start and for the report."""
    anew: bool = False
    """No earlier run is resumed."""


class Event(Struct, frozen=True, omit_defaults=True, tag=True):
    pass


class Opened(Event, frozen=True):
    """A process starts or resumes the run. Its policy and flow hold until the next."""

    policy: Policy
    flow: Flow
    source_name: str
    red_gates: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    answer: str | None = None
    kind: str = "run"


class Listed(Event, frozen=True):
    """The source was read. Holds only what differs from the last reading."""

    changed: tuple[Task, ...] = ()
    ids: tuple[str, ...] | None = None
    """Every id in order, when that list has changed."""
    known: dict[str, StoredOutcome] = {}
    vanished: tuple[str, ...] = ()
    """Open tasks whose recorded commit is no longer on the branch."""
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()


class Unlisted(Event, frozen=True):
    """The source could not be read."""

    reason: str
    until: float | None = None


class Picked(Event, frozen=True):
    task: str


class Started(Event, frozen=True):
    task: str
    step: str
    agent: AgentChoice | None = None


class Finished(Event, frozen=True):
    task: str
    result: Result


class Decided(Event, frozen=True):
    """A person retried or skipped a task."""

    task: str
    memory: StoredOutcome


class Stopping(Event, frozen=True):
    """Nothing more starts. Tasks in flight are put aside, then the run closes."""

    status: RunStatus
    exit_code: int
    reason: str = ""
    cut_short: bool = False
    """A job's run got a signal that nobody asked Treadle to send, so it is to be resumed."""


class Closed(Event, frozen=True):
    pass


class Scheduled(Event, frozen=True):
    """A closed run will be opened again at `due`; or, with None, no longer will."""

    due: float | None
    reason: str = "its next start was called off"


AnyEvent = (
    Opened
    | Listed
    | Unlisted
    | Picked
    | Started
    | Finished
    | Decided
    | Stopping
    | Closed
    | Scheduled
)


def encoded(value: object) -> bytes:
    """As JSON. A file's name need not be text, and is then made so."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(_as_text(msgspec.to_builtins(value)))


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_as_text(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return valid(value) if isinstance(value, str) else value
