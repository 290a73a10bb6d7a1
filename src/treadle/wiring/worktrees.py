"""This module gives each active task a worktree, together with the backlog as it stands there."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from treadle.core.active_task import ActiveTask
from treadle.core.errors import TreadleError
from treadle.core.long_work import shelf_note
from treadle.core.policy import Policy
from treadle.core.results import Baseline
from treadle.core.text import tail
from treadle.ports import Recovered, TaskWorktree
from treadle.sources import open_source
from treadle.sources.missing import MissingSource
from treadle.system.confinement import Access
from treadle.system.process import ProcessSpec, shell, supervise
from treadle.wiring.workspaces import git_workspace, protected_paths
from treadle.workspaces.dependencies.editable import import_folders, python_path
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import shelve
from treadle.workspaces.worktrees.numbers import WorkerNumbers
from treadle.workspaces.worktrees.pool import Pool, SavedWork, Slot, save_work
from treadle.workspaces.worktrees.trunk import Trunk


class Worktrees:
    """This is the `WorktreePool` of both engines. A slot is a folder that tasks use in turn."""

    def __init__(
        self,
        repo: Repository,
        folder: Path,
        trunk: Trunk,
        policy: Policy,
        backlog: str,
        numbers: WorkerNumbers,
    ) -> None:
        """`backlog` is the source's path from the root, or is empty for a tracker."""
        self._numbers = numbers
        self._repo = repo
        self._trunk = trunk
        self._setup = policy.setup
        self._unit = policy.unit
        self._backlog = "" if Path(backlog).is_absolute() else backlog
        self._pool = Pool(repo, folder, trunk, protected_paths(policy))
        self._import_folders = import_folders(repo.root)
        self._task_worktrees: dict[Slot, TaskWorktree] = {}
        self._contents: dict[Slot, tuple[str, Baseline, str]] = {}
        """A released slot still holds the work of this label, at this baseline and snapshot."""

    def task_worktree(self, label: str, active: ActiveTask, spec: ProcessSpec) -> TaskWorktree:
        slot = self._pool.held(label)
        if slot and slot.worktree:
            return self._task_worktrees[slot]
        slot = slot or self._pool.take(label, active.cut_off.root if active.cut_off else "")
        worktree = slot.worktree
        if worktree is None:
            number = self._numbers.variable_for(slot.path)
            spec = replace(spec, env={**spec.env, **number})
            set_up = partial(self._run_setup, spec) if self._setup else None
            worktree = self._pool.create_worktree(slot, set_up)
            env = self._env(slot.path) | number
            made = TaskWorktree(git_workspace(worktree), worktree, _no_backlog(), env=env)
            self._task_worktrees[slot] = made
            worktree.on_reset = partial(self._read_backlog, made)
        is_as_left = self._contents.pop(slot, None) == (label, active.base, active.tree)
        if active.base and not is_as_left:
            worktree.restore(active.base, active.tree)
        return self._task_worktrees[slot]

    def _env(self, root: Path) -> dict[str, str]:
        """Return the variables that make Python import the task's code, and not the user's."""
        if not self._import_folders:
            return {}
        return {"PYTHONPATH": python_path(root, self._import_folders, os.environ.get("PYTHONPATH"))}

    def _run_setup(self, spec: ProcessSpec, path: Path) -> None:
        env = {"TREADLE_ROOT": str(self._repo.root)}
        writable = []
        if spec.sandbox and (path / ".gitmodules").exists():  # The command may check those out.
            writable.append(Repository.find(path).git_dir / "modules")
            writable[0].mkdir(exist_ok=True)
        spec = replace(spec, cwd=path, access=Access(path, writable=writable))
        ended = supervise(shell(self._setup), spec, env=env)
        if ended.code or ended.end_reason:
            raise TreadleError(
                f"the setup command ended with {ended.end_reason or ended.code}, and printed "
                f'"{tail(ended.output, 10)}".',
                "Fix `setup` in treadle.toml, and run the same command again.",
            )

    def _read_backlog(self, task_worktree: TaskWorktree) -> None:
        root = task_worktree.workspace.root
        try:
            if self._backlog and not task_worktree.source.local:
                task_worktree.source = open_source(self._backlog, root, root, self._unit)
            task_worktree.listed = task_worktree.source.read()
        except TreadleError:  # The backlog is not committed, so an agent here cannot touch it.
            task_worktree.source, task_worktree.listed = _no_backlog(), None

    def tip(self) -> str:
        return self._trunk.tip()

    def find_commit(self, base: Baseline, tip: str, trailers: str) -> str:
        if tip == base.head:
            return ""
        commits = self._repo.with_trailers(base.head, tip, trailers)
        return commits[0][0] if commits else ""

    def shelve_interrupted(self, label: str, active: ActiveTask) -> Sequence[str]:
        """Shelve both the worktree's files and the snapshot of the task's last finished step."""
        saved = self._save_work(label, active)
        shelves = (saved.shelf, active.base and self.shelve(label, active.base, active.tree))
        notes = [shelf_note(shelf) for shelf in shelves if shelf]
        return [*self._pool.take_notes(), *saved.notes, *notes]

    def recover(self, label: str, active: ActiveTask, *, was_killed: bool) -> Recovered:
        saved = self._save_work(label, active)
        notes = [*self._pool.take_notes(), *saved.notes]
        if was_killed and saved.change and saved.change[0] == active.base:
            return Recovered(notes, saved.change[1])
        if saved.shelf:
            notes.append(f"what was found after an interruption is saved on {saved.shelf}.")
        return Recovered(notes)

    def _save_work(self, label: str, active: ActiveTask) -> SavedWork:
        slot = self._pool.held(label)
        return save_work(self._repo, slot, active.tree) if slot else SavedWork()

    def shelve(self, label: str, base: Baseline, tree: str) -> str:
        if tree == base.tree or not self._repo.git.resolve(tree):
            return ""
        return shelve(self._repo.git, label, base.head, base.tree, tree)

    def release(self, label: str, holding: tuple[Baseline, str] | None = None) -> None:
        """`holding` is what the worktree holds, so that the task's next step can reuse it."""
        if slot := self._pool.held(label):
            if holding:
                self._contents[slot] = (label, *holding)
            self._pool.release(slot)

    def close(self) -> None:
        self._pool.close()
        self._numbers.release()


def _no_backlog() -> MissingSource:
    return MissingSource("", TreadleError("the backlog is not in the worktree"))
