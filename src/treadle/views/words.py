"""How every view says the same thing."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable

from treadle.core.flow import Step
from treadle.core.jobs import PREFIX, JobReport
from treadle.core.profiles import PROFILES
from treadle.core.records import RunReport, RunSummary, TaskReport
from treadle.core.state import State
from treadle.core.text import count, one_line, tail
from treadle.views.screen import Line, Span

DETAIL_LINES = 4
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


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def money(cost: float | None) -> str:
    """Nothing for an unknown cost."""
    if cost is None:
        return ""
    return f"${cost:.4f}" if 0 < cost < 0.005 else f"${cost:.2f}"


def cost(of: TaskReport | RunReport | RunSummary | JobReport | State) -> str:
    """A cost, with what is uncertain about it. Nothing for an unknown cost."""
    if of.cost_usd is None:
        return ""
    bound = "at least " if of.cost_incomplete else ""
    return f"{bound}{money(of.cost_usd)}{' (estimate)' if of.cost_estimated else ''}"


def local_time(at: float) -> str:
    try:
        then = time.localtime(at)
    except (OverflowError, OSError, ValueError):
        return "an unknown time"
    day = "" if then[:3] == time.localtime()[:3] else "%a %d %b "
    return time.strftime(f"{day}%H:%M:%S %Z", then)


def joined(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


def count_by_state(states: Iterable[str]) -> str:
    found = Counter(states)
    return ", ".join(f"{found[state]} {state}" for state in MARKS if found[state])


def step_activity(step: Step) -> str:
    """Return the words that say what a running step is doing."""
    return f"{step.traits.activity} {one_line(step.skill)}".rstrip()


def short(name: str) -> str:
    return one_line(name, 80)


def headline(task: TaskReport, indent: str = "", pad: int = 0) -> Line:
    """A task's outcome, with what it left and what it took."""
    mark, style = MARKS[task.outcome]
    worked = task.attempts and not task.earlier
    files = len(task.changed_files)  # None are known where git is left alone.
    facts = joined(
        task.commit and task.commit[:7],
        count(files, "file") if files and task.outcome == "completed" and worked else "",
        f"graded {task.verdict.passed}/{task.verdict.total}" if task.verdict else "",
        count(task.attempts, "attempt") if task.attempts > 1 else "",
        duration(task.seconds) if worked else "",
        cost(task) if worked else "",
        "in an earlier run" if task.earlier else "",
    )
    return Line(
        (f"{indent}{mark} ", style),
        (short(task.id).ljust(pad), "bold"),
        f" {one_line(task.title)}",
        (facts and f"  {facts}", "dim"),
        hang=len(indent) + 2,
    )


def last_output(text: str) -> list[Line]:
    """The last few lines of the output that backs a failure."""
    said = [line for line in tail(text).splitlines() if any(map(str.isalnum, line))]
    return [Line((f"    {one_line(line)}", "dim"), hang=6) for line in said[-DETAIL_LINES:]]


def remedies(task: TaskReport, report: RunReport) -> list[tuple[str, str]]:
    """The commands that take up a failed or blocked task again, each with what it does."""
    by_hand = (f"git cherry-pick -n {shlex.quote(task.shelf or '')}", "or finish it by hand")
    name = f"{'-- ' if task.id.startswith('-') else ''}{shlex.quote(task.id)}"
    profile = PROFILES[report.kind]
    if profile.machine_wide:
        job = shlex.quote(report.source.removeprefix(PREFIX))
        found = [
            (f"treadle jobs start {job}", "try again"),
            (f"treadle jobs skip {job}", "pass it"),
        ]
    else:
        # One that was given on the command line starts afresh whenever it is given again.
        found = [(f"treadle retry {name}", "start afresh")] if profile.remembers_failures else []
        if task.shelf:
            found.append((f"treadle retry --keep {name}", "go on from the shelved work"))
    return [*found, by_hand] if task.shelf else found


def next_step(report: RunReport) -> str:
    outcomes = {task.outcome for task in report.tasks}
    if report.status == "running":
        until = report.resumes_at
        return f"It goes on by itself at {local_time(until)}." if until else "It is still at work."
    if report.status in ("paused", "stopped", "crashed"):
        first = "Deal with what paused it, then run" if report.status == "paused" else "Run"
        return f"{first} the same command again to resume. Finished work is not redone."
    if outcomes & {"failed", "blocked"}:
        return PROFILES[report.kind].advice_after_failure
    if report.status != "done":
        return "Run treadle plan to see what holds the backlog up, and then run it again."
    fresh = [task for task in report.tasks if task.changed_files and not task.earlier]
    if any(task.outcome == "completed" and not task.commit for task in fresh):
        return "Review the changes: they are in the working tree, uncommitted."
    return (
        f"Review the commit{'s' * (len(fresh) > 1)}."
        if any(task.commit for task in fresh)
        else "Nothing is left to do."
    )
