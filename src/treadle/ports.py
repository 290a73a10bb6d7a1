"""What the steps need from the world: a source of tasks, an agent, and a place to work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from treadle.core.events import AnyEvent, Baseline
from treadle.core.machine import Wait
from treadle.core.model import Backlog, Task
from treadle.core.state import ActiveTask, State

if TYPE_CHECKING:
    from treadle.system.process import ProcessSpec

Mark = Literal["open", "started", "done"]


class Source(Protocol):
    """Where tasks come from. Every method raises TreadleError, never a parser's own error."""

    name: str
    """A path relative to the project's root, or a tracker's name. Never a command."""
    local: bool
    """Its tasks live in files, which an agent could edit."""
    marks: Literal["always", "committed", "never"]
    """When a task may be marked done. Closing an issue tells others that the work exists."""

    def read(self) -> Backlog:
        """The tasks as they are now. While nothing changes, the same object, at next to no cost."""

    def mark(self, task_id: str, mark: Mark) -> None:
        """Write a task's status with the smallest edit. Marking twice changes nothing more."""

    def unmark(self, was: Task) -> None:
        """Put the status of the task `was.id` back to what it was when `was` was read."""

    def owns(self, path: Path) -> bool:
        """Whether the absolute `path`, present or not, is one where this source keeps tasks."""


class Tracker(Protocol):
    """Where results can be posted."""

    remote: str
    """The git remote that holds its repository, if one does."""

    def comment(self, task_id: str, text: str) -> None: ...

    def open_draft_pr(self, branch: str, base: str, title: str, body: str) -> str:
        """Returns its URL."""

    def default_branch(self) -> str: ...


@dataclass(frozen=True)
class RunnerInput:
    """The job as a runner command sees it."""

    job_id: str
    job_name: str
    instruction: str
    task: Task
    attempt: int
    max_attempts: int
    items: Sequence[tuple[str, str, str]]
    """Id, text and status (pending, running, done or error) of each item, this one included."""


@dataclass(frozen=True)
class Call:
    """One request to a fresh agent process."""

    prompt: str
    spec: "ProcessSpec"
    model: str = ""
    args: Sequence[str] = ()
    """The user's own arguments. Permission options among them replace ours."""
    yolo: bool = False
    read_only: bool = False
    resume: "Reply | None" = None
    """Continue that reply's conversation, if the agent can."""
    runner_input: RunnerInput | None = None
    on_activity: Callable[[str], None] = field(default=lambda action: None)
    is_over_budget: Callable[[float], bool] | None = None
    """Told the call's cost so far, it says whether the call should end. None without a budget."""


Ending = Literal[
    "answered", "crashed", "timeout", "idle", "halted", "denied", "limited", "unusable"
]


@dataclass(frozen=True)
class Reply:
    """How a call ended.

    answered  it finished its turn; `message` is its final message
    crashed   it ended badly, for a reason that another try may not meet
    timeout, idle, halted   Treadle ended it
    denied    it was refused a permission and could not go on
    limited   the service is busy or the quota is spent: no fault of the task
    unusable  no login, no credit, a bad flag or model, no program: every task would fail
    """

    ending: Ending
    message: str = ""
    error: str = ""
    """The cause. For `denied` and `unusable` the remedy follows it, and for `timeout` and `idle`
    the agent's last lines do."""
    denials: tuple[str, ...] = ()
    """Permissions refused on the way to an answer, each with the option that grants it."""
    resets_at: float | None = None
    session: str = ""
    cost_usd: float | None = None
    """Of this call alone, like the token counts."""
    input_tokens: int = 0
    output_tokens: int = 0
    totals: Mapping[str, float] = field(default_factory=dict)
    """The conversation's running totals, for agents that report nothing else on a resume."""
    cost_estimated: bool = False
    """Some of `cost_usd` is not from the CLI's own report, but worked out from tokens."""
    cost_incomplete: bool = False
    """The call may have cost more than `cost_usd`."""
    uncounted: tuple[str, ...] = ()
    """What the cost is known to leave out, each as a noun phrase."""
    setup_suspected: bool = False
    """It crashed before the model replied, and named a cause that need not be the prompt."""
    over_budget: bool = False
    """It was `halted` because the run's budget was spent."""


class Agent(Protocol):
    name: str
    program: str
    """The executable looked for on PATH."""
    reports_cost: bool
    """Its replies have a cost, whether its own or an estimate."""
    reports_status: bool
    """It reports in a final message. A runner reports by exit code: `answered` means completed."""

    def ask(self, call: Call) -> Reply:
        """Run to the end. A failure is a Reply, not an exception."""


MEMORY = ".loop/memory/"
"""Notes there are kept across tasks, and belong to none."""

PathFilter = Callable[[str], bool]
"""Picks the paths that are no part of a task's change: neither committed nor put back."""


@dataclass(frozen=True)
class Capture:
    tree: str
    """The baseline with the task's change, and nothing else."""
    violations: tuple[str, ...] = ()
    """What the agent may not do, whatever the task says. It has been undone where it can be."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommitResult:
    """How a commit went.

    committed    `commit` is the new commit, or empty if there was nothing to commit
    rejected     the pre-commit hook said no
    reformatted  that hook changed the task's files; nothing was committed
    overlap      the change cannot be separated from the user's uncommitted work
    refused      the message, the signature or git itself failed: no fault of the change
    halted       cut short
    moved        the branch is no longer where the task's baseline had it
    """

    ending: Literal["committed", "rejected", "reformatted", "overlap", "refused", "halted", "moved"]
    commit: str = ""
    detail: str = ""


@dataclass(frozen=True)
class BranchPush:
    """Part of one commit, to be pushed as `branch` on the first of `parents`, or else on `base`."""

    commit: str
    paths: Sequence[str]
    branch: str
    remote: str
    base: str
    """Empty for the remote's default branch."""
    parents: Sequence[str]


class Workspace(Protocol):
    """Where one task at a time is worked. Paths are relative to `root`; a label names shelves."""

    root: Path

    def record_baseline(self) -> Baseline:
        """Note how everything stands. Changes nothing that the user can see."""

    def capture(self, base: Baseline, label: str, aside: PathFilter) -> Capture:
        """Snapshot the files, and put back what no task may alter: HEAD, the index, the hooks."""

    def changes(self, old: str, new: str) -> list[str]:
        """The paths that differ between two snapshots."""

    def read(self, tree: str, path: str) -> bytes | None: ...

    def patch(self, old: str, new: str) -> str:
        """The diff between two snapshots. Large files are only named."""

    def publish(self, offer: BranchPush, spec: "ProcessSpec") -> tuple[str, str]:
        """Returns the branch that it was built on, and the commit that was pushed."""

    def uncommitted_user_paths(self, base: Baseline) -> Sequence[str]:
        """Paths that held uncommitted work when the task began."""

    def put_back(self, base: Baseline, old: str, new: str, paths: Sequence[str], label: str) -> str:
        """Return `paths` from snapshot `new` to `old`. Returns the shelf that first saved them."""

    def shelve(self, base: Baseline, tree: str, label: str) -> str:
        """Save the task's change under a ref, and return its name. The files stay."""

    def apply_change(self, base: Baseline, old: str, new: str) -> bool:
        """Apply the difference between two snapshots to the files, whole or not at all."""

    def commit(
        self, base: Baseline, tree: str, message: str, spec: "ProcessSpec", *, last_try: bool
    ) -> CommitResult:
        """Commit the change up to `tree`, the latest capture, and nothing of the user's."""

    def leave_uncommitted(self, base: Baseline, tree: str) -> Sequence[str]:
        """Leave the change uncommitted, for later tasks. Returns where it met the user's work."""

    def ignored_new_files(self, base: Baseline) -> Sequence[str]:
        """New files that look like work, but that git ignores."""

    def take_notes(self) -> Sequence[str]:
        """Return what has been saved, put back or lost since the last call."""

    def save_unversioned(self, base: Baseline) -> None:
        """Save what the agent has left that no snapshot holds, if it would be lost otherwise."""

    def undo_moves(self, base: Baseline) -> None:
        """Before a task's change is put back, return the ignored files that it has moved."""

    def clear_leftovers(self, base: Baseline) -> None:
        """After a task's change has been put back, do the same for what no snapshot shows."""

    def follow_head(self, base: Baseline, *, restamp: bool) -> Baseline:
        """The baseline, moved along with a person's switch of branch or pull.

        With `restamp`, the hooks are taken as they are now.
        """

    def has_snapshot(self, tree: str) -> bool:
        """Whether git still holds this snapshot."""

    def head_has_moved(self, base: Baseline) -> bool:
        """Whether HEAD is elsewhere."""

    def snapshot_before_wait(self, base: Baseline) -> None:
        """A wait begins, during which none of our processes runs."""

    def changed_during_wait(self, base: Baseline) -> bool:
        """Whether somebody has been at work here since `rest`."""

    def find_commit(self, base: Baseline, trailers: str) -> str:
        """The commit with these trailers, if an interrupted `commit` made it; now completed."""

    def edited_since_interruption(self, base: Baseline) -> Sequence[str]:
        """Paths known to have been changed by the user alone, while no run was alive."""

    def recover(self, base: Baseline, label: str, aside: PathFilter) -> Sequence[str]:
        """Take an interrupted task's work out, keeping what the user did since. Returns notes."""


@dataclass
class TaskWorktree:
    """A task's own worktree, and the backlog as it stood there before the task."""

    workspace: Workspace
    source: Source
    listed: Backlog | None = None
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Rebased:
    base: Baseline
    tree: str
    conflicts: Sequence[str]
    arrivals: str
    """The commits that came in, by their subjects."""


class WorktreePool(Protocol):
    """Worktrees for tasks in flight, and the branch that they land on. A label names a task."""

    def task_worktree(self, label: str, active: ActiveTask, spec: "ProcessSpec") -> TaskWorktree:
        """The task's, as its last step left it, until `release`. A new one is set up in `spec`."""

    def tip(self) -> str: ...

    def find_commit(self, base: Baseline, tip: str, trailers: str) -> str:
        """The commit with these trailers between `base` and `tip`, if there is one."""

    def dropped(self, base: Baseline, tip: str, source: str) -> Sequence[str]:
        """The tasks of `source` whose commits `base` has and `tip` no longer has."""

    def rebase(self, label: str, base: Baseline, tree: str, tip: str) -> Rebased:
        """Move the task's change onto `tip`. A conflict is left in the files, between markers."""

    def shelve_interrupted(self, label: str, active: ActiveTask) -> Sequence[str]:
        """Shelve an interrupted task's work. Returns notes."""

    def release(self, label: str) -> None: ...

    def close(self) -> None:
        """Remove every worktree."""


class Observer:
    """Watches a run. This one sees nothing; views override what they show."""

    def notice(self, text: str) -> None:
        """Something to know before the first task."""

    def event(self, state: State, event: AnyEvent) -> None:
        """`event` has been recorded and is part of `state`."""

    def activity(self, task_id: str, action: str) -> None:
        """What the agent or a gate is doing now. Untrusted text."""

    def waiting(self, state: State, wait: Wait) -> None: ...

    def ask(
        self, question: str, choices: Sequence[str], called_off: Callable[[], bool]
    ) -> str | None:
        """One of `choices`, or None if no person answers."""
        return None
