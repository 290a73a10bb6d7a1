"""These functions list, pause, stop and prune a repository's runs."""

import shutil
from collections.abc import Iterator

from treadle.compat import skill_loop
from treadle.core.errors import TreadleError
from treadle.core.events import PauseRequested
from treadle.core.records import RunSummary
from treadle.runs import control, liveness
from treadle.runs.delivery import deliver
from treadle.store.journal import Run
from treadle.store.project import Project


def summaries(project: Project, *, offset: int, limit: int) -> list[RunSummary]:
    """Return the newest runs after the first `offset`. A `limit` of 0 returns them all."""
    runs = project.runs()[offset:][: limit or None]
    for run in runs:
        skill_loop.update_if_dead(project, run)
    return [liveness.summary(run, liveness.report(project, run)) for run in runs]


def pause(project: Project, run: Run) -> bool:
    """Have the run pause once its active tasks have finished. Return False if it is not at work."""
    project = project.of(run)
    if not liveness.is_alive(project, run):
        return False
    state = project.journal.replay(run.id)
    if state.scheduled:
        raise TreadleError(
            f"run {run.id} is waiting for its next start", f"To end it: treadle runs stop {run.id}"
        )
    if state.closed:
        return False
    deliver(project, run, PauseRequested())
    return True


def stop(project: Project, run: Run) -> bool:
    """End the run and all its processes. Return False if there was nothing to end."""
    project = project.of(run)
    was_running = control.stop(project, run)
    skill_loop.update_if_dead(project, project.find_run(run.id))
    return was_running


def prune(project: Project, *, every: bool, dry_run: bool) -> Iterator[RunSummary]:
    """Remove the ended runs with their logs. With `every`, remove paused and crashed ones too."""
    for run in project.runs():
        report = liveness.report(project, run)
        if report.status == "running" or (report.status in ("paused", "crashed") and not every):
            continue
        if not dry_run:
            if run.unsettled:
                stop(project, run)  # Otherwise its half-done work would pass for the user's.
            project.writable_journal().remove_run(run.id)
            shutil.rmtree(project.home.run_folder(run.id), ignore_errors=True)
            skill_loop.remove(project, run)
        yield liveness.summary(run, report)
