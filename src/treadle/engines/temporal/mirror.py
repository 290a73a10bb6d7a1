"""Keeping the local journal's copy of a run on Temporal, so that every view works on it."""

import time
from contextlib import closing, suppress

import msgspec

from treadle.core.errors import Interrupted, TreadleError
from treadle.core.events import Closed, Stopping
from treadle.core.state import State
from treadle.engines.temporal import client
from treadle.engines.temporal.client import Link
from treadle.ports import Observer
from treadle.store import activity as beacon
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


def link_of(project: Project, run: Run) -> Link:
    return msgspec.json.decode(project.home.link(run.id).read_bytes(), type=Link)


def save(project: Project, run: Run, link: Link) -> None:
    write_atomically(project.home.link(run.id), msgspec.json.encode(link))


def pull(project: Project, run: Run, journal: Journal, state: State, observer: Observer) -> bool:
    """Record what is new. Returns whether the run is still at work.

    Raises client.Unreachable or Stuck.
    """
    lock = Lock(project.home.run_folder(run.id) / "mirror")
    if not lock.acquire(client.PATIENCE):
        return True
    try:
        link = link_of(project, run)
        place = (link.execution, link.cursor)
        news, have = client.news(link), journal.count(run.id) - link.before
        for batch in news.batches:
            for number, (at, event) in enumerate(batch.events, batch.first):
                if number == have:
                    journal.record(run, state, event, at)
                    observer.event(state, event)
                    have += 1
        if news.ending:
            journal.catch_up(state)  # Another process may have recorded this already.
            why = Stopping("paused", 3, f"its workflow on Temporal was ended: {news.ending}")
            for event in () if state.closed else (why, Closed()):
                journal.record(run, state, event, time.time())
                observer.event(state, event)
        if (link.execution, link.cursor) != place:
            save(project, run, link)
    finally:
        lock.release()
    shown = beacon.read(project.home.activity(run.id))
    for name, action in news.doing.items():
        if name in state.active_tasks and shown.get(name) != action:
            observer.activity(name, action)
    beacon.write(project.home.activity(run.id), news.doing)
    if (news.batches or news.ending) and state.closed:
        _bring_home(project.of(run), state)
    if news.failure:
        raise Stuck(
            f"the run's workflow task on Temporal fails each time: {news.failure}",
            "The run goes on by itself once that is put right. Otherwise end it with "
            f"`treadle runs stop {run.id}`, and run the same command again.",
        )
    return news.running and not state.closed


def _bring_home(project: Project, state: State) -> None:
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
        client.terminate(link_of(project, run), f"treadle runs stop, because {stuck.message}")
        is_alive(project, run)  # This records the ending.
        return True


def _ask_to_stop(project: Project, run: Run) -> bool:
    if not is_alive(project, run):
        return False
    client.stop(link_of(project, run), Stopping("stopped", 143, "stopped by treadle runs stop"))
    give_up = time.monotonic() + STOP_SECONDS
    while is_alive(project, run):
        if time.monotonic() > give_up:
            raise TreadleError(
                f"run {run.id} has been told to stop, but no worker has answered",
                "It will stop as soon as one does: treadle worker",
            )
        time.sleep(POLL_SECONDS)
    return True
