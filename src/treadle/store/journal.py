"""The journal is one SQLite file that records every run on this machine.

A run is a list of events, and its state is what `core.fold` makes of them. The journal also holds
what outlives a run: the saved jobs, the last outcome of each task, and each backlog's guidance.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from treadle.core.errors import TreadleError
from treadle.core.events import (
    FORMAT,
    AnyEvent,
    Closed,
    Guidance,
    Opened,
    Scheduled,
    StoredOutcome,
    encode,
)
from treadle.core.fold import apply
from treadle.core.jobs import PREFIX, Job
from treadle.core.migration import decode_event
from treadle.core.state import State

_SCHEMA = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, tree TEXT NOT NULL, source TEXT NOT NULL, kind TEXT NOT NULL,
        opened REAL NOT NULL, unsettled INTEGER NOT NULL)""",
    "CREATE INDEX runs_by_tree ON runs (tree, opened)",
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, at REAL NOT NULL,
        body BLOB NOT NULL)""",
    "CREATE INDEX events_by_run ON events (run, seq)",
    # This table holds the tasks' outcomes. Existing journals know it by this name.
    """CREATE TABLE memories (
        tree TEXT NOT NULL, source TEXT NOT NULL, key TEXT NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (tree, source, key))""",
    "CREATE TABLE jobs (name TEXT PRIMARY KEY, body BLOB NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
# These tables are created when they are first needed. Earlier releases ignore them.
_CREATE_GUIDANCE = """CREATE TABLE IF NOT EXISTS guidance (
    seq INTEGER PRIMARY KEY, tree TEXT NOT NULL, source TEXT NOT NULL, task TEXT,
    text TEXT NOT NULL)"""
_CREATE_REPOSITORIES = (
    "CREATE TABLE IF NOT EXISTS repositories (id TEXT PRIMARY KEY, tree TEXT NOT NULL)"
)


class Run(NamedTuple):
    """This is a row of the table `runs`. The field names are its columns."""

    id: str
    tree: str
    """This is the path of the project in which the run was made."""
    source: str
    """This is the name of the run's backlog."""
    kind: str
    """This is the command that made the run."""
    unsettled: bool = True
    """The run is at work, or may have left processes or half-done work behind."""
    opened: float = 0
    """The run was last started or resumed at this time."""


class Journal:
    """This is one connection to the journal. Several processes may write to it at once."""

    def __init__(self, path: Path, *, create: bool = True) -> None:
        """Without `create`, a journal that does not exist reads as empty."""
        self._path = path
        self._last_read: dict[str, int] = {}
        """Each run maps to the number of the last event that this object has read or written."""
        with self._translate_errors():
            if create:
                path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                # This makes a new file private. An existing one must not be opened, because
                # closing it would drop the locks of this process's other connections to it.
                with suppress(FileExistsError):
                    os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            database = path if path.exists() else ":memory:"
            self._db = sqlite3.connect(database, timeout=30, isolation_level=None)
            if self._version() == 0:
                self._create()
            # This setting survives any crash of Treadle. A power cut may lose the last events,
            # but the commits' trailers still show which tasks are done.
            self._db.execute("PRAGMA synchronous = NORMAL")

    def _version(self) -> int:
        version: int = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise TreadleError(
                f"{self._path} was written by a newer Treadle (format {version}, not {FORMAT})",
                "Upgrade Treadle, or set TREADLE_HOME to another folder.",
            )
        return version

    def _upgrade_format(self) -> None:
        """Keep earlier releases out from now on, because they cannot read the new events."""
        if self._version() < FORMAT:
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _create(self) -> None:
        for tries_left in reversed(range(100)):
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # This pragma does not wait for a lock.
                if not tries_left or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(0.05)
        with self._transaction():
            if self._version() == 0:  # Another process may have created the tables meanwhile.
                for statement in _SCHEMA:
                    self._db.execute(statement)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Turn the errors of SQLite and of the file system into messages with a remedy."""
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise TreadleError(
                f"the journal {self._path} cannot be used: {error}",
                "Check the free space and the permissions there, then run the same command again.",
            ) from error
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            raise TreadleError(
                f"the journal {self._path} is damaged: {error}",
                "It has not been touched. Restore it, or move it away: committed tasks are known "
                "by their commits and will not be redone.",
            ) from error

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._translate_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _rows(self, query: str, *args: object) -> list[Any]:
        with self._translate_errors():
            return self._db.execute(query, args).fetchall()

    def _has_table(self, name: str) -> bool:
        return bool(self._rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def close(self) -> None:
        self._db.close()

    def runs(self, tree: str | None) -> list[Run]:
        """Return the runs of one working tree, or of all if `tree` is None, newest first."""
        query = f"SELECT {', '.join(Run._fields)} FROM runs WHERE ?1 IS NULL OR tree = ?1"
        return [Run(*row) for row in self._rows(f"{query} ORDER BY opened DESC", tree)]

    def repositories(self) -> dict[str, str]:
        """Return the path under which each repository's records are kept, by its id."""
        if not self._has_table("repositories"):
            return {}
        return dict(self._rows("SELECT id, tree FROM repositories"))

    def move_repository(self, repository_id: str, tree: str) -> None:
        """Keep the records of this repository under `tree` from now on."""
        with self._transaction():
            self._db.execute(_CREATE_REPOSITORIES)
            if old := self.repositories().get(repository_id):
                self._db.execute(_CREATE_GUIDANCE)
                for table in ("memories", "guidance"):
                    query = f"UPDATE OR REPLACE {table} SET tree = ? WHERE tree = ?"
                    self._db.execute(query, (tree, old))
                # A job belongs to the folder that it names, whatever is there.
                query = "UPDATE runs SET tree = ? WHERE tree = ? AND kind != 'job'"
                self._db.execute(query, (tree, old))
            self._db.execute(
                "INSERT OR REPLACE INTO repositories VALUES (?, ?)", (repository_id, tree)
            )

    def data_version(self) -> int:
        """Return a number that changes whenever another connection has written to the journal."""
        return int(self._rows("PRAGMA data_version")[0][0])

    def last_event(self, run_id: str) -> int:
        """Return the sequence number of the run's latest event, or 0 if it has none."""
        return self._rows("SELECT max(seq) FROM events WHERE run = ?", run_id)[0][0] or 0

    def sources(self, tree: str) -> list[str]:
        """Return the backlogs that have stored outcomes, whether or not their runs are pruned."""
        query = "SELECT DISTINCT source FROM memories WHERE tree = ?"
        return [source for (source,) in self._rows(query, tree)]

    def stored_outcomes(self, tree: str, source: str) -> dict[str, StoredOutcome]:
        """Return the last outcome of each of the backlog's tasks, by the task's key."""
        query = "SELECT key, body FROM memories WHERE tree = ? AND source = ?"
        with self._translate_errors():
            rows = self._rows(query, _outcome_tree(tree, source), source)
            return {key: msgspec.json.decode(body, type=StoredOutcome) for key, body in rows}

    def replay(
        self, run_id: str, on_event: Callable[[State, AnyEvent], None] | None = None
    ) -> State:
        """Return the run's state. `on_event` is called with each event, once it is applied."""
        self._last_read[run_id] = 0
        state = State(run_id)
        for event, at in self.unread_events(run_id):
            apply(state, event, at)
            if on_event:
                on_event(state, event)
        return state

    def event_count(self, run_id: str) -> int:
        """Return the number of events recorded for the run."""
        return int(self._rows("SELECT count(*) FROM events WHERE run = ?", run_id)[0][0])

    def unread_events(self, run_id: str) -> Iterator[tuple[AnyEvent, float]]:
        """Yield the events that this object has not yet read or written, each with its time."""
        query = "SELECT seq, at, body FROM events WHERE run = ? AND seq > ? ORDER BY seq"
        with self._translate_errors():
            for seq, at, body in self._rows(query, run_id, self._last_read.get(run_id, 0)):
                self._last_read[run_id] = seq
                yield decode_event(body), at

    def catch_up(self, state: State) -> list[AnyEvent]:
        """Apply to `state` the events that other processes have recorded, and return them."""
        events = []
        for event, at in self.unread_events(state.run_id):
            apply(state, event, at)
            events.append(event)
        return events

    def record(self, run: Run, state: State, event: AnyEvent, at: float) -> None:
        """Apply the event to `state`, and store it with all its effects in one transaction."""
        try:
            body = msgspec.json.encode(event)
        except UnicodeEncodeError:
            # `encode` replaces invalid text. The state must get the event as a replay would.
            body = encode(event)
            event = decode_event(body)
        with self._transaction():
            self._upgrade_format()
            self.catch_up(state)
            query = "INSERT INTO events (run, at, body) VALUES (?, ?, ?)"
            self._last_read[run.id] = self._db.execute(query, (run.id, at, body)).lastrowid or 0
            if outcome := apply(state, event, at):
                self._store_outcome(run.tree, run.source, outcome)
            if isinstance(event, Opened):
                query = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, 1)"
                self._db.execute(query, (run.id, run.tree, run.source, run.kind, at))
            elif isinstance(event, Closed | Scheduled):
                unsettled = bool(state.is_unsettled or state.scheduled)
                self._db.execute("UPDATE runs SET unsettled = ? WHERE id = ?", (unsettled, run.id))

    def remove_run(self, run_id: str) -> None:
        """Remove a run and its events. The outcomes of its tasks stay."""
        with self._transaction():
            self._db.execute("DELETE FROM events WHERE run = ?", (run_id,))
            self._db.execute("DELETE FROM runs WHERE id = ?", (run_id,))

    def store_outcomes(self, tree: str, source: str, *stored_outcomes: StoredOutcome) -> None:
        with self._transaction():
            for outcome in stored_outcomes:
                self._store_outcome(tree, source, outcome)

    def _store_outcome(self, tree: str, source: str, outcome: StoredOutcome) -> None:
        row = (_outcome_tree(tree, source), source, outcome.key, msgspec.json.encode(outcome))
        self._db.execute("INSERT OR REPLACE INTO memories VALUES (?, ?, ?, ?)", row)

    def guidance(self, tree: str, source: str) -> tuple[Guidance, ...]:
        """Return what a person has said for the backlog's prompts, oldest first."""
        if not self._has_table("guidance"):
            return ()
        query = "SELECT text, task FROM guidance WHERE tree = ? AND source = ? ORDER BY seq"
        return tuple(
            Guidance(*row) for row in self._rows(query, _outcome_tree(tree, source), source)
        )

    def add_guidance(self, tree: str, source: str, guidance: Guidance) -> None:
        with self._transaction():
            self._db.execute(_CREATE_GUIDANCE)
            if guidance not in self.guidance(tree, source):
                query = "INSERT INTO guidance (tree, source, task, text) VALUES (?, ?, ?, ?)"
                row = (_outcome_tree(tree, source), source, guidance.task, guidance.text)
                self._db.execute(query, row)

    def clear_guidance(self, tree: str, source: str, task: str | None) -> None:
        """Remove the guidance for one task, or with None, all of the backlog's."""
        with self._transaction():
            self._db.execute(_CREATE_GUIDANCE)
            query = (
                "DELETE FROM guidance WHERE tree = ?1 AND source = ?2 AND (?3 IS NULL OR task = ?3)"
            )
            self._db.execute(query, (_outcome_tree(tree, source), source, task))

    def jobs(self) -> list[Job]:
        with self._translate_errors():
            rows = self._rows("SELECT body FROM jobs ORDER BY name")
            return [msgspec.json.decode(body, type=Job) for (body,) in rows]

    def save_job(self, job: Job, replaces: Job | None = None) -> None:
        """Save the job. If it `replaces` another, it takes over that job's progress and runs."""
        body = encode(job)
        with self._transaction():
            if replaces:
                self._db.execute("DELETE FROM jobs WHERE name = ?", (replaces.name,))
            query = "INSERT OR IGNORE INTO jobs VALUES (?, ?)"
            if not self._db.execute(query, (job.name, body)).rowcount:
                raise TreadleError(f'there is already a job "{job.name}"', "Choose another name.")
            if replaces and replaces.name != job.name:
                self._db.execute(_CREATE_GUIDANCE)
                for table in ("memories", "guidance", "runs"):
                    query = f"UPDATE OR REPLACE {table} SET source = ? WHERE source = ?"
                    self._db.execute(query, (job.source, replaces.source))

    def remove_job(self, job: Job) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM jobs WHERE name = ?", (job.name,))
            self._db.execute(_CREATE_GUIDANCE)
            for table in ("memories", "guidance"):
                self._db.execute(f"DELETE FROM {table} WHERE source = ?", (job.source,))


def _outcome_tree(tree: str, source: str) -> str:
    """Return the tree under which outcomes are kept. A job has none, as its folder may change."""
    return "" if source.startswith(PREFIX) else tree
