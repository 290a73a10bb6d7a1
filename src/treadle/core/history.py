"""This module weighs what the journal has stored of a task against the branch's commits."""

from collections.abc import Collection, Iterable, Mapping, Sequence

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
        self._outcomes = dict(outcomes)
        self._commits = commits

    def follow_edited_titles(self, tasks: Sequence[Task]) -> dict[str, Task]:
        """Let an answer hold for a task whose title was edited before a run could act on it.

        Return those tasks, by their old keys.
        """
        followed = {}
        for key, stored in list(self._outcomes.items()):
            if not is_answered(stored.record) or any(task.key == key for task in tasks):
                continue
            known_keys = self._outcomes.keys() | self._commits.keys()
            untried = [task for task in tasks if task.key not in known_keys]
            task = edited_task(stored.record, untried, stored.similar_titles)
            if task and not self._was_carried_over(stored):
                record = replace(stored.record, id=task.id, title=task.title)
                self._outcomes[task.key] = StoredOutcome(record, task.key, task.fingerprint)
                followed[key] = task
        return followed

    def feedback_without_task(self, tasks: Sequence[Task]) -> list[TaskReport]:
        """Return the records whose answer or correction waits for a task that is not listed."""
        waiting = [
            each
            for each in self._outcomes.values()
            if each.record.outcome == "pending" and each.record.feedback
        ]
        keys = {task.key for task in tasks} if waiting else set()
        return [
            each.record
            for each in waiting
            if each.key not in keys and not self._was_carried_over(each)
        ]

    def _was_carried_over(self, answered: StoredOutcome) -> bool:
        """Tell whether the answer has gone to the task under another title."""
        feedback = answered.record.feedback
        others = (each.record for each in self._outcomes.values() if each.key != answered.key)
        return any(record.feedback[: len(feedback)] == feedback for record in others)

    def commits_of(self, task: Task) -> TaskCommits:
        return self._commits.get(printable(task.key), TaskCommits())

    def outcome_of(self, task: Task) -> StoredOutcome | None:
        """Return what is known of the task. A person's decision outranks a commit."""
        if not self._outcomes and not self._commits:
            return None
        stored, work = self._outcomes.get(task.key), self.commits_of(task)
        is_unsettled = stored is None or stored.record.outcome in ("failed", "blocked")
        if is_unsettled and not work.commits and self._equivalents_are_done(task):
            reason = "its work was done when the backlog was read in another way"
            record = TaskReport(task.id, task.title, "completed", reason=reason)
            return StoredOutcome(record, task.key, task.fingerprint)
        if stored is None and not work.commits:
            return None
        known = stored or StoredOutcome(TaskReport(task.id, task.title, "completed"), task.key)
        record = known.record
        has_failed = record.outcome in ("failed", "blocked")
        was_reapplied = record.reverted_by and work.in_effect
        if work.reverted_by and (stored is None or _rests_on_commits(known)):
            return replace(known, record=as_undone(record, work), revert_with="")
        if record.correcting or known.revert_with:
            record = replace(record, earlier_commits=work.commits)  # A rebase gives them new ids.
        if record.outcome == "completed" or was_reapplied:
            record = as_completed(record, work.in_effect)
        elif has_failed and len(work.in_effect) > len(record.earlier_commits):
            # The branch has gained a commit for the task, which was made somewhere else.
            record = as_completed(TaskReport(task.id, task.title), work.in_effect)
        elif has_failed and known.fingerprint != task.fingerprint:
            record = reopened(record)  # New text reopens a task.
        return replace(known, record=record)

    def _equivalents_are_done(self, task: Task) -> bool:
        """Tell whether the task's work was done, or in part skipped, under other keys."""
        outcomes = {self._outcome_by_key(key, task) for key in task.equivalent_keys}
        return outcomes - {"skipped"} == {"completed"}

    def _outcome_by_key(self, key: str, task: Task) -> str:
        stored, work = self._outcomes.get(key), self._commits.get(printable(key), TaskCommits())
        if stored is None:
            # A commit does not show which text it was made for.
            return "completed" if work.in_effect and not task.equivalent_fingerprint else "pending"
        is_outdated = task.equivalent_fingerprint not in ("", stored.fingerprint)
        lacks_commit = stored.record.commit and not work.in_effect
        return "pending" if is_outdated or lacks_commit else stored.record.outcome

    def has_lost_its_commit(self, task: Task) -> bool:
        """Tell whether the task was committed, but is open on a branch that lacks that commit."""
        stored = self._outcomes.get(task.key)
        if stored is None or self.commits_of(task).commits:
            return False
        record = stored.record
        if record.correcting:
            return bool(record.earlier_commits)
        return task.status == "open" and bool(record.commit)


def _rests_on_commits(stored: StoredOutcome) -> bool:
    """Tell whether a revert changes this outcome. It does not change a retry, for example."""
    record = stored.record
    if record.outcome == "completed" or record.correcting:
        return bool(record.commits_in_effect)
    return bool(record.reverted_by or stored.revert_with)


def is_answered(record: TaskReport) -> bool:
    """Tell whether the task has an answer on which no run has acted yet."""
    return record.outcome == "pending" and bool(record.feedback) and not record.correcting


def titles_are_alike(old: str, new: str) -> bool:
    from difflib import SequenceMatcher  # Few commands need it, and it is slow to load.

    return old in new or SequenceMatcher(None, old, new).ratio() > 0.8


def similar_titles(task: Task, tasks: Iterable[Task]) -> tuple[str, ...]:
    others = (each.title for each in tasks if each.id != task.id)
    return tuple(title for title in others if titles_are_alike(task.title, title))


def edited_task(
    old: TaskReport, tasks: Sequence[Task], other_titles: Collection[str]
) -> Task | None:
    """Return the one of `tasks` that `old` has become by an edit of its title, if that is clear.

    `other_titles` belonged to other tasks before the edit. An id that was made from the title has
    changed with it.
    """
    found = [
        task
        for task in tasks
        if task.status == "open"
        and task.title not in other_titles
        and titles_are_alike(old.title, task.title)
    ]
    found = [task for task in found if task.id == old.id] or found
    return found[0] if len(found) == 1 else None
