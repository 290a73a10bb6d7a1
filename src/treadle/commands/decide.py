"""A person's decisions about tasks."""

import time
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import Decided, StoredOutcome
from treadle.core.policy import Policy
from treadle.core.records import TaskReport
from treadle.core.state import State
from treadle.store.journal import Run
from treadle.store.project import Project
from treadle.wiring.backlog import require_task, source_for, survey


def record_decisions(
    project: Project,
    source: str,
    decisions: Sequence[StoredOutcome],
    *,
    seen: Mapping[str, StoredOutcome],
    latest_run: Callable[[], Run | None],
) -> None:
    """Store `decisions` for later runs, and pass them to a run that is starting or at work.

    `seen` is what the journal remembered before the caller looked at the tasks. A decision on a
    task that has been picked or settled since then is refused, so none is accepted and ignored.
    """
    journal, run = project.writable_journal(), latest_run()
    state = journal.replay(run.id) if run else None
    current = journal.stored_outcomes(project.tree, source)
    for decision in decisions:
        if current.get(decision.key) != seen.get(decision.key):
            raise TreadleError(
                f"the outcome of {decision.record.id} changed a moment ago",
                "Look at it again, and repeat the command if you still want to.",
            )
    _pass_on(project, source, decisions, run, state)
    # A run that was opened meanwhile may have read the journal before they were stored.
    newest = latest_run()
    if newest and (run is None or (newest.id, newest.opened) != (run.id, run.opened)):
        _pass_on(project, source, decisions, newest, journal.replay(newest.id))


def _pass_on(
    project: Project,
    source: str,
    decisions: Sequence[StoredOutcome],
    run: Run | None,
    state: State | None,
) -> None:
    journal = project.writable_journal()
    _require_reachable(project, run)
    # A submitter counts the run's events as it starts, so no other process may add one then.
    submitting = run and project.is_remote(run) and project.home.run_lock(run.id).is_held()
    if run is None or state is None or submitting:
        journal.remember(project.tree, source, *decisions)
        return
    for decision in decisions:
        name = decision.record.id
        # One transaction records the event and stores the decision, unless the task is in flight.
        journal.record(run, state, Decided(name, decision), time.time())
        if name in state.active_tasks:
            if project.home.run_lock(run.id).is_held():
                raise _being_worked(name)
            journal.remember(project.tree, source, decision)


def _require_reachable(project: Project, run: Run | None) -> None:
    if run and project.is_remote(run) and project.is_alive(run):
        raise TreadleError(f"run {run.id} is at work on Temporal", "Stop it first, or wait.")


def _being_worked(name: str) -> TreadleError:
    return TreadleError(f"{name} is being worked now", "Wait for it, or stop the run first.")


class Decisions:
    """`retry` and `skip`. They hold for later runs, and reach one that is running now."""

    def __init__(
        self, project: Project, spec: str | None, configured: str | None, shown: Run | None = None
    ) -> None:
        """`shown` is the run that the person has before them, if it may not be the latest."""
        self._project = project
        runs = project.runs()
        tasks = None
        self._only_run: Run | None = None
        if spec is None and runs:
            last = project.journal.replay((shown or runs[0]).id).policy
            spec, tasks = last.source, last.tasks
            if shown and last.single_task:  # Later runs of that name are about other work.
                self._only_run = shown
        if not (spec := spec or configured):
            raise TreadleError(f"no run has been made in {project.root}", "Name one with --source.")
        self.source = source_for(project, policy := Policy(source=spec, tasks=tasks))
        found = self.source.read()
        self._journal = project.writable_journal()
        self._run = self._latest_run()
        _require_reachable(project, self._run)
        self._seen = self._journal.stored_outcomes(project.tree, self.source.name)
        self._state = survey(project, self.source.name, found, policy)
        self._latest = self._journal.replay(self._run.id) if self._run else None
        self._older = shown if shown and self._run and shown.id != self._run.id else None

    def _latest_run(self) -> Run | None:
        runs = (run for run in self._project.runs() if run.source == self.source.name)
        return self._only_run or next(runs, None)

    def unfinished(self) -> list[str]:
        """The tasks that `retry --all` reopens."""
        return [
            name
            for name, record in self._state.records.items()
            if record.outcome in ("failed", "blocked") and self._state.tasks[name].status == "open"
        ]

    def retry(self, names: Sequence[str], *, keep: bool) -> list[TaskReport]:
        reopened = []
        for name in names:
            last = self._last(name)
            if (task := self._state.tasks[name]).status != "open":
                raise TreadleError(
                    f"{task.location}: the backlog marks {name} as {task.status}",
                    "Open it there first.",
                )
            if keep and not last.shelf and len(names) == 1:
                raise TreadleError(f"{name} has no shelf", f"Run: treadle retry {name}")
            kept = replace(last, outcome="pending", reason=None, commit=None, attempts=0)
            reopened.append(kept if keep and last.shelf else TaskReport(name, last.title))
        return self._decide(reopened)

    def skip(self, names: Sequence[str], *, done: bool) -> list[TaskReport]:
        outcome, why = (
            ("completed", "counted as done by hand") if done else ("skipped", "skipped by hand")
        )
        skipped = []
        for name in names:
            last = self._last(name)
            if last.outcome == "completed" and not done:
                raise TreadleError(f"{name} is already done", f"To redo it: treadle retry {name}")
            skipped.append(replace(last, outcome=outcome, reason=why, commit=None))
        return self._decide(skipped)

    def _last(self, name: str) -> TaskReport:
        require_task(self._state, name, " For another backlog, pass --source.")
        task = self._state.tasks[name]
        if task.children:
            raise TreadleError(f"{name} is a parent", f"Name its tasks: {' '.join(task.children)}")
        flying = self._latest and name in self._latest.active_tasks
        if self._run and flying and self._run.kind == "grade":
            raise TreadleError(f"{name}'s cycle is open", "To close it: treadle grade abandon")
        if self._run and flying and self._project.is_alive(self._run):
            raise _being_worked(name)
        return self._state.records.get(name) or TaskReport(name, task.title)

    def _decide(self, records: list[TaskReport]) -> list[TaskReport]:
        decisions = []
        for record in records:
            task = self._state.tasks[record.id]
            if task.started and self._latest and self._latest.policy.mark_started:
                self.source.mark(task.id, "done" if record.outcome == "completed" else "open")
            decisions.append(StoredOutcome(record, task.key, task.fingerprint))
        project, source = self._project, self.source.name
        older = self._journal.replay(self._older.id) if self._older else None
        record_decisions(project, source, decisions, seen=self._seen, latest_run=self._latest_run)
        if self._older and older:
            for decision in decisions:
                event = Decided(decision.record.id, decision)
                self._journal.record(self._older, older, event, time.time())
        return records
