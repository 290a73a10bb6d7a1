"""Giving each task in flight a worktree, with the backlog as it stands there."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from treadle import guards
from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.core.policy import Policy
from treadle.core.state import ActiveTask
from treadle.core.text import some, tail
from treadle.ports import Rebased, TaskWorktree
from treadle.sources import open_source
from treadle.sources.missing import MissingSource
from treadle.system.process import ProcessSpec, shell, supervise
from treadle.workspaces.editable import import_folders
from treadle.workspaces.pool import Pool, Slot, salvage
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import shelve
from treadle.workspaces.trunk import Trunk
from treadle.workspaces.worktree import Worktree


class Worktrees:
    def __init__(
        self, repo: Repository, folder: Path, trunk: Trunk, policy: Policy, backlog: str
    ) -> None:
        """`backlog` names it from the root, if it is kept in files."""
        self._repo = repo
        self._trunk = trunk
        self._setup = policy.setup
        self._backlog = "" if Path(backlog).is_absolute() else backlog
        self._pool = Pool(repo, folder, trunk, partial(guards.protected, globs=policy.protect))
        self._imports = import_folders(repo.root)
        self._task_worktrees: dict[Slot, TaskWorktree] = {}
        self._left: dict[Slot, tuple[str, Baseline, str]] = {}

    def task_worktree(self, label: str, active: ActiveTask, spec: ProcessSpec) -> TaskWorktree:
        slot = self._pool.held(label)
        if slot and slot.worktree:
            return self._task_worktrees[slot]
        slot = slot or self._pool.take(label)
        if not (worktree := slot.worktree):
            worktree = self._pool.furnish(
                slot, partial(self._set_up, spec) if self._setup else None
            )
            task_worktree = self._task_worktrees[slot] = TaskWorktree(
                worktree, _nowhere(), env=self._env(slot.path)
            )
            worktree.on_reset = partial(self._read_backlog, task_worktree)
        if self._left.pop(slot, None) != (label, active.base, active.tree) and active.base:
            worktree.restore(active.base, active.tree)
        return self._task_worktrees[slot]

    def _env(self, root: Path) -> dict[str, str]:
        """So that the gates test the task's code, not the user's."""
        folders = [*(str(root / path) for path in self._imports), os.environ.get("PYTHONPATH", "")]
        return {"PYTHONPATH": os.pathsep.join(filter(None, folders))} if self._imports else {}

    def _set_up(self, spec: ProcessSpec, path: Path) -> None:
        env = {"TREADLE_ROOT": str(self._repo.root)}
        ended = supervise(shell(self._setup), replace(spec, cwd=path), env=env)
        if ended.code or ended.cut:
            raise TreadleError(
                f"the setup command ended with {ended.cut or ended.code}: {tail(ended.output, 10)}",
                "Fix `setup` in treadle.toml, and run the same command again.",
            )

    def _read_backlog(self, task_worktree: TaskWorktree) -> None:
        root = task_worktree.workspace.root
        try:
            if self._backlog and not task_worktree.source.local:
                task_worktree.source = open_source(self._backlog, root, root)
            task_worktree.listed = task_worktree.source.read()
        except TreadleError:  # It is not committed, so an agent here cannot touch it.
            task_worktree.source, task_worktree.listed = _nowhere(), None

    def _worktree(self, label: str) -> Worktree:
        slot = self._pool.held(label)
        assert slot and slot.worktree
        return slot.worktree

    def tip(self) -> str:
        return self._trunk.tip()

    def find_commit(self, base: Baseline, tip: str, trailers: str) -> str:
        found = self._repo.with_trailers(base.head, tip, trailers) if tip != base.head else []
        return found[0][0] if found else ""

    def dropped(self, base: Baseline, tip: str, source: str) -> Sequence[str]:
        if not (gone := self._repo.finished_tasks(source, f"{tip}..{base.head}")):
            return []
        kept = self._repo.finished_tasks(source, f"{base.head}..{tip}")
        return [key.rpartition(" ")[0] for key in gone if key not in kept]

    def rebase(self, label: str, base: Baseline, tree: str, tip: str) -> Rebased:
        return self._worktree(label).rebase(base, tree, tip)

    def shelve_interrupted(self, label: str, active: ActiveTask) -> Sequence[str]:
        base, slot = active.base, self._pool.held(label)
        shelf, notes = salvage(self._repo, slot, active.tree) if slot else ("", [])
        shelves = [shelf]
        if base and active.tree != base.tree and self._repo.git.resolve(active.tree):
            shelves.append(shelve(self._repo.git, label, base.head, base.tree, active.tree))
        saved = [shelf for shelf in shelves if shelf]
        if saved:
            notes.append(f"the interrupted work is saved on {some(saved)}.")
        return self._pool.take_notes() + notes

    def release(self, label: str, holding: tuple[Baseline, str] | None = None) -> None:
        """`holding` is what the worktree is known to hold, for the task's next step."""
        if slot := self._pool.held(label):
            if holding:
                self._left[slot] = (label, *holding)
            self._pool.release(slot)

    def close(self) -> None:
        self._pool.close()


def _nowhere() -> MissingSource:
    return MissingSource("", TreadleError("the backlog is not in the worktree"))
