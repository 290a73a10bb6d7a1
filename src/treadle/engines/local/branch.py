"""This module keeps a live run in step with its branch, on which a person may undo tasks."""

from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import StoredOutcome
from treadle.core.history import History
from treadle.core.state import State
from treadle.core.task_commits import TaskCommits, as_completed, as_undone
from treadle.engines.local.workdir import WorkingDirectory
from treadle.steps.services import Services
from treadle.store.project import Project
from treadle.wiring import backlog
from treadle.workspaces.git.repository import Repository

MOST_NEW_COMMITS = 200


class RunBranch:
    """This is the driver's `Branch`."""

    def __init__(self, project: Project, workdir: WorkingDirectory, state: State) -> None:
        self._project = project
        self._workdir = workdir
        self._state = state
        self._tip = ""
        """The branch was at this commit when it was last looked at."""

    def _present_tip(self) -> str:
        repo = self._workdir.repo
        return repo.git.resolve(self._state.policy.trunk or "HEAD") if repo else ""

    def history(self) -> History:
        self._tip = self._present_tip()
        return backlog.history(self._project, self._state, self._tip)

    def reverted_by_hand(self) -> list[StoredOutcome]:
        repo, state, old = self._workdir.repo, self._state, self._tip
        self._tip = self._present_tip()
        # The subjects cost no new process, while the history may take a second to read.
        subjects = repo.subjects(old, self._tip, MOST_NEW_COMMITS) if repo else []
        if not any("revert" in each.lower() or each.startswith("Merge") for each in subjects):
            return []
        history, outcomes = self.history(), []
        for name, task in state.tasks.items():
            record = state.records.get(name)
            if record and record.outcome == "completed":
                known = history.outcome_of(task)
                if known and known.record.reverted_by:
                    outcomes.append(self._outcome(name, history.commits_of(task)))
        return outcomes

    def revert(self, names: Sequence[str], services: Services) -> list[StoredOutcome]:
        """Revert the tasks. If that fails, they count as completed again, with the reason."""
        history, state = self.history(), self._state
        work = {name: history.commits_of(state.tasks[name]) for name in names}
        try:
            return self._land(work, services)
        except TreadleError as error:
            return [self._not_undone(name, work[name], error) for name in names]
        finally:
            # The revert has used the private index, whose contents a workspace remembers.
            services.workspace = self._workdir.workspace(state.policy, services.source)

    def _land(self, work: dict[str, TaskCommits], services: Services) -> list[StoredOutcome]:
        from treadle.wiring.reverts import Reverter  # A run starts sooner without these.
        from treadle.workspaces.worktrees.trunk import LocalTrunk

        repo, state = Repository.find(self._project.root), self._state
        with closing(repo.git):
            reverter = Reverter(repo, services.source, state)
            trunk = LocalTrunk(repo, state.policy.trunk or repo.branch(), services.stop_flag)
            undone = work | reverter.land(work, trunk)
            failure = reverter.reopen_in_source(undone) if state.policy.mark else ""
        return [self._outcome(name, its, failure) for name, its in undone.items()]

    def _outcome(self, name: str, work: TaskCommits, caveat: str = "") -> StoredOutcome:
        task, record = self._state.tasks[name], as_undone(self._state.records[name], work, caveat)
        return StoredOutcome(record, task.key, task.fingerprint)

    def _not_undone(self, name: str, work: TaskCommits, error: TreadleError) -> StoredOutcome:
        task, record = self._state.tasks[name], self._state.records[name]
        reason = f"the undo failed: {error.message}. {error.remedy}"
        record = as_undone(record, work) if work.reverted_by else as_completed(record, work.commits)
        record = replace(record, reason=reason)
        return StoredOutcome(record, task.key, task.fingerprint)
