"""This module defines `treadle run`."""

from typing import Any

import click

from treadle.cli import options, source_hints, starting
from treadle.cli.question import ask_for_missing
from treadle.commands import run as run_command
from treadle.core.profiles import RUN
from treadle.sources.trackers import usages
from treadle.store.project import Project

_HELP = f"""Work through a backlog.

SOURCE is a file, a folder, a GitHub address or one of these trackers: {usages()}. Giving the same
command again resumes the run, and never redoes finished work. Each option from --commit to --label
is also a key of treadle.toml.
"""


@options.of(RUN)
@click.command(help=_HELP)
@click.argument("source", required=False, type=click.Path())
@starting.modes
@options.as_json
def run(mode: starting.Mode | None, as_json: bool, **flags: Any) -> int:
    project, given = Project(), options.given(flags)
    given |= ask_for_missing(project, given)
    with source_hints.explained(project, RUN, given.get("source")):
        return starting.start(project, run_command.request(project, given), mode, as_json)
