"""The public Python functions."""

import os

from treadle import settings
from treadle.config.options import Options, check
from treadle.core.errors import TreadleError
from treadle.core.records import PlannedTask, PlanReport, RunReport, TaskReport
from treadle.engines.local import session as running
from treadle.ports import Observer
from treadle.runs.notify import Notifier
from treadle.store.project import Project
from treadle.system.awake import kept_awake
from treadle.wiring import backlog

__all__ = ["PlanReport", "PlannedTask", "RunReport", "TaskReport", "TreadleError", "plan", "run"]

SourceName = str | os.PathLike[str] | None


def plan(source: SourceName = None, **options: object) -> PlanReport:
    """The tasks of `source`, their order, and why any cannot start. Changes nothing."""
    project = Project()
    return backlog.plan(project, _merged(project, source, options))


def run(source: SourceName = None, **options: object) -> RunReport:
    """Work through `source` in the current repository. Options are the keys of treadle.toml.

    A failed task is an outcome in the report. TreadleError means that the run was refused, or
    that its journal could not be written.
    """
    project = Project()
    request = settings.request(project, "run", _merged(project, source, options))
    urls = request.policy.notify
    observer = Notifier(urls, Observer(), project.secrets) if urls else Observer()
    with kept_awake():
        state = running.run(project, request, observer)
    return project.report_of(state, alive=False)


def _merged(project: Project, source: SourceName, options: Options) -> Options:
    given = {**options, "source": None if source is None else os.fspath(source)}
    return settings.merge(project, check(given, lambda key: f"argument {key}"))
