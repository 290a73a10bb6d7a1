"""Keeping the local journal's copy of a run on Temporal, so that every view works on it."""

import time
from contextlib import closing, suppress

import msgspec

from treadle.core.errors import Interrupted, TreadleError
from treadle.core.events import Closed, Stopping
from treadle.core.state import State
from treadle.engines.temporal import client
from treadle.engines.temporal.client import WorkflowRef
from treadle.ports import Observer
from treadle.store import activity
from treadle.store.journal import Journal, Run
from treadle.store.project import Project
from treadle.system.files import write_atomically
from treadle.system.lock import Lock
from treadle.system.process import ProcessSpec
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.remotes.ref_transfer import RefTransfer
from treadle.workspaces.remotes.remote import Remote

POLL_SECONDS = 0.25
STOP_SECONDS = 30.0


class Stuck(Interrupted):
    """The workflow's task fails each time that Temporal tries it."""


def load_ref(project: Project, run: Run) -> WorkflowRef:
    return msgspec.json.decode(project.home.workflow_ref(run.id).read_bytes(), type=WorkflowRef)


def save_ref(project: Project, run: Run, ref: WorkflowRef) -> None:
    write_atomically(project.home.workflow_ref(run.id), msgspec.json.encode(ref))


def pull(project: Project, run: Run, journal: Journal, state: State, observer: Observer) -> bool:
    """Record what is new. Returns whether the run is still at work.

    Raises client.Unreachable or Stuck.
    """
    lock = Lock(project.home.run_folder(run.id) / "mirror")
    if not lock.acquire(client.TIMEOUT_SECONDS):
        return True
    try:
        ref = load_ref(project, run)
        place = (ref.execution, ref.cursor)
        update, have = client.poll(ref), journal.event_count(run.id) - ref.before
        for batch in update.batches:
            for number, (at, event) in enumerate(batch.events, batch.first):
                if number == have:
                    journal.record(run, state, event, at)
                    observer.event(state, event)
                    have += 1
        if update.end_reason:
            journal.catch_up(state)  # Another process may have recorded this already.
            why = Stopping("paused", 3, f"its workflow on Temporal was ended: {update.end_reason}")
            for event in () if state.closed else (why, Closed()):
                journal.record(run, state, event, time.time())
                observer.event(state, event)
        if (ref.execution, ref.cursor) != place:
            save_ref(project, run, ref)
    finally:
        lock.release()
    shown = activity.read(project.home.activity(run.id))
    for name, action in update.actions.items():
        if name in state.active_tasks and shown.get(name) != action:
            observer.activity(name, action)
    activity.write(project.home.activity(run.id), update.actions)
    if (update.batches or update.end_reason) and state.closed:
        _fetch_results(project.of(run), state)
    if update.failure:
        raise Stuck(
            f"the run's workflow task on Temporal fails each time: {update.failure}",
            "The run goes on by itself once that is put right. Otherwise end it with "
            f"`treadle runs stop {run.id}`, and run the same command again.",
        )
    return update.running and not state.closed


def _fetch_results(project: Project, state: State) -> None:
    """Fetch the commits and shelves that the report names. The user's branch is not moved."""
    with suppress(TreadleError, OSError), closing((repo := Repository.find(project.root)).git):
        remote = Remote(repo, state.policy.remote, ProcessSpec(project.root))
        remote.fetch_refs(state.policy.trunk)
        RefTransfer(repo, remote, state.run_id, state.policy.trunk).fetch_shelves()


def is_alive(project: Project, run: Run) -> bool:
    """Raises client.Unreachable or Stuck."""
    with closing(Journal(project.home.journal)) as journal:
        state = journal.replay(run.id)
        return not state.closed and pull(project, run, journal, state, Observer())


def stop(project: Project, run: Run) -> bool:
    try:
        return _ask_to_stop(project, run)
    except Stuck as stuck:
        client.terminate(load_ref(project, run), f"treadle runs stop, because {stuck.message}")
        is_alive(project, run)  # This records the ending.
        return True


def _ask_to_stop(project: Project, run: Run) -> bool:
    if not is_alive(project, run):
        return False
    client.stop(load_ref(project, run), Stopping("stopped", 143, "stopped by treadle runs stop"))
    give_up = time.monotonic() + STOP_SECONDS
    while is_alive(project, run):
        if time.monotonic() > give_up:
            raise TreadleError(
                f"run {run.id} has been told to stop, but no worker has answered",
                "It will stop as soon as one does: treadle worker",
            )
        time.sleep(POLL_SECONDS)
    return True
