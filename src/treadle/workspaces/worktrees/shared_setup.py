"""This module guards the hooks, the configuration and the refs that all worktrees share.

An agent that changes them in its worktree changes them for the user's own tree too. Nobody can tell
which of several running agents changed a shared file. So a change is undone once, and counts as a
violation (something that no task may do) for every task that was running at the time.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from treadle.core.results import Baseline
from treadle.workspaces.git import user_refs
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records import git_settings, task_state
from treadle.workspaces.records.task_state import SharedSetup, TaskStart
from treadle.workspaces.restore.protection import Protector


class SharedSetupGuard:
    """One guard serves all of a run's worktrees, from their threads.

    When it is created, it undoes what the agents of an interrupted run had changed.
    """

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._notes: list[str] = []
        self._protector = Protector(repo, self._notes)
        self._lock = threading.Lock()
        self._running_setups = 0
        self._violations: list[str] = []
        earlier = task_state.load(repo.private, SharedSetup)
        if earlier and earlier.interruption:
            undone = self._protector.restore(earlier.start, earlier.interruption)
            self._notes += (f"before the interruption, {violation}." for violation in undone)
        self._start = self._record()

    def _record(self) -> TaskStart:
        """Record the shared state as it is now, and store the record in case of a crash."""
        repo, protector = self._repo, self._protector
        watched = protector.watched_hooks()
        start = TaskStart(
            Baseline("", "", ""),
            watched=watched,
            stamps=protector.backups.record(watched),
            hooks_path=protector.hooks_path(),
            hooks_folder=str(protector.hooks_folder()),
            settings=git_settings.read(git_settings.shared_files(repo)),
            refs=user_refs.read(repo, repo.branch()),
        )
        task_state.save(repo.private, SharedSetup(start))
        return start

    def hooks_folder(self) -> Path:
        """Return the folder from which git runs hooks in the user's own tree."""
        with self._lock:
            return self._protector.hooks_folder()

    def restore(self) -> list[str]:
        """Undo any new change, and return all of the run's violations so far."""
        with self._lock:
            if not self._running_setups:
                self._violations += self._protector.restore(self._start)
                self._report_damaged_refs()
                if self._protector.accepted_setup:
                    self._start = self._record()
            return list(self._violations)

    def _report_damaged_refs(self) -> None:
        """Report each damaged ref once. It is not restored, as the user may have changed it."""
        refs = self._start.refs
        if damaged := user_refs.damaged(self._repo, refs):
            self._notes.append(user_refs.describe(refs, damaged))
            for name in damaged:
                del refs[name]

    def take_notes(self) -> list[str]:
        """Return the notes that were added since the last call."""
        with self._lock:
            notes = list(self._notes)
            self._notes.clear()
        return notes

    def close(self) -> None:
        task_state.discard(self._repo.private, SharedSetup)

    def landing(self, paths: Iterable[str]) -> AbstractContextManager[None]:
        """Accept the tracked hooks among `paths`, which a checked commit brings to the user."""
        hooks = self.hooks_folder()
        has_hooks = any((self._repo.root / path).is_relative_to(hooks) for path in paths)
        return self.allowing_changes() if has_hooks else nullcontext()

    @contextmanager
    def allowing_changes(self) -> Iterator[None]:
        """Accept the changes that are made meanwhile, since a set-up command may install hooks."""
        self.restore()
        with self._lock:
            self._running_setups += 1
        try:
            yield
        finally:
            with self._lock:
                self._running_setups -= 1
                self._start = self._record()
