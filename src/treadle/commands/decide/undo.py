"""This module undoes a completed task, by reverting its commits on the branch that holds them."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from treadle.commands.decide.backlog import DecidedBacklog
from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.records import TaskReport
from treadle.core.shell_words import id_argument
from treadle.core.task_commits import TaskCommits, as_undone
from treadle.core.text import join_names
from treadle.engines.local import crashed_runs
from treadle.engines.local.workdir import locked
from treadle.system.stop_flag import StopFlag
from treadle.wiring.backlog import history
from treadle.wiring.reverts import Reverter, remote_trunk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.worktrees.trunk import LocalTrunk, Trunk

LIVE_RUN_SECONDS = 5.0
"""A live run that is free to make the revert is given this long."""


class HasDependants(TreadleError):
    """The completed tasks `names` depend on the one that was to be undone."""

    def __init__(self, name: str, names: list[str]) -> None:
        verb = "is done and depends" if len(names) == 1 else "are done and depend"
        super().__init__(
            f"{join_names(names, 20)} {verb} on {name}",
            f"To undo all of them: treadle undo --with-dependants {id_argument(name)}",
        )
        self.names = names


def undo(backlog: DecidedBacklog, name: str, *, with_dependants: bool) -> list[TaskReport]:
    """Return the undone tasks. One without `reverted_by` waits for a live run to revert it."""
    backlog.recall_finished()  # Any closed issue may depend on the task.
    was_queued = backlog.task(name).id in backlog.state.to_revert
    backlog.recover_run()
    task = backlog.idle_task(name)
    if was_queued and backlog.record_of(task).reverted_by:  # The recovery has made the revert.
        return [backlog.record_of(task)]
    work = _work_to_undo(backlog, task, with_dependants)
    repo = Repository.find(backlog.project.root)
    with closing(repo.git):
        reverter = Reverter(repo, backlog.source, backlog.state)
        is_remote = backlog.policy.engine == "temporal"
        if not is_remote and not (backlog.tip or repo.branch()):
            raise TreadleError("HEAD is detached", "Switch to a branch, and undo the task again.")
        if backlog.is_live and not is_remote:
            reverter.check(work, backlog.tip or repo.head())
            return _leave_to_live_run(backlog, task, work)
        with _trunk(backlog, repo) as trunk:
            undone = reverter.land(work, trunk)
        failure = ""
        # The remote's commit reopens a file's task, and the user's copy follows with a pull.
        if backlog.policy.mark and not (is_remote and backlog.source.local):
            failure = reverter.reopen_in_source(undone)
    records = _undone_records(backlog, undone, failure)
    backlog.record(records)
    return records


def _work_to_undo(
    backlog: DecidedBacklog, task: Task, with_dependants: bool
) -> dict[str, TaskCommits]:
    """Return the commits of the task, after those of the finished tasks that depend on it."""
    known = history(backlog.project, backlog.state, backlog.tip)
    own = known.commits_of(task)
    if own.reverted_by and not own.left:
        raise TreadleError(
            f"{task.id} is already undone: its work was reverted in {own.reverted_by[:10]}",
            f"To have it done again: treadle retry {id_argument(task.id)}",
        )
    if not own.commits:
        raise TreadleError(
            f"{task.id} has no commit on this branch",
            "Only committed work can be undone. `treadle status` shows each task's commit.",
        )
    work = {}
    for dependant in reversed(backlog.dependants(task)):
        if dependant.id not in backlog.state.to_revert or not backlog.is_live:
            backlog.idle_task(dependant.id)
            if known.commits_of(dependant).in_effect:
                work[dependant.id] = known.commits_of(dependant)
    if work and not with_dependants:
        raise HasDependants(task.id, list(reversed(work)))
    return work | {task.id: own}


def _undone_records(
    backlog: DecidedBacklog, work: dict[str, TaskCommits], caveat: str = ""
) -> list[TaskReport]:
    tasks = backlog.state.tasks
    return [as_undone(backlog.record_of(tasks[name]), its, caveat) for name, its in work.items()]


@contextmanager
def _trunk(backlog: DecidedBacklog, repo: Repository) -> Iterator[Trunk]:
    """Yield the branch. A local one is locked against runs, and cleared of a crashed run's work."""
    project, policy = backlog.project, backlog.policy
    if policy.engine == "temporal":
        yield remote_trunk(repo, policy)
        return
    stop_flag = StopFlag()
    with stop_flag.on_signals(), locked(project, backlog.state.policy) as workdir:
        repo.require_usable(commit=True)
        for crashed in crashed_runs.find_in(project, workdir):
            crashed_runs.clear_up_in(project, workdir, crashed, stop_flag)
        yield LocalTrunk(repo, repo.branch(), stop_flag)


def _leave_to_live_run(
    backlog: DecidedBacklog, task: Task, work: dict[str, TaskCommits]
) -> list[TaskReport]:
    """Have the run make the revert. One made beside a working agent would count as the agent's."""
    assert backlog.run is not None
    backlog.record(_undone_records(backlog, work), revert_with=task.id)
    journal, give_up_at = backlog.project.journal, time.monotonic() + LIVE_RUN_SECONDS
    state = journal.replay(backlog.run.id)
    is_free = state.policy.isolate or not state.active_tasks
    while is_free and state.to_revert and time.monotonic() < give_up_at:
        time.sleep(0.05)
        journal.catch_up(state)
    records = [state.records.get(name) or backlog.state.records[name] for name in work]
    for record in records:
        if record.outcome == "completed":
            raise TreadleError(record.reason or f"{record.id} was not undone")
    return records
