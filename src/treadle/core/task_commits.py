"""This module describes what a branch's history says of one task."""

from dataclasses import dataclass

from msgspec.structs import replace

from treadle.core.records import TaskReport


@dataclass(frozen=True)
class TaskCommits:
    commits: tuple[str, ...] = ()
    """The first commit did the task, and any others corrected it."""
    reverted_by: str | None = None
    """This commit has taken that work off the branch again."""
    left: tuple[str, ...] = ()
    """These corrections are still on the branch, although the first commit is reverted."""

    @property
    def revertible(self) -> tuple[str, ...]:
        return self.left if self.reverted_by else self.commits

    @property
    def in_effect(self) -> tuple[str, ...]:
        """Return the commits by which the task counts as done."""
        return () if self.reverted_by else self.commits


def as_completed(record: TaskReport, commits: tuple[str, ...]) -> TaskReport:
    """Return the record of a task that these commits have done."""
    return replace(
        record,
        outcome="completed",
        reason=record.reason if record.outcome == "completed" else None,
        last_error=None,
        shelf=None,
        correcting=False,
        commit=commits[-1] if commits else None,
        earlier_commits=commits[:-1],
        reverted_by=None,
    )


def without_correction(record: TaskReport) -> TaskReport:
    """Return the record without its unfinished correction, which no later agent is to be told."""
    if not record.correcting:
        return record
    request = max(place for place, each in enumerate(record.feedback) if each.kind == "redo")
    return replace(
        record,
        correcting=False,
        summary=record.feedback[request].replies_to,
        question=None,
        feedback=record.feedback[:request],
    )


def as_undone(record: TaskReport, work: TaskCommits, caveat: str = "") -> TaskReport:
    """Return the record of a task whose work has been reverted, or is about to be."""
    if work.reverted_by:
        reason = f"its work was reverted in {work.reverted_by[:10]}"
    else:
        reason = "you have undone it, and the run has yet to revert its work"
    return replace(
        without_correction(record),
        outcome="skipped",
        reason=f"{reason}, but {caveat}" if caveat else reason,
        commit=None,
        earlier_commits=work.commits,
        reverted_by=work.reverted_by,
    )
