"""This module defines `treadle plan`."""

import sys
from typing import Any

import click

from treadle.cli import options, source_hints
from treadle.commands import run as run_command
from treadle.config.option_table import PLAN
from treadle.store.project import Project
from treadle.views import show_plan
from treadle.views.screen import Screen


@options.of(PLAN)
@click.command()
@click.argument("source", required=False, type=click.Path())
@click.option(
    "--prompt", "task_id", metavar="ID", help="Print the prompt that this task would get instead."
)
@options.as_json
def plan(as_json: bool, task_id: str | None, **flags: Any) -> None:
    """Show the tasks, their order, and why any cannot start."""
    project, given = Project(), options.given(flags)
    with source_hints.explained(project, PLAN, given.get("source")):
        if task_id is None:
            show_plan(run_command.plan(project, given), "json" if as_json else "text")
            return
        prompt, screen = run_command.prompt(project, given, task_id), Screen(sys.stdout)
    if as_json:
        screen.show_json({"id": task_id, "prompt": prompt})
    else:
        screen.write(screen.fit(prompt))
