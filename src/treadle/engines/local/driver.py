"""The local engine: record the intent, act, record the result."""

import queue
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from treadle import steps
from treadle.core.errors import TreadleError
from treadle.core.events import (
    AnyEvent,
    Decided,
    Finished,
    Listed,
    Picked,
    Result,
    Started,
    Stopping,
    StoredOutcome,
)
from treadle.core.machine import Refresh, Wait, next_action
from treadle.core.model import Task
from treadle.core.state import State
from treadle.ports import Observer
from treadle.steps.context import Services, label
from treadle.steps.listing import History, listing, unlisted
from treadle.store.journal import Journal, Run
from treadle.store.paths import Home

# Short, so that a signal, a clock that jumps (a laptop's lid) or a decision is soon noticed.
LONGEST_SLEEP = 0.1
_DECIDED_OUTCOMES = ("pending", "skipped", "completed")


class Driver:
    """With several workers, each step has a thread. Only this one records and tells."""

    def __init__(
        self,
        run: Run,
        state: State,
        journal: Journal,
        services: Services,
        history: Callable[[], History],
        observer: Observer,
    ) -> None:
        self._run = run
        self._state = state
        self._journal = journal
        self._services = services
        self._load_history = history
        self._history: History | None = None
        self._stored_outcomes: dict[str, StoredOutcome] = {}
        """What the journal remembered just before the history was loaded."""
        self._observer = observer
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}

    def record(self, event: AnyEvent) -> None:
        self._journal.record(self._run, self._state, event, time.time())
        overruled = isinstance(event, Picked) and event.task not in self._state.active_tasks
        if not overruled:
            self._observer.event(self._state, event)

    def drive(self) -> None:
        try:
            self._loop()
        except BaseException:
            self._services.stop_flag.request()
            for thread in self._threads.values():
                thread.join()
            raise

    def _loop(self) -> None:
        state, stop_flag = self._state, self._services.stop_flag
        announced = None
        while action := next_action(state, time.time()):
            if stop_flag and not state.stop:
                self._stop_for_signal()
            elif isinstance(action, Refresh):
                self._refresh()
            elif isinstance(action, Wait):
                if action != announced:
                    self._observer.waiting(state, announced := action)
                self._listen(action.until)
            else:
                self.record(action)
                if isinstance(action, Started):
                    self._start(action.task)

    def _stop_for_signal(self) -> None:
        number = signal.Signals(self._services.stop_flag.signal)
        requested = number == signal.SIGINT or Home().pause_request(self._run.id).exists()
        cut_short = self._run.kind == "job" and not requested
        reason = f"{'cut short' if cut_short else 'stopped'} by {number.name}"
        self.record(Stopping("stopped", 128 + number, reason, cut_short=cut_short))

    def _listen(self, until: float | None) -> None:
        left = LONGEST_SLEEP if until is None else until - time.time()
        try:
            news = self._inbox.get(timeout=max(0, min(LONGEST_SLEEP, left)))
        except queue.Empty:
            self._journal.catch_up(self._state)
        else:
            news()

    def _start(self, name: str) -> None:
        if self._state.policy.workers == 1:
            self._finish(name, steps.perform(self._services, self._state, name))
            return
        tell = self._services.on_activity
        services = replace(
            self._services, on_activity=lambda *said: self._inbox.put(partial(tell, *said))
        )
        state = replace(self._state, tasks={**self._state.tasks}, records={**self._state.records})

        def work() -> None:
            try:
                self._inbox.put(partial(self._finish, name, steps.perform(services, state, name)))
            except BaseException as error:
                self._inbox.put(partial(_raise, error))

        self._threads[name] = threading.Thread(target=work, name=name)
        self._threads[name].start()

    def _finish(self, name: str, result: Result) -> None:
        self._threads.pop(name, None)
        if (
            result.signal in ("pause", "stall")
            and self._services.stop_flag
            and not self._state.stop
        ):
            self._stop_for_signal()  # At a shutdown, the same signal may have ended git.
        self.record(Finished(name, result))
        if self._services.worktree_pool and name not in self._state.active_tasks:
            self._services.worktree_pool.release(label(self._state.run_id, name))

    def _refresh(self) -> None:
        first = self._history is None
        try:
            with self._services.source_lock:
                backlog = self._services.source.read()
        except TreadleError as error:
            self.record(self._services.secrets.masked(unlisted(error)))
            return
        if backlog is self._services.listed and not first:
            self.record(Listed(warnings=backlog.warnings, errors=backlog.errors))
            return
        if self._history is None:
            # Loaded only now, because recovery may first have completed or undone a commit.
            self._stored_outcomes = self._journal.stored_outcomes(self._run.tree, self._run.source)
            self._history = self._load_history()
        self._services.listed = backlog
        listed = listing(self._state, backlog, self._history, first=first)
        recalled = backlog.tasks if first else list(filter(self._has_new_text, listed.changed))
        if listed.vanished:
            decided = self._late_decisions(recalled)
            vanished = tuple(name for name in listed.vanished if name not in decided)
            listed = msgspec.structs.replace(listed, vanished=vanished)
        self.record(listed)
        # Any decision after this look is recorded after the listing, so it holds by itself.
        for name, memory in self._late_decisions(recalled).items():
            if memory.record != self._state.records.get(name):
                self.record(Decided(name, memory))

    def _has_new_text(self, task: Task) -> bool:
        old = self._state.tasks.get(task.id)
        return old is None or old.fingerprint != task.fingerprint

    def _late_decisions(self, tasks: Sequence[Task]) -> dict[str, StoredOutcome]:
        """Return, by task id, what a person has decided since the history was loaded."""
        stored_outcomes = (
            self._journal.stored_outcomes(self._run.tree, self._run.source) if tasks else {}
        )
        late = {
            key: memory
            for key, memory in stored_outcomes.items()
            if memory != self._stored_outcomes.get(key)
            and memory.record.outcome in _DECIDED_OUTCOMES
        }
        if not late:
            return {}
        return {task.id: late[task.key] for task in tasks if task.key in late}


def _raise(error: BaseException) -> None:
    raise error
