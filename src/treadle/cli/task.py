from typing import Any

import click

from treadle.cli import options, starting
from treadle.cli.question import at_terminal
from treadle.commands import task as task_command
from treadle.core.profiles import TASK
from treadle.store.project import Project


@options.of(TASK)
@click.command()
@click.argument("text", nargs=-1, required=True)
@options.item
@starting.modes
@options.as_json
def task(
    text: tuple[str, ...], item: str, mode: starting.Mode | None, as_json: bool, **flags: Any
) -> int:
    """Take one task through the rubric cycle, and commit it.

    A leading '#12' or ABC-123 in TEXT is the tracker's item, which is then told the verdict.
    """
    project, given = Project(), options.given(flags)
    interactive = at_terminal() and mode in (None, "foreground")
    request = task_command.request(
        project, TASK, " ".join(text), item, given, interactive=interactive
    )
    return starting.start(project, request, mode, as_json)
