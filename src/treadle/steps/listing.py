"""This module turns a reading of the source into an event, and matches it with earlier runs."""

from collections.abc import Mapping

from msgspec.structs import replace

from treadle.core.errors import RateLimited, TreadleError
from treadle.core.events import Listed, ListingFailed, StoredOutcome
from treadle.core.model import Backlog, Task
from treadle.core.records import TaskReport
from treadle.core.state import State
from treadle.core.text import printable


class History:
    """This is what earlier runs have settled, according to the journal and to git's history."""

    def __init__(self, outcomes: Mapping[str, StoredOutcome], commits: Mapping[str, str]) -> None:
        """Both mappings are by a task's key. `commits` has only those that the branch contains."""
        self._outcomes = outcomes
        self._commits = commits

    def outcome_of(self, task: Task) -> StoredOutcome | None:
        """Return what is known of the task. A person's decision outranks a commit."""
        if not self._outcomes and not self._commits:
            return None
        key = task.key
        stored, commit = self._outcomes.get(key), self._commits.get(printable(key))
        if stored and stored.record.outcome in ("pending", "skipped"):
            return stored
        if stored and stored.record.outcome == "completed":
            # A rebase gives the commit a new hash.
            return replace(stored, record=replace(stored.record, commit=commit or None))
        if commit:
            return StoredOutcome(TaskReport(task.id, task.title, "completed", commit=commit), key)
        if stored and stored.fingerprint != task.fingerprint:
            return StoredOutcome(TaskReport(task.id, task.title), key)  # New text reopens a task.
        return stored

    def has_lost_its_commit(self, task: Task) -> bool:
        """Tell whether the task was committed, but is open on a branch that lacks that commit."""
        stored = self._outcomes.get(task.key) if task.status == "open" else None
        return bool(stored and stored.record.commit and printable(task.key) not in self._commits)


def listing(state: State, backlog: Backlog, history: History, *, first: bool) -> Listed:
    """Return the event for this reading.

    Anything may have happened before a process's `first` reading, so that one looks up every task.
    """
    changed = tuple(task for task in backlog.tasks if _differs(task, state.tasks.get(task.id)))
    known, vanished = {}, []
    for task in backlog.tasks if first else changed:
        old = state.tasks.get(task.id)
        same_text = old is not None and old.fingerprint == task.fingerprint
        if task.id in state.active_tasks or (same_text and not first):
            continue
        stored = history.outcome_of(task)
        if history.has_lost_its_commit(task):
            vanished.append(task.id)
        elif stored and not (same_text and _agree(state.records.get(task.id), stored.record)):
            known[task.id] = stored
    ids = tuple(task.id for task in backlog.tasks)
    new_ids = None if ids == tuple(state.tasks) else ids
    return Listed(changed, new_ids, known, tuple(vanished), backlog.warnings, backlog.errors)


def _differs(task: Task, old: Task | None) -> bool:
    return task is not old and task != old  # The first test is much quicker, and usually decides.


def _agree(record: TaskReport | None, stored: TaskReport) -> bool:
    return record is not None and (record.outcome, record.commit) == (stored.outcome, stored.commit)


def listing_failure(error: TreadleError) -> ListingFailed:
    return ListingFailed(str(error), error.until if isinstance(error, RateLimited) else None)
