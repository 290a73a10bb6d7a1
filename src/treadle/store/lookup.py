"""This module finds the run that a request goes on with, or names a new one."""

import os
import time

from treadle.core.profiles import GRADE
from treadle.core.request import Request
from treadle.core.state import State
from treadle.store.journal import Run
from treadle.store.project import Project


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def new_run(project: Project, source_name: str, request: Request) -> Run:
    return Run(new_run_id(), project.tree, source_name, request.kind)


def predecessor(project: Project, source_name: str, request: Request) -> tuple[Run, State] | None:
    """Return the latest run that the same command has made of the same work."""
    for run in project.runs():
        if (run.source, run.kind) == (source_name, request.kind):
            state = project.journal.replay(run.id)
            if not request.policy.single_task or state.policy.tasks == request.policy.tasks:
                return run, state
    return None


def resumable(project: Project, source_name: str, request: Request) -> Run | None:
    """Return the run that `request` resumes, if there is one."""
    if request.run_id:
        return project.find_run(request.run_id)
    earlier = None if request.anew else predecessor(project, source_name, request)
    if earlier is None:
        return None
    run, state = earlier
    if state.policy.engine != request.policy.engine:
        return None
    was_interrupted = state.stop is not None and state.stop.status in ("paused", "stopped")
    return run if run.unsettled or was_interrupted else None


def open_cycle(project: Project) -> Run | None:
    """Return the run of `treadle grade` that waits for its work, if there is one."""
    run = next((run for run in project.runs() if run.kind == GRADE), None)
    return run if run and project.journal.replay(run.id).active_tasks else None
