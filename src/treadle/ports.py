"""Ports are the interfaces through which steps reach sources, trackers, agents and workspaces.

A step never imports an adapter. `treadle.wiring` chooses the adapters for a run.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from treadle.core.active_task import ActiveTask
from treadle.core.events import AnyEvent
from treadle.core.machine import Wait
from treadle.core.model import Backlog, Task
from treadle.core.results import Baseline, Question
from treadle.core.state import State

if TYPE_CHECKING:
    from treadle.system.process import ProcessSpec

# Sources and trackers

Mark = Literal["open", "started", "done"]


class Source(Protocol):
    """A source holds a backlog. Its methods raise TreadleError, never a parser's own error."""

    name: str
    """This is a path from the project's root, or a tracker's name. It is never a command."""
    local: bool
    """The tasks are kept in files, which an agent could edit."""
    marks: Literal["always", "committed", "never"]
    """This says when a task may be marked as done. An issue is closed only for committed work."""

    def read(self) -> Backlog:
        """Return the tasks as they are now. While nothing changes, return the same object."""

    def mark(self, task_id: str, mark: Mark) -> None:
        """Write a task's status with the smallest edit. Marking twice changes nothing more."""

    def unmark(self, was: Task) -> None:
        """Give the task `was.id` the status that it had when `was` was read."""

    def owns(self, path: Path) -> bool:
        """Tell whether this source keeps tasks at the absolute `path`, which need not exist."""


@runtime_checkable
class IssueTracker(Protocol):
    """An issue tracker takes comments on its tasks. A source may be one."""

    def comment(self, task_id: str, text: str) -> None: ...


@runtime_checkable
class Forge(Protocol):
    """A forge hosts the repository and its pull requests. A source may be one."""

    remote: str
    """This git remote points at the repository. It is empty if none does."""

    def default_branch(self) -> str: ...

    def open_draft_pr(self, branch: str, base: str, title: str, body: str) -> str:
        """Open a draft pull request for a branch that has been pushed, and return its URL."""


# Agents


@dataclass(frozen=True)
class RunnerInput:
    """A runner command is told this about its job, in place of a prompt."""

    job_id: str
    job_name: str
    instruction: str
    task: Task
    attempt: int
    max_attempts: int
    items: Sequence[tuple[str, str, str]]
    """Each item has its id, its text and its status: pending, running, done or error."""


@dataclass(frozen=True)
class Call:
    """A call is one request to a new agent process."""

    prompt: str
    spec: "ProcessSpec"
    model: str = ""
    args: Sequence[str] = ()
    """These are the user's own arguments. Permission options among them replace Treadle's."""
    yolo: bool = False
    read_only: bool = False
    resume: "Reply | None" = None
    """The agent continues this reply's conversation, if it can."""
    resume_prompt: str = ""
    """A conversation that is continued gets this, if there is one, in place of `prompt`."""
    runner_input: RunnerInput | None = None
    on_activity: Callable[[str], None] = field(default=lambda action: None)
    on_progress: Callable[[str, str], None] | None = None
    """This is told the session's id whenever the model has replied, and any text of that reply."""
    is_over_budget: Callable[[float], bool] | None = None
    """Given the call's cost so far, this says whether to end it. It is None without a budget."""


Ending = Literal[
    "answered",  # The agent finished, and `message` is its final message.
    "crashed",  # The agent failed for a reason that another try may not meet.
    "timeout",  # Treadle ended the agent because it ran for too long.
    "idle",  # Treadle ended the agent because it did nothing for too long.
    "halted",  # Treadle ended the agent because the run stops.
    "denied",  # The agent was refused a permission, and could not go on.
    "limited",  # The service is busy or the quota is spent, which is no fault of the task.
    "unusable",  # Every task would fail, as without a login, credit, valid flags or the program.
]


@dataclass(frozen=True)
class Reply:
    """A reply says how a call ended. Its cost and token counts are those of this call alone."""

    ending: Ending
    message: str = ""
    error: str = ""
    """This starts with the cause. The remedy follows for `denied` and `unusable`, and the agent's
    last lines follow for `timeout` and `idle`."""
    denials: tuple[str, ...] = ()
    """These permissions were refused. Each names the option that would grant it."""
    resets_at: float | None = None
    session: str = ""
    cost_usd: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    totals: Mapping[str, float] = field(default_factory=dict)
    """These are the conversation's totals, for agents that report nothing else on a resume."""
    cost_estimated: bool = False
    """Some of `cost_usd` was worked out from tokens, and is not from the CLI's own report."""
    cost_incomplete: bool = False
    """The call may have cost more than `cost_usd`."""
    uncounted: tuple[str, ...] = ()
    """Each noun phrase names something that the cost is known to leave out."""
    setup_suspected: bool = False
    """The agent crashed before the model replied, for a cause that need not be the prompt."""
    over_budget: bool = False
    """The call was `halted` because the run's budget was spent."""
    needs_sandbox: bool = False
    """The agent is `unusable` for this call alone, because only a sandbox makes it read-only."""


class Agent(Protocol):
    name: str
    program: str
    """Treadle looks for this executable on PATH."""
    reports_cost: bool
    """The agent's replies have a cost, which may be an estimate."""
    reports_status: bool
    """The agent states its status in a final message. A runner only has its exit code."""

    def ask(self, call: Call) -> Reply:
        """Run the agent to its end. A failure is returned as a Reply, and is not raised."""


@runtime_checkable
class NeverReadOnly(Protocol):
    """Such an agent cannot be kept from writing, except by the built-in sandbox."""

    def why_not_read_only(self) -> str: ...


# Workspaces. Paths are relative to the workspace's root. A label is the name under which shelves
# are saved, and a tree is the id of a snapshot.

MEMORY = ".loop/memory/"
"""The notes in this folder are kept across tasks, and belong to none."""

PathFilter = Callable[[str], bool]
"""This picks paths. Those `outside` a task's change are neither committed nor undone."""


@dataclass(frozen=True)
class Capture:
    tree: str
    """This snapshot is the baseline with the task's change, and nothing else."""
    violations: tuple[str, ...] = ()
    """The agent did these things that no task may do. They have been undone where possible."""
    notes: tuple[str, ...] = ()
    restored_files: tuple[str, ...] = ()
    """One of the violations is a change to these protected files, which no snapshot holds."""
    backup: str = ""
    """This folder keeps the changed versions of those files."""


class Snapshots(Protocol):
    """This port records the files before and after something has run."""

    def record_baseline(self) -> Baseline:
        """Record how everything stands, without changing anything that the user can see."""

    def allow(self, is_allowed: PathFilter) -> None:
        """From now on, treat these protected files as ordinary ones if no snapshot holds them."""

    def capture(self, base: Baseline, label: str, outside: PathFilter) -> Capture:
        """Snapshot the files, and put back what no task may alter: HEAD, the index, the hooks."""

    def changes(self, old: str, new: str) -> list[str]:
        """Return the paths that differ between two snapshots."""

    def head_has_moved(self, base: Baseline) -> bool: ...

    def take_notes(self) -> Sequence[str]:
        """Return what has been saved, put back or lost since the last call."""


class Inspector(Protocol):
    """This port shows what a change contains."""

    def read(self, tree: str, path: str) -> bytes | None: ...

    def patch(self, old: str, new: str) -> str:
        """Return the diff between two snapshots. Large files are only named."""

    def uncommitted_user_paths(self, base: Baseline) -> Sequence[str]:
        """Return the paths that held uncommitted work when the task began."""

    def ignored_new_files(self, base: Baseline) -> Sequence[str]:
        """Return the new files that look like work, but that git ignores."""


class Shelves(Protocol):
    """This port moves work between the files and shelves, which are refs that keep it safe."""

    def shelve(self, base: Baseline, tree: str, label: str) -> str:
        """Save the task's change, and return the shelf's name. The files stay as they are."""

    def put_back(self, base: Baseline, old: str, new: str, paths: Sequence[str], label: str) -> str:
        """Shelve `paths` as they are in `new`, restore them from `old`, and return the shelf."""

    def apply_change(self, base: Baseline, old: str, new: str) -> bool:
        """Apply the difference between two snapshots to the files, whole or not at all."""

    def save_unversioned(self, base: Baseline) -> None:
        """Save what the agent has left that no snapshot holds, if it would be lost otherwise."""

    def undo_moves(self, base: Baseline) -> None:
        """Move back the ignored files that the task has moved, before its change is put back."""

    def clear_leftovers(self, base: Baseline) -> None:
        """Put back what no snapshot shows, after the task's change has been put back."""


@dataclass(frozen=True)
class CommitResult:
    ending: Literal[
        "committed",  # `commit` is the new commit, or is empty if there was nothing to commit.
        "rejected",  # The pre-commit hook rejected the change.
        "reformatted",  # That hook changed the task's files, so nothing was committed.
        "held back",  # A hook changed `commit`, which therefore has not landed from its worktree.
        "overlap",  # The change cannot be separated from the user's uncommitted work.
        "bad message",  # The commit-msg hook refused the message.
        "refused",  # The signature or git failed, which is no fault of the change.
        "halted",  # The run stopped during the commit.
        "moved",  # The branch is no longer where the task's baseline had it.
    ]
    commit: str = ""
    detail: str = ""
    staged_by_hook: Sequence[str] = ()
    """A hook has changed these paths in the commit that was held back."""


@dataclass(frozen=True)
class BranchPush:
    """The change that `commit` makes to `paths` is to be pushed as `branch`.

    The branch starts from the first of `parents` that the remote has, or else from `base`.
    """

    commit: str
    paths: Sequence[str]
    branch: str
    remote: str
    base: str
    """This is empty for the remote's default branch."""
    parents: Sequence[str]


class Committer(Protocol):
    """This port makes an accepted change permanent."""

    def commit(
        self, base: Baseline, tree: str, message: str, spec: "ProcessSpec", *, last_try: bool
    ) -> CommitResult:
        """Commit the change up to `tree`, which is the latest capture, and none of the user's."""

    def leave_uncommitted(self, base: Baseline, tree: str) -> Sequence[str]:
        """Leave the change for later tasks, and return where it overlaps the user's work."""

    def recording_mark(self, location: str) -> AbstractContextManager[None]:
        """Let a later commit have the mark that a `with` block writes at a task's location."""

    def publish(self, offer: BranchPush, spec: "ProcessSpec") -> tuple[str, str]:
        """Push a branch. Return the branch that it starts from, and the commit that was pushed."""


@dataclass(frozen=True)
class Recovered:
    """This says what was found when an interrupted task was taken out of its workspace."""

    notes: Sequence[str] = ()
    tree: str = ""
    """This snapshot has the work of the killed call. It is empty if that is in any doubt."""


class Recovery(Protocol):
    """This port deals with what happened to the tree while no step was running."""

    def snapshot_before_wait(self, base: Baseline) -> None:
        """Record the tree, so that a user's edits during a cooldown can be detected."""

    def changed_during_wait(self, base: Baseline) -> bool:
        """Tell whether the tree has changed since `snapshot_before_wait`."""

    def follow_head(self, base: Baseline, *, restamp: bool) -> Baseline:
        """Return the baseline, moved along with a person's pull or switch of branch.

        With `restamp`, the git hooks are accepted as they are now.
        """

    def has_snapshot(self, tree: str) -> bool:
        """Tell whether git still holds this snapshot."""

    def find_commit(self, base: Baseline, trailers: str) -> str:
        """Return the commit with these trailers, if an interrupted `commit` made it."""

    def edited_since_interruption(self, base: Baseline) -> Sequence[str]:
        """Return the paths that the user alone is known to have changed while no run was alive."""

    def recover(
        self, base: Baseline, tree: str, label: str, outside: PathFilter, *, was_killed: bool
    ) -> Recovered:
        """Take an interrupted task's work out, and keep what the user did since.

        The caller shelves the task's own work. That is `tree`, unless a call `was_killed` and its
        work is found. Whatever else is taken out is saved here, and is named in the notes.
        """


@dataclass(frozen=True)
class SecondFolder:
    """This temporary folder holds a version of the project, with its installed dependencies."""

    root: Path
    env: Mapping[str, str]
    """With these variables, programs and imports are found in this folder."""


@dataclass(frozen=True)
class IgnoredChanges:
    """A task, or a failed one before it, has made these changes that git ignores."""

    files: Sequence[str] = ()
    """These files were made, edited or deleted, outside the installed dependencies."""
    dependencies: Sequence[str] = ()
    """These installed files were changed, and neither a manifest nor an installer explains that.

    A whole package that was added or removed is given by its folder.
    """


class SecondFolders(Protocol):
    """This port lets gates run on other versions of the project, away from the workspace."""

    def open(
        self,
        tree: str,
        head: str,
        *,
        replaced: Mapping[str, bytes | None],
        without: Sequence[str],
        gates: Sequence[str],
    ) -> AbstractContextManager[SecondFolder]:
        """Check `tree` out in a folder whose HEAD is `head`, for the length of a `with` block.

        The `replaced` files get other contents, or are removed. The folder also gets the
        workspace's ignored files. Those that `without` names are absent, unless the task has
        edited them and there is a copy from before that. A Python environment that one of the
        `gates` names by its full path also imports from the folder.
        """

    def ignored_files(self) -> Sequence[str]:
        """Return the ignored files that `open` would copy, except for .env files."""

    def running_gates(self) -> AbstractContextManager[None]:
        """Keep what is written during a `with` block out of the task's later `ignored_changes`."""

    def tree_to_commit(self, base: Baseline, tree: str) -> str:
        """Return the tree of the task's commit, which lacks the user's uncommitted work.

        It is empty if the task's change cannot be separated from that work.
        """

    def ignored_changes(self, base: Baseline, tree: str) -> IgnoredChanges:
        """Return what the task, whose snapshot is `tree`, has done to ignored files."""


@dataclass(frozen=True)
class Workspace:
    """One task at a time is worked in a workspace.

    A folder that Treadle leaves alone has no optional port, and its snapshots never differ.
    """

    root: Path
    snapshots: Snapshots
    recent_subjects: Callable[[], Sequence[str]]
    """This returns the subjects of the latest commits that are not merges, newest first."""
    inspector: Inspector | None = None
    shelves: Shelves | None = None
    committer: Committer | None = None
    recovery: Recovery | None = None
    second_folders: SecondFolders | None = None


@dataclass(frozen=True)
class Rebased:
    base: Baseline
    tree: str
    conflicts: Sequence[str]


class Rebaser(Protocol):
    """This port moves a task's change onto other commits, in the task's worktree."""

    def dropped(self, base: Baseline, tip: str, source: str) -> Sequence[str]:
        """Return the tasks of `source` whose commits `base` has and `tip` no longer has."""

    def rebase(self, base: Baseline, tree: str, onto: str, *, is_in_files: bool) -> Rebased:
        """Move the change from `base` to `tree` onto a commit. Conflicts are left between markers.

        Unless the change `is_in_files`, whatever the files hold is discarded.
        """

    def begin_speculation(self) -> None:
        """Have what the gates build from now on removed again, unless the baseline lands."""

    def follow_same_tree(self, base: Baseline, commit: str) -> Baseline | None:
        """Make `commit` the baseline, and touch no file. Return None if it has another tree."""

    def commit_aside(self, base: Baseline, tree: str, subject: str) -> str:
        """Return a commit of `tree` that is on no branch. No hook runs, and it is not signed."""

    def arrivals(self, old: Baseline, new: Baseline) -> str:
        """Name the commits that have landed between two baselines, by their subjects."""


class Lander(Protocol):
    """This port makes sure that what lands from a worktree is what the gates have seen."""

    def holding_mark(
        self, base: Baseline, tree: str, marked: str, paths: Sequence[str]
    ) -> AbstractContextManager[None]:
        """Keep `paths` as they are in `marked` for a `with` block, then restore them."""

    def has_tree(self, commit: str, tree: str) -> bool: ...

    def land(self, base: Baseline, commit: str) -> CommitResult:
        """Move the branch from the baseline to a commit that was held back."""


@dataclass
class TaskWorktree:
    """This is a task's own worktree, with the backlog as it stood there before the task."""

    workspace: Workspace
    rebaser: Rebaser
    lander: Lander
    source: Source
    listed: Backlog | None = None
    env: Mapping[str, str] = field(default_factory=dict)


class WorktreePool(Protocol):
    """The pool holds a worktree for each active task, which its label names."""

    def task_worktree(self, label: str, active: ActiveTask, spec: "ProcessSpec") -> TaskWorktree:
        """Return the task's worktree as its last step left it. A new one is set up with `spec`."""

    def tip(self) -> str:
        """Return the newest commit of the branch on which the tasks land."""

    def find_commit(self, base: Baseline, tip: str, trailers: str) -> str:
        """Return the commit with these trailers between `base` and `tip`, if there is one."""

    def recover(self, label: str, active: ActiveTask, *, was_killed: bool) -> Recovered:
        """Save what the task's worktree holds beyond the work that the caller is to shelve."""

    def shelve(self, label: str, base: Baseline, tree: str) -> str:
        """Save the task's change. Return the shelf's name, or "" if there is no change."""

    def release(self, label: str) -> None:
        """Make the task's worktree available to other tasks."""

    def close(self) -> None:
        """Remove every worktree."""


# Observers


class Observer:
    """An observer is told what a run does. This one ignores it all, and views override it."""

    def notice(self, text: str) -> None:
        """Take a message that is not an event, such as a warning before the first task."""

    def event(self, state: State, event: AnyEvent) -> None:
        """Take an event that has been recorded, and is already part of `state`."""

    def activity(self, task_id: str, action: str) -> None:
        """Take the untrusted text that says what an agent or a gate is doing now."""

    def waiting(self, state: State, wait: Wait) -> None:
        """Take the news that the run waits."""

    def ask(self, question: Question, is_cancelled: Callable[[], bool]) -> str:
        """Return a person's answer, or an empty text if nobody gives one."""
        return ""
