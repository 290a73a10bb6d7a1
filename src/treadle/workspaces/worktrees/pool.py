"""This module creates worktrees outside the user's tree, reuses them, and removes them.

Beside each worktree, a file names the task that is using it. From those files, a later process
can find the worktrees of a killed run, and save the work in them.

A new worktree costs a checkout, a copy of the dependencies and a run of the project's set-up
command, so a finished task's worktree goes to the next task. The trunk is the branch that tasks
start from and land on. Unsaved work goes on a shelf, which is a ref under refs/treadle/.
"""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from treadle.core.results import Baseline
from treadle.system.git import NO_HOOKS
from treadle.workspaces.files import disk
from treadle.workspaces.files.own_folders import shell_safe_folder
from treadle.workspaces.git import snapshot_refs
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import shelve
from treadle.workspaces.in_place import exposure
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records import task_state
from treadle.workspaces.records.backups import Backup
from treadle.workspaces.records.task_state import TaskStart
from treadle.workspaces.worktrees import unversioned_work
from treadle.workspaces.worktrees.shared_setup import SharedSetupGuard
from treadle.workspaces.worktrees.trunk import Trunk
from treadle.workspaces.worktrees.user_dependencies import UserDependencies
from treadle.workspaces.worktrees.worktree import Worktree


@dataclass(eq=False)
class Slot:
    """This is the place for one worktree, which may not have been created yet."""

    path: Path
    label: str = ""
    """This names the task that has the slot now, or that had it last."""
    taken: bool = False
    worktree: Worktree | None = None

    @property
    def label_file(self) -> Path:
        """Return the file that holds the label while the worktree may hold unsaved work."""
        return self.path.with_name(f"{self.path.name}.task")


class Pool:
    """This hands out the slots in `folder` to tasks, which may run in several threads."""

    def __init__(
        self,
        repo: Repository,
        folder: Path,
        trunk: Trunk,
        protected: Callable[[Sequence[str]], list[str]],
        user: UserDependencies,
    ) -> None:
        self._user = user
        self._repo = repo
        self._folder = folder
        self._trunk = trunk
        self._protected = protected
        self._guard = SharedSetupGuard(repo)
        self._lock = threading.RLock()
        self._slots = abandoned_slots(folder)

    def held(self, label: str) -> Slot | None:
        """Return the slot that the task has now, if it has one."""
        with self._lock:
            return next((slot for slot in self._slots if slot.taken and slot.label == label), None)

    def take(self, label: str, last_path: str = "") -> Slot:
        """Give the task a slot: the one that it had last, another free one, or else a new one.

        An agent can resume a conversation only in the folder where that began. So the slot at
        `last_path` is preferred, and is made again if it has been removed.
        """
        with self._lock:
            slot = self._slot_at(Path(last_path)) if last_path else None
            if slot is None:
                free = [slot for slot in self._slots if not slot.taken and slot.worktree]
                own = (slot for slot in free if slot.label == label)
                slot = next(own, free[0]) if free else self._add_slot()
            slot.label, slot.taken = label, True
            slot.label_file.write_text(label)
            return slot

    def _slot_at(self, path: Path) -> Slot | None:
        """Return the slot at `path`, unless another task has it or it is not this pool's."""
        if path.parent != shell_safe_folder(self._folder).resolve():
            return None
        slot = next((slot for slot in self._slots if slot.path.name == path.name), None)
        if slot is None:
            return self._add_slot(path.name)
        return None if slot.taken else slot

    def _add_slot(self, name: str = "") -> Slot:
        folder = shell_safe_folder(self._folder)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        slot = Slot(folder / (name or f"treadle-{os.urandom(4).hex()}"))
        self._slots.append(slot)
        return slot

    def check_out(self, slot: Slot) -> None:
        """Check the trunk's tip out in the slot, in place of whatever is there."""
        tip = self._trunk.tip()
        if slot.worktree:
            slot.worktree.close()
            slot.worktree = None
        disk.remove_folder(slot.path)  # This may be slow, and needs no lock.
        with self._lock:  # git reads the records of every other worktree, even half-written ones.
            _remove_worktree(self._repo, slot.path)
            self._repo.git.run(*NO_HOOKS, "worktree", "add", "-q", "--detach", str(slot.path), tip)

    def setting_up(self) -> AbstractContextManager[None]:
        """Accept the hooks and settings that the set-up command installs in a `with` block."""
        return self._guard.allowing_changes()

    def open(self, slot: Slot) -> Worktree:
        """Return the workspace for a slot that has been checked out and set up."""
        repo = Repository.find(slot.path)
        # If the agent deletes the worktree's .git, git must not find a repository further up.
        repo.git.env = {**self._repo.git.env, "GIT_CEILING_DIRECTORIES": str(repo.root.parent)}
        slot.worktree = Worktree(repo, self._protected, self._trunk, self._guard, self._user)
        return slot.worktree

    def release(self, slot: Slot) -> None:
        """Free the slot for another task. The work in it must have landed or been saved."""
        with self._lock:
            slot.label_file.write_text("")
            slot.taken = False

    def close(self) -> None:
        """Remove every worktree, after saving any work that is still in it."""
        with self._lock:
            slots, self._slots = self._slots, []
        remove_worktrees(self._repo, self._folder, slots)
        self._guard.close()

    def take_notes(self) -> list[str]:
        return self._guard.take_notes()


def abandoned_slots(folder: Path) -> list[Slot]:
    """Return the slots that a dead process left in `folder`."""
    slots = []
    for file in sorted({*folder.glob("*.task"), *shell_safe_folder(folder).glob("*.task")}):
        label = file.read_text()
        slots.append(Slot(file.with_suffix(""), label, taken=bool(label)))
    return slots


@dataclass(frozen=True)
class SavedWork:
    shelf: str = ""
    """This is empty if no shelf was needed."""
    notes: Sequence[str] = ()
    change: tuple[Baseline, str] | None = None
    """These are the slot's baseline and its snapshot, unless the agent has moved HEAD."""


def save_work(main: Repository, slot: Slot, saved_tree: str = "") -> SavedWork:
    """Save all the work in the slot.

    The work needs no shelf if it is `saved_tree`, which the caller saves itself.
    """
    start = task_state.load(_git_dir_of(main, slot.path) / "treadle", TaskStart)
    if start is None or not slot.path.is_dir():  # No task has begun in the slot.
        return SavedWork()
    if not (slot.path / ".git").is_file():
        backup = Backup(main)
        shutil.move(slot.path, backup.reserve("worktree"))
        note = f"the task's worktree was damaged. Its files are saved in {backup.folder}."
        return SavedWork(notes=[note])
    repo = Repository.find(slot.path)
    try:
        checkout = Checkout(repo)
        exposure.take_snapshot(checkout, start)
        tree, _ = checkout.reduce_to_task_change(start.base, lambda path: False)
        unversioned_work.save(checkout, start.base)
        shelf, head = "", repo.head()
        if tree not in (saved_tree, start.base.tree):
            shelf = shelve(repo.git, slot.label, head, start.base.tree, tree)
        change = (start.base, tree) if head == start.base.head else None
        return SavedWork(shelf, checkout.notes, change)
    finally:
        repo.git.close()


def remove_worktrees(repo: Repository, folder: Path, slots: Sequence[Slot]) -> None:
    """Remove the worktrees, after saving any work that is still in them."""
    for slot in slots:
        if slot.taken:
            save_work(repo, slot)
        if slot.worktree:
            slot.worktree.close()
    # Deleting installed dependencies is slow, and mostly waits for the disk.
    with ThreadPoolExecutor() as threads:
        list(threads.map(disk.remove_folder, (slot.path for slot in slots)))
    for slot in slots:
        _remove_worktree(repo, slot.path)
        slot.label_file.unlink(missing_ok=True)
    for parent in {folder, shell_safe_folder(folder)}:
        with suppress(OSError):
            parent.rmdir()


def _git_dir_of(repo: Repository, worktree: Path) -> Path:
    return repo.common_dir / "worktrees" / worktree.name


def _remove_worktree(repo: Repository, worktree: Path) -> None:
    """Remove a worktree and git's records of it.

    `git worktree prune` would also drop a worktree of the user's that is on an unmounted disk.
    """
    git_dir = _git_dir_of(repo, worktree)
    if git_dir.exists():
        snapshot_refs.release(repo, git_dir / "treadle")
    disk.remove_folder(worktree)
    disk.remove_folder(git_dir)
    with suppress(OSError):
        git_dir.parent.rmdir()
