"""This module finds and ends every process that a child of Treadle started, and no other.

Agents run their commands in new sessions, so a process group is not enough. A process is a member
of the tree if it has the tree's tag in its environment, was recorded by pid and start time, is in
a session that a member made, or descends from a member. Where a process's environment cannot be
read, an inherited marker file takes the place of the tag.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from treadle.system.marker_file import MarkerFile, has_inherited, prefix_for
from treadle.system.stopwatch import Stopwatch

TAG_VARIABLE = "TREADLE_MARK"
GRACE_SECONDS = 3.0
# On macOS, psutil raises SystemError for some processes whose arguments the kernel withholds.
_UNREADABLE = (psutil.Error, OSError, SystemError)


def tag_environment(process_tag: str) -> dict[str, str]:
    """Return the variable that carries `process_tag`, after the tag of any outer Treadle."""
    return {TAG_VARIABLE: f"{os.environ.get(TAG_VARIABLE, '')}<{process_tag}>"}


def start_time(pid: int) -> float | None:
    """Return when the process started, in seconds since boot, or None if it has ended."""
    try:
        process = psutil.Process(pid)
        return _seconds_after_boot(process) if process.status() != psutil.STATUS_ZOMBIE else None
    except psutil.Error:
        return None


def _seconds_after_boot(process: psutil.Process) -> float:
    # The time is counted from boot, because the wall clock may be set between two readings.
    return round(process.create_time() - psutil.boot_time(), 2)


class ProcessTree:
    """This tracks one child and its descendants, or all that a crashed run left behind."""

    def __init__(
        self, process_tag: str, pid_file: Path | None, unrelated_pids: Iterable[int] = ()
    ) -> None:
        """`process_tag` may be a prefix of the members' tags. `unrelated_pids` are no members."""
        self._tag = f"<{process_tag}"
        self._pid_file = pid_file
        self._unrelated_pids = {os.getpid(), *unrelated_pids}
        self._members: dict[int, psutil.Process] = {}
        self._session: int | None = None
        self._other_sessions: set[int] = set()
        """Members made these sessions, and each still held a member at the last scan."""
        self._marker_prefix = ""
        self._cpu: dict[int, float] = {}

    @classmethod
    def for_new_child(
        cls, process_tag: str, pid_file: Path | None, marker: MarkerFile | None
    ) -> "ProcessTree":
        """Return the tree for a child that is about to start. No existing process belongs to it."""
        process_tree = cls(process_tag, pid_file, psutil.pids())
        process_tree._marker_prefix = marker.path if marker else ""
        return process_tree

    @classmethod
    def orphaned(cls, process_tag: str, pid_file: Path) -> "ProcessTree":
        """Return the tree of the processes that a crashed Treadle left behind."""
        process_tree = cls(process_tag, None, (parent.pid for parent in psutil.Process().parents()))
        process_tree._marker_prefix = prefix_for(pid_file)
        with suppress(OSError):
            for line in pid_file.read_text().splitlines():
                with suppress(ValueError, psutil.Error):
                    pid, started, boot = line.split()
                    same_boot = abs(float(boot) - psutil.boot_time()) < 5
                    if same_boot and start_time(int(pid)) == float(started):
                        process_tree._members[int(pid)] = psutil.Process(int(pid))
        return process_tree

    def set_leader(self, pid: int) -> None:
        """Record the pid of the child, which leads a new session."""
        self._session = pid
        self._unrelated_pids.discard(pid)

    def living(self) -> list[psutil.Process]:
        """Scan the system for new members, and return the members that are still running."""
        pids = psutil.pids()
        # Once an unrelated process has ended, a member may be given its pid.
        self._unrelated_pids.intersection_update(pids)
        self._members = {pid: member for pid, member in self._members.items() if _is_alive(member)}
        unknown = [
            pid for pid in pids if pid not in self._unrelated_pids and pid not in self._members
        ]
        # A new process gets a session's number only after that session has ended.
        reused = self._other_sessions.intersection(unknown)
        self._other_sessions -= {pid for pid in reused if start_time(pid)}
        # A new member may have children among the processes that were already passed over.
        while added := {pid for pid in unknown if self._add_if_member(pid)}:
            unknown = [pid for pid in unknown if pid not in added]
        occupied = {_session_of(pid) for pid in self._members}
        candidates = {*self._members, *self._other_sessions}
        self._other_sessions = {session for session in candidates if session in occupied}
        return list(self._members.values())

    def _add_if_member(self, pid: int) -> bool:
        """Record the process if it belongs to the tree, and return whether it does."""
        try:
            process = psutil.Process(pid)
            is_member = _is_alive(process) and (
                self._is_member_session(os.getsid(pid))
                or process.ppid() in self._members
                or self._is_marked(process)
            )
            if not is_member:
                return False
            entry = f"{pid} {_seconds_after_boot(process)} {psutil.boot_time()}\n"
        except _UNREADABLE:
            return False
        self._members[pid] = process
        if self._pid_file:
            with suppress(OSError), self._pid_file.open("a") as file:
                file.write(entry)
        return True

    def _is_member_session(self, session: int) -> bool:
        return session in (self._session, *self._members, *self._other_sessions)

    def _is_marked(self, process: psutil.Process) -> bool:
        with suppress(*_UNREADABLE):
            if environment := process.environ():
                return self._tag in environment.get(TAG_VARIABLE, "")
        # Until it executes its program, any other child of this process has all our files open.
        if not self._marker_prefix or process.ppid() == os.getpid():
            return False
        return has_inherited(process, self._marker_prefix)

    def cpu_seconds(self) -> float:
        """Return the processor time used since the last call, including that of reaped children."""
        previous, self._cpu = self._cpu, {}
        for process in self.living():
            with suppress(psutil.Error):
                self._cpu[process.pid] = sum(process.cpu_times()[:4])
        return sum(max(0.0, used - previous.get(pid, 0.0)) for pid, used in self._cpu.items())

    def end(self) -> None:
        """Send each member SIGTERM, and SIGKILL after a grace period. Return when none is left."""
        terminated: set[int] = set()
        stopwatch = Stopwatch()
        while living := self.living():
            waited = stopwatch.read()
            if waited > GRACE_SECONDS * 5:
                return  # The rest are stuck in the kernel, or belong to another user.
            for process in living:
                with suppress(psutil.Error):
                    if waited > GRACE_SECONDS:
                        process.kill()
                    elif process.pid not in terminated:
                        terminated.add(process.pid)
                        process.terminate()
            time.sleep(0.005)


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
