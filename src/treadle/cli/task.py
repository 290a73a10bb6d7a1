from typing import Any

import click

from treadle.cli import driving, options
from treadle.cli.question import at_terminal
from treadle.commands import task as single
from treadle.store.project import Project


@options.shared(without=options.FOR_BACKLOGS)
@click.command()
@click.argument("text", nargs=-1, required=True)
@options.item
@driving.modes
@options.as_json
def task(
    text: tuple[str, ...], item: str, mode: driving.Mode | None, as_json: bool, **flags: Any
) -> int:
    """Take one task through the rubric cycle, and commit it.

    A leading '#12' or ABC-123 in TEXT is the tracker's item, which is then told the verdict.
    """
    project, given = Project(), options.given(flags)
    given["interactive"] = at_terminal() and mode in (None, "foreground")
    request = single.request(project, "task", " ".join(text), item, given)
    return driving.start(project, request, mode or "foreground", as_json)
