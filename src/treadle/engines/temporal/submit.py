"""Handing a backlog to Temporal, and watching it. The run does not depend on this process."""

import os
import signal
import time
from contextlib import closing
from dataclasses import replace as copy_with

from msgspec.structs import asdict, replace

from treadle.core.errors import Interrupted, TreadleError
from treadle.core.events import Stopping, encode
from treadle.core.model import digest
from treadle.core.policy import Policy
from treadle.core.report import timed_wait
from treadle.core.request import Request
from treadle.core.results import Result
from treadle.core.state import State
from treadle.engines.local import session as running
from treadle.engines.preflight import Preflight
from treadle.engines.temporal import client, mirror, wire
from treadle.ports import Observer, Source
from treadle.steps.listing import listing
from treadle.store.journal import Run
from treadle.store.project import Project
from treadle.system.process import ProcessSpec
from treadle.system.secrets import Secrets, without_credentials
from treadle.system.stop_flag import StopFlag
from treadle.wiring import backlog
from treadle.wiring.agents import agents_for
from treadle.workspaces.remote import Remote
from treadle.workspaces.repository import Repository

STOP_PATIENCE = 20.0


def run(project: Project, request: Request, observer: Observer) -> State:
    stop_flag = StopFlag()
    source = backlog.source_for(project, request.policy, stop_flag)
    journal = project.writable_journal()
    old = running.resumable(project, source.name, request)
    if old and project.home.run_lock(old.id).is_held():
        raise TreadleError(f"run {old.id} is already running", "Watch it: treadle runs attach")
    at_work = bool(
        old and old.unsettled and project.is_remote(old) and mirror.is_alive(project, old)
    )
    if old and not at_work:  # It may have ended while nobody watched.
        old = running.resumable(project, source.name, request)
    run = old or Run(running.new_run_id(), project.tree, source.name, request.kind)
    with stop_flag.on_signals(), project.home.alive(run.id):
        if at_work:
            observer.notice(f"Run {run.id} is still at work, under the options that it was given.")
            state = journal.replay(run.id, observer.event)
        else:
            state = journal.replay(run.id)
            _Submission(project, run, request, observer, stop_flag).submit(source, state)
        _watch(project, run, state, observer, stop_flag)
    return state


class _Submission:
    def __init__(
        self, project: Project, run: Run, request: Request, observer: Observer, stop_flag: StopFlag
    ) -> None:
        self._project = project
        self._run = run
        self._request = request
        self._observer = observer
        self._stop_flag = stop_flag

    def submit(self, source: Source, state: State) -> None:
        project, run, journal = self._project, self._run, self._project.journal
        policy = self._request.policy
        capacity = client.capacity(policy.temporal, policy.task_queue)
        with closing((repo := Repository.find(project.root)).git):
            policy, tip = self._aim(repo, policy, source)
        if "workers" not in policy.pinned:
            policy = replace(policy, workers=max(capacity, 1))
        workflow_id = f"treadle-{digest(f'{policy.remote} {policy.trunk}')}-{digest(source.name)}"
        if other := client.holder(policy.temporal, workflow_id):
            raise TreadleError(
                f"run {other} is already working this backlog on that branch", "Wait for it."
            )

        preflight = Preflight(
            replace(self._request, policy=policy), self._observer, self._stop_flag
        )
        found = preflight.read(source)
        outlook = backlog.survey(project, source.name, found, policy, tip)
        backlog.require_history(project, outlook, self._stop_flag, tip)
        _refuse_secrets(_public(outlook), project.secrets)
        if len(wire.pack_workflow_input(wire.WorkflowInput(outlook))) > wire.LARGEST_PAYLOAD // 2:
            raise TreadleError(f"{source.name} is too large for Temporal", "Split the backlog.")
        if outlook.ready() and not outlook.stop:
            preflight.check_budget(outlook, agents_for(policy))
            if capacity:
                preflight.try_gates(state, outlook, self._try)
            else:
                untried = " The gates were not tried first." * bool(policy.gates)
                preflight.warn(f"No worker was there at the start; the run waits for one.{untried}")

        link = client.Link(
            policy.temporal, workflow_id, os.urandom(8).hex(), journal.count(run.id) + 2
        )
        mirror.save(project, run, link)
        opened = preflight.opened(policy, source.name)
        journal.record(run, state, opened, time.time())
        listed = listing(state, found, backlog.history(project, state, tip), first=True)
        journal.record(run, state, listed, time.time())
        limit = int(os.environ.get("TREADLE_HISTORY_LIMIT") or wire.HISTORY_LIMIT)
        client.start(
            link, policy.task_queue, run.id, wire.pack(wire.WorkflowInput(_public(state), 0, limit))
        )
        mirror.save(project, run, link)
        # Only now, since a detached start returns at the first of these.
        for event in (opened, listed):
            self._observer.event(state, event)

    def _aim(self, repo: Repository, policy: Policy, source: Source) -> tuple[Policy, str]:
        """Settle which branch of which remote the work lands on. Also returns its tip."""
        named = repo.git.run("remote", "get-url", "--", policy.remote, check=False).text
        path = self._project.cwd / (address := named or policy.remote)
        remote = Remote(
            repo, str(path.resolve()) if os.path.exists(path) else address, ProcessSpec(repo.root)
        )
        current = repo.branch().removeprefix("refs/heads/")
        if not (branch := policy.branch or current):
            raise TreadleError("HEAD is detached", "Name the remote's branch with --branch.")
        trunk = f"refs/heads/{branch}"
        repo.git.run("check-ref-format", trunk)
        default, tips = remote.branches()
        start = next((name for name in (branch, current, default) if name in tips), "")
        if not start or (start != branch and not policy.branch):
            raise TreadleError(f'the remote has no branch "{branch}"', "Push it first.")
        remote.fetch(tip := tips[start], f"refs/heads/{start}")
        in_repository = source.local and repo.git.resolve(f"{tip}:{source.name.partition('#')[0]}")
        if policy.mark and not (in_repository or source.marks == "committed"):
            raise TreadleError(
                f"workers cannot mark {source.name}, which is not on the remote's {start}",
                "Commit and push it, or leave out --mark.",
            )
        if start != branch:
            remote.push(f"{tip}:{trunk}")
        if start == current and repo.head() and not repo.contains(tip, repo.head()):
            self._observer.notice(
                f"Your {current} has commits that the remote, and so the workers, lack."
            )
        self._observer.notice(f"Commits land on the remote's {branch}. Pull to get them.")
        name, email = (
            repo.git.run("config", f"user.{k}", check=False).text for k in ("name", "email")
        )
        changes = {
            "remote": remote.name,
            "trunk": trunk,
            "author": (name, email),
            "write_lessons": False,
        }
        return replace(policy, **changes), tip

    def _try(self, trial: State) -> Result:
        policy, name = trial.policy, f"treadle-trial-{self._run.id}-{os.urandom(2).hex()}"
        order = wire.pack_activity_input(_public(trial))
        return client.trial(policy.temporal, policy.task_queue, name, order, self._stop_flag)


def _public(state: State) -> State:
    """Return the state as Temporal's history may hold it."""
    remote = without_credentials(state.policy.remote)
    return copy_with(state, policy=replace(state.policy, notify=(), remote=remote))


def _refuse_secrets(state: State, secrets: Secrets) -> None:
    """Workers need the options and the tasks as they are, so those cannot be masked."""
    places = {f"the option {key}": value for key, value in asdict(state.policy).items()}
    places |= {f"task {task.id}": task for task in state.tasks.values() if task.status != "done"}
    for place, value in places.items():
        if name := secrets.found_in(encode(value).decode()):
            raise TreadleError(
                f"{place} holds the value of {name}, which Temporal's history would show to others",
                f"Take it out. In a command, write '${name}' in single quotes, and set the "
                "variable on each worker.",
            )


def _watch(
    project: Project, run: Run, state: State, observer: Observer, stop_flag: StopFlag
) -> None:
    asked_to_stop, told, waiting = 0.0, False, None
    while True:
        try:
            if stop_flag and not asked_to_stop:
                asked_to_stop, why = (
                    time.monotonic(),
                    f"stopped by {signal.Signals(stop_flag.signal).name}",
                )
                client.stop(
                    mirror.link_of(project, run), Stopping("stopped", 128 + stop_flag.signal, why)
                )
            if not mirror.pull(project, run, project.journal, state, observer):
                break
            told = False
        except client.Unreachable as error:
            if stop_flag:
                raise Interrupted(
                    f"{error.message}. The run was not stopped.", code=128 + stop_flag.signal
                ) from error
            if not told:
                observer.notice(f"{error.message}. Trying again.")
            told = True
        if asked_to_stop and time.monotonic() - asked_to_stop > STOP_PATIENCE:
            why = "the run will stop as soon as a worker answers"
            raise Interrupted(why, code=128 + stop_flag.signal)
        if (wait := timed_wait(state, time.time())) and wait != waiting:
            observer.waiting(state, waiting := wait)
        time.sleep(mirror.POLL_SECONDS)
    if not state.closed:
        raise Interrupted(
            "the run's workflow was ended from outside", "Run the same command again."
        )
