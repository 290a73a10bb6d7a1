"""This module defines `treadle runs`, which controls this repository's runs."""

import sys

import click

from treadle.cli import options, starting
from treadle.commands import resume as resume_command
from treadle.commands import runs as runs_command
from treadle.core.errors import TreadleError
from treadle.core.text import count
from treadle.monitor.follow import progress_text
from treadle.runs import liveness
from treadle.store.project import Project
from treadle.views import show_report
from treadle.views.runs import run_lines
from treadle.views.screen import Screen

_optional_id = click.argument("run_id", metavar="[ID]", required=False)


@click.group()
def runs() -> None:
    """List, watch, pause, stop and resume this repository's runs.

    An ID may be shortened to its first characters. Without one, the latest run is meant.
    """


@runs.command()
@click.option(
    "--limit", "-n", type=click.IntRange(0), default=20, help="List at most this many. 0 lists all."
)
@click.option(
    "--offset", type=click.IntRange(0), default=0, help="Leave out this many of the newest."
)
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
    """Watch a run. Ctrl-C leaves the view, and the run goes on."""
    return starting.attach(Project(), run_id, as_json)


@runs.command()
@_optional_id
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run ends.")
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Start with the last N lines.")
def logs(run_id: str | None, follow: bool, tail: int | None) -> None:
    """Print a run's progress lines."""
    project, screen = Project(), Screen(sys.stdout)
    for text in progress_text(project, project.find_run(run_id), follow=follow, last=tail):
        screen.write(screen.fit(text))


@runs.command()
@_optional_id
@options.as_json
def pause(run_id: str | None, as_json: bool) -> None:
    """Let the running tasks finish, and then pause the run."""
    project = Project()
    run = project.find_run(run_id)
    if not runs_command.pause(project, run):
        raise TreadleError(f"run {run.id} is not running", "See: treadle runs ls")
    if as_json:
        show_report(liveness.report(project, run), "json")
    else:
        click.echo(f"Run {run.id} starts no more tasks, and pauses when the running ones end.")


@runs.command()
@_optional_id
def stop(run_id: str | None) -> None:
    """Stop a run and all its processes. The run can be resumed."""
    project = Project()
    run = project.find_run(run_id)
    was_running = runs_command.stop(project, run)
    click.echo(f"Stopped {run.id}." if was_running else f"{run.id} is not running.")


@runs.command()
@_optional_id
@click.option("--prompt", "-p", metavar="TEXT", help="Answer the question that the run waits on.")
@starting.modes
@options.as_json
def resume(
    run_id: str | None, prompt: str | None, mode: starting.Mode | None, as_json: bool
) -> int:
    """Resume a paused, stopped or crashed run. It keeps the options that it last had."""
    project = Project()
    run = project.find_run(run_id)
    project = project.of(run)
    request = resume_command.resume(project, run, prompt)
    return starting.start(project, request, mode, as_json)


@runs.command()
@click.option("--all", "every", is_flag=True, help="Remove paused and crashed runs too.")
@click.option("--dry-run", is_flag=True, help="Only list the runs that would be removed.")
def prune(every: bool, dry_run: bool) -> None:
    """Remove ended runs and their logs. Finished tasks still count as done."""
    screen = Screen(sys.stdout)
    removed = list(runs_command.prune(Project(), every=every, dry_run=dry_run))
    if removed:
        screen.show(*run_lines(removed))
    verb = "Would remove" if dry_run else "Removed"
    screen.write(f"{verb} {count(len(removed), 'run')}.\n")
