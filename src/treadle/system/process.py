"""This module runs a child process within time limits, and then ends all of its descendants."""

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.system.confinement import Access, Sandbox
from treadle.system.log import CappedLog
from treadle.system.marker_file import marker_file
from treadle.system.pipes import Pipes
from treadle.system.process_tree import ProcessTree, tag_environment
from treadle.system.stop_flag import StopFlag
from treadle.system.stopwatch import Stopwatch

LINGER_SECONDS = 3.0
SHUTDOWN_SECONDS = 0.5
"""At a shutdown, Treadle's own SIGTERM may come this long after its child's."""
BUSY_SHARE = 0.05
"""A process tree that uses less than this share of a core, and prints nothing, is idle."""

EndReason = Literal["", "timeout", "idle", "halted", "lingered"]
"""This says why Treadle ended a child. It is empty if the child exited by itself.

`halted` means that a stop was requested or the deadline passed. `lingered` means that the child
kept running after its answer was complete.
"""
_serial = itertools.count(1)


class CannotStart(TreadleError):
    """The program is missing or cannot be executed."""


@dataclass(frozen=True)
class ProcessSpec:
    """This says where a child runs, and within which limits.

    A timeout of 0 means no limit. Time in which Treadle is suspended, or the machine is asleep,
    does not count towards a timeout.
    """

    cwd: Path
    log: Path = Path(os.devnull)
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 0
    idle_timeout: float = 0
    deadline: float | None = None
    """At this time, in epoch seconds, the child is ended as `halted`."""
    stop_flag: StopFlag = field(default_factory=StopFlag)
    process_tag: str = field(default_factory=lambda: os.urandom(8).hex())
    """This tag is put into the child's environment, so that its descendants can be found."""
    pid_file: Path | None = None
    """This file lists the child's descendants, so that they can be ended after a crash."""
    sandbox: Sandbox | None = None
    access: Access = field(default_factory=Access)
    """This has an effect only in a sandbox."""


@dataclass(frozen=True)
class Exit:
    """This says how a child ended. Of each stream, it holds only the end."""

    code: int
    """The code is negative if a signal ended the child."""
    end_reason: EndReason
    stdout: str
    stderr: str
    output: str
    """This holds both streams in the order in which they arrived."""


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def supervise(
    argv: Sequence[str],
    spec: ProcessSpec,
    *,
    stdin: bytes = b"",
    env: Mapping[str, str | None] | None = None,
    on_line: Callable[[bytes], None] | None = None,
    on_error_line: Callable[[bytes], None] | None = None,
    exit_timeout: Callable[[], float | None] = lambda: None,
    wait_for_output: bool = False,
    on_poll: Callable[[], None] = lambda: None,
) -> Exit:
    """Run `argv` until it and all its descendants are gone and its output has been read.

    In `env`, None unsets a variable. `exit_timeout` is called repeatedly. Once it returns a number,
    the child's answer is complete, and the child is ended as `lingered` if it is still running
    that many seconds later. With `wait_for_output`, a descendant that holds the output open gets
    LINGER_SECONDS to finish writing. `on_poll` is called many times a second, even in silence.
    """
    process_tag = f"{spec.process_tag}/{os.getpid()}.{next(_serial)}/"
    # opencode works in $PWD, not in the process's directory.
    full_env = {
        **os.environ,
        "PWD": str(spec.cwd),
        **spec.env,
        **(env or {}),
        **tag_environment(process_tag),
    }
    with closing(CappedLog(spec.log)) as log, marker_file(spec.pid_file) as marker:
        process_tree = ProcessTree.for_new_child(process_tag, spec.pid_file, marker)
        try:
            child = subprocess.Popen(
                argv,
                cwd=spec.cwd,
                env={name: value for name, value in full_env.items() if value is not None},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                pass_fds=[marker.descriptor] if marker else [],
                start_new_session=True,
            )
        except OSError as error:
            raise CannotStart(
                f"cannot start {error.filename or argv[0]}: {error.strerror}"
            ) from error
        process_tree.set_leader(child.pid)
        with child, closing(Pipes(child, stdin, log, (on_line, on_error_line))) as pipes:
            try:
                end_reason = _watch(child, pipes, process_tree, spec, exit_timeout, on_poll)
                if wait_for_output and not end_reason:
                    pipes.wait_until_closed(LINGER_SECONDS)
            finally:
                process_tree.end()
            pipes.drain(LINGER_SECONDS)
        return Exit(child.returncode, end_reason, *pipes.tails())


def _watch(
    child: "subprocess.Popen[bytes]",
    pipes: Pipes,
    process_tree: ProcessTree,
    spec: ProcessSpec,
    exit_grace: Callable[[], float | None],
    on_poll: Callable[[], None],
) -> EndReason:
    """Transfer the child's data until it exits or must be ended, and return the reason."""
    stopwatch = Stopwatch()
    last_activity = last_cpu_check = 0.0
    next_cpu_check = 0.05
    grace_started: float | None = None
    while True:
        is_active = pipes.transfer(0.05)
        on_poll()
        if child.poll() is not None:
            # A shutdown signals every process, so how the child then ends says nothing of its work.
            if child.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM):
                spec.stop_flag.sleep(SHUTDOWN_SECONDS)
            return "halted" if spec.stop_flag else ""
        now = stopwatch.read()
        if now >= next_cpu_check:
            if process_tree.cpu_seconds() > BUSY_SHARE * (now - last_cpu_check):
                is_active = True
            last_cpu_check, next_cpu_check = now, now + 0.5
        if is_active:
            last_activity = now
        grace = exit_grace()
        if spec.stop_flag or (spec.deadline is not None and time.time() >= spec.deadline):
            return "halted"
        if grace is None:
            grace_started = None
        else:
            if grace_started is None:
                grace_started = now
            if now - grace_started >= grace:
                return "lingered"
        if spec.timeout and now >= spec.timeout:
            return "timeout"
        if spec.idle_timeout and last_cpu_check - last_activity >= spec.idle_timeout:
            return "idle"
