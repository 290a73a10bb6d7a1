"""This module defines `treadle ui`."""

import threading

import click

from treadle.core.text import printable
from treadle.store.project import Project

DEFAULT_PORT = 8733
_EXPOSURE_WARNING = (
    "warning: other machines can reach this address, and the connection is not encrypted. "
    "Whoever sees the token can run commands as you. An SSH tunnel is safer."
)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    help=f"Listen on this port, or on any free one with 0. Default: {DEFAULT_PORT}.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Listen on this address. Default: 127.0.0.1.",
)
@click.option("--no-open", is_flag=True, help="Print the dashboard's address, and open no browser.")
def ui(port: int, host: str, no_open: bool) -> None:
    """Watch and control jobs and runs in a browser.

    Jobs and runs work in processes of their own, and go on when the dashboard is closed.
    """
    # These are imported here, so that `treadle --help` loads no web server.
    from treadle.commands.actions.jobs import resume_cut_short
    from treadle.system import browser
    from treadle.web.auth import is_loopback
    from treadle.web.server import Server

    if not host.strip():
        raise click.BadParameter("Name an address, such as 127.0.0.1.", param_hint="--host")
    project = Project()
    server = Server(project, host, port)
    if not is_loopback(host):
        click.echo(_EXPOSURE_WARNING, err=True)
    click.echo(f"Dashboard: {server.url}")
    click.echo("Keep that address to yourself. Ctrl-C ends the dashboard; jobs and runs go on.")

    def resume_jobs() -> None:
        for outcome in resume_cut_short(Project(project.cwd)):
            click.echo(printable(outcome))

    threading.Thread(target=resume_jobs, daemon=True).start()
    if not no_open:
        browser.show(server.single_use_url())
    server.run()
