"""This module defines `treadle retry` and `treadle skip`."""

import click

from treadle.commands.decide import Decisions
from treadle.core.text import one_line
from treadle.store.project import Project

_source = click.option(
    "--source", type=click.Path(), help="Use this backlog instead of the latest run's."
)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--keep", is_flag=True, help="Start from the task's shelved work.")
@click.option("--all", "every", is_flag=True, help="Reopen every failed and blocked task.")
@_source
def retry(ids: tuple[str, ...], keep: bool, every: bool, source: str | None) -> None:
    """Reopen a task, so that the next run tries it again."""
    if bool(ids) == every:
        raise click.UsageError("Name a task's id, or pass --all.")
    decisions = Decisions(Project(), source)
    reopened = decisions.retry(ids or decisions.failed_or_blocked(), keep=keep)
    for task in reopened:
        start = f", starting from {task.shelf}" if task.shelf else ""
        click.echo(f"Reopened {one_line(task.id)}: {one_line(task.title)}{start}")
    if reopened:
        click.echo("Nothing runs yet. Start the run again with the same command as before.")
    else:
        click.echo("No task is failed or blocked.")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--done", is_flag=True, help="Count the task as done, so that its dependants can start."
)
@_source
def skip(ids: tuple[str, ...], done: bool, source: str | None) -> None:
    """Skip a task in this run and in later ones."""
    for task in Decisions(Project(), source).skip(ids, done=done):
        verb = "Counted as done" if done else "Skipped"
        click.echo(f"{verb} {one_line(task.id)}: {one_line(task.title)}")
