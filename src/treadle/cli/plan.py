"""This module defines `treadle plan`."""

from typing import Any

import click

from treadle.cli import options
from treadle.commands import run as run_command
from treadle.config.option_table import PLAN
from treadle.store.project import Project
from treadle.views import show_plan


@options.of(PLAN)
@click.command()
@click.argument("source", required=False, type=click.Path())
@options.as_json
def plan(as_json: bool, **flags: Any) -> None:
    """Show the tasks, their order, and why any cannot start."""
    show_plan(run_command.plan(Project(), options.given(flags)), "json" if as_json else "text")
