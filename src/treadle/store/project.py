"""The repository that a command is run in, and what the journal knows of it."""

import os
import signal
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.records import RunReport
from treadle.core.report import run_report
from treadle.core.state import State
from treadle.core.text import some, valid
from treadle.store import identity
from treadle.store.journal import Journal, Run
from treadle.store.paths import Home
from treadle.system.secrets import Secrets

STOP_PATIENCE = 30.0
EXIT_PATIENCE = 2.0


def _is_repository(folder: Path) -> bool:
    return os.path.isfile(folder / ".git" / "HEAD") or os.path.isfile(folder / ".git")


def _wait_for_exit(pid: int) -> None:
    """Give a run's process a moment to write its report. A script that called Treadle may stay."""
    from treadle.system.process_tree import start_time

    give_up = time.monotonic() + EXIT_PATIENCE
    while start_time(pid) is not None and time.monotonic() < give_up:
        time.sleep(0.01)


class Project:
    def __init__(self, cwd: Path | None = None) -> None:
        self.cwd = (cwd or Path.cwd()).resolve()
        # As git finds it, without the cost of asking: `status` must be quick.
        found = next(filter(_is_repository, (self.cwd, *self.cwd.parents)), None)
        self.in_git = found is not None
        self.root = found or self.cwd
        self.tree = valid(str(self.root))
        self.home = Home()
        self._writable = False
        self._unreachable: dict[str, str] = {}

    @cached_property
    def journal(self) -> Journal:
        """For reading: it makes no file."""
        return self._own_records(Journal(self.home.journal, create=False), register=False)

    def _own_records(self, journal: Journal, *, register: bool) -> Journal:
        if self.in_git:
            identity.attach_records(journal, self.root, self.tree, register=register)
        return journal

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets.of_project(self.root)

    def writable_journal(self) -> Journal:
        if not self._writable:
            self.journal = self._own_records(Journal(self.home.journal), register=True)
            self._writable = True
        return self.journal

    def runs(self) -> list[Run]:
        return self.journal.runs(self.tree)

    def find_run(self, prefix: str | None) -> Run:
        """The run whose id starts with `prefix`, or the latest."""
        runs = self.runs()
        if prefix and not any(run.id.startswith(prefix) for run in runs):  # Jobs are everywhere.
            runs += [run for run in self.journal.runs(None) if run.kind == "job"]
        if not runs:
            raise TreadleError(f"no run has been made in {self.root}", "Start one: treadle run")
        matches = [run for run in runs if run.id.startswith(prefix)] if prefix else runs[:1]
        if len(matches) != 1:
            how = "several runs have" if matches else "no run has"
            ids = some([run.id for run in matches or runs])
            raise TreadleError(f'{how} an id that starts with "{prefix}"', f"Choose from: {ids}")
        return matches[0]

    def of(self, run: Run) -> "Project":
        """Where `run` was made."""
        return self if run.tree == self.tree else Project(Path(run.tree))

    def is_alive(self, run: Run) -> bool:
        """For a run on Temporal that nobody here is watching, this also fetches its news."""
        if not run.unsettled or self.home.run_lock(run.id).is_held():
            return bool(run.unsettled)
        if not self.is_remote(run):
            return False
        try:
            from treadle.engines.temporal import mirror

            self._unreachable.pop(run.id, None)
            return mirror.is_alive(self, run)
        except TreadleError as error:
            self._unreachable[run.id] = f"This may be out of date: {error.message}."
            return True

    def is_remote(self, run: Run) -> bool:
        return self.home.link(run.id).exists()

    def interrupt(self, run: Run) -> bool:
        """Have the run's process stop, and wait until it has. Returns whether there was one."""
        run_lock = self.home.run_lock(run.id)
        if not run_lock.is_held() or run_lock.holder() == str(os.getpid()):
            return False
        holder = run_lock.holder()
        for number in (signal.SIGTERM, signal.SIGKILL):
            give_up, sent = time.monotonic() + STOP_PATIENCE, False
            while run_lock.is_held() and time.monotonic() < give_up:
                # While the lock is held, the pid in it can be no other process's.
                if not sent and (pid := run_lock.holder()).isdigit():
                    sent = True
                    with suppress(ProcessLookupError):
                        os.kill(int(pid), number)
                time.sleep(0.02)
        if holder.isdigit():
            _wait_for_exit(int(holder))
        return True

    def report(self, run: Run, state: State | None = None) -> RunReport:
        # Asked first: a run that ends in between must not look crashed.
        alive = self.is_alive(run)
        if state is None or self.is_remote(run):
            state = self.journal.replay(run.id)
        return self.report_of(state, alive=alive)

    def report_of(self, state: State, *, alive: bool) -> RunReport:
        report, doubt = (
            self.secrets.masked(run_report(state, time.time(), alive=alive)),
            self._unreachable.get(state.run_id),
        )
        return replace(report, reason=doubt) if doubt else report
