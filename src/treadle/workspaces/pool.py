"""Worktrees outside the user's tree: made when needed, reused, and all removed in the end."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from treadle.system.git import NO_HOOKS
from treadle.workspaces import disk, exposure, snapshot_refs, task_state, unversioned_work
from treadle.workspaces.backups import Backup
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.protection import SharedSetupGuard
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import shelve
from treadle.workspaces.task_state import Memo
from treadle.workspaces.trunk import Trunk
from treadle.workspaces.worktree import Worktree
from treadle.workspaces.worktree_folder import shell_safe_folder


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
        self._hooks = SharedSetupGuard(repo)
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
                folder = shell_safe_folder(self._folder)
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                self._slots.append(slot := Slot(folder / f"treadle-{os.urandom(4).hex()}"))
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
            with self._hooks.allowing_changes():
                set_up(slot.path)
        repo = Repository.find(slot.path)
        # If the agent deletes the worktree's .git, git must not find a repository further up.
        repo.git.env = {**git.env, "GIT_CEILING_DIRECTORIES": str(repo.root.parent)}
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
        self._hooks.close()

    def take_notes(self) -> list[str]:
        return self._hooks.take_notes()


def leftovers(folder: Path) -> list[Slot]:
    """Those that a dead process left in `folder`."""
    notes = sorted({*folder.glob("*.task"), *shell_safe_folder(folder).glob("*.task")})
    labels = {note.with_suffix(""): note.read_text() for note in notes}
    return [Slot(path, label, taken=bool(label)) for path, label in labels.items()]


def salvage(main: Repository, slot: Slot, saved: str = "") -> tuple[str, list[str]]:
    """Save all the work in the slot, unless it is the tree `saved`. Returns a shelf and notes."""
    noted = task_state.load(_records(main, slot.path) / "treadle", Memo)
    if noted is None or not slot.path.is_dir():  # No task has begun in it.
        return "", []
    if not (slot.path / ".git").is_file():
        backup = Backup(main)
        shutil.move(slot.path, backup.place("worktree"))
        return "", [f"its worktree was damaged. The files are saved in {backup.folder}."]
    repo = Repository.find(slot.path)
    try:
        checkout = Checkout(repo)
        exposure.take_snapshot(checkout, noted)
        tree, _ = checkout.reduce_to_task_change(noted.base, lambda path: False)
        unversioned_work.save(checkout, noted.base)
        if tree in (saved, noted.base.tree):
            return "", checkout.notes
        return shelve(repo.git, slot.label, repo.head(), noted.base.tree, tree), checkout.notes
    finally:
        repo.git.close()


def clear_away(repo: Repository, folder: Path, slots: Sequence[Slot]) -> None:
    """Remove the worktrees, after saving any work that is still in them."""
    for slot in slots:
        if slot.taken:
            salvage(repo, slot)
        if slot.worktree:
            slot.worktree.close()
        _remove(repo, slot.path)
        slot.note.unlink(missing_ok=True)
    for place in {folder, shell_safe_folder(folder)}:
        with suppress(OSError):
            place.rmdir()


def _records(repo: Repository, path: Path) -> Path:
    """Return the git folder of the worktree at `path`."""
    return repo.common_dir / "worktrees" / path.name


def _remove(repo: Repository, path: Path) -> None:
    """Not `git worktree prune`, which would also forget the user's own that are out of reach."""
    records = _records(repo, path)
    if records.exists():
        snapshot_refs.release(repo, records / "treadle")
    disk.remove_folder(path)
    disk.remove_folder(records)
    with suppress(OSError):
        records.parent.rmdir()
