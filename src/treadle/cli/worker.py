import sys

import click

from treadle import settings
from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.profiles import RUN
from treadle.store.project import Project
from treadle.views.screen import Line, Screen


@click.command()
@click.option("--temporal", metavar="HOST:PORT", help="The Temporal server.")
@click.option(
    "--task-queue", metavar="NAME", help="Serve only runs that name it. Default: treadle."
)
@click.option("--workers", type=click.IntRange(1), default=1, metavar="N", help="Agents at once.")
def worker(temporal: str | None, task_queue: str | None, workers: int) -> int:
    """Work on runs that were started with --engine temporal.

    Whoever can start a workflow on that server can make this process run any command, as you.
    """
    configured = Policy(**settings.merge(Project(), RUN, {}))
    if not (address := temporal or configured.temporal):
        raise TreadleError("the worker needs a server", "Give --temporal HOST:PORT.")
    from treadle.engines.temporal.worker import serve

    screen, queue = Screen(sys.stdout), task_queue or configured.task_queue
    return 128 + serve(address, queue, workers, lambda text: screen.show(Line(text)))
