"""This module defines `treadle flow`."""

import json
import sys
from typing import Any

import click

from treadle.cli import options, starting
from treadle.commands import flow as flow_command
from treadle.config import skill_loop
from treadle.core.profiles import FLOW
from treadle.store.project import Project
from treadle.views import graph
from treadle.views.screen import Line, Screen


@options.of(FLOW)
@click.command()
@click.argument("file", default=flow_command.DEFAULT_FILE, type=click.Path())
@click.option("--prompt", "-p", metavar="TEXT", help="Show this request to every skill.")
@click.option("--entrypoint", "-e", metavar="SKILL", help="Start at this skill.")
@click.option(
    "--max-iterations",
    type=int,
    metavar="N",
    help="Run skills at most N times in all, whatever the file says.",
)
@click.option("--new", is_flag=True, help="Start a new run, even if one could be resumed.")
@click.option("--check", is_flag=True, help="Only check the file and draw its graph.")
@click.option("--mermaid", is_flag=True, help="Like --check, but print the graph in Mermaid.")
@click.option("--schema", is_flag=True, help="Print the file's JSON Schema, for an editor.")
@starting.modes
@options.as_json
def flow(
    file: str,
    entrypoint: str | None,
    max_iterations: int | None,
    new: bool,
    check: bool,
    mermaid: bool,
    schema: bool,
    mode: starting.Mode | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Run the graph of skills in FILE, by default skill-loop.yml.

    The flow runs in the background and makes no commits. After a stop or a crash, the same command
    resumes at the same skill.
    """
    if schema:
        click.echo(json.dumps(skill_loop.schema(), indent=2))
        return 0
    project, given = Project(), options.given(flags)
    if check or mermaid:
        flow_file = flow_command.check(project, file, entry=entrypoint, iterations=max_iterations)
        return _show(flow_file, as_mermaid=mermaid, as_json=as_json)
    request = flow_command.request(
        project, file, given, entry=entrypoint, iterations=max_iterations
    )
    request, notice = flow_command.resumed_or_new(project, request, new=new, entry=entrypoint)
    if notice:
        click.echo(notice, err=True)
    return starting.start(project, request, mode, as_json)


def _show(flow_file: flow_command.FlowFile, *, as_mermaid: bool, as_json: bool) -> int:
    """Print the graph and the warnings. Return 1 if some skill never leads to an end."""
    screen, errors = Screen(sys.stdout), Screen(sys.stderr)
    if as_json:
        screen.show_json(flow_file)
    elif as_mermaid:
        screen.write(screen.fit(graph.mermaid(flow_file.script)))
    else:
        screen.show(*graph.graph_lines(flow_file.script), Line())
    errors.show(*(Line(("warning: ", "yellow"), text, hang=2) for text in flow_file.warnings))
    if not (flow_file.warnings or as_json or as_mermaid):
        screen.show(
            Line(("✓ ", "green"), "Every skill is found, can be reached and leads to an end.")
        )
    return 1 if flow_file.script.endless() else 0
