"""This module reads all that the dashboard shows, and caches it, since pages are polled often.

A `Reader` holds SQLite connections, so only the thread that made it may call it. What it returns
is never changed afterwards, so other threads may read that.
"""

import time
from pathlib import Path

from msgspec.structs import replace

from treadle.core.jobs import Job
from treadle.core.model import Task
from treadle.core.profiles import PROFILES
from treadle.core.records import TaskReport
from treadle.core.report import task_reports
from treadle.core.state import State
from treadle.core.step_kinds import STEP_KINDS
from treadle.core.text import one_line
from treadle.monitor import jobs, pages
from treadle.monitor.diffs import Change
from treadle.monitor.liveness_cache import LivenessCache
from treadle.monitor.logs import LogFile
from treadle.monitor.records import JobPage, Missing, Overview, RunCard, RunPage, TaskPage
from treadle.monitor.timeline import Timeline
from treadle.steps.names import log_name
from treadle.store.journal import Journal, Run
from treadle.store.project import Project

KEPT_SECONDS = 30.0
"""A timeline is closed when it has not been used for this long."""
MOST_TIMELINES = 32


def find_run(runs: list[Run], run_id: str) -> Run:
    for run in runs:
        if run.id == run_id:
            return run
    raise Missing(f'there is no run "{one_line(run_id, 80)}"', "It may have been pruned.")


def find_job(saved: list[Job], name: str) -> Job:
    """Return the job whose id is `name`, or else the job with that name."""
    matches = [job for job in saved if job.id == name] or [job for job in saved if job.name == name]
    if not matches:
        raise Missing(f'there is no job "{one_line(name, 80)}"', "It may have been deleted.")
    return matches[0]


class Reader:
    def __init__(self, cwd: Path) -> None:
        self._project = Project(cwd)
        self._liveness = LivenessCache(self._project)
        # The project's connection copies in the events of remote runs, and `data_version` does not
        # notice a connection's own writes. So the reader has a connection of its own.
        self._journal = Journal(self._project.home.journal)
        self._data_version = -1
        self._runs: list[Run] = []
        self._jobs: list[Job] = []
        self._timelines: dict[str, Timeline] = {}
        # Each cached record is paired with a stamp, which changes when the record is out of date.
        # A run whose timeline has been closed keeps only its card.
        self._cards: dict[str, tuple[object, RunCard]] = {}
        self._run_pages: dict[str, tuple[object, RunPage]] = {}
        self._job_pages: dict[str, tuple[object, JobPage]] = {}

    def _refresh(self) -> None:
        """Read the lists of runs and jobs if the journal has changed, and close idle timelines."""
        data_version = self._journal.data_version()
        if data_version != self._data_version:
            self._runs, self._jobs = self._journal.runs(None), self._journal.jobs()
            self._data_version = data_version
        by_last_use = sorted(self._timelines.values(), key=lambda timeline: timeline.used_at)
        for rank, timeline in enumerate(reversed(by_last_use)):
            is_surplus = rank >= MOST_TIMELINES and not timeline.alive
            if is_surplus or time.monotonic() - timeline.used_at > KEPT_SECONDS:
                self._close_timeline(timeline.run.id)

    def _close_timeline(self, run_id: str) -> None:
        self._timelines.pop(run_id).close()
        self._run_pages.pop(run_id, None)

    def _timeline(self, run: Run) -> Timeline:
        if run.id not in self._timelines:
            self._timelines[run.id] = Timeline(self._project, run, self._liveness)
        try:
            self._timelines[run.id].refresh(run)
        except Exception:
            self._close_timeline(run.id)  # The timeline has read an event that its state lacks.
            raise
        return self._timelines[run.id]

    def _stamp(self, run: Run) -> tuple[Run, bool, int]:
        """Return a value that changes with all that is shown of the run, except agents' actions."""
        return run, self._liveness.check(run).alive, self._journal.last_event(run.id)

    def overview(self, limit: int) -> Overview:
        """Return the jobs, and the runs of this repository followed by those of all others.

        Each of the two groups has its newest `limit` runs, and any older run that is still alive.
        """
        self._refresh()
        here = self._project.tree
        listed = [run for run in self._runs if not PROFILES[run.kind].machine_wide]
        runs_here = [run for run in listed if run.tree == here]
        runs_elsewhere = [run for run in listed if run.tree != here]
        shown = [
            run
            for group in (runs_here, runs_elsewhere)
            for rank, run in enumerate(group)
            if rank < limit or (run.unsettled and self._liveness.check(run).alive)
        ]
        job_cards = tuple(pages.job_card(self._job_page(job)) for job in self._jobs)
        return Overview(here, job_cards, tuple(map(self._card, shown)), len(listed) - len(shown))

    def _card(self, run: Run) -> RunCard:
        stamp = self._stamp(run)
        cached_stamp, card = self._cards.get(run.id, (None, None))
        if card is None or cached_stamp != stamp or card.status == "running":
            was_open = run.id in self._timelines
            card = pages.run_card(self._run_page(run))
            self._cards[run.id] = (stamp, card)
            if not was_open and card.status != "running":
                self._close_timeline(run.id)
        return card

    def run(self, run_id: str) -> RunPage:
        self._refresh()
        return self._run_page(find_run(self._runs, run_id))

    def _run_page(self, run: Run) -> RunPage:
        timeline = self._timeline(run)
        stamp = (run, timeline.alive, timeline.revision)
        cached_stamp, page = self._run_pages.get(run.id, (None, None))
        if page is None or cached_stamp != stamp:
            page = pages.run_page(timeline)
            self._run_pages[run.id] = (stamp, page)
        return replace(page, workers=pages.workers(self._project.home, timeline))

    def job(self, name: str) -> JobPage:
        self._refresh()
        return self._job_page(find_job(self._jobs, name))

    def _job_page(self, job: Job) -> JobPage:
        run = jobs.latest_of(self._runs, job)
        # A skip in a job without a run records no event, so any write to the journal counts.
        stamp = (job, self._stamp(run) if run else self._data_version)
        cached_stamp, page = self._job_pages.get(job.id, (None, None))
        if page and cached_stamp == stamp and page.status != "running":
            return page
        timeline = self._timeline(run) if run else None
        state, alive = (timeline.state, timeline.alive) if timeline else (State(""), False)
        if page is None or cached_stamp != stamp or not alive:
            report = jobs.report_of(self._project, job, state, alive)
            page = pages.job_page(report, self._data_version)
            self._job_pages[job.id] = (stamp, page)
        return (
            replace(page, workers=pages.workers(self._project.home, timeline)) if timeline else page
        )

    def _record(self, run_id: str, name: str) -> tuple[Timeline, TaskReport]:
        """Return the run's timeline, and its report of the task `name`."""
        self._refresh()
        timeline = self._timeline(find_run(self._runs, run_id))
        for record in task_reports(timeline.state):
            if record.id == name:
                cut_short = record.outcome == "running" and (
                    timeline.state.closed or not timeline.alive
                )
                return timeline, replace(record, outcome="pending" if cut_short else record.outcome)
        raise Missing(f'run {run_id} has no task "{one_line(name, 80)}"')

    def task(self, run_id: str, name: str) -> TaskPage:
        timeline, record = self._record(run_id, name)
        task = timeline.state.tasks.get(name) or Task(name, record.title)
        return self._task_page(task, record, timeline, pages.task_actions(timeline, record))

    def item(self, job_name: str, name: str) -> TaskPage:
        """Return the page of a job's item, which has the same form as a task's."""
        page, job = self.job(job_name), find_job(self._jobs, job_name)
        item = next((item for item in page.items if item.id == name), None)
        if item is None:
            raise Missing(f'the job "{job.name}" has no item "{one_line(name, 80)}"')
        run = jobs.latest_of(self._runs, job)
        timeline = self._timeline(run) if run else None
        if timeline and name in timeline.histories:
            _, record = self._record(timeline.run.id, name)
        else:
            stored = jobs.stored_records(self._project, job)
            record = stored.get(name) or TaskReport(name, item.text)
        actions = pages.item_actions(page, item, timeline)
        return self._task_page(Task(name, item.text), record, timeline, actions)

    def _task_page(
        self, task: Task, record: TaskReport, timeline: Timeline | None, actions: tuple[str, ...]
    ) -> TaskPage:
        if record.log and not (timeline and task.id in timeline.histories):
            # An earlier run worked the task, and only the folder of the log says which.
            earlier = [run for run in self._runs if run.id == Path(record.log).parent.name]
            timeline = self._timeline(earlier[0]) if earlier else timeline
        return TaskPage(
            report=record,
            body=task.body,
            acceptance=task.acceptance,
            location=task.location,
            run_id=timeline.run.id if timeline else None,
            attempts=timeline.attempts(task.id) if timeline else (),
            actions=actions,
        )

    def log_file(self, run_id: str, name: str, number: int) -> LogFile:
        """Return the log of a step. Its path comes from the journal, never from the request."""
        timeline = self._record(run_id, name)[0]
        for attempt in timeline.attempts(name):
            for step in attempt.steps:
                if step.number == number:
                    file = log_name(name, attempt.number, step.step)
                    path = self._project.home.run_folder(timeline.run.id) / file
                    kind = STEP_KINDS.get(step.step)
                    is_gate = kind is not None and kind.runs_gates
                    return LogFile(path, step.signal is None, events=not is_gate)
        raise Missing(f'task "{one_line(name, 80)}" has no step {number}')

    def change(self, run_id: str, name: str) -> Change:
        """Return where `diffs.read` can find the task's change."""
        timeline, record = self._record(run_id, name)
        history = timeline.histories.get(name)
        trees = history.trees if history else None
        shelf = None if name in timeline.state.active_tasks else record.shelf
        managed = timeline.state.policy.managed
        return Change(Path(timeline.run.tree), managed, record.commit, shelf, trees)
