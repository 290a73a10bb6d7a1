"""This module tells what each run is about and which tasks it has worked, without replaying it."""

from collections import defaultdict
from pathlib import Path

from treadle.core import events
from treadle.core.policy import Policy
from treadle.core.profiles import PROFILES
from treadle.store.journal import Journal, Run


class RunIndex:
    def __init__(self, journal: Path) -> None:
        # A connection remembers which events it has seen, so the index needs its own.
        self._journal = Journal(journal, create=False)
        self._single_tasks: dict[str, tuple[str, ...]] = {}
        self._worked: dict[str, set[str]] = defaultdict(set)

    def close(self) -> None:
        self._journal.close()

    def is_same_work(self, run: Run, other: Run) -> bool:
        """Tell whether two runs are about the same backlog, job, single task or flow's prompt."""
        if run.source != other.source:
            return False
        if PROFILES[run.kind].machine_wide:  # A job stays the same when its folder is changed.
            return True
        return run.tree == other.tree and self._single_task(run) == self._single_task(other)

    def has_worked(self, run: Run, task_id: str) -> bool:
        self._read(run)
        return task_id in self._worked[run.id]

    def _single_task(self, run: Run) -> tuple[str, ...]:
        if run.id not in self._single_tasks:
            self._read(run)
        return self._single_tasks.get(run.id, ())

    def _read(self, run: Run) -> None:
        for event, _ in self._journal.unread_events(run.id):
            if isinstance(event, events.Opened):
                self._single_tasks[run.id] = _identity_of_single_task(event.policy)
            elif isinstance(event, events.Started):
                self._worked[run.id].add(event.task)


def _identity_of_single_task(policy: Policy) -> tuple[str, ...]:
    """A backlog has none. A flow's task is named after the flow, and has the prompt as its body."""
    tasks = policy.tasks if policy.single_task and policy.tasks else ()
    return tuple(task.key if policy.managed else task.fingerprint for task in tasks)
