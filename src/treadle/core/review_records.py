"""These records are what `status --since`, `review` and the dashboard report for a review.

Their fields are the keys of `--json`, so a field may be added, but never renamed or removed.
"""

from typing import Literal

from msgspec import Struct

from treadle.core.profiles import RUN
from treadle.core.records import RunReport, TaskReport


class TaskSince(TaskReport):
    """This is a task as it stands now, with what has been spent on it since a commit."""

    source: str = ""
    source_argument: str | None = None
    """This names the task's backlog for `--source` in the current folder, if it has a backlog."""
    kind: str = RUN
    """This command last worked on the task."""
    runs: tuple[str, ...] = ()
    """These runs, oldest first, have worked on the task since that commit."""
    commits: tuple[str, ...] = ()
    """These commits of the task, oldest first, came after that commit."""
    reverted_commits: tuple[str, ...] = ()
    """These commits of the task have been reverted since then, even if it was done again."""


class SinceReport(RunReport, frozen=True):
    """This report covers several runs. Its `run_id` is the latest of them, if there is any."""

    since: str = ""
    """This is the commit as the user named it."""
    since_commit: str = ""
    sources: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()


class EvidenceRow(Struct, frozen=True):
    """This is one line about a change's tests, findings or checks."""

    label: str
    text: str
    tone: Literal["plain", "warning", "bad"] = "plain"


class ReviewItem(Struct, frozen=True):
    """This waits for a person. For a commit, `task` is the record of the work in that commit."""

    kind: Literal["commit", "question", "failure"]
    source: str
    task: TaskReport
    run_id: str | None
    corrected_by: str | None = None
    """This is the task's newest commit, if the item is an older one."""


class ReviewList(Struct, frozen=True):
    items: tuple[ReviewItem, ...]
    older_commits: int
    """So many commits are left out, because they are from long before the first review."""
    warnings: tuple[str, ...]
