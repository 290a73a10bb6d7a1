"""Worktrees outside the user's tree: made when needed, reused, and all removed in the end."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.system.git import NO_HOOKS
from treadle.workspaces import memo
from treadle.workspaces.memo import Memo
from treadle.workspaces.protection import HookWatch
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import Snapshots, shelve
from treadle.workspaces.trunk import Trunk
from treadle.workspaces.worktree import Worktree


@dataclass(eq=False)
class Slot:
    path: Path
    label: str = ""
    """Of the task that has it now, or had it last."""
    taken: bool = False
    worktree: Worktree | None = None

    @property
    def note(self) -> Path:
        """Holds the label while the worktree may hold work that is nowhere else."""
        return self.path.with_name(f"{self.path.name}.task")


class Pool:
    def __init__(
        self,
        repo: Repository,
        folder: Path,
        trunk: Trunk,
        protected: Callable[[Sequence[str]], list[str]],
    ) -> None:
        self._repo = repo
        self._folder = folder
        self._trunk = trunk
        self._protected = protected
        self._hooks = HookWatch(repo)
        self._lock = threading.RLock()
        self._slots = leftovers(folder)

    def held(self, label: str) -> Slot | None:
        with self._lock:
            return next((slot for slot in self._slots if slot.taken and slot.label == label), None)

    def take(self, label: str) -> Slot:
        """A free one; if it can be, the one that the task had last."""
        with self._lock:
            free = [slot for slot in self._slots if not slot.taken and slot.worktree]
            slot = min(free, key=lambda slot: slot.label != label, default=None)
            if slot is None:
                self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                self._slots.append(slot := Slot(self._folder / f"treadle-{os.urandom(4).hex()}"))
            slot.label, slot.taken = label, True
            slot.note.write_text(label)
            return slot

    def furnish(self, slot: Slot, set_up: Callable[[Path], None] | None) -> Worktree:
        """Make the slot's worktree."""
        git, tip = self._repo.git, self._trunk.tip()
        with self._lock:  # git reads every other worktree's records, whole or not.
            _remove(self._repo, slot.path)
            git.run(*NO_HOOKS, "worktree", "add", "-q", "--detach", str(slot.path), tip)
        if set_up:
            with self._hooks.excusing():
                set_up(slot.path)
        repo = Repository.find(slot.path)
        repo.git.env = git.env
        if not repo.hooks.exists():  # A relative core.hooksPath, in a folder that git ignores.
            repo.hooks = self._repo.hooks
        slot.worktree = Worktree(repo, self._protected, self._trunk, self._hooks)
        return slot.worktree

    def release(self, slot: Slot) -> None:
        with self._lock:
            slot.note.write_text("")
            slot.taken = False

    def close(self) -> None:
        with self._lock:
            slots, self._slots = self._slots, []
        clear_away(self._repo, self._folder, slots)


def leftovers(folder: Path) -> list[Slot]:
    """Those that a dead process left in `folder`."""
    labels = {note.with_suffix(""): note.read_text() for note in sorted(folder.glob("*.task"))}
    return [Slot(path, label, taken=bool(label)) for path, label in labels.items()]


def salvage(slot: Slot, saved: str = "") -> str:
    """Shelve the slot's files and commits, unless they are the tree `saved`. Returns the shelf."""
    if not (slot.path / ".git").is_file():
        return ""
    try:
        repo = Repository.find(slot.path)
    except TreadleError:  # It was never finished, so nothing was done in it.
        return ""
    try:
        noted = memo.load(repo.private, Memo)
        if noted is None or (tree := Snapshots(repo).take()) in (saved, noted.base.tree):
            return ""
        return shelve(repo.git, slot.label, repo.head(), noted.base.tree, tree)
    finally:
        repo.git.close()


def clear_away(repo: Repository, folder: Path, slots: Sequence[Slot]) -> None:
    """Remove the worktrees, after shelving any work that is still in them."""
    for slot in slots:
        if slot.taken:
            salvage(slot)
        if slot.worktree:
            slot.worktree.close()
        _remove(repo, slot.path)
        slot.note.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _remove(repo: Repository, path: Path) -> None:
    """Not `git worktree prune`, which would also forget the user's own that are out of reach."""
    records = repo.config.parent / "worktrees"
    for place in (path, records / path.name):
        shutil.rmtree(place, ignore_errors=True)
        if place.exists():  # Some tools make their folders read-only.
            for inner, _, _ in os.walk(place):
                os.chmod(inner, 0o700)
            shutil.rmtree(place)
    with suppress(OSError):
        records.rmdir()
