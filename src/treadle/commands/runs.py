"""Listing, following, stopping and pruning a repository's runs."""

import shutil
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from treadle.compat import skill_loop as sessions
from treadle.core.errors import Interrupted, TreadleError
from treadle.core.fold import apply
from treadle.core.jobs import PREFIX
from treadle.core.records import RunReport, RunSummary
from treadle.core.report import timed_wait
from treadle.core.request import Request
from treadle.core.state import State
from treadle.core.text import valid
from treadle.store import activity as beacon
from treadle.store.journal import Journal, Run
from treadle.store.project import Project

if TYPE_CHECKING:
    from treadle.ports import Observer

POLL_SECONDS = 0.1


def summary(run: Run, report: RunReport) -> RunSummary:
    work = [task for task in report.tasks if task.outcome not in ("held", "skipped")]
    return RunSummary(
        run_id=run.id,
        kind=run.kind,
        source=run.source,
        status=report.status,
        reason=report.reason,
        started_at=report.started_at,
        resumes_at=report.resumes_at,
        completed=sum(task.outcome == "completed" for task in work),
        total=len(work),
        cost_usd=report.cost_usd,
        cost_estimated=report.cost_estimated,
        cost_incomplete=report.cost_incomplete,
    )


def follow(project: Project, run: Run, observer: "Observer") -> None:
    """Tell `observer` what the run has done, and then what it does, until it is over."""
    journal, state = Journal(project.home.journal, create=False), State(run.id)
    shown: dict[str, str] = {}
    waiting = None
    while True:
        alive = project.home.run_lock(run.id).is_held() or _is_at_work(project, run)
        for event, at in journal.unseen(run.id):
            apply(state, event, at)
            observer.event(state, event)
        if not alive:
            return
        for name, action in beacon.read(project.home.activity(run.id)).items():
            if name in state.active_tasks and shown.get(name) != action:
                observer.activity(name, action)
                shown[name] = action
        if (wait := timed_wait(state, time.time())) and wait != waiting:
            observer.waiting(state, waiting := wait)
        time.sleep(POLL_SECONDS * (5 if project.is_remote(run) else 1))


def _is_at_work(project: Project, run: Run) -> bool:
    """Unlike `Project.is_alive`, this raises if the run is stuck on Temporal."""
    if not (run.unsettled and project.is_remote(run)):
        return project.is_alive(run)
    try:
        from treadle.engines.temporal import mirror

        return mirror.is_alive(project, run)
    except Interrupted:
        raise
    except TreadleError:  # The server may come back.
        return True


def progress(project: Project, run: Run, *, follow: bool, last: int | None) -> Iterator[str]:
    """The run's plain lines so far and, with `follow`, as they come."""
    path = project.home.progress_log(run.id)
    if not path.exists():
        raise TreadleError(f"run {run.id} kept no progress log", f"See {path.parent}")
    with path.open(encoding="utf-8", errors="replace") as log:
        if last:
            yield from deque(log, last)
        quiet = 0
        while quiet < 3:  # The report is written a moment after the run lets go.
            while chunk := log.read(1 << 16):
                yield chunk
            if not follow:
                return
            quiet = 0 if project.home.run_lock(run.id).is_held() else quiet + 1
            time.sleep(POLL_SECONDS)
        yield log.read()


def stop(project: Project, run: Run) -> bool:
    """End the run and all its processes. Returns False if there was nothing to end."""
    from treadle.engines.local.session import clear_up

    project = project.of(run)
    if run.kind == "job":
        project.home.run_folder(run.id).mkdir(parents=True, exist_ok=True, mode=0o700)
        project.home.stop_request(run.id).touch()
    was_alive = project.interrupt(run)
    if project.is_remote(run):
        from treadle.engines.temporal import mirror

        return mirror.stop(project, run) or was_alive
    if not project.find_run(run.id).unsettled:
        return was_alive
    clear_up(project, run)
    sessions.settle(project, project.find_run(run.id))
    return True


def resumption(project: Project, run: Run, answer: str | None = None) -> Request:
    """The request that goes on with `run`, under the options that it last had."""
    state = project.journal.replay(run.id)
    status = project.report(run, state).status
    if status == "running":
        raise TreadleError(f"run {run.id} is running", f"Watch it: treadle runs attach {run.id}")
    if status in ("done", "incomplete"):
        raise TreadleError(f"run {run.id} has ended as {status}", "Start a new one instead.")
    if run.kind == "job":
        from treadle.commands.jobs import control, saved

        return control.request(project, saved.find(project, run.source.removeprefix(PREFIX)))[1]
    if run.kind == "grade":
        raise TreadleError(f"run {run.id} is a grade cycle", "Go on with: treadle grade submit")
    asking = any(each.question and not each.question.choices for each in state.unanswered())
    if answer is not None and not asking:
        raise TreadleError(f"run {run.id} waits for no answer", "Leave out --prompt.")
    from treadle.commands import flow as flows
    from treadle.runs import schedule as repeating

    now = time.time()
    due = None if state.active_tasks else repeating.next_tick(state.policy, now) or state.scheduled
    answer = valid(answer or "") if asking else None
    request = Request(run.kind, state.policy, state.flow, run.id, due, answer)
    return flows.reloaded(project, request)


def prune(project: Project, *, every: bool, dry_run: bool) -> Iterator[RunSummary]:
    """Remove ended runs with their logs; with `every`, paused and crashed ones too."""
    for run in project.runs():
        report = project.report(run)
        if report.status == "running" or (report.status in ("paused", "crashed") and not every):
            continue
        if not dry_run:
            if run.unsettled:
                stop(project, run)  # Or its half-done work would pass for the user's.
            project.writable_journal().forget(run.id)
            shutil.rmtree(project.home.run_folder(run.id), ignore_errors=True)
            sessions.remove(project, run)
        yield summary(run, report)
