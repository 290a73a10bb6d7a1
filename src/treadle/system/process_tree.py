"""Finding and ending every process that a child of ours started, and no other.

Agents run their commands in new sessions, so a process group is not enough. A process is ours if
it carries our mark in its environment, was recorded by pid and start time, is in a session that one
of ours made, or descends from one of those. Where its environment cannot be read, an inherited
marker file stands in for the mark.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from treadle.system.marker_file import MarkerFile, has_inherited, prefix_for
from treadle.system.stopwatch import Stopwatch

MARK = "TREADLE_MARK"
GRACE_SECONDS = 3.0
# On macOS, psutil raises SystemError for some processes whose arguments the kernel withholds.
_UNREADABLE = (psutil.Error, OSError, SystemError)


def marked(mark: str) -> dict[str, str]:
    """The environment entry for `mark`. It keeps an outer Treadle's mark, for nested runs."""
    return {MARK: f"{os.environ.get(MARK, '')}<{mark}>"}


def start_time(pid: int) -> float | None:
    """When the process started, in seconds since boot, or None if it has ended."""
    try:
        process = psutil.Process(pid)
        return _started(process) if process.status() != psutil.STATUS_ZOMBIE else None
    except psutil.Error:
        return None


def _started(process: psutil.Process) -> float:
    # Counted from boot, because the wall clock may be set between two looks.
    return round(process.create_time() - psutil.boot_time(), 2)


class ProcessTree:
    def __init__(self, mark: str, pid_file: Path | None, strangers: Iterable[int] = ()) -> None:
        """`mark` may be a prefix. `strangers` are pids known to predate the family."""
        self._mark = f"<{mark}"
        self._pid_file = pid_file
        self._strangers = {os.getpid(), *strangers}
        self._members: dict[int, psutil.Process] = {}
        self._session: int | None = None
        self._other_sessions: set[int] = set()
        """Those that members have made, and that had a member in them at the last look."""
        self._marker_prefix = ""
        self._cpu: dict[int, float] = {}

    @classmethod
    def expecting(
        cls, mark: str, pid_file: Path | None, marker: MarkerFile | None
    ) -> "ProcessTree":
        """For a child that is about to start."""
        process_tree = cls(mark, pid_file, psutil.pids())
        process_tree._marker_prefix = marker.path if marker else ""
        return process_tree

    @classmethod
    def orphaned(cls, mark: str, pid_file: Path) -> "ProcessTree":
        """What a Treadle that died left behind."""
        process_tree = cls(mark, None, (parent.pid for parent in psutil.Process().parents()))
        process_tree._marker_prefix = prefix_for(pid_file)
        with suppress(OSError):
            for line in pid_file.read_text().splitlines():
                with suppress(ValueError, psutil.Error):
                    pid, started, boot = line.split()
                    same_boot = abs(float(boot) - psutil.boot_time()) < 5
                    if same_boot and start_time(int(pid)) == float(started):
                        process_tree._members[int(pid)] = psutil.Process(int(pid))
        return process_tree

    def lead(self, pid: int) -> None:
        """`pid` is the child, at the head of a new session."""
        self._session = pid
        self._strangers.discard(pid)

    def living(self) -> list[psutil.Process]:
        pids = psutil.pids()
        # A pid that has been free since may come back as one of ours.
        self._strangers.intersection_update(pids)
        self._members = {p: m for p, m in self._members.items() if _alive(m)}
        unknown = [p for p in pids if p not in self._strangers and p not in self._members]
        # A new process gets a session's number only after that session has ended.
        self._other_sessions -= {p for p in self._other_sessions & set(unknown) if start_time(p)}
        while joined := {pid for pid in unknown if self._admit(pid)}:
            unknown = [pid for pid in unknown if pid not in joined]
        sessions = {_session_of(pid) for pid in self._members}
        self._other_sessions = {n for n in {*self._members, *self._other_sessions} if n in sessions}
        return list(self._members.values())

    def _admit(self, pid: int) -> bool:
        try:
            process = psutil.Process(pid)
            ours = _alive(process) and (
                self._is_our_session(os.getsid(pid))
                or process.ppid() in self._members
                or self._is_marked(process)
            )
            entry = f"{pid} {_started(process)} {psutil.boot_time()}\n" if ours else ""
        except _UNREADABLE:
            return False
        if ours:
            self._members[pid] = process
            if self._pid_file:
                with suppress(OSError), self._pid_file.open("a") as file:
                    file.write(entry)
        return ours

    def _is_our_session(self, session: int) -> bool:
        return session in (self._session, *self._members, *self._other_sessions)

    def _is_marked(self, process: psutil.Process) -> bool:
        with suppress(*_UNREADABLE):
            if environment := process.environ():
                return self._mark in environment.get(MARK, "")
        # Until it executes its program, any other child of this process has all our files open.
        if not self._marker_prefix or process.ppid() == os.getpid():
            return False
        return has_inherited(process, self._marker_prefix)

    def cpu_seconds(self) -> float:
        """Processor time used since the last call, that of children already reaped included."""
        before, self._cpu = self._cpu, {}
        for process in self.living():
            with suppress(psutil.Error):
                self._cpu[process.pid] = sum(process.cpu_times()[:4])
        return sum(max(0.0, used - before.get(pid, 0.0)) for pid, used in self._cpu.items())

    def end(self) -> None:
        """Ask, wait a little, then kill. Returns once none is left."""
        asked: set[int] = set()
        stopwatch = Stopwatch()
        while living := self.living():
            waited = stopwatch.read()
            if waited > GRACE_SECONDS * 5:  # Stuck in the kernel, or not ours to signal.
                return
            for process in living:
                with suppress(psutil.Error):
                    if waited > GRACE_SECONDS:
                        process.kill()
                    elif process.pid not in asked:
                        asked.add(process.pid)
                        process.terminate()
            time.sleep(0.005)


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
