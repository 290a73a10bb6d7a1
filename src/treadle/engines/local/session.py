"""Starting or resuming a run: take the tree, clear up after a crash, check, then drive."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from treadle.commands import task as single
from treadle.core.errors import Interrupted, TreadleError
from treadle.core.events import Opened, Stopping
from treadle.core.policy import Policy
from treadle.core.request import Request
from treadle.core.results import Result
from treadle.core.state import State
from treadle.engines.local.driver import Driver
from treadle.engines.local.workdir import WorkingDirectory, held, place_of
from treadle.engines.preflight import Preflight
from treadle.ports import Agent, Observer, Source
from treadle.sources.missing import MissingSource
from treadle.steps.names import label
from treadle.steps.perform import perform
from treadle.steps.services import Services
from treadle.store.activity import ActivityFile
from treadle.store.journal import Run
from treadle.store.project import Project
from treadle.system import watchdog
from treadle.system.process_tree import ProcessTree
from treadle.system.stop_flag import StopFlag
from treadle.wiring import backlog
from treadle.wiring.agents import agents_for
from treadle.wiring.sources import write_back_targets


def run(
    project: Project, request: Request, observer: Observer, agents: Sequence[Agent] = ()
) -> State:
    """Returns once the run has closed. The policy may name `agents`, besides the usual ones."""
    if request.policy.engine == "temporal":
        from treadle.engines.temporal import submit

        return submit.run(project, request, observer)
    stop_flag = StopFlag()
    try:
        source = backlog.source_for(project, request.policy, stop_flag)
    except TreadleError:
        # An agent may have removed it just before a crash.
        for old in _dead(project):
            if old.source == request.policy.source:
                clear_up(project, old)
        source = backlog.source_for(project, request.policy, stop_flag)
    place = place_of(project, request.policy)
    for old in _dead(project):
        if _place(project, old) != place:
            with suppress(TreadleError) if _place(project, old) else nullcontext():
                clear_up(project, old)
    with stop_flag.on_signals(), held(project, request.policy) as workdir:
        return _Session(project, workdir, observer, stop_flag, agents).run(source, request)


def _dead(project: Project) -> list[Run]:
    """Runs that may have left processes or half-done work on this machine."""
    local = (run for run in project.runs() if run.unsettled and not project.is_remote(run))
    return [run for run in local if not project.is_alive(run)]


def _place(project: Project, run: Run) -> Path | None:
    return place_of(project, project.journal.replay(run.id).policy)


def clear_up(project: Project, old: Run) -> None:
    """End what a dead run left running, and take its half-done work out of the tree."""
    with held(project, project.journal.replay(old.id).policy) as workdir:
        _Session(project, workdir, Observer(), StopFlag(), ()).clear(old)


def resumable(project: Project, name: str, request: Request) -> Run | None:
    """The run that `request` goes on with. `name` is its source's."""
    if request.run_id:
        return project.find_run(request.run_id)
    for run in () if request.anew else project.runs():
        if (run.source, run.kind) == (name, request.kind):
            state = project.journal.replay(run.id)
            if request.policy.single_task and state.policy.tasks != request.policy.tasks:
                continue
            if state.policy.engine != request.policy.engine:
                if project.is_alive(run):
                    raise TreadleError(
                        f"run {run.id} is already working {name}", "See: treadle runs ls"
                    )
                return None
            paused = state.stop and state.stop.status in ("paused", "stopped")
            return run if run.unsettled or paused else None
    return None


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


class _Session:
    def __init__(
        self,
        project: Project,
        workdir: WorkingDirectory,
        observer: Observer,
        stop_flag: StopFlag,
        agents: Sequence[Agent],
    ) -> None:
        self._agents = {agent.name: agent for agent in agents}
        self._project = project
        self._workdir = workdir
        self._observer = observer
        self._stop_flag = stop_flag
        self._journal = project.writable_journal()

    def run(self, source: Source, request: Request) -> State:
        policy, project = request.policy, self._project
        run = resumable(project, source.name, request) or Run(
            new_run_id(), project.tree, source.name, request.kind
        )
        if policy.managed and (cycle := single.open_cycle(project)) and cycle.id != request.run_id:
            raise TreadleError(
                f"a grade cycle is open in {project.root}",
                "Close it first: treadle grade submit, or treadle grade abandon",
            )
        preflight = Preflight(request, self._observer, self._stop_flag)
        project.interrupt(run)  # It can only be waiting for its next start.
        for old in _dead(project):
            if _place(project, old) == self._workdir.place:
                found = self.clear(old)
                preflight.notes += [
                    f"Run {old.id}, task {note}" for note in found if old.id != run.id
                ]
        preflight.notes += self._workdir.recover(source)
        state = self._journal.replay(run.id)
        with self._guarded(run), ExitStack() as stack:
            stack.callback(self._release, state)
            policy = self._workdir.prepare(policy)
            outlook = backlog.survey(project, source.name, preflight.read(source), policy)
            backlog.require_history(project, outlook, self._stop_flag)
            services = self._equip(run, source, policy, stack)
            if outlook.ready() and not outlook.stop:
                if request.flow.parks and (warning := self._workdir.warning(policy)):
                    self._observer.notice(warning)
                preflight.check_budget(outlook, services.agents)
                preflight.try_gates(state, outlook, partial(self._try, services))
            driver = self._driver(run, state, services, self._observer)
            for answered in preflight.answers(state):
                driver.record(answered)
            driver.record(preflight.opened(policy, source.name))
            try:
                driver.drive()
                if state.is_unsettled:
                    self._workdir.leave(run.id)
            except TreadleError as error:
                raise Interrupted(error.message, error.remedy) from error
        return state

    def _try(self, services: Services, trial: State) -> Result:
        with self._workdir.trying_gates(trial.policy, trial.run_id):
            result = perform(services, trial, "")
        if services.worktree_pool:
            services.worktree_pool.release(label(trial.run_id, ""))
        return result

    def _release(self, state: State) -> None:
        if not state.active_tasks:
            self._workdir.release()

    def clear(self, old: Run) -> list[str]:
        """Put a dead run's work aside, by driving it to a stop. Returns what there is to tell."""
        ProcessTree.orphaned(old.id, self._project.home.pid_file(old.id)).end()
        state = self._journal.replay(old.id)
        known = len(state.notes)
        with self._guarded(old), ExitStack() as stack:
            stack.callback(self._release, state)
            try:
                source = backlog.source_for(self._project, state.policy)
            except TreadleError as error:
                source = MissingSource(old.source, error)
            services = self._equip(old, source, state.policy, stack)
            driver = self._driver(old, state, services, Observer())
            driver.record(Opened(state.policy, state.flow, state.source_name, kind=state.kind))
            driver.record(Stopping("stopped", 3, "it was interrupted; the same command resumes it"))
            driver.drive()
        if state.is_unsettled:
            raise TreadleError(
                f"the half-done work of run {old.id} cannot be put aside: {state.pause_reason}"
            )
        return state.notes[known:]

    @contextmanager
    def _guarded(self, run: Run) -> Iterator[None]:
        """The run counts as alive, and a warden stands by."""
        project = self._project
        self._workdir.sign(run.id, os.getpid())
        args = (
            run.id,
            str(project.home.pid_file(run.id)),
            "" if self._workdir.place else str(project.root),
        )
        with (
            project.home.alive(run.id),
            watchdog.watched("treadle.engines.local.watchdog", args, self._workdir.watchdog_lock),
        ):
            yield

    def _equip(self, run: Run, source: Source, policy: Policy, stack: ExitStack) -> Services:
        home = self._project.home
        beacon = ActivityFile(home.activity(run.id))

        def on_activity(task_id: str, action: str) -> None:
            beacon.show(task_id, action)
            self._observer.activity(task_id, action)

        worktree_pool = self._workdir.worktree_pool(policy, source, self._stop_flag)
        if worktree_pool:
            stack.callback(worktree_pool.close)
        root = self._project.root
        issue_tracker, forge = write_back_targets(root, policy, source, self._stop_flag)
        return Services(
            worktree_pool=worktree_pool,
            source=source,
            agents=agents_for(policy) | self._agents,
            workspace=self._workdir.workspace(policy, source),
            root=self._project.root,
            issue_tracker=issue_tracker,
            forge=forge,
            logs=home.run_folder(run.id),
            stop_flag=self._stop_flag,
            pid_file=home.pid_file(run.id),
            secrets=self._project.secrets,
            env=self._workdir.env,
            on_activity=on_activity,
        )

    def _driver(self, run: Run, state: State, services: Services, observer: Observer) -> Driver:
        history = partial(backlog.history, self._project, state)
        return Driver(run, state, self._journal, services, history, observer)
