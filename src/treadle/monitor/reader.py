"""This module reads all that the dashboard shows, and caches it, since pages are polled often.

A `Reader` holds SQLite connections, so only the thread that made it may call it. What it returns
is never changed afterwards, so other threads may read that.
"""

from pathlib import Path

from msgspec.structs import replace

from treadle.core.events import Guidance
from treadle.core.jobs import Job
from treadle.core.model import Task
from treadle.core.profiles import PROFILES
from treadle.core.records import TaskReport
from treadle.core.state import State
from treadle.core.text import one_line
from treadle.monitor import jobs, offered, pages, task_pages
from treadle.monitor.diffs import Change
from treadle.monitor.logs import LogFile
from treadle.monitor.records import JobPage, Missing, Overview, RunCard, RunPage, TaskPage
from treadle.monitor.run_cache import RunCache
from treadle.monitor.run_tasks import RunTasks
from treadle.monitor.task_pages import TaskOfRun
from treadle.monitor.timeline import Timeline
from treadle.store.journal import Journal, Run
from treadle.store.project import Project


def find_job(saved: list[Job], name: str) -> Job:
    """Return the job whose id is `name`, or else the job with that name."""
    matches = [job for job in saved if job.id == name] or [job for job in saved if job.name == name]
    if not matches:
        raise Missing(f'there is no job "{one_line(name, 80)}"', "It may have been deleted.")
    return matches[0]


class Reader:
    def __init__(self, cwd: Path) -> None:
        self._project = Project(cwd)
        # The project's connection copies in the events of remote runs, and `data_version` does not
        # notice a connection's own writes. So the reader has a connection of its own.
        self._journal = Journal(self._project.home.journal)
        self._data_version = -1
        self._cache = RunCache(self._project)
        self._jobs: list[Job] = []
        # Each cached record is paired with a stamp, which changes when the record is out of date.
        # A run whose timeline has been closed keeps only its card.
        self._cards: dict[str, tuple[object, RunCard]] = {}
        self._run_pages: dict[str, tuple[object, RunTasks, RunPage]] = {}
        self._job_pages: dict[str, tuple[object, JobPage]] = {}

    def _refresh(self) -> None:
        """Read the lists of runs and jobs if the journal has changed, and drop what is unused."""
        data_version = self._journal.data_version()
        if data_version != self._data_version:
            self._cache.update(self._journal.runs(None))
            self._jobs, self._data_version = self._journal.jobs(), data_version
            for run_id in self._cards.keys() - {run.id for run in self._cache.runs}:
                del self._cards[run_id]
            for job_id in self._job_pages.keys() - {job.id for job in self._jobs}:
                del self._job_pages[job_id]
        self._cache.close_idle()
        for run_id in [name for name in self._run_pages if not self._cache.is_open(name)]:
            del self._run_pages[run_id]

    def _stamp(self, run: Run) -> tuple[Run, bool, int]:
        """Return a value that changes with all that is shown of the run, except agents' actions."""
        return run, self._cache.liveness.check(run).alive, self._journal.last_event(run.id)

    def overview(self, limit: int) -> Overview:
        """Return the jobs, and the runs of this repository followed by those of all others.

        Each of the two groups has its newest `limit` runs, and any older run that is still alive.
        """
        self._refresh()
        here = self._project.tree
        listed = [run for run in self._cache.runs if not PROFILES[run.kind].machine_wide]
        runs_here = [run for run in listed if run.tree == here]
        runs_elsewhere = [run for run in listed if run.tree != here]
        shown = [
            run
            for group in (runs_here, runs_elsewhere)
            for rank, run in enumerate(group)
            if rank < limit or (run.unsettled and self._cache.liveness.check(run).alive)
        ]
        job_cards = tuple(pages.job_card(self._job_page(job)) for job in self._jobs)
        return Overview(here, job_cards, tuple(map(self._card, shown)), len(listed) - len(shown))

    def _card(self, run: Run) -> RunCard:
        """A card does not follow a later run's progress, as that would keep old timelines open."""
        stamp = self._stamp(run)
        cached_stamp, card = self._cards.get(run.id, (None, None))
        if card is None or cached_stamp != stamp or card.status == "running":
            was_open = self._cache.is_open(run.id)
            card = pages.run_card(self._tasks_and_page(self._cache.timeline(run), None)[1])
            self._cards[run.id] = (stamp, card)
            if not was_open and card.status != "running":
                self._cache.close(run.id)
        later = self._cache.later_run(run)
        return pages.superseded(card, later.id) if later else card

    def run(self, run_id: str) -> RunPage:
        tasks, page = self._shown_run(run_id)
        later = self._cache.later_run(tasks.timeline.run)
        guidance = self._guidance(tasks.timeline)
        return replace(page, later_run_id=later.id if later else None, guidance=guidance)

    def _guidance(self, timeline: Timeline) -> tuple[Guidance, ...] | None:
        run, state = timeline.run, timeline.state
        if PROFILES[run.kind].own_controls:
            return None
        return tuple(
            self._project.secrets.masked(each)
            for each in self._journal.guidance(run.tree, run.source)
            # All single tasks share one source, and with it their guidance.
            if not state.policy.single_task or each.task is None or each.task in state.tasks
        )

    def _shown_run(self, run_id: str) -> tuple[RunTasks, RunPage]:
        self._refresh()
        timeline = self._cache.timeline(self._cache.find(run_id))
        return self._tasks_and_page(timeline, self._cache.successor(timeline))

    def _tasks_and_page(
        self, timeline: Timeline, successor: Timeline | None
    ) -> tuple[RunTasks, RunPage]:
        read = filter(None, (timeline, successor))
        stamp = [(each, each.run, each.alive, each.revision) for each in read]
        cached = self._run_pages.get(timeline.run.id)
        if cached is None or cached[0] != stamp:
            tasks = RunTasks(self._project, timeline, successor)
            cached = self._run_pages[timeline.run.id] = (stamp, tasks, pages.run_page(tasks))
        _, tasks, page = cached
        return tasks, replace(page, workers=pages.workers(self._project.home, timeline))

    def job(self, name: str) -> JobPage:
        self._refresh()
        return self._job_page(find_job(self._jobs, name))

    def _job_page(self, job: Job) -> JobPage:
        run = jobs.latest_of(self._cache.runs, job)
        # A skip in a job without a run records no event, so any write to the journal counts.
        stamp = (job, self._stamp(run) if run else self._data_version)
        cached_stamp, page = self._job_pages.get(job.id, (None, None))
        if page and cached_stamp == stamp and page.status != "running":
            return page
        timeline = self._cache.timeline(run) if run else None
        state, alive = (timeline.state, timeline.alive) if timeline else (State(""), False)
        if page is None or cached_stamp != stamp or not alive:
            report = jobs.report_of(self._project, job, state, alive)
            page = pages.job_page(job, report, state, self._data_version)
            self._job_pages[job.id] = (stamp, page)
        return (
            replace(page, workers=pages.workers(self._project.home, timeline)) if timeline else page
        )

    def item(self, job_name: str, name: str) -> TaskPage:
        """Return the page of a job's item, which has the same form as a task's."""
        page, job = self.job(job_name), find_job(self._jobs, job_name)
        item = next((item for item in page.items if item.id == name), None)
        if item is None:
            raise Missing(f'the job "{job.name}" has no item "{one_line(name, 80)}"')
        run = jobs.latest_of(self._cache.runs, job)
        timeline = self._cache.timeline(run) if run else None
        if timeline and name in timeline.histories and name in timeline.state.records:
            record = replace(timeline.state.records[name])
            if record.outcome == "running" and not timeline.alive:
                record.outcome = "pending"
        else:
            stored = jobs.stored_records(self._project, job)
            record = stored.get(name) or TaskReport(name, item.text)
        # The history also has the runs from before the job was reset, or was given another folder.
        any_run = next((run for run in self._cache.runs if run.source == job.source), None)
        task = Task(name, item.text)
        history = task_pages.whole_history(self._cache, any_run, task)
        actions = offered.for_item(page, item, timeline)
        return task_pages.page(task, record, history, run, actions)

    def _task(self, run_id: str, name: str) -> TaskOfRun:
        return TaskOfRun(self._cache, self._shown_run(run_id)[0], name)

    def task(self, run_id: str, name: str) -> TaskPage:
        return self._task(run_id, name).page()

    def log_file(self, run_id: str, name: str, number: int) -> LogFile:
        return self._task(run_id, name).log_file(self._project.home, number)

    def change(self, run_id: str, name: str, commit: str | None = None) -> Change:
        return self._task(run_id, name).change(commit)
