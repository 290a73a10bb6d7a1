"""Reading the source, and matching its tasks with what earlier runs did."""

from collections.abc import Mapping

from msgspec.structs import replace

from treadle.core.errors import Busy, TreadleError
from treadle.core.events import Listed, StoredOutcome, Unlisted
from treadle.core.model import Backlog, Task
from treadle.core.records import TaskReport
from treadle.core.state import State
from treadle.core.text import inert


class History:
    """What was settled before: the journal's memories, and the trailers reachable from HEAD."""

    def __init__(
        self, stored_outcomes: Mapping[str, StoredOutcome], commits: Mapping[str, str]
    ) -> None:
        self._stored_outcomes = stored_outcomes
        self._commits = commits

    def recall(self, task: Task) -> StoredOutcome | None:
        if not self._stored_outcomes and not self._commits:
            return None
        key = task.key
        memory, commit = self._stored_outcomes.get(key), self._commits.get(inert(key))
        outcome = memory.record.outcome if memory else None
        if memory and outcome in ("pending", "skipped"):
            return memory
        if memory and outcome == "completed":
            # A rebase gives the commit a new hash.
            return replace(memory, record=replace(memory.record, commit=commit or None))
        if commit:
            return StoredOutcome(TaskReport(task.id, task.title, "completed", commit=commit), key)
        if memory and memory.fingerprint != task.fingerprint:
            return StoredOutcome(TaskReport(task.id, task.title), key)  # New words reopen it.
        return memory

    def vanished(self, task: Task) -> bool:
        if task.status != "open" or not (memory := self._stored_outcomes.get(task.key)):
            return False
        return bool(memory.record.commit) and inert(task.key) not in self._commits


def listing(state: State, backlog: Backlog, history: History, *, first: bool) -> Listed:
    """`first` is the first reading by this process, before which anything may have happened."""
    held = state.tasks
    changed = tuple(t for t in backlog.tasks if (old := held.get(t.id)) is not t and old != t)
    ids = tuple(task.id for task in backlog.tasks)
    known, vanished = {}, []
    for task in backlog.tasks if first else changed:
        old = held.get(task.id)
        same = old is not None and old.fingerprint == task.fingerprint
        if task.id in state.active_tasks or (same and not first):
            continue
        record, memory = state.records.get(task.id), history.recall(task)
        if history.vanished(task):
            vanished.append(task.id)
        elif memory and not (same and record and _agree(record, memory.record)):
            known[task.id] = memory
    return Listed(
        changed,
        None if ids == tuple(held) else ids,
        known,
        tuple(vanished),
        backlog.warnings,
        backlog.errors,
    )


def _agree(record: TaskReport, remembered: TaskReport) -> bool:
    return (record.outcome, record.commit) == (remembered.outcome, remembered.commit)


def unlisted(error: TreadleError) -> Unlisted:
    return Unlisted(str(error), error.until if isinstance(error, Busy) else None)
