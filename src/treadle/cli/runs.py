"""This repository's runs, in the background or not."""

import sys

import click

from treadle.cli import options, starting
from treadle.commands import resume as resume_command
from treadle.commands import runs as runs_command
from treadle.core.text import count
from treadle.monitor.follow import progress_text
from treadle.store.project import Project
from treadle.views.runs import run_lines
from treadle.views.screen import Screen

_optional_id = click.argument("run_id", metavar="[ID]", required=False)


@click.group()
def runs() -> None:
    """List, watch, stop and resume this repository's runs.

    An ID may be cut short, and defaults to the latest run's.
    """


@runs.command()
@click.option(
    "--limit", "-n", type=click.IntRange(0), default=20, help="At most this many; 0 is all."
)
@click.option("--offset", type=click.IntRange(0), default=0, help="Pass over this many.")
@options.as_json
def ls(limit: int, offset: int, as_json: bool) -> None:
    """List runs, newest first."""
    project, screen = Project(), Screen(sys.stdout)
    summaries = runs_command.summaries(project, offset=offset, limit=limit)
    if as_json:
        screen.show_json(summaries)
    else:
        screen.show(*run_lines(summaries))


@runs.command()
@_optional_id
@options.as_json
def attach(run_id: str | None, as_json: bool) -> int:
    """Watch a run. Leaving does not stop it."""
    return starting.attach(Project(), run_id, as_json)


@runs.command()
@_optional_id
@click.option("--follow", "-f", is_flag=True, help="Go on until the run ends.")
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Only the last N lines so far.")
def logs(run_id: str | None, follow: bool, tail: int | None) -> None:
    """Print a run's progress lines."""
    project, screen = Project(), Screen(sys.stdout)
    for text in progress_text(project, project.find_run(run_id), follow=follow, last=tail):
        screen.write(screen.fit(text))


@runs.command()
@_optional_id
def stop(run_id: str | None) -> None:
    """End a run and all its processes. It can be resumed."""
    project = Project()
    run = project.find_run(run_id)
    click.echo(
        f"Stopped {run.id}." if runs_command.stop(project, run) else f"{run.id} is not running."
    )


@runs.command()
@_optional_id
@click.option("--prompt", "-p", metavar="TEXT", help="Answer the question that the run waits on.")
@starting.modes
@options.as_json
def resume(
    run_id: str | None, prompt: str | None, mode: starting.Mode | None, as_json: bool
) -> int:
    """Go on with a paused, stopped or crashed run, under its last options."""
    project = Project()
    run = project.find_run(run_id)
    project = project.of(run)
    request = resume_command.resume(project, run, prompt)
    return starting.start(project, request, mode, as_json)


@runs.command()
@click.option("--all", "every", is_flag=True, help="Paused and crashed runs too.")
@click.option("--dry-run", is_flag=True, help="Only list them.")
def prune(every: bool, dry_run: bool) -> None:
    """Remove ended runs and their logs. Which tasks are done is not forgotten."""
    screen = Screen(sys.stdout)
    removed = list(runs_command.prune(Project(), every=every, dry_run=dry_run))
    if removed:
        screen.show(*run_lines(removed))
    screen.write(f"{'Would remove' if dry_run else 'Removed'} {count(len(removed), 'run')}.\n")
