"""This module defines `treadle tick`."""

from typing import Any

import click

from treadle.cli import options, source_hints, starting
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
    help="Start the next tick in the background after this long, from 60 to 3600. Default: 60.",
)
@options.as_json
def tick(as_json: bool, reschedule: str | None, **flags: Any) -> int:
    """Do exactly one task: the pending one with the lowest id.

    SOURCE defaults to the one in treadle.toml, then to the task list that CLAUDE_CODE_TASK_LIST_ID
    names, and then to TASKS.md. The task is marked as in progress, then as done, and is committed.
    After a task has failed, no tick works until you run `treadle retry` or `treadle skip`.
    """
    project, interval = Project(), None
    if reschedule is not None:
        if reschedule.removeprefix("-").isdecimal():
            interval = int(reschedule)
        elif not flags["source"]:
            # In `tick --reschedule TODO.md`, click takes the source for the flag's optional value.
            flags["source"], interval = reschedule, tick_command.SHORTEST_INTERVAL
        else:
            raise click.UsageError("Give --reschedule a number of seconds.")
    given = options.given(flags)
    if not tick_command.has_source(project, given):
        click.echo(NO_SOURCE, err=as_json)
        raise click.UsageError(
            "Name a SOURCE, write TASKS.md, or start claude with CLAUDE_CODE_TASK_LIST_ID=NAME."
        )
    request = tick_command.request(project, given, interval)
    with source_hints.explained(project, TICK, given.get("source")):
        return starting.start(project, request, "foreground", as_json)
