"""This module defines `treadle worker`."""

import sys

import click

from treadle import settings
from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.profiles import RUN
from treadle.store.project import Project
from treadle.views.screen import Line, Screen


@click.command()
@click.option("--temporal", metavar="HOST:PORT", help="Use this Temporal server.")
@click.option(
    "--task-queue", metavar="NAME", help="Serve only the runs on this queue. Default: treadle."
)
@click.option(
    "--workers",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Run up to N agents and N gates at once.",
)
def worker(temporal: str | None, task_queue: str | None, workers: int) -> int:
    """Work on runs that were started with --engine temporal.

    Whoever can start a workflow on that server can make this process run any command, as you.
    """
    configured = Policy(**settings.merge(Project(), RUN, {}))
    address = temporal or configured.temporal
    if not address:
        raise TreadleError("the worker needs a server", "Give --temporal HOST:PORT.")
    from treadle.engines.temporal.worker import serve  # Its SDK is an optional extra.

    screen, queue = Screen(sys.stdout), task_queue or configured.task_queue
    signal = serve(address, queue, workers, lambda text: screen.show(Line(text)))
    return 128 + signal
