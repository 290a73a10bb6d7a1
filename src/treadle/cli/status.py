"""This module defines `treadle status`."""

import click

from treadle.runs import liveness
from treadle.store.project import Project
from treadle.views import show_report


@click.command()
@click.argument("run", required=False)
@click.option("--json", "style", flag_value="json", help="Print the report as JSON.")
@click.option(
    "--markdown",
    "style",
    flag_value="markdown",
    help="Print the report as Markdown, such as for a pull request.",
)
def status(run: str | None, style: str | None) -> None:
    """Show the report of a run, live or ended.

    RUN is a run's id, or the start of it. Without it, this repository's latest run is shown.
    """
    project = Project()
    show_report(liveness.report(project, project.find_run(run)), style or "text")
