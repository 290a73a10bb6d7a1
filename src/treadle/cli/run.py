from typing import Any

import click

from treadle import settings
from treadle.cli import driving, options
from treadle.cli.question import ask_for_missing
from treadle.store.project import Project


@options.shared()
@click.command()
@click.argument("source", required=False, type=click.Path())
@driving.modes
@options.as_json
def run(mode: driving.Mode | None, as_json: bool, **flags: Any) -> int:
    """Work through a backlog.

    SOURCE is a file, a folder, github:, claude:LIST or cmd:COMMAND. The same command again resumes
    the run, and never redoes finished work. Every option is also a key of treadle.toml.
    """
    project = Project()
    given = options.given(flags)
    given |= ask_for_missing(project, settings.missing(settings.merge(project, given)))
    request = settings.request(project, "run", settings.merge(project, given))
    return driving.start(project, request, mode or "foreground", as_json)
