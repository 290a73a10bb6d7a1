"""This module finds out whether a run is still at work, and reports on the run accordingly.

For a local run, that is a look at its lock. For a run on Temporal that no process here watches, it
is a call to the server, which also copies the run's new events into the journal.
"""

import time
from typing import NamedTuple

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.records import RunReport, RunSummary
from treadle.core.report import run_report
from treadle.core.state import State
from treadle.store.journal import Run
from treadle.store.project import Project


class Liveness(NamedTuple):
    alive: bool
    error: TreadleError | None = None
    """Temporal could not be asked, or the run is stuck there. The run then counts as alive."""


ENDED = Liveness(alive=False)


def check(project: Project, run: Run) -> Liveness:
    if not run.unsettled:
        return ENDED
    if project.home.run_lock(run.id).is_held():
        return Liveness(alive=True)
    if not project.is_remote(run):
        return ENDED
    try:
        from treadle.engines.temporal import mirror  # Its SDK is an optional extra.

        return Liveness(mirror.is_alive(project, run))
    except TreadleError as error:
        return Liveness(alive=True, error=error)


def is_alive(project: Project, run: Run) -> bool:
    return check(project, run).alive


def report(project: Project, run: Run) -> RunReport:
    liveness = check(project, run)  # This comes first, or a run that ends now would look crashed.
    return report_of(project, project.journal.replay(run.id), liveness)


def report_of(project: Project, state: State, liveness: Liveness) -> RunReport:
    """Return the run's report, with its secrets masked."""
    masked = project.secrets.masked(run_report(state, time.time(), alive=liveness.alive))
    if liveness.error:
        return replace(masked, reason=f"This may be out of date: {liveness.error.message}.")
    return masked


def summary(run: Run, report: RunReport) -> RunSummary:
    work = [task for task in report.tasks if task.outcome not in ("held", "skipped")]
    return RunSummary(
        run_id=run.id,
        kind=run.kind,
        source=run.source,
        status=report.status,
        reason=report.reason,
        started_at=report.started_at,
        resumes_at=report.resumes_at,
        completed=sum(task.outcome == "completed" for task in work),
        total=len(work),
        cost_usd=report.cost_usd,
        cost_estimated=report.cost_estimated,
        cost_incomplete=report.cost_incomplete,
    )
