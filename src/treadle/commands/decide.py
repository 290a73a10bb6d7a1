"""`retry` and `skip` record a person's decision about a task.

A decision holds for later runs, and also reaches a run that is at work now.
"""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from treadle import settings
from treadle.core.errors import TreadleError
from treadle.core.events import Decided, StoredOutcome
from treadle.core.policy import Policy
from treadle.core.profiles import PROFILES, RUN
from treadle.core.records import TaskReport
from treadle.ports import Source
from treadle.runs import decisions, liveness
from treadle.store.journal import Run
from treadle.store.project import Project
from treadle.wiring.backlog import require_task, starting_state
from treadle.wiring.sources import source_for


class Decisions:
    def __init__(
        self, project: Project, source: str | None = None, shown: Run | None = None
    ) -> None:
        """The tasks are those of `source`, else of the `shown` run, else of the latest run."""
        self._project = project
        policy = _policy(project, source, shown)
        # Later runs of a single task have the same source name, but are about other work.
        self._only_run = shown if policy.single_task else None
        self._journal = project.writable_journal()
        self._source = self._open_source(policy)
        backlog = self._source.read()
        self._run = self._latest_run()
        decisions.require_local(project, self._run)
        self._seen = self._journal.stored_outcomes(project.tree, self._source.name)
        # Every task can be decided on, whichever ones the run has selected.
        unselective = replace(policy, only=(), labels=(), single_task=False)
        self._state = starting_state(project, self._source.name, backlog, unselective)
        self._run_state = self._journal.replay(self._run.id) if self._run else None
        self._older_run = shown if shown and self._run and shown.id != self._run.id else None

    def _open_source(self, policy: Policy) -> Source:
        """A tracker holds back an outsider's issue unless it is selected, as a failed one was."""
        source = source_for(self._project.root, policy)
        if source.local:
            return source
        outcomes = self._journal.stored_outcomes(self._project.tree, source.name).values()
        tried = [each.record.id for each in outcomes if each.record.outcome != "completed"]
        return source_for(self._project.root, replace(policy, only=(*policy.only, *tried)))

    def _latest_run(self) -> Run | None:
        runs = (run for run in self._project.runs() if run.source == self._source.name)
        return self._only_run or next(runs, None)

    def failed_or_blocked(self) -> list[str]:
        """Return the tasks that `retry --all` reopens."""
        return [
            name
            for name, record in self._state.records.items()
            if record.outcome in ("failed", "blocked") and self._state.tasks[name].status == "open"
        ]

    def retry(self, names: Sequence[str], *, keep: bool) -> list[TaskReport]:
        """Reopen the tasks. With `keep`, each starts from its shelf if it has one."""
        reopened = []
        for name in names:
            last, task = self._last_record(name), self._state.tasks[name]
            if task.status != "open":
                raise TreadleError(
                    f"{task.location}: the backlog marks {name} as {task.status}",
                    "Reopen the task in the backlog first.",
                )
            if keep and last.shelf:
                reopened.append(
                    replace(last, outcome="pending", reason=None, commit=None, attempts=0)
                )
            elif keep and len(names) == 1:
                raise TreadleError(f"{name} has no shelf", f"Run: treadle retry {name}")
            else:
                reopened.append(TaskReport(name, last.title))
        self._record(reopened)
        return reopened

    def skip(self, names: Sequence[str], *, done: bool) -> list[TaskReport]:
        """Skip the tasks. With `done`, they count as completed."""
        records = []
        for name in names:
            last = replace(self._last_record(name), commit=None)
            if done:
                records.append(replace(last, outcome="completed", reason="counted as done by hand"))
            elif last.outcome == "completed":
                raise TreadleError(f"{name} is already done", f"To redo it: treadle retry {name}")
            else:
                records.append(replace(last, outcome="skipped", reason="skipped by hand"))
        self._record(records)
        return records

    def _last_record(self, name: str) -> TaskReport:
        """Return what is known of a task, or raise an error if it cannot be decided on now."""
        require_task(self._state, name, "For another backlog, pass --source.")
        task = self._state.tasks[name]
        if task.children:
            raise TreadleError(f"{name} is a parent", f"Name its tasks: {' '.join(task.children)}")
        if self._run and self._run_state and name in self._run_state.active_tasks:
            profile = PROFILES[self._run.kind]
            if profile.work_by_hand:
                raise TreadleError(f"{name}'s cycle is open", profile.own_controls)
            if liveness.is_alive(self._project, self._run):
                raise decisions.being_worked(name)
        return self._state.records.get(name) or TaskReport(name, task.title)

    def _record(self, records: list[TaskReport]) -> None:
        outcomes = []
        for record in records:
            task = self._state.tasks[record.id]
            if task.started and self._run_state and self._run_state.policy.mark_started:
                self._source.mark(task.id, "done" if record.outcome == "completed" else "open")
            outcomes.append(StoredOutcome(record, task.key, task.fingerprint))
        decisions.record(
            self._project, self._source.name, outcomes, seen=self._seen, latest_run=self._latest_run
        )
        if self._older_run:  # The dashboard's page of that run is to show the decision too.
            state = self._journal.replay(self._older_run.id)
            for outcome in outcomes:
                event = Decided(outcome.record.id, outcome)
                self._journal.record(self._older_run, state, event, time.time())


def _policy(project: Project, source: str | None, shown: Run | None) -> Policy:
    """Return the policy of the run that is meant, or else the one that a new run would have."""
    runs = [shown] if shown else project.runs()
    if runs and source is None:
        return project.journal.replay(runs[0].id).policy
    policy = Policy(**settings.merge(project, RUN, {"source": source} if source else {}))
    if not policy.source:
        raise TreadleError(f"no run has been made in {project.root}", "Name one with --source.")
    return policy
