"""These functions format times, costs and outcomes, so that every view words them alike."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable

from treadle.core import sandbox_report
from treadle.core.flow import Step
from treadle.core.jobs import PREFIX, JobReport
from treadle.core.profiles import PROFILES
from treadle.core.records import QueueStatus, RunReport, RunSummary, TaskReport
from treadle.core.review_records import SinceReport, TaskSince
from treadle.core.shell_words import id_argument
from treadle.core.state import State
from treadle.core.stopping import PAUSED_BY_HAND
from treadle.core.text import count, one_line, printable, tail
from treadle.views import since
from treadle.views.screen import Line, Span

DETAIL_LINES = 4
QUESTION_LINES = 20
MARKS: dict[str, Span] = {
    "completed": ("✓", "green"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "blocked": ("■", "yellow"),
    "running": ("▸", "cyan"),
    "ready": ("●", "cyan"),
    "waiting": ("○", "dim"),
    "pending": ("○", "dim"),
    "parent": ("◆", "dim"),
    "skipped": ("–", "dim"),
    "held": ("–", "dim"),
}
QUEUE_MARKS: dict[QueueStatus, Span] = {
    "waiting": MARKS["waiting"],
    "rebasing": MARKS["running"],
    "gating": MARKS["running"],
    "passed": ("●", "green"),
    "failed": ("■", "yellow"),
    "landing": MARKS["running"],
}


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def money(cost: float | None) -> str:
    """Return an amount in dollars, or an empty text if it is unknown."""
    if cost is None:
        return ""
    return f"${cost:.4f}" if 0 < cost < 0.005 else f"${cost:.2f}"


def cost(record: TaskReport | RunReport | RunSummary | JobReport | State) -> str:
    """Return the cost, marked if it is an estimate or a lower bound. It is empty if unknown."""
    if record.cost_usd is None:
        return ""
    bound = "at least " if record.cost_incomplete else ""
    caveat = " (estimate)" if record.cost_estimated else ""
    return f"{bound}{money(record.cost_usd)}{caveat}"


def sandbox(report: RunReport) -> str:
    return one_line(f"sandbox {sandbox_report.describe(report.sandbox)}")


def local_time(at: float) -> str:
    """Return the local time for `at`, in epoch seconds, with its date unless that is today."""
    try:
        then = time.localtime(at)
    except (OverflowError, OSError, ValueError):
        return "an unknown time"
    day = "" if then[:3] == time.localtime()[:3] else "%a %d %b "
    return time.strftime(f"{day}%H:%M:%S %Z", then)


def joined(*facts: str | None) -> str:
    """Join the facts that are not empty, with a dot between them."""
    return " · ".join(filter(None, facts))


def count_by_state(states: Iterable[str]) -> str:
    """Return a phrase such as "2 completed, 1 failed"."""
    counts = Counter(states)
    return ", ".join(f"{counts[state]} {state}" for state in MARKS if counts[state])


def step_activity(step: Step) -> str:
    """Return the words that say what a running step is doing."""
    return f"{step.traits.activity} {one_line(step.skill)}".rstrip()


def queue_heading(size: int) -> list[Span]:
    return [("Landing queue", "bold"), (f"  {count(size, 'task')}, in landing order", "dim")]


def short(name: str) -> str:
    return one_line(name, 80)


def headline(task: TaskReport, indent: str = "", id_width: int = 0) -> Line:
    """Return a line with the task's outcome, commit, time and cost. Its id is `id_width` wide."""
    mark, style = MARKS[task.outcome]
    worked = task.attempts and not task.earlier
    files = len(task.changed_files)  # This is 0 in a run that does not use git.
    facts = joined(
        (task.commit or "")[:7],
        count(files, "file") if files and task.outcome == "completed" and worked else "",
        f"graded {task.verdict.passed}/{task.verdict.total}" if task.verdict else "",
        count(task.attempts, "attempt") if task.attempts > 1 else "",
        duration(task.seconds) if worked else "",
        cost(task) if worked else "",
        "corrected" if task.outcome == "completed" and task.earlier_commits else "",
        "a correction" if task.correcting else "",
        "in an earlier run" if task.earlier else "",
    )
    return Line(
        (f"{indent}{mark} ", style),
        (short(task.id).ljust(id_width), "bold"),
        f" {one_line(task.title)}",
        (f"  {facts}" if facts else "", "dim"),
        hang=len(indent) + 2,
    )


def source_of(task: TaskReport, report: RunReport) -> str:
    """Return the task's source if the report has several, or else nothing."""
    is_mixed = isinstance(report, SinceReport) and len(report.sources) > 1
    return one_line(task.source) if is_mixed and isinstance(task, TaskSince) else ""


def last_output(text: str) -> list[Line]:
    """Return the last few lines of a failure's output that have letters or digits."""
    lines = [line for line in tail(text).splitlines() if any(map(str.isalnum, line))]
    return [Line((f"    {one_line(line)}", "dim"), hang=6) for line in lines[-DETAIL_LINES:]]


def question_lines(task: TaskReport, indent: str) -> list[Line]:
    """Return the lines that set off a task's question, or none if it has no question."""
    lines = [line for line in printable(task.question or "").splitlines() if line.strip()]
    if len(lines) > QUESTION_LINES:
        lines[QUESTION_LINES:] = ["… (treadle status --json has the rest)"]
    return [
        Line((f"{indent}{' ' if number else '?'} {line}", "bold yellow"), hang=len(indent) + 2)
        for number, line in enumerate(lines)
    ]


def remedies(task: TaskReport, report: RunReport) -> list[tuple[str, str]]:
    """Return the commands that deal with a failed or blocked task, each with what it does."""
    origin = task if isinstance(task, TaskSince) else report
    profile = PROFILES[origin.kind]
    commands = []
    if profile.machine_wide:
        job = shlex.quote(origin.source.removeprefix(PREFIX))
        commands.append((f"treadle jobs start {job}", "try again"))
        commands.append((f"treadle jobs skip {job}", "skip this item"))
    else:
        name = id_argument(task.id)
        if isinstance(task, TaskSince) and task.source_argument:
            name = f"--source {shlex.quote(task.source_argument)} {name}"
        if task.outcome == "blocked" and not profile.work_by_hand:
            effect = "answer it" if task.question else "go on with a hint"
            commands.append((f'treadle answer {name} "TEXT"', effect))
        # A task from the command line needs no retry. It starts afresh whenever it is given again.
        if profile.remembers_failures:
            commands.append((f"treadle retry {name}", "start afresh"))
        if task.shelf:
            commands.append((f"treadle retry --keep {name}", "go on from the shelved work"))
    if task.shelf:
        commands.append((f"git cherry-pick -n {shlex.quote(task.shelf)}", "or finish it by hand"))
    return commands


def next_step(report: RunReport) -> str:
    """Return the report's last sentence, which says what the user should do now."""
    if report.status == "running":
        if report.resumes_at:
            return f"The run goes on by itself at {local_time(report.resumes_at)}."
        return "The run is still at work."
    if isinstance(report, SinceReport):
        return since.next_step(report)
    if report.status in ("paused", "stopped", "crashed"):
        has_cause = report.status == "paused" and report.reason != PAUSED_BY_HAND
        first = "Deal with the cause of the pause, then run" if has_cause else "Run"
        return f"{first} the same command again to resume. Finished work is not redone."
    if any(task.outcome in ("failed", "blocked") for task in report.tasks):
        return PROFILES[report.kind].advice_after_failure
    if report.status != "done" and any(task.outcome == "pending" for task in report.tasks):
        return "Run the same command again to work the tasks that are ready."
    if report.status != "done":
        return "Run treadle plan to see what holds the backlog up, then run the same command again."
    changed = [task for task in report.tasks if task.changed_files and not task.earlier]
    if any(task.outcome == "completed" and not task.commit for task in changed):
        return "Review the changes: they are in the working tree, uncommitted."
    if any(task.commit for task in changed):
        return f"Review the {'commits' if len(changed) > 1 else 'commit'}: treadle review"
    if any(task.outcome == "held" for task in report.tasks):
        return "Only held tasks are left. Each has its reason above."
    return "Nothing is left to do."
