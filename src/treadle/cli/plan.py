from typing import Any

import click

from treadle import settings
from treadle.cli import options
from treadle.store.project import Project
from treadle.views import show_plan
from treadle.wiring import backlog


@options.shared("order", "only", "labels")
@click.command()
@click.argument("source", required=False, type=click.Path())
@options.as_json
def plan(as_json: bool, **flags: Any) -> None:
    """Show the tasks, their order, and why any cannot start."""
    project = Project()
    report = backlog.plan(project, settings.merge(project, options.given(flags)))
    show_plan(report, "json" if as_json else "text")
