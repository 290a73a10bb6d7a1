"""This module tells how a run's tasks stand now, after any later run of the same work."""

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.core.records import TaskReport
from treadle.monitor.timeline import Timeline
from treadle.store.project import Project


class RunTasks:
    def __init__(self, project: Project, timeline: Timeline, successor: Timeline | None) -> None:
        """`successor` is the later run that has taken over the tasks, if there is one."""
        self.timeline = timeline
        self.latest = successor or timeline
        self.report = timeline.report()
        self.latest_report = successor.report() if successor else self.report
        self.records = {record.id: record for record in self.report.tasks}
        self.changed_later: set[str] = set()
        if successor:
            self._take_later_records(project)

    def _take_later_records(self, project: Project) -> None:
        run, later_state = self.timeline.run, self.latest.state
        stored = project.journal.stored_outcomes(run.tree, run.source)
        reported = {record.id: record for record in self.latest_report.tasks}
        for name, own in self.records.items():
            key, later_task = self.task(name).key, later_state.tasks.get(name)
            is_listed = later_task is not None and later_task.key == key
            if is_listed and name in reported:
                record = reported[name]
            elif is_listed and name in later_state.plan.finished:  # The source marks it as done.
                record = own if own.outcome == "completed" else _marked_as_done(own)
            else:  # The later run has not selected the task.
                record = stored[key].record if key in stored else own
            if _result(record) != _result(own):
                self.records[name] = replace(record, earlier=False)
                self.changed_later.add(name)

    def task(self, name: str) -> Task:
        """Return the task's definition. One that has left the backlog has only its title."""
        return self.timeline.state.tasks.get(name) or Task(name, self.records[name].title)


def _marked_as_done(record: TaskReport) -> TaskReport:
    return replace(record, outcome="completed", reason="the source marks the task as done")


def _result(record: TaskReport) -> tuple[object, ...]:
    return record.outcome, record.commit, record.finished_at, record.feedback
