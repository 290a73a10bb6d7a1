"""`treadle review` finds what waits for a person, and carries out their decision on each item."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from treadle.commands import resume
from treadle.commands.decide import Decisions
from treadle.commands.task_history import RepositoryHistory, TaskHistory
from treadle.core.errors import TreadleError
from treadle.core.jobs import PREFIX
from treadle.core.profiles import PROFILES
from treadle.core.records import TaskReport
from treadle.core.request import Request
from treadle.core.review_records import ReviewItem, ReviewList
from treadle.runs import liveness
from treadle.store.journal import Run
from treadle.store.project import Project
from treadle.store.reviewed import Reviewed
from treadle.workspaces.git import landed
from treadle.workspaces.git.landed import LandedCommit
from treadle.workspaces.git.repository import Repository

RECENT_SECONDS = 24 * 3600
FEW_COMMITS = 10
"""A first review leaves out the commits before the last day of work, if there are more of them."""


@dataclass(frozen=True)
class Entry:
    item: ReviewItem
    name: str
    """This identifies the entry, also after a rebase."""
    history: TaskHistory


class Reopened(NamedTuple):
    """These tasks of one backlog wait for a run. `run` is the backlog's latest, if any is left."""

    source: str
    source_argument: str | None
    run: Run | None
    names: list[str]


class Review:
    """Each decision is stored before its method returns. A refused one raises TreadleError."""

    def __init__(self, project: Project, since: str | None = None) -> None:
        """With `since`, the commits after that one are offered, however old they are."""
        self._project, self._since = project, since
        self.refresh()

    def refresh(self) -> None:
        """Look again at what waits. One decision can settle other items, and a run adds some."""
        repo = Repository.find(self._project.root)
        with closing(repo.git):
            start = None if self._since is None else landed.resolve(repo, self._since)
            self._history = RepositoryHistory(self._project, repo)
            self._later = landed.after(repo, start.id, self._history.tip) if start else None
            self._reviewed = Reviewed(repo.shared)
            commits = sorted(self._unreviewed(), key=lambda pair: pair[0].commit.authored)
            self._start = self._reviewed.start
            if self._start is None:
                self._start = _first_start([commit for commit, _ in commits])
            offered = [(commit, entry) for commit, entry in commits if self._is_offered(commit)]
            files = landed.changed_files(repo, [commit.commit.id for commit, _ in offered])
        for commit, entry in offered:
            entry.item.task.changed_files = files[commit.commit.id]
        self.older_commits = 0 if start else len(commits) - len(offered)
        self.warnings = tuple(map(self._project.secrets.mask, self._history.warnings))
        stuck = sorted(self._stuck(), key=lambda entry: entry.item.kind == "failure")
        self.entries = [*(entry for _, entry in offered), *stuck]

    def listing(self) -> ReviewList:
        items = tuple(entry.item for entry in self.entries)
        return ReviewList(items, self.older_commits, self.warnings)

    def begin(self) -> None:
        """Fix which commits count as too old, so that those left for later never become so."""
        if self._reviewed.start is None:
            self._reviewed.set_start(self._start or 0)

    def _is_offered(self, commit: LandedCommit) -> bool:
        if self._later is not None:
            return commit.commit.id in self._later
        return commit.commit.authored >= (self._start or 0)

    def _unreviewed(self) -> Iterator[tuple[LandedCommit, Entry]]:
        for task in self._history.tasks:
            record = task.record
            if record.outcome != "completed" or not record.commit:
                continue  # Any commit that it has was undone or sent back.
            repeats: Counter[str] = Counter()
            for commit in task.commits:
                # A rebase changes none of these. Two commits may share them within one second.
                name = f"{task.source}\n{task.key}\n{commit.run_id}\n{commit.commit.authored}"
                repeats[name] += 1
                name += f"\n{repeats[name]}"
                if commit.commit.id in task.in_effect and not self._reviewed.has(name):
                    newer = None if commit.commit.id == record.commit else record.commit
                    run_id = commit.run_id or None
                    item = ReviewItem("commit", task.source, task.record_of(commit), run_id, newer)
                    yield commit, Entry(self._project.secrets.masked(item), name, task)

    def _stuck(self) -> Iterator[Entry]:
        for task in self._history.tasks:
            if task.needs_person:
                record = replace(task.record, earlier=False)
                run_id = (task.efforts[-1].run_id or None) if task.efforts else None
                is_question = record.outcome == "blocked"
                item = ReviewItem(
                    "question" if is_question else "failure", task.source, record, run_id
                )
                name = f"{task.source}\n{task.key}\n{record.finished_at}"
                yield Entry(self._project.secrets.masked(item), name, task)

    def diff(self, entry: Entry) -> str:
        """Return the diff of the entry's commit or shelf, masked but not yet fit for a terminal."""
        task = entry.item.task
        change = task.commit if entry.item.kind == "commit" else task.shelf
        repo = Repository.find(self._project.root)
        with closing(repo.git):
            if not (change and repo.git.resolve(change)):
                return ""
            parent = repo.git.resolve(f"{change}^") or repo.empty_tree
            return self._project.secrets.mask(repo.patch(parent, change))

    def accept(self, entry: Entry) -> None:
        self._reviewed.add(entry.name)
        self.entries.remove(entry)

    def redo(self, entry: Entry, text: str) -> None:
        self._decisions(entry.history).redo(entry.item.task.id, text)
        self._reviewed.add(entry.name)
        self.refresh()

    def undo(self, entry: Entry, *, with_dependants: bool) -> list[TaskReport]:
        decisions = self._decisions(entry.history)
        undone = decisions.undo(entry.item.task.id, with_dependants=with_dependants)
        self.refresh()
        return undone

    def answer(self, entry: Entry, text: str) -> None:
        self._decisions(entry.history).answer(entry.item.task.id, text)
        self.refresh()

    def retry(self, entry: Entry, *, keep: bool) -> None:
        self._decisions(entry.history).retry([entry.item.task.id], keep=keep)
        self.refresh()

    def held_up_by_skip(self, entry: Entry) -> list[str]:
        return self._decisions(entry.history).open_dependants(entry.item.task.id)

    def skip(self, entry: Entry) -> TaskReport:
        (skipped,) = self._decisions(entry.history).skip([entry.item.task.id], done=False)
        self.refresh()
        return skipped

    def _decisions(self, task: TaskHistory) -> Decisions:
        name = task.record.id
        if PROFILES[task.kind].machine_wide:
            job = shlex.quote(task.source.removeprefix(PREFIX))
            raise TreadleError(
                f"{name} is an item of a saved job, which has commands of its own",
                f"Use treadle jobs start {job}, treadle jobs skip {job}, or git revert.",
            )
        if not (task.run or task.source_argument):
            raise TreadleError(
                f"only its run could find the task {name}, and that run is not in the journal",
                "Run it again, describe a change to treadle task, or use git revert.",
            )
        if not task.is_listed:  # Its id may belong to another task by now.
            raise TreadleError(
                f"{task.source} no longer has the task {name} with this title",
                "Restore the task there. Or add a new task, or use git revert.",
            )
        if task.run:
            return Decisions(self._project, shown=task.run, names=[name])
        return Decisions(self._project, task.source_argument, names=[name])

    def reopened(self) -> list[Reopened]:
        """Return the tasks that have been answered, sent back or retried, and are not yet done."""
        groups: dict[tuple[str, str | None, Run | None], list[str]] = {}
        for task in self._history.tasks:
            is_taken_up = task.was_tried and task.record.outcome == "running"
            if (task.is_reopened or is_taken_up) and not PROFILES[task.kind].own_controls:
                origin = (task.source, task.source_argument, task.run)
                groups.setdefault(origin, []).append(task.record.id)
        return [Reopened(*origin, names) for origin, names in groups.items()]

    def is_live(self, run: Run) -> bool:
        """Tell whether the run will act on the decisions without being started again."""
        return Decisions(self._project, shown=run).live_run() is not None

    def request(self, run: Run) -> Request:
        """Return the request that goes on with the run's work, under the options it last had."""
        run = self._project.find_run(run.id)
        if liveness.report(self._project, run).status in ("done", "incomplete"):
            return resume.repeat(self._project, run)
        return resume.resume(self._project, run)


def _first_start(commits: list[LandedCommit]) -> int:
    """Return the time from which a first review offers these commits, which are oldest first."""
    if not commits:
        return 0
    last_day = commits[-1].commit.authored - RECENT_SECONDS
    recent_runs = {each.run_id for each in commits if each.commit.authored >= last_day} - {""}
    older = next(
        position
        for position, each in enumerate(commits)
        if each.commit.authored >= last_day or each.run_id in recent_runs
    )
    return commits[older].commit.authored if older > FEW_COMMITS else 0
