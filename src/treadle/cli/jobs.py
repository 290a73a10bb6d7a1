"""This module defines `treadle jobs`. A job is a saved checklist with a runner or an agent."""

import os
import shlex
import sys
from pathlib import Path
from typing import IO, Any

import click

from treadle.cli import options, starting
from treadle.commands.jobs import control, importing, saved
from treadle.config.options import key_of
from treadle.core.errors import TreadleError
from treadle.core.profiles import JOB
from treadle.core.text import count, one_line
from treadle.monitor.jobs import report
from treadle.sources.limits import MAX_BYTES
from treadle.store.project import Project
from treadle.system.encoding import decode
from treadle.views.jobs import job_lines, list_lines
from treadle.views.screen import Line, Screen

_name = click.argument("name")
_ITEMS_HELP = "Read the items from this file, one on each line. Use - for standard input."


@click.group()
def jobs() -> None:
    """Save checklists, and give each item to a command or an agent."""


def _read_items(items: IO[bytes]) -> str:
    name, raw = getattr(items, "name", "the list"), items.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise TreadleError(f"{name} is over {MAX_BYTES // 10**6} MB", "Split the list.")
    return decode(raw, name).text


def _unparsed_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the options as they were typed, which is how a job stores them."""
    options.given(flags)  # They are checked here too, so that an error names the flag.
    return {key: value for key, value in flags.items() if value not in (None, ())}


@options.of(JOB)
@jobs.command()
@_name
@click.option(
    "--dir", "directory", default=".", help="Work in this folder. Default: the current one."
)
@click.option("--items", type=click.File("rb"), required=True, help=_ITEMS_HELP)
def add(name: str, directory: str, items: IO[bytes], **flags: Any) -> None:
    """Save a job. It needs --runner or --agent, and uses git only with --commit."""
    job = saved.add(Project(), name, directory, _read_items(items), _unparsed_options(flags))
    click.echo(f"Saved, with {count(len(job.items), 'item')}.")
    click.echo(f"Next: treadle jobs start {shlex.quote(job.name)}")


@options.of(JOB, show_defaults=False)
@jobs.command()
@_name
@click.option("--name", "new_name", help="Give the job this name.")
@click.option("--dir", "directory", help="Work in this folder.")
@click.option("--items", type=click.File("rb"), help=_ITEMS_HELP)
@click.option(
    "--unset",
    multiple=True,
    metavar="KEY",
    help="Remove the option with this key, such as protect. It may be repeated.",
)
def edit(
    name: str,
    new_name: str | None,
    directory: str | None,
    items: IO[bytes] | None,
    unset: tuple[str, ...],
    **flags: Any,
) -> None:
    """Change a job. Unchanged lines keep their progress, wherever they move."""
    project = Project()
    text = _read_items(items) if items else None
    given = dict.fromkeys(key_of(key) or key for key in unset) | _unparsed_options(flags)
    if not given and (new_name, directory, text) == (None, None, None):
        raise click.UsageError("Say what to change, such as --items FILE.")
    job = saved.find(project, name)
    job = saved.edit(project, job, name=new_name, directory=directory, items=text, options=given)
    Screen(sys.stdout).show(*list_lines([report(project, job)]))


@jobs.command()
@options.as_json
def ls(as_json: bool) -> None:
    """List the jobs."""
    project, screen = Project(), Screen(sys.stdout)
    reports = [report(project, job) for job in project.journal.jobs()]
    if as_json:
        screen.show_json(reports)
    else:
        screen.show(*list_lines(reports))


@jobs.command()
@_name
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show a job's items, its last error and its next retry."""
    project, screen = Project(), Screen(sys.stdout)
    job_report = report(project, saved.find(project, name))
    if as_json:
        screen.show_json(job_report)
    else:
        screen.show(*job_lines(job_report))


@jobs.command()
@_name
@starting.modes
@options.as_json
def start(name: str, mode: starting.Mode | None, as_json: bool) -> int:
    """Start or resume a job. A blocked item gets fresh attempts."""
    project = Project()
    job_project, request = control.request(project, saved.find(project, name))
    return starting.start(job_project, request, mode, as_json)


@jobs.command()
@_name
def pause(name: str) -> None:
    """Pause a job. The attempt that this ends is not counted."""
    project = Project()
    paused = control.pause(project, saved.find(project, name))
    click.echo(f"Paused {name}." if paused else f"{name} is not running.")


@jobs.command()
@_name
@click.argument("item", required=False)
def skip(name: str, item: str | None) -> None:
    """Skip ITEM, which is a number or an id. By default it is the first unfinished item."""
    project = Project()
    skipped = control.skip(project, saved.find(project, name), item)
    click.echo(f"Skipped: {one_line(skipped.text)}")
    click.echo(f"To undo that: {shlex.join(['treadle', 'jobs', 'unskip', name, skipped.id])}")


@jobs.command()
@_name
@click.argument("item", required=False)
def unskip(name: str, item: str | None) -> None:
    """Return a skipped ITEM to pending. By default it is the first skipped item."""
    project = Project()
    job = saved.find(project, name)
    click.echo(f"Pending again: {one_line(control.unskip(project, job, item).text)}")
    if report(project, job).status != "running":
        click.echo(f"Next: treadle jobs start {shlex.quote(name)}")


@jobs.command()
@_name
def reset(name: str) -> None:
    """Stop the job, and return every item to pending."""
    project = Project()
    control.reset(project, saved.find(project, name))
    click.echo(f"Every item of {name} is pending.")


@jobs.command()
@_name
def rm(name: str) -> None:
    """Stop the job, and delete it. Its folder is not touched."""
    project = Project()
    control.remove(project, saved.find(project, name))
    click.echo(f"Deleted {name}.")


@jobs.command("import")
@click.argument("file", default=importing.DEFAULT_FILE, type=click.Path(path_type=Path))
def import_jobs(file: Path) -> int:
    """Import Todo Runner's jobs with their progress. FILE is not changed."""
    outcomes = list(importing.import_jobs(Project(), Path(os.path.expanduser(file))))
    lines = [Line((outcome.message, "" if outcome.ok else "yellow")) for outcome in outcomes]
    Screen(sys.stdout).show(*lines)
    return 0 if any(outcome.ok for outcome in outcomes) else 2
