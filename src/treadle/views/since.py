"""These functions word a task's corrections, and the rest of what `status --since` adds."""

from collections.abc import Iterator

from treadle.core.records import TaskReport
from treadle.core.review_records import SinceReport, TaskSince
from treadle.core.text import count, one_line


def period(report: SinceReport) -> str:
    """Return a phrase such as "2 runs since main"."""
    return f"{count(len(report.runs), 'run')} since {one_line(report.since)}"


def corrections(task: TaskReport) -> Iterator[str]:
    """Yield what a person has said about the task, and what has become of its commits."""
    for feedback in task.feedback:
        if feedback.kind == "redo":
            yield f"you asked for: {one_line(feedback.text, 300)}"
        else:
            asked = f' "{one_line(feedback.replies_to)}"' if feedback.replies_to else ""
            yield f"you answered{asked}: {one_line(feedback.text, 300)}"
    if not isinstance(task, TaskSince):
        return
    commits = [*(name for name in task.reverted_commits if name not in task.commits), *task.commits]
    if commits and commits != [task.commit]:
        names = (f"{name[:7]}{' (reverted)' * (name in task.reverted_commits)}" for name in commits)
        yield f"{'commit' if len(commits) == 1 else 'commits'}: {', '.join(names)}"


def next_step(report: SinceReport) -> str:
    outcomes = {task.outcome for task in report.tasks}
    if outcomes & {"failed", "blocked"}:
        return "Decide on what failed or is blocked: treadle review"
    if report.status != "done":
        return "Start the run again, or let treadle review start it."
    if any(task.commit for task in report.tasks):
        return "Review the commits: treadle review"
    return "Nothing needs a person."
