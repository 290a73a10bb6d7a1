"""This module shows a run's report on a terminal."""

from collections.abc import Iterator

from treadle.core.records import ParentReport, QueuedTask, RunReport, TaskReport
from treadle.core.review_records import SinceReport
from treadle.core.text import count, one_line
from treadle.views import evidence, formatting, since
from treadle.views.screen import Line

# Each outcome has a section, which names at most this many tasks. The outcomes that need a person
# come last, so that they are nearest to the prompt.
_SECTIONS = {
    "completed": 50,
    "skipped": 20,
    "held": 10,
    "pending": 10,
    "waiting": 20,
    "running": 50,
    "failed": 50,
    "blocked": 50,
}
MOST_GAPS = 40
MOST_PARENTS = 10
MOST_VERDICTS = 3
_STYLES = {"done": "green", "running": "cyan", "crashed": "red"}


def report_lines(report: RunReport) -> Iterator[Line]:
    is_complete = isinstance(report, SinceReport)
    queued = {task.id for task in report.queue}
    unqueued = [task for task in report.tasks if task.id not in queued]
    for outcome, limit in _SECTIONS.items():
        if tasks := [task for task in unqueued if task.outcome == outcome]:
            yield Line()
            yield Line((outcome.capitalize(), "bold"), (f" {len(tasks)}", "dim"))
            yield from _section(report, tasks, len(tasks) if is_complete else limit)
        if outcome == "skipped" and report.parents:
            yield from _parents(report.parents)
        if outcome == "running" and report.queue:
            yield from _queue(report.queue)
    if report.gaps:
        yield Line()
        yield Line(("Gaps and decisions", "bold"), (f" {len(report.gaps)}", "dim"))
        gaps = report.gaps if is_complete else report.gaps[:MOST_GAPS]
        for gap in gaps:
            yield Line(("  ● ", "yellow"), one_line(gap, 1000), hang=4)
        yield from _left_out(len(report.gaps) - len(gaps))
    yield Line()
    yield from _conclusion(report)


def _queue(queue: tuple[QueuedTask, ...]) -> Iterator[Line]:
    yield Line()
    yield Line(*formatting.queue_heading(len(queue)))
    id_width = min(12, max(len(task.id) for task in queue))
    for task in queue:
        mark, style = formatting.QUEUE_MARKS[task.status]
        name = (formatting.short(task.id).ljust(id_width), "bold")
        words = (f"  {task.description}", style)
        yield Line((f"  {mark} ", style), name, f" {one_line(task.title)}", words, hang=4)


def _parents(parents: tuple[ParentReport, ...]) -> Iterator[Line]:
    yield Line()
    yield Line(("Skipped epics and parents", "bold"), (f" {len(parents)}", "dim"))
    mark, style = formatting.MARKS["parent"]
    for parent in parents[:MOST_PARENTS]:
        name = (formatting.short(parent.id), "bold")
        yield Line((f"  {mark} ", style), name, f" {one_line(parent.title)}", hang=4)
        yield Line(f"    {one_line(parent.reason, 600)}", hang=4)
    yield from _left_out(len(parents) - MOST_PARENTS)


def _section(report: RunReport, tasks: list[TaskReport], limit: int) -> Iterator[Line]:
    """Yield the tasks of one outcome. Those that earlier runs completed are only counted."""
    listed = [task for task in tasks if not (task.earlier and task.outcome == "completed")]
    if earlier := len(tasks) - len(listed):
        yield Line((f"  ✓ {count(earlier, 'task')} before this run", "dim"))
    id_width = min(12, max((len(task.id) for task in listed[:limit]), default=0))
    for task in listed[:limit]:
        yield formatting.headline(task, "  ", id_width)
        yield from _details(report, task, with_verdict=len(listed) <= MOST_VERDICTS)
    yield from _left_out(len(listed) - limit)


def _details(report: RunReport, task: TaskReport, *, with_verdict: bool) -> Iterator[Line]:
    if source := formatting.source_of(task, report):
        yield Line((f"    from {source}", "dim"), hang=4)
    if task.reason and task.reason != task.question:
        yield Line(f"    {one_line(task.reason, 600)}", hang=4)
    yield from formatting.question_lines(task, "    ")
    if summary := evidence.of_task(task).summary:
        yield Line((f"    {summary}", "dim"), hang=4)
    if task.outcome == "pending" or isinstance(report, SinceReport):
        yield from (Line((f"    {text}", "dim"), hang=4) for text in since.corrections(task))
    if task.verdict and task.verdict.passed < task.verdict.total:
        if task.grading and with_verdict:
            lines = filter(str.strip, task.grading.splitlines())
            yield from (Line((f"    {line}", "dim")) for line in lines)
    elif task.outcome == "failed" and task.last_error:
        yield from formatting.last_output(task.last_error.partition("\n")[2])
    if task.writeback:
        yield Line((f"    write-back: {one_line(task.writeback, 600)}", "dim"), hang=4)
    if task.lessons:
        yield Line((f"    noted in {one_line(', '.join(task.lessons), 600)}", "dim"), hang=4)
    if task.outcome == "failed" and task.log:
        yield Line((f"    log: {one_line(task.log, 1000)}", "dim"))
    if task.outcome in ("failed", "blocked"):
        for command, effect in formatting.remedies(task, report):
            yield Line((f"    {command}", "cyan"), (f"  # {effect}", "dim"))


def _left_out(number: int) -> Iterator[Line]:
    if number > 0:
        yield Line((f"  … and {number} more: treadle status --json", "dim"))


def _conclusion(report: RunReport) -> Iterator[Line]:
    cause, _, remedy = (report.reason or "").partition("\n  ")
    reason = f": {one_line(cause, 2000)}" if cause else ""
    reason = reason.removeprefix(f": {report.status}")  # This avoids "Stopped: stopped by ...".
    style = _STYLES.get(report.status, "yellow")
    yield Line((report.status.capitalize(), f"bold {style}"), reason, hang=2)
    if remedy:
        yield Line(f"  {one_line(remedy, 2000)}", hang=2)
    facts = formatting.joined(
        formatting.count_by_state(task.outcome for task in report.tasks) or "no open tasks",
        formatting.duration(report.seconds),
        formatting.cost(report) or ("cost unknown" if report.cost_incomplete else ""),
        formatting.sandbox(report),
        one_line(report.source),
        since.period(report) if isinstance(report, SinceReport) else f"run {report.run_id}",
    )
    yield Line((facts, "dim"), hang=0)
    yield Line(formatting.next_step(report), hang=0)
