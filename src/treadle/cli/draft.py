"""This module defines `treadle draft`."""

import shlex
import sys
from pathlib import Path
from typing import Any, TextIO

import click

from treadle import settings
from treadle.cli import options
from treadle.commands import draft as draft_command
from treadle.config.option_table import DRAFT, OPTIONS
from treadle.config.options import Options
from treadle.core.text import count, one_line
from treadle.store.project import Project
from treadle.views.plain import PlainView
from treadle.views.screen import Line, Screen


@options.of(DRAFT)
@click.command()
@click.argument("description")
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write the backlog to this Markdown file, which must not exist yet.",
)
def draft(description: str, output: Path, **flags: Any) -> None:
    """Have an agent turn a described source into a backlog file.

    \b
    treadle draft "the plan in docs/design.md" -o TASKS.md
    """
    write_draft(Project(), description, output, options.given(flags), sys.stdout)
    command = f"treadle plan {shlex.quote(str(output))}"
    Screen(sys.stdout).show(Line("Review the file, then run: ", (command, "cyan")))


def write_draft(
    project: Project, description: str, output: Path, given: Options, stream: TextIO
) -> None:
    """Write the backlog with those of the `given` options that a draft takes, and list it."""
    own = {key: value for key, value in given.items() if DRAFT in OPTIONS[key].commands}
    chosen = settings.merge(project, DRAFT, own)
    drafted = draft_command.draft(
        project, description, output, chosen, PlainView(Screen(sys.stderr))
    )
    screen, name = Screen(stream), shlex.quote(str(output))
    screen.show(
        Line(("✓ ", "green"), f"Wrote {count(len(drafted.tasks), 'task')} to ", (name, "bold"))
    )
    for task in drafted.tasks:
        screen.show(Line((f"  {task.id} ", "bold"), one_line(task.title), hang=4))
    if drafted.missing:
        warning = f"tasks may be missing, as the agent lacked access: {drafted.missing}"
        screen.show(Line(("Warning: ", "bold yellow"), warning, hang=2))
