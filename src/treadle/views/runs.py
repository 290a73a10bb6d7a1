"""This module shows a table of runs on a terminal."""

import time
from collections.abc import Iterator, Sequence

from treadle.core.records import RunSummary
from treadle.core.text import one_line
from treadle.views.formatting import cost, joined, local_time
from treadle.views.screen import Line

_STYLES = {"done": "green", "running": "cyan", "crashed": "red"}


def run_lines(runs: Sequence[RunSummary]) -> Iterator[Line]:
    if not runs:
        yield Line("No runs here yet.")
        return
    yield Line((f"{'ID':<22}{'STATUS':<12}{'KIND':<7}{'DONE':<9}{'STARTED':<14}SOURCE", "dim"))
    for run in runs:
        wait = f"until {local_time(run.resumes_at)}" if run.resumes_at else ""
        started = time.strftime("%d %b %H:%M", time.localtime(run.started_at))
        remark = joined(cost(run), one_line(run.reason or "", 80), wait)
        done = f"{run.completed}/{run.total}"
        yield Line(
            f"{run.run_id:<22}",
            (f"{run.status:<12}", _STYLES.get(run.status, "yellow")),
            f"{run.kind:<7}{done:<9}{started:<14}",
            one_line(run.source, 60),
            (f"  {remark}", "dim"),
        )
