from typing import Any

import click

from treadle.cli import options, starting
from treadle.commands import tick as tick_command
from treadle.core.profiles import TICK
from treadle.store.project import Project
from treadle.views.tick import NO_SOURCE


@options.of(TICK)
@click.command()
@click.argument("source", required=False, type=click.Path())
@click.option(
    "--reschedule",
    is_flag=False,
    flag_value=str(tick_command.SHORTEST_INTERVAL),
    metavar="[SECONDS]",
    help="Arrange the next tick in the background: 60 (the default) to 3600.",
)
@options.as_json
def tick(as_json: bool, reschedule: str | None, **flags: Any) -> int:
    """Do exactly one task: the pending one with the lowest id.

    SOURCE defaults to that of treadle.toml, then to TASKS.md. The task is marked as in progress,
    then as done, and committed. After a failure, ticks stay halted until retry or skip.
    """
    project, interval = Project(), None
    if reschedule is not None and reschedule.removeprefix("-").isdecimal():
        interval = int(reschedule)
    elif reschedule is not None and not flags["source"]:  # The value is optional, so it took this.
        flags["source"], interval = reschedule, tick_command.SHORTEST_INTERVAL
    elif reschedule is not None:
        raise click.UsageError("Give --reschedule a number of seconds.")
    given = options.given(flags)
    if not tick_command.has_source(project, given):
        click.echo(NO_SOURCE, err=as_json)
        raise click.UsageError("Name a SOURCE, or write TASKS.md.")
    request = tick_command.request(project, given, interval)
    return starting.start(project, request, "foreground", as_json)
