"""These are Treadle's public Python functions. They print nothing."""

import os

from treadle.commands import run as run_command
from treadle.commands.start import start
from treadle.config.options import Options, check
from treadle.core.errors import TreadleError
from treadle.core.records import PlannedTask, PlanReport, RunReport, TaskReport
from treadle.store.project import Project

__all__ = ["PlanReport", "PlannedTask", "RunReport", "TaskReport", "TreadleError", "plan", "run"]

SourceName = str | os.PathLike[str] | None


def plan(source: SourceName = None, **options: object) -> PlanReport:
    """Return the tasks of `source`, their order, and why any cannot start. Nothing is changed."""
    return run_command.plan(Project(), _checked(source, options))


def run(source: SourceName = None, **options: object) -> RunReport:
    """Work through `source` in the current repository. The options are the keys of treadle.toml.

    A failed task is an outcome in the report. TreadleError means that the run was refused, or
    that its journal could not be written.
    """
    project = Project()
    report = start(project, run_command.request(project, _checked(source, options))).report
    assert report is not None  # Only a detached or a scheduled run ends without one.
    return report


def _checked(source: SourceName, options: Options) -> Options:
    given = {**options, "source": None if source is None else os.fspath(source)}
    return check(given, lambda key: f"argument {key}")
