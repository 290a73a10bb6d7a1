"""This module shows the list of jobs, and one job with its items, on a terminal."""

from collections.abc import Iterator, Sequence

from treadle.core.jobs import JobReport
from treadle.core.text import count, one_line
from treadle.views.formatting import MARKS, cost, count_by_state, joined, local_time
from treadle.views.screen import Line

_STYLES = {"done": "green", "running": "cyan", "paused": "yellow", "idle": "dim"}


def list_lines(jobs: Sequence[JobReport]) -> Iterator[Line]:
    if not jobs:
        yield Line("There are no jobs. To add one, see: treadle jobs add --help")
    pad = max((len(job.name) for job in jobs), default=0)
    for job in jobs:
        facts = joined(count_by_state(item.status for item in job.items), one_line(job.directory))
        yield Line(
            (job.name.ljust(pad), "bold"), (f"  {job.status:<9}", _STYLES[job.status]), facts
        )


def job_lines(job: JobReport) -> Iterator[Line]:
    yield from list_lines([job])
    worked_by = job.options.get("runner") or ", ".join(job.options.get("agents", ()))
    facts = joined(one_line(worked_by), cost(job), f"run {job.run_id}" if job.run_id else "")
    yield Line((facts, "dim"))
    pad = len(str(len(job.items)))
    for number, item in enumerate(job.items, 1):
        mark, style = MARKS[item.status]
        usual_attempts = 1 if item.status in ("done", "running") else 0
        remark = f"  {count(item.attempts, 'attempt')}" if item.attempts > usual_attempts else ""
        yield Line((f"  {mark} ", style), f"{number:>{pad}} {one_line(item.text)}", (remark, "dim"))
    if job.last_error:
        yield Line(("Last error: ", "red"), job.last_error)
    if job.next_retry_at:
        yield Line(f"Next retry at {local_time(job.next_retry_at)}.")
