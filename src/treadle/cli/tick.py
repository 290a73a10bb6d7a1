from typing import Any

import click

from treadle import settings
from treadle.cli import driving, options
from treadle.commands import tick as ticking
from treadle.store.project import Project
from treadle.views.tick import NO_SOURCE

_NOT_FOR_ONE = ("order", "max_tasks", "max_failures", "on_failure", "mark", "cooldown")


@options.shared(without=(*_NOT_FOR_ONE, *options.FOR_MANY, "isolate", "setup"))
@click.command()
@click.argument("source", required=False, type=click.Path())
@click.option(
    "--reschedule",
    is_flag=False,
    flag_value=str(ticking.SHORTEST_GAP),
    metavar="[SECONDS]",
    help="Arrange the next tick in the background: 60 (the default) to 3600.",
)
@options.as_json
def tick(as_json: bool, reschedule: str | None, **flags: Any) -> int:
    """Do exactly one task: the pending one with the lowest id.

    SOURCE defaults to that of treadle.toml, then to TASKS.md. The task is marked as in progress,
    then as done, and committed. After a failure, ticks stay halted until retry or skip.
    """
    project, gap = Project(), None
    if reschedule is not None and reschedule.removeprefix("-").isdecimal():
        gap = int(reschedule)
    elif reschedule is not None and not flags["source"]:  # The value is optional, so it took this.
        flags["source"], gap = reschedule, ticking.SHORTEST_GAP
    elif reschedule is not None:
        raise click.UsageError("Give --reschedule a number of seconds.")
    merged = settings.merge(project, options.given(flags))
    if "source" not in merged and not (project.root / ticking.DEFAULT_SOURCE).exists():
        click.echo(NO_SOURCE, err=as_json)
        raise click.UsageError("Name a SOURCE, or write TASKS.md.")
    request = ticking.request(project, {"source": ticking.DEFAULT_SOURCE, **merged}, gap)
    return driving.start(project, request, "foreground", as_json)
