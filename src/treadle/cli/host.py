"""`treadle host` is the process of a background run. Only `runs.detach` starts it."""

from pathlib import Path

import click

from treadle.cli.starting import Terminal
from treadle.commands.start import keep_running
from treadle.core.errors import TreadleError
from treadle.runs.detach import LaunchRequest
from treadle.store.project import Project


@click.command(hidden=True)
@click.argument("request_file", type=click.Path(path_type=Path))
def host(request_file: Path) -> int:
    launch = LaunchRequest(request_file)
    try:
        return keep_running(Project(), launch.request, Terminal(as_json=False), launch).exit_code
    except TreadleError as error:
        launch.refuse(error)
        raise
