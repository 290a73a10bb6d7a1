"""Saved checklists with a runner command."""

import shlex
import sys
from pathlib import Path
from typing import IO, Any

import click

from treadle.cli import options, starting
from treadle.commands.jobs import control, importing, saved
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
_ITEMS = "A file with one item a line; - is standard input."


@click.group()
def jobs() -> None:
    """Keep checklists, and give each item to a runner command."""


def _text(items: IO[bytes]) -> str:
    name, raw = getattr(items, "name", "the list"), items.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise TreadleError(f"{name} is over {MAX_BYTES // 10**6} MB", "Split the list.")
    return decode(raw, name).text


def _present(flags: dict[str, Any]) -> dict[str, Any]:
    options.given(flags)  # So that an error names the flag.
    return {key: value for key, value in flags.items() if value not in (None, ())}


@options.of(JOB)
@jobs.command()
@_name
@click.option("--dir", "directory", default=".", help="Where it works. Default: here.")
@click.option("--items", type=click.File("rb"), required=True, help=_ITEMS)
def add(name: str, directory: str, items: IO[bytes], **flags: Any) -> None:
    """Save a job. It needs --runner or --agent, and leaves git alone without --commit."""
    job = saved.add(Project(), name, directory, _text(items), _present(flags))
    click.echo(f"Saved, with {count(len(job.items), 'item')}.")
    click.echo(f"Next: treadle jobs start {shlex.quote(job.name)}")


@options.of(JOB, show_defaults=False)
@jobs.command()
@_name
@click.option("--name", "new_name", help="A new name.")
@click.option("--dir", "directory", help="Where it works.")
@click.option("--items", type=click.File("rb"), help=_ITEMS)
def edit(
    name: str, new_name: str | None, directory: str | None, items: IO[bytes] | None, **flags: Any
) -> None:
    """Change a job. Unchanged lines keep their progress, wherever they move."""
    project, text, given = Project(), _text(items) if items else None, _present(flags)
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
    """Start a job, or go on with it. A blocked item gets fresh attempts."""
    project = Project()
    place, request = control.request(project, saved.find(project, name))
    return starting.start(place, request, mode, as_json)


@jobs.command()
@_name
def pause(name: str) -> None:
    """End the running attempt, which does not count."""
    project = Project()
    paused = control.pause(project, saved.find(project, name))
    click.echo(f"Paused {name}." if paused else f"{name} is not running.")


@jobs.command()
@_name
@click.argument("item", required=False)
def skip(name: str, item: str | None) -> None:
    """Pass over ITEM, a number or an id; by default the first that is unfinished."""
    project = Project()
    click.echo(f"Skipped: {one_line(control.skip(project, saved.find(project, name), item).text)}")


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
    """Take over Todo Runner's jobs with their progress. The file is only read."""
    outcomes = list(importing.import_jobs(Project(), file.expanduser()))
    Screen(sys.stdout).show(*(Line((text, "" if well else "yellow")) for well, text in outcomes))
    return 0 if any(well for well, _ in outcomes) else 2
