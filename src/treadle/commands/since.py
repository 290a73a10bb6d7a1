"""`status --since` reports on every task that landed after a commit or still needs a person."""

from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import asdict, replace

from treadle.commands.task_history import RepositoryHistory, TaskHistory
from treadle.core import sandbox_report
from treadle.core.efforts import Effort, with_sums
from treadle.core.errors import TreadleError
from treadle.core.profiles import RUN
from treadle.core.records import RunReport, RunStatus
from treadle.core.review_records import SinceReport, TaskSince
from treadle.core.task_commits import TaskCommits
from treadle.core.text import count, join_names
from treadle.store.project import Project
from treadle.wiring.backlog import is_shallow
from treadle.workspaces.git import landed, task_commits
from treadle.workspaces.git.landed import Commit
from treadle.workspaces.git.repository import Repository

_EXIT_CODES: dict[RunStatus, int] = {"done": 0, "incomplete": 1, "paused": 3}


def report(project: Project, ref: str) -> SinceReport:
    """Return the report on what has happened since the commit `ref`, with its secrets masked."""
    if not project.in_git:
        raise TreadleError(
            f"--since needs a git repository, and {project.root} is not in one",
            "Change to the repository, or leave out --since to see the latest run.",
        )
    repo = Repository.find(project.root)
    with closing(repo.git):
        start = landed.resolve(repo, ref)
        history = RepositoryHistory(project, repo)
        period = _Period(start, repo, history)
        chosen = [each for each in history.tasks if period.concerns(each)]
        files = landed.changed_files(
            repo, [commit.commit.id for each in chosen for commit in period.commits(each)]
        )
    chosen.sort(key=period.position)
    tasks = [_task_since(each, period, files) for each in chosen]

    sources = tuple(dict.fromkeys(task.source for task in tasks))
    runs = period.in_order({run for task in tasks for run in task.runs})
    gaps = [*_gaps(chosen, tasks, period), *history.warnings]
    if missing := [task.record.id for task in history.tasks if period.is_missing(task)]:
        gaps.append(
            f"This branch lacks the work of {_tasks_named(missing)}, so the report leaves it out. "
            "Pull, or switch to the run's branch."
        )
    if is_shallow(project):
        gaps.append("This is a shallow clone, so older commits may be missing.")
    # Of each backlog, only the latest run can still be at work or wait to be resumed.
    latest = [history.reports[each.run.id] for each in chosen if each.run]
    status, reason = _status(tasks, latest)
    sandboxes = [history.reports[name].sandbox for name in runs if name in history.reports]
    costs = [task.cost_usd for task in tasks if task.cost_usd is not None]
    return project.secrets.masked(
        SinceReport(
            run_id=runs[-1] if runs else "",
            status=status,
            reason=reason,
            cost_usd=round(sum(costs), 6) if costs else None,
            gaps=tuple(gaps),
            tasks=tuple(tasks),
            source=", ".join(sources),
            exit_code=_EXIT_CODES.get(status),
            started_at=start.authored,
            seconds=round(sum(task.seconds for task in tasks), 3),
            resumes_at=next((run.resumes_at for run in latest if run.resumes_at), None),
            kind=RUN,
            cost_estimated=any(task.cost_estimated for task in tasks),
            cost_incomplete=any(task.cost_incomplete for task in tasks),
            sandbox=sandbox_report.combined(sandboxes),
            since=ref,
            since_commit=start.id,
            sources=sources,
            runs=runs,
        )
    )


class _Period:
    """This decides which commits, and which of the runs' efforts, come after the commit `start`."""

    def __init__(self, start: Commit, repo: Repository, history: RepositoryHistory) -> None:
        self._start, self._later = start.id, landed.after(repo, start.id, history.tip)
        self._work_at_start = {
            source: task_commits.read(repo, source, start.id)
            for source in {task.source for task in history.tasks if task.commits}
        }
        self._began = min([start.authored + 1.0, *self._times_after_start(start, history)])
        self._run_times: dict[str, float] = {}
        for commit in history.commits:
            self._run_times.setdefault(commit.run_id, commit.commit.authored)
        self._run_times |= {name: run.started_at for name, run in history.reports.items()}

    def _times_after_start(self, start: Commit, history: RepositoryHistory) -> Iterator[float]:
        """Yield times that count as after `start`, whatever its own time says.

        Git rounds that time down, and after a rebase the later commits may be older than `start`.
        """
        for task in history.tasks:
            for effort in task.efforts:
                if effort.ended and self._builds_on(task, effort):
                    yield effort.ended
            for each in self.commits(task):
                if each.commit.authored < start.authored and each.run_id in history.reports:
                    yield history.reports[each.run_id].started_at

    def in_order(self, runs: set[str]) -> tuple[str, ...]:
        """Return the runs' ids, oldest first. Of a pruned run, only its commits tell the time."""
        times = self._run_times
        return tuple(name for name in sorted(times, key=times.__getitem__) if name in runs)

    def commits(self, task: TaskHistory) -> list[landed.LandedCommit]:
        return [each for each in task.commits if each.commit.id in self._later]

    def reverted(self, task: TaskHistory) -> tuple[str, ...]:
        """Return the task's commits that have been reverted since `start`."""
        then = self._work_at_start.get(task.source, {}).get(task.key, TaskCommits()).in_effect
        names = (each.commit.id for each in task.commits if each.commit.id not in task.in_effect)
        return tuple(name for name in names if name in self._later or name in then)

    def efforts(self, task: TaskHistory) -> list[Effort]:
        """An effort that made a commit goes by that commit. Any other may also go by its time."""
        return [
            effort
            for effort in task.efforts
            if self._builds_on(task, effort)
            or (effort.after.commit is None and effort.ended >= self._began)
        ]

    def _builds_on(self, task: TaskHistory, effort: Effort) -> bool:
        if effort.after.commit:
            commit = task.commit_of(effort)
            return commit is not None and commit.commit.id in self._later
        return effort.head == self._start or effort.head in self._later

    def concerns(self, task: TaskHistory) -> bool:
        if task.needs_person or task.is_reopened or self.reverted(task):
            return True
        if task.landed_elsewhere or (task.record.outcome == "completed" and task.record.commit):
            return bool(self.commits(task))
        return bool(self.commits(task) or self.efforts(task))

    def is_missing(self, task: TaskHistory) -> bool:
        """Tell whether the task was committed since `start`, but not on this branch."""
        if not task.landed_elsewhere:
            return False
        return task.efforts[-1].head == self._start or task.efforts[-1].ended >= self._began

    def position(self, task: TaskHistory) -> float:
        """Return the time by which the task is sorted, which is that of the first work on it."""
        times = [effort.ended for effort in self.efforts(task)]
        return min(times or [commit.commit.authored for commit in self.commits(task)] or [0])


def _task_since(task: TaskHistory, period: _Period, files: dict[str, tuple[str, ...]]) -> TaskSince:
    commits, efforts = period.commits(task), period.efforts(task)
    record = with_sums(task.record, efforts)
    is_unfinished = record.outcome in ("failed", "blocked", "pending")
    if is_unfinished and not (task.is_open or task.is_single):
        reason = f"the task was {record.outcome}, and is no longer open in its backlog"
        record = replace(record, outcome="skipped", reason=reason, question=None)
    if commits and record.outcome == "completed":
        paths = (path for each in commits for path in files[each.commit.id])
        record.changed_files = tuple(dict.fromkeys(paths))
    record.earlier = not (commits or efforts or period.reverted(task) or task.is_reopened)
    record.cost_incomplete |= _lacks_runs(task, period)
    runs = {effort.run_id for effort in efforts} | {commit.run_id for commit in commits}
    return TaskSince(
        **asdict(record),
        source=task.source,
        source_argument=task.source_argument,
        kind=task.kind,
        runs=period.in_order(runs - {""}),
        commits=tuple(commit.commit.id for commit in commits),
        reverted_commits=period.reverted(task),
    )


def _lacks_runs(task: TaskHistory, period: _Period) -> bool:
    """Tell whether a run that worked on the task has been pruned, or was made elsewhere."""
    efforts = period.efforts(task)
    accounted_for = [task.commit_of(effort) for effort in efforts]
    return any(not effort.run_id for effort in efforts) or any(
        commit not in accounted_for for commit in period.commits(task)
    )


def _gaps(histories: list[TaskHistory], tasks: list[TaskSince], period: _Period) -> list[str]:
    """Return what was not checked, what a person must decide, and what the sums leave out."""
    has_several_sources = len({task.source for task in tasks}) > 1
    gaps, unchecked, lacking = [], [], []
    for history, task in zip(histories, tasks, strict=True):
        name = f"{task.id} of {task.source}" if has_several_sources else task.id
        if _lacks_runs(history, period):
            lacking.append(name)
        if task.outcome == "blocked":
            gaps.append(f"{name} needs a decision: {task.question or task.reason}")
        if task.outcome != "completed":
            continue
        if history.record.attempts and not task.gates and not task.verdict:
            unchecked.append(name)
        gaps += (f"{name}: {gap}" for gap in task.gaps)
        if task.follow_up:
            gaps.append(f"{name}: follow-up: {task.follow_up}")
        if task.question:
            gaps.append(f"{name}: question: {task.question}")
    if unchecked:
        gaps.insert(0, f"No gate or verifier checked the work of {_tasks_named(unchecked)}.")
    if lacking:
        gaps.append(
            f"The attempts, time and cost of {_tasks_named(lacking)} may be too low, "
            "because some runs were pruned or made in another clone."
        )
    return gaps


def _tasks_named(names: list[str]) -> str:
    return f"{'task' if len(names) == 1 else 'tasks'} {join_names(names)}"


def _status(tasks: list[TaskSince], latest: list[RunReport]) -> tuple[RunStatus, str | None]:
    for status in ("running", "crashed", "paused"):
        if run := next((run for run in latest if run.status == status), None):
            return run.status, run.reason
    words = {"failed": "failed", "blocked": "blocked", "pending": "left for the next run"}
    outcomes = [task.outcome for task in tasks]
    reasons = [
        f"{count(number, 'task')} {word}"
        for outcome, word in words.items()
        if (number := sum(each == outcome for each in outcomes))
    ]
    return ("incomplete", ", ".join(reasons)) if reasons else ("done", None)
