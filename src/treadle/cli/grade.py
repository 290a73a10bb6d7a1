"""The rubric cycle around work that a person, or an interactive agent, does."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from treadle.cli import driving, options
from treadle.commands import task as single
from treadle.core.errors import TreadleError
from treadle.core.request import Request
from treadle.notebook import cycle
from treadle.steps.person import ABANDON, SUBMIT
from treadle.store.project import Project
from treadle.views import show_report
from treadle.views.grade import next_lines
from treadle.views.screen import Screen

_FOR_AGENTS = ("runner", "yolo", "budget", "deadline", "flow", "isolate", "setup")


@click.group()
def grade() -> None:
    """Have your own work graded, gated and committed."""


@options.shared(without=(*options.FOR_BACKLOGS, *_FOR_AGENTS))
@grade.command()
@click.argument("text", nargs=-1, required=True)
@options.item
@options.as_json
def begin(text: tuple[str, ...], item: str, as_json: bool, **flags: Any) -> int:
    """Start a cycle. Only what changes from now on is the task's work."""
    project = Project()
    request = single.request(project, "grade", " ".join(text), item, options.given(flags))
    return _drive(project, request, as_json, waiting=0)


@grade.command()
@options.as_json
def submit(as_json: bool) -> int:
    """Grade the work. On a pass, run the gates and commit; otherwise exit 1 and say why."""
    project = Project()
    if not (run := single.open_cycle(project)):
        raise TreadleError("no cycle is open here", 'Start one: treadle grade begin "TEXT"')
    return _drive(project, single.answering(project, run, SUBMIT), as_json, waiting=1)


@grade.command()
def abandon() -> None:
    """Close the cycle. The files stay as they are."""
    project = Project()
    if run := single.open_cycle(project):
        driving.drive(project, single.answering(project, run, ABANDON), quiet=True)
    closed = cycle.close_cycle(project.root) or run
    click.echo("Abandoned. The files are as you left them." if closed else "No cycle is open.")


def _drive(project: Project, request: Request, as_json: bool, waiting: int) -> int:
    """`waiting` is the exit code if the cycle is left waiting for work."""
    state, report = driving.drive(project, request, to_stderr=True, quiet=not request.answer)
    active = next((active for active in state.active_tasks.values() if active.question), None)
    if active:
        report = replace(report, exit_code=waiting)
    if active and not as_json:
        from treadle.notebook import memory

        notes = "" if request.answer else memory.recall(project.root, active.task)
        Screen(sys.stdout).show(*next_lines(state, active, notes))
    else:
        show_report(report, "json" if as_json else "text")
    return report.exit_code or 0
