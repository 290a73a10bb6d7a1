"""One run, as one worker takes part in it: a clone, worktrees, and the steps that come its way."""

import os
import shutil
import socket
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from treadle import steps
from treadle.config.options import is_tracker
from treadle.core.errors import TreadleError
from treadle.core.events import Result, encoded
from treadle.core.flow import EPILOGUE, PARK
from treadle.core.model import digest
from treadle.core.policy import Policy
from treadle.core.state import ActiveTask, State
from treadle.engines.temporal import wire
from treadle.engines.temporal.wire import Reading
from treadle.engines.temporal.worker_dir import WorkerDirectory
from treadle.ports import Source
from treadle.settings import agents_for
from treadle.sources.given import Given
from treadle.steps.context import Services, label
from treadle.steps.listing import unlisted
from treadle.store.project import Project
from treadle.system.git import Git
from treadle.system.process import ProcessSpec
from treadle.system.process_tree import marked
from treadle.system.secrets import without_credentials
from treadle.system.stop_flag import StopFlag
from treadle.wiring import backlog
from treadle.wiring.worktrees import Worktrees
from treadle.workspaces.ref_transfer import RefTransfer
from treadle.workspaces.remote import Remote
from treadle.workspaces.repository import Repository
from treadle.workspaces.trunk import RemoteTrunk
from treadle.workspaces.untouched import Untouched

_HOST = socket.gethostname()
PAUSES = (1, 3, 9)
"""Seconds between tries at reaching the remote."""


class Lease(StopFlag):
    """A halt that also says whether the step is still this worker's to report on."""

    def is_lost(self) -> bool:
        return False


class Executor:
    def __init__(self, here: Project, worker_dir: WorkerDirectory, state: State, name: str) -> None:
        policy = self._policy = state.policy
        self._worker_dir = worker_dir
        self._repo = repo = _clone(here, worker_dir, policy)
        repo.git.env.update(marked(f"{worker_dir.mark}/git/"))
        self._project = Project(repo.root)
        self._secrets = self._project.secrets
        self._logs = here.home.run_folder(state.run_id)
        self._logs.mkdir(parents=True, exist_ok=True, mode=0o700)
        address = _address(repo, policy.remote) or policy.remote
        remote = Remote(
            repo,
            address,
            ProcessSpec(repo.root, mark=worker_dir.mark, pid_file=worker_dir.pid_file),
            PAUSES,
        )
        self._transfer = RefTransfer(repo, remote, state.run_id, policy.trunk)
        in_files = "" if is_tracker(policy.source) else state.source_name
        trunk = RemoteTrunk(repo, remote, policy.trunk)
        self._worktrees = Worktrees(repo, worker_dir.worktrees(repo, name), trunk, policy, in_files)
        self._source: Source = Given(state.source_name, ())
        self._source.marks = "always"  # A file's mark is in the task's commit.
        if state.source_name.startswith("github:"):
            self._source = backlog.source_for(
                self._project, replace(policy, source=state.source_name)
            )
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def perform(
        self, state: State, task: str, lease: Lease, say: Callable[[str], None]
    ) -> list[Result]:
        """The step, and those that follow straight on."""
        active, name = state.active_tasks[task], label(state.run_id, task)
        services, results = self._equipment(lease, say), list[Result]()
        with self._turns[name]:  # A step that was given up for dead may still be ending.
            holding, spent = None, None
            try:
                had = self._unpack(state, active)
                for result in wire.run_on(
                    state, task, partial(steps.perform, services, state, task)
                ):
                    spent = spent or result.usage
                    if result.signal == "halt":
                        notes = (
                            f"{task}: {note}"
                            for note in self._worktrees.shelve_interrupted(name, active)
                        )
                        result = replace(result, notes=(*result.notes, *notes))
                    results.append(result if lease.is_lost() else self._pack(active, result))
                going_on = task and task in state.active_tasks and not _is_decided(state, active)
                if active.base and going_on and not lease.is_lost():
                    clean = results[-1].signal not in ("halt", "pause")
                    if active.tree != had:
                        self._transfer.send_tree(active.base, active.tree)
                    holding = (active.base, active.tree) if clean else None
                return results
            except TreadleError as error:
                # What cannot be sent is kept here, and what it cost is still told.
                kept = "".join(
                    f" On {_HOST}, {n}" for n in self._worktrees.shelve_interrupted(name, active)
                )
                return [Result("pause", self._secrets.mask(f"{error}{kept}"), usage=spent)]
            finally:
                self._worktrees.release(name, holding)

    def _equipment(self, stop_flag: StopFlag, say: Callable[[str], None]) -> Services:
        return Services(
            source=self._source,
            agents=agents_for(self._policy),
            workspace=Untouched(self._repo.root),
            worktree_pool=self._worktrees,
            root=self._repo.root,
            tracker=cache(partial(backlog.tracker_for, self._project, self._source, stop_flag)),
            logs=self._logs,
            stop_flag=stop_flag,
            pid_file=self._worker_dir.pid_file,
            mark=self._worker_dir.mark,
            secrets=self._secrets,
            env={"LOOP_DISABLE": "1"},
            on_activity=lambda task, action: say(action),
        )

    def _unpack(self, state: State, active: ActiveTask) -> str:
        """Fetch what the task's last step left. Returns its tree."""
        if active.base:
            active.tree = active.base.tree if _is_decided(state, active) else active.tree
            self._transfer.fetch_tree(active.base, active.tree)
        if active.carry:
            self._transfer.fetch_shelves(active.carry[1])
        if active.handover:
            self._transfer.fetch_file(active.handover, self._logs)
        if active.record.commit:
            self._transfer.fetch_commit(active.record.commit)
        return active.tree

    def _pack(self, active: ActiveTask, result: Result) -> Result:
        if result.shelf or result.notes or active.step == PARK:
            self._transfer.send_shelves()
        handover = ""
        if result.handover:
            text = (self._logs / result.handover).read_text(encoding="utf-8")
            handover = self._transfer.send_text(self._secrets.mask(text))
        log = result.log and f"{_HOST}:{result.log}"
        return replace(result, handover=handover, log=log)

    def read(self, known: str) -> Reading:
        try:
            found = self._source.read()
        except TreadleError as error:
            return Reading(failure=self._secrets.masked(unlisted(error)))
        now = digest(encoded(found).decode())
        return Reading(None if now == known else found, now)

    def sweep(self) -> None:
        self._transfer.sweep()

    def close(self) -> None:
        self._worktrees.close()
        self._repo.git.close()


def _is_decided(state: State, active: ActiveTask) -> bool:
    return state.flow.steps[active.step].kind in EPILOGUE


def _address(repo: Repository, remote: str) -> str:
    """Return the repository's own address for the run's remote, which may hold its login."""
    listed = repo.git.run("config", "-z", "--get-regexp", r"^remote\..*\.url$", check=False)
    for url in (row.partition("\n")[2] for row in listed.fields):
        if remote in (url, without_credentials(url)):
            return url
        if remote == os.path.realpath(repo.root / url):
            return remote
    return ""


def _clone(here: Project, worker_dir: WorkerDirectory, policy: Policy) -> Repository:
    """The repository that the worker was started in, if it is a clone of the run's remote."""
    if here.in_git:
        repo = Repository.find(here.root)
        if _address(repo, policy.remote):
            return repo
    path = worker_dir.path / "clones" / digest(policy.remote)
    if not path.exists():
        _make_clone(path, policy.remote)
    repo = Repository.find(path)
    for key, value in zip(("user.name", "user.email"), policy.author, strict=True):
        if value and repo.git.run("config", "--global", key, check=False).code:
            repo.git.run("config", "--", key, value)
    return repo


def _make_clone(path: Path, remote: str) -> None:
    (unfinished := path.with_suffix(".new")).parent.mkdir(exist_ok=True)
    shutil.rmtree(unfinished, ignore_errors=True)
    Git(path.parent).run("clone", "--quiet", "--no-checkout", "--", remote, str(unfinished))
    unfinished.rename(path)
