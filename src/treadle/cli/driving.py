"""What every command that starts a run shares: here or in the background, and what is shown."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Literal

import click

from treadle import settings
from treadle.commands import runs, tick
from treadle.compat import skill_loop as sessions
from treadle.core.errors import TreadleError
from treadle.core.records import RunReport
from treadle.core.request import Request
from treadle.core.state import State
from treadle.core.text import inert
from treadle.engines.local import session as running
from treadle.ports import Observer
from treadle.runs import detach as background
from treadle.runs import schedule as repeating
from treadle.store.project import Project
from treadle.system.awake import kept_awake
from treadle.views import show_report, watch
from treadle.views.progress_log import MultiObserver, ProgressLog
from treadle.views.words import local_time

Mode = Literal["foreground", "detach", "attach", "tmux"]
_MODES = {
    "foreground": "Run in this terminal.",
    "detach": "Run in the background, and print run_id=<id>.",
    "attach": "Run in the background and watch; leaving does not stop it.",
    "tmux": "Run in a detached tmux session.",
}


def modes(command: Any) -> Any:
    for name, meaning in reversed(_MODES.items()):
        command = click.option(f"--{name}", "mode", flag_value=name, help=meaning)(command)
    return command


def _onlookers(project: Project, request: Request) -> list[Observer]:
    found: list[Observer] = [sessions.Recorder(project)] if request.kind == sessions.KIND else []
    return found


def drive(
    project: Project,
    request: Request,
    *,
    to_stderr: bool = False,
    quiet: bool = False,
    also: Sequence[Observer] = (),
) -> tuple[State, RunReport]:
    """One stint of a run, in this process."""
    request = settings.with_home_warning(project, request)
    progress_log = ProgressLog(project.home.progress_log)
    try:
        shown = watch(to_stderr=to_stderr, ticking=request.kind == "tick")
        with kept_awake(), nullcontext(Observer()) if quiet else shown as view:
            if request.policy.notify:
                from treadle.runs.notify import Notifier

                also = [*also, Notifier(request.policy.notify, view, project.secrets)]
            state = running.run(
                project,
                request,
                MultiObserver([view, progress_log, *_onlookers(project, request), *also]),
            )
    except TreadleError as error:
        progress_log.close(str(error))
        raise
    report = project.report_of(state, alive=False)
    progress_log.close(report)
    return state, tick.report(state, report) if request.kind == "tick" else report


def stay(project: Project, request: Request, observer: Observer, *, as_json: bool = False) -> int:
    """Every stint of a run that starts again by itself, with the waits between them."""
    if request.due and not request.run_id:
        request = settings.with_home_warning(project, request)
        for note in request.notes:
            observer.notice(f"warning: {note}")
            click.echo(f"warning: {inert(note)}", err=True)
        request = repeating.enrol(project, request)
    while True:
        if request.due:
            click.echo(f"Run {request.run_id} is due at {local_time(request.due)}.", err=True)
            watchers = MultiObserver([observer, *_onlookers(project, request)])
            if stopped := repeating.wait(project, request.run_id, request.due, watchers):
                return 128 + stopped
        try:
            if request.due and request.flow.script:
                from treadle.commands.flow import reloaded

                request = reloaded(project, request)
            state, report = drive(project, request, to_stderr=as_json, also=[observer])
        except TreadleError as error:
            due = repeating.next_tick(request.policy, time.time())
            if request.due and due and error.exit_code < 128:  # The tree may only be busy.
                click.echo(told := f"This start is passed over: {inert(str(error))}", err=True)
                with project.home.progress_log(request.run_id).open("a", encoding="utf-8") as log:
                    log.write(f"{told}\n")
                if request.kind == sessions.KIND:
                    sessions.passed_over(project, request.run_id, str(error))
                request = repeating.again(request, request.run_id, due)
                continue
            if request.due:
                repeating.schedule(project, request.run_id, None, f"its start failed: {error}")
            raise
        show_report(report, "json" if as_json else "text")
        if not (due := repeating.next_due(state, time.time())):
            return report.exit_code or 0
        request = repeating.again(request, state.run_id, due)


def start(project: Project, request: Request, mode: Mode, as_json: bool) -> int:
    """Returns the exit code."""
    if mode != "foreground":
        return _hand_over(project, request, mode, as_json)
    if request.policy.schedule:
        return stay(project, request, Observer(), as_json=as_json)
    if request.due:  # Nobody should have to sit through the wait.
        return _hand_over(project, request, "detach", as_json)
    state, report = drive(project, request, to_stderr=as_json)
    if due := repeating.next_due(state, time.time()):
        background.launch(project, repeating.again(request, state.run_id, due))
        from treadle.views.tick import scheduled

        click.echo(scheduled(request.policy.repeat_after), err=as_json)
        click.echo(f"To call it off: treadle runs stop {state.run_id}", err=True)
    if as_json or request.kind != "tick":
        show_report(report, "json" if as_json else "text")
    else:
        paused = [f"paused: {report.reason}"] if report.status == "paused" else []
        for line in (*(f"note: {gap}" for gap in report.gaps), *paused):
            click.echo(inert(line), err=True)
    return report.exit_code or 0


def _hand_over(project: Project, request: Request, mode: Mode, as_json: bool) -> int:
    answer = background.launch(project, request, tmux=mode == "tmux")
    for notice in answer.notices:
        click.echo(notice, err=True)
    click.echo(f"run_id={answer.run_id}", err=as_json)
    if mode == "attach":
        return attach(project, answer.run_id, as_json)
    if as_json:
        show_report(project.report(project.find_run(answer.run_id)), "json")
    how = "tmux attach -t treadle-" if mode == "tmux" else "treadle runs attach "
    click.echo(f"Started in the background. To watch: {how}{answer.run_id}", err=True)
    return 0


def attach(project: Project, run_id: str | None, as_json: bool) -> int:
    run = project.find_run(run_id)
    try:
        with watch(to_stderr=as_json) as view:
            view.notice("Ctrl-C leaves this view; the run goes on.")
            runs.follow(project, run, view)
    except KeyboardInterrupt:
        click.echo(f"\nStill running. To end it: treadle runs stop {run.id}", err=True)
        return 0
    report = project.report(project.find_run(run.id))
    show_report(report, "json" if as_json else "text")
    return 3 if report.exit_code is None else report.exit_code
