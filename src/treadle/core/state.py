"""A run's state. Only `core.fold` changes it.

A run on Temporal stores these classes as they are, so a field may only be added, with a default.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from treadle.core.events import Baseline, Stopping
from treadle.core.flow import (
    BEGIN,
    Flow,
    standard,
)
from treadle.core.model import Task
from treadle.core.plan import Plan
from treadle.core.policy import AgentChoice, Policy
from treadle.core.records import Outcome, TaskReport

SETTLED: frozenset[Outcome] = frozenset({"completed", "failed", "blocked", "skipped"})
LONGEST_WAIT = 24 * 3600.0
"""How long a run without a deadline waits for a service."""


@dataclass
class ActiveTask:
    """A task between its pick and its outcome."""

    task: Task
    record: TaskReport
    step: str = BEGIN
    resume_at: str = ""
    """The step that follows `prepare`."""
    since: float | None = None
    """When the running step started."""
    attempt: int = 1
    due: float = 0.0
    agent: AgentChoice | None = None
    """Of the latest step that had one."""
    maker: AgentChoice | None = None
    base: Baseline | None = None
    tree: str = ""
    carry: tuple[str, str] | None = None
    """Earlier work to put back, as the difference between two trees."""
    ending: Outcome = "completed"
    gaps: list[str] = field(default_factory=list)
    doubts: tuple[str, ...] = ()
    rubrics: tuple[str, ...] = ()
    cap: int = 0
    """The attempts that its rubrics allow, if they say."""
    granted: int = 0
    """Attempts on top of the cap."""
    failures: list[str] = field(default_factory=list)
    gate_output: str = ""
    landing: bool = False
    """It has the head of the landing queue."""
    arrivals: str = ""
    conflicts: tuple[str, ...] = ()
    iterations: int = 0
    restarts: int = 0
    handover: str = ""
    routed_because: str = ""
    asking: bool = False
    kept: bool = False
    """It rests where a later run can do no harm by it."""
    reformatted: bool = False
    stalled: bool = False
    orphaned: bool = False
    """The user may have been in the tree since its last step, as after a crash."""
    denials: tuple[str, ...] = ()
    """Permissions that were refused in this attempt."""
    calling: bool = False
    """Its latest step calls an agent, and has not reported what that cost."""


@dataclass
class Invocation:
    """What counts per invocation."""

    began: float = 0.0
    cost_usd: float = 0.0
    picked: set[str] = field(default_factory=set)
    failures: int = 0
    failures_in_a_row: int = 0
    limited_since: float | None = None
    limit_hits: int = 0
    read_failures: int = 0
    read_due: float = 0.0
    over_budget: bool = False


@dataclass
class State:
    run_id: str
    policy: Policy = field(default_factory=Policy)
    flow: Flow = field(default_factory=standard)
    source_name: str = ""
    tasks: dict[str, Task] = field(default_factory=dict)
    records: dict[str, TaskReport] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)
    active_tasks: dict[str, ActiveTask] = field(default_factory=dict)
    parked: dict[str, ActiveTask] = field(default_factory=dict)
    limits: dict[str, tuple[float, str]] = field(default_factory=dict)
    """For each agent that hit a limit: until when, and what it said."""
    red_gates: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    stale: bool = True
    """The source must be read before the next pick."""
    stop: Stopping | None = None
    trouble: str = ""
    """Why a step last paused the run."""
    kind: str = "run"
    closed: bool = False
    scheduled: float | None = None
    answer: str | None = None
    """What a person has said, until a step has used it."""
    invocation: Invocation = field(default_factory=Invocation)
    cost_usd: float | None = None
    started_at: float = 0.0
    updated_at: float = 0.0
    earlier_seconds: float = 0.0
    cost_estimated: bool = False
    cost_incomplete: bool = False
    uncounted: list[str] = field(default_factory=list)
    """What the cost is known to leave out."""

    def __post_init__(self) -> None:
        self._plan: Plan | None = None

    @property
    def plan(self) -> Plan:
        if self._plan is None:
            done = [n for n, record in self.records.items() if record.outcome == "completed"]
            self._plan = Plan(self.tasks.values(), done, self.policy)
        return self._plan

    @property
    def deadline(self) -> float | None:
        return self.invocation.began + self.policy.deadline if self.policy.deadline else None

    @property
    def is_unsettled(self) -> bool:
        """Half-done work may lie in the tree."""
        return not all(active.kept for active in self.active_tasks.values())

    def remember(self, name: str, record: TaskReport) -> None:
        self.records[name] = replace(record)
        (self.settled.add if record.outcome in SETTLED else self.settled.discard)(name)
        self.replan()

    def replan(self) -> None:
        self._plan = None

    def count_as_finished(self, name: str) -> None:
        """Keeps the plan current without building it again."""
        if self._plan:
            self._plan.finish(name)

    def attempts(self, active: ActiveTask) -> int:
        return (active.cap or self.policy.attempts) + active.granted

    def ready(self) -> list[str]:
        """What could start now. Parked tasks go first, unless the list says otherwise."""
        names = self.plan.ready(self.settled)
        if self.active_tasks:
            names = [name for name in names if name not in self.active_tasks]
        if self.policy.claims:
            names = [name for name in names if not self.is_anothers(name)]
        if self.policy.workers > 1 and any(self.tasks[name].wave for name in names):
            names = self._in_their_wave(names)
        if self.parked and self.policy.order != "listed":
            names.sort(key=lambda name: name not in self.parked)
        return names

    def _in_their_wave(self, names: list[str]) -> list[str]:
        """Without those whose list still has an earlier step that this run could work."""
        first: dict[str, int] = {}
        for name in (*self.active_tasks, *self.plan.forecast(self.settled)):
            if name in self.tasks and (wave := self.tasks[name].wave):
                first[wave[0]] = min(wave[1], first.get(wave[0], wave[1]))
        due = [n for n in names if not (w := self.tasks[n].wave) or w[1] <= first.get(w[0], w[1])]
        return due if due or self.active_tasks else names[:1]

    def is_anothers(self, name: str) -> bool:
        """The source shows the task as in progress, and that was not Treadle's doing."""
        return self.tasks[name].started and name not in self.records
