"""This module keeps the list of runs, and the timelines of those that are being looked at."""

import time

from treadle.core.profiles import PROFILES
from treadle.core.text import one_line
from treadle.monitor.liveness_cache import LivenessCache
from treadle.monitor.records import Missing
from treadle.monitor.run_index import RunIndex
from treadle.monitor.timeline import Timeline
from treadle.store.journal import Run
from treadle.store.project import Project

KEPT_SECONDS = 30.0
"""A timeline is closed when it has not been used for this long."""
MOST_TIMELINES = 32


def find_run(runs: list[Run], run_id: str) -> Run:
    for run in runs:
        if run.id == run_id:
            return run
    raise Missing(f'there is no run "{one_line(run_id, 80)}"', "It may have been pruned.")


class RunCache:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.liveness = LivenessCache(project)
        self.runs: list[Run] = []
        """The run that was last started or resumed comes first."""
        self._index = RunIndex(project.home.journal)
        self._timelines: dict[str, Timeline] = {}

    def update(self, runs: list[Run]) -> None:
        """Take the journal's new list of runs, and forget those that have been pruned."""
        pruned = {run.id for run in self.runs} - {run.id for run in runs}
        self.runs = runs
        for run_id in pruned:
            self.close(run_id)
            self.liveness.forget(run_id)
        if pruned:
            self._index.close()
            self._index = RunIndex(self._project.home.journal)

    def close_idle(self) -> None:
        by_last_use = sorted(self._timelines.values(), key=lambda timeline: timeline.used_at)
        for rank, timeline in enumerate(reversed(by_last_use)):
            is_surplus = rank >= MOST_TIMELINES and not timeline.alive
            if is_surplus or time.monotonic() - timeline.used_at > KEPT_SECONDS:
                self.close(timeline.run.id)

    def close(self, run_id: str) -> None:
        if timeline := self._timelines.pop(run_id, None):
            timeline.close()

    def is_open(self, run_id: str) -> bool:
        return run_id in self._timelines

    def find(self, run_id: str) -> Run:
        return find_run(self.runs, run_id)

    def timeline(self, run: Run) -> Timeline:
        """Return the run's timeline, with all its events applied."""
        if run.id not in self._timelines:
            self._timelines[run.id] = Timeline(self._project, run, self.liveness)
        try:
            self._timelines[run.id].refresh(run)
        except Exception:
            self.close(run.id)  # The timeline has read an event that its state lacks.
            raise
        return self._timelines[run.id]

    def later_run(self, run: Run) -> Run | None:
        """Return the latest run of the same work, unless that is `run` itself."""
        for other in self.runs:
            if other.id == run.id:
                break
            if self._index.is_same_work(run, other):
                return other
        return None

    def successor(self, timeline: Timeline) -> Timeline | None:
        """Return the later run that has taken over this one's tasks. A flow's runs stand alone."""
        if timeline.alive or PROFILES[timeline.run.kind].always_repeatable:
            return None
        later = self.later_run(timeline.run)
        return self.timeline(later) if later else None

    def that_worked(self, run: Run, task_id: str) -> list[Timeline]:
        """Return the runs of the same work as `run` that have started a task with this id."""
        candidates = [run] if PROFILES[run.kind].always_repeatable else self.runs
        return [
            self.timeline(other)
            for other in candidates
            if self._index.is_same_work(run, other) and self._index.has_worked(other, task_id)
        ]
