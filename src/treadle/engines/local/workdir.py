"""The place that a run holds for itself: a git working tree, or a folder that it leaves alone."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import digest
from treadle.core.policy import Policy
from treadle.ports import MEMORY, Source, Workspace, WorktreePool
from treadle.store.project import Project
from treadle.system import watchdog
from treadle.system.lock import Lock
from treadle.system.process_tree import ProcessTree, marked
from treadle.system.stop_flag import StopFlag
from treadle.wiring.workspaces import git_workspace, protected_paths
from treadle.workspaces import following, recovery, snapshot_refs, task_state
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.inplace import InPlace
from treadle.workspaces.inventory import OwnFiles
from treadle.workspaces.repository import Repository
from treadle.workspaces.task_state import Advance, FirstGates, Memo
from treadle.workspaces.untouched import untouched

IN_PLACE = (
    "Agents work in this tree: edits and commits of yours during a task are taken for the agent's. "
    "To keep working meanwhile, use --isolate."
)


def place_of(project: Project, policy: Policy) -> Path | None:
    """Runs with the same place exclude one another. None is the whole working tree."""
    return None if policy.managed else project.root / policy.folder


@contextmanager
def held(project: Project, policy: Policy) -> Iterator["WorkingDirectory"]:
    place = place_of(project, policy)
    with ExitStack() as stack:
        workdir = Tree(project, stack) if place is None else Folder(project, place, stack)
        last_watchdog = Lock(workdir.watchdog_lock)
        last_watchdog.acquire(watchdog.PATIENCE_SECONDS)
        last_watchdog.release()
        yield workdir


class WorkingDirectory:
    place: Path | None = None
    watchdog_lock: Path

    def __init__(self, project: Project, stack: ExitStack) -> None:
        self._project = project
        self._stack = stack
        self._locks: list[Lock] = []
        self.env = {"LOOP_DISABLE": "1"}

    def _lock(self, path: Path, where: Path, *, shared: bool = False) -> None:
        lock = Lock(path)
        if not lock.acquire(shared=shared):
            raise TreadleError(
                f"{lock.holder() or 'another run'} is already working in {where}",
                "Wait for it, or stop it: treadle runs ls, then treadle runs stop ID",
            )
        self._stack.callback(lock.release)
        self._locks.append(lock)

    def sign(self, run_id: str, pid: int) -> None:
        for lock in self._locks:
            lock.sign(f"run {run_id} (pid {pid})")

    def prepare(self, policy: Policy) -> Policy:
        """Refuse a place that is not fit for the run; complete the policy with what is found."""
        return policy

    def worktree_pool(
        self, policy: Policy, source: Source, stop_flag: StopFlag
    ) -> WorktreePool | None:
        return None

    def warning(self, policy: Policy) -> str:
        return ""

    def workspace(self, policy: Policy, source: Source) -> Workspace:
        return untouched(self._project.root)

    def leave(self, run_id: str) -> None:
        """The run ends with a task's work still in the tree."""

    def release(self) -> None:
        """No task is in flight any more, so git may prune the snapshots."""

    @contextmanager
    def trying_gates(self, policy: Policy, run_id: str) -> Iterator[None]:
        """The gates run before the first task, while the journal has no record of the run."""
        yield

    def recover(self, source: Source) -> list[str]:
        """Clear up what a crash left that no run's journal covers. Returns notes."""
        return []


class Folder(WorkingDirectory):
    """Runs in other folders of the repository may go on, but none that manages its tree."""

    def __init__(self, project: Project, place: Path, stack: ExitStack) -> None:
        super().__init__(project, stack)
        self.place = place
        project.writable_journal()
        (locks := project.home.path / "locks").mkdir(exist_ok=True)
        name = digest(str(place.resolve()))
        self.watchdog_lock = locks / f"{name}.warden"
        self._lock(locks / name, place)
        if project.in_git:
            self._lock(Repository.find(project.root).private / "lock", project.root, shared=True)

    def prepare(self, policy: Policy) -> Policy:
        if self.place and not self.place.is_dir():
            raise TreadleError(
                f"the folder {self.place} does not exist", "Make it, or name another."
            )
        return policy


class Tree(WorkingDirectory):
    def __init__(self, project: Project, stack: ExitStack) -> None:
        super().__init__(project, stack)
        self._repo = Repository.find(project.root)
        self.watchdog_lock = self._repo.private / "warden-lock"
        self.env["GIT_REFLOG_ACTION"] = recovery.OURS
        self._lock(self._repo.private / "lock", project.root)
        stack.callback(self._repo.git.close)
        if (home := project.home.path).is_relative_to(project.root):
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not (home / ".gitignore").exists():
                (home / ".gitignore").write_text("*\n")  # Or the journal would join every commit.

    def sign(self, run_id: str, pid: int) -> None:
        super().sign(run_id, pid)
        self._repo.git.env.update(marked(f"{run_id}/git/"))

    def prepare(self, policy: Policy) -> Policy:
        self._repo.check_fit(commit=policy.commit)
        if policy.branch:
            self._repo.switch(policy.branch)
        if not policy.isolate:
            return policy
        if not (self._repo.head() and self._repo.branch()):
            raise TreadleError(
                "worktrees need a branch with a commit to start from",
                "Make a first commit, and name a branch with --branch if HEAD is detached.",
            )
        return replace(policy, trunk=self._repo.branch())

    def worktree_pool(
        self, policy: Policy, source: Source, stop_flag: StopFlag
    ) -> WorktreePool | None:
        if not policy.isolate:
            return None
        from treadle.wiring.worktrees import Worktrees
        from treadle.workspaces.trunk import LocalTrunk

        # One folder for the tree, so that each run clears away what any before it left.
        folder = self._project.home.path / "worktrees" / digest(self._project.tree)
        trunk = LocalTrunk(self._repo, policy.trunk, stop_flag)
        return Worktrees(self._repo, folder, trunk, policy, source.name if source.local else "")

    def warning(self, policy: Policy) -> str:
        return "" if policy.isolate else IN_PLACE

    def workspace(self, policy: Policy, source: Source) -> Workspace:
        if policy.isolate:
            task_state.discard(self._repo.private, Memo)  # No task is in this tree.
            return super().workspace(policy, source)
        return git_workspace(InPlace(self._repo, protected_paths(policy), self._own_files(source)))

    def _own_files(self, source: Source) -> OwnFiles:
        def includes(path: str) -> bool:
            return path.startswith(MEMORY) or (source.local and source.owns(self._repo.root / path))

        return OwnFiles(includes, self._project.home.path)

    def release(self) -> None:
        snapshot_refs.release(self._repo, self._repo.private)

    @contextmanager
    def trying_gates(self, policy: Policy, run_id: str) -> Iterator[None]:
        if policy.isolate:
            yield
            return
        task_state.discard(
            self._repo.private, Memo
        )  # An earlier task's baseline must not be restored.
        task_state.save(self._repo.private, FirstGates(run_id))
        yield
        task_state.discard(self._repo.private, FirstGates)

    def recover(self, source: Source) -> list[str]:
        private, notes = self._repo.private, []
        if task_state.load(private, Advance):
            notes += following.complete_advance(Checkout(self._repo))
        if killed := task_state.load(private, FirstGates):
            ProcessTree.orphaned(killed.run_id, self._project.home.pid_file(killed.run_id)).end()
            if noted := task_state.load(private, Memo):
                checkout = Checkout(self._repo, own := self._own_files(source))
                label = f"{killed.run_id}/checks"
                found = (
                    recovery.take_out(checkout, noted.base, label, own.includes) + checkout.notes
                )
                notes += (f"An earlier run was killed while it tried the gates: {n}" for n in found)
            task_state.discard(private, FirstGates)
        return notes

    def leave(self, run_id: str) -> None:
        recovery.note_interruption(self._repo, run_id, time.time_ns())
