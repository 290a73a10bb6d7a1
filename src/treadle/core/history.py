"""This module weighs what the journal has stored of a task against the branch's commits."""

from collections.abc import Mapping

from msgspec.structs import replace

from treadle.core.events import StoredOutcome
from treadle.core.model import Task
from treadle.core.records import TaskReport, reopened
from treadle.core.task_commits import TaskCommits, as_completed, as_undone
from treadle.core.text import printable


class History:
    """This is what earlier runs and people have settled."""

    def __init__(
        self, outcomes: Mapping[str, StoredOutcome], commits: Mapping[str, TaskCommits]
    ) -> None:
        """Both mappings are by a task's key. `commits` has only those that the branch contains."""
        self._outcomes = outcomes
        self._commits = commits

    def commits_of(self, task: Task) -> TaskCommits:
        return self._commits.get(printable(task.key), TaskCommits())

    def outcome_of(self, task: Task) -> StoredOutcome | None:
        """Return what is known of the task. A person's decision outranks a commit."""
        if not self._outcomes and not self._commits:
            return None
        stored, work = self._outcomes.get(task.key), self.commits_of(task)
        if stored is None and not work.commits:
            return None
        known = stored or StoredOutcome(TaskReport(task.id, task.title, "completed"), task.key)
        record = known.record
        if work.reverted_by and (stored is None or _has_commits(record)):
            return replace(known, record=as_undone(record, work), to_revert=False)
        if record.correcting or known.to_revert:
            record = replace(record, earlier_commits=work.commits)  # A rebase gives them new ids.
        elif record.outcome == "completed":
            record = as_completed(record, work.in_effect)
        elif work.in_effect and (record.reverted_by or record.outcome in ("failed", "blocked")):
            # Either the revert has been taken back, or the task was done somewhere else.
            done = record if record.reverted_by else TaskReport(task.id, task.title)
            record = as_completed(done, work.in_effect)
        if record.outcome in ("failed", "blocked") and known.fingerprint != task.fingerprint:
            record = reopened(record)  # New text reopens a task.
        return replace(known, record=record)

    def has_lost_its_commit(self, task: Task) -> bool:
        """Tell whether the task was committed, but is open on a branch that lacks that commit."""
        stored = self._outcomes.get(task.key)
        if stored is None or self.commits_of(task).commits:
            return False
        record = stored.record
        if record.correcting:
            return bool(record.earlier_commits)
        return task.status == "open" and bool(record.commit)


def _has_commits(record: TaskReport) -> bool:
    return bool(record.commit or record.earlier_commits)
