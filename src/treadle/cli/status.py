"""This module defines `treadle status`."""

import click

from treadle.runs import liveness
from treadle.store.project import Project
from treadle.views import show_report


@click.command()
@click.argument("run", required=False)
@click.option(
    "--since",
    metavar="REF",
    help="Report on every task that landed after this commit or needs a person, across runs.",
)
@click.option("--json", "style", flag_value="json", help="Print the report as JSON.")
@click.option(
    "--markdown",
    "style",
    flag_value="markdown",
    help="Print the report as Markdown, such as for a pull request.",
)
def status(run: str | None, since: str | None, style: str | None) -> None:
    """Show the report of a run, live or ended.

    RUN is a run's id, or the start of it. Without it, this repository's latest run is shown.
    """
    if run is not None and since is not None:
        raise click.UsageError("--since reports on all runs. Leave out either RUN or --since.")
    project = Project()
    if since is None:
        show_report(liveness.report(project, project.find_run(run)), style or "text")
        return
    from treadle.commands import since as since_command  # A plain `status` starts sooner without.

    show_report(since_command.report(project, since), style or "text")
