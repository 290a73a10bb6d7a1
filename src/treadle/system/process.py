"""This module runs a child process within time limits, and then ends all of its descendants."""

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.records import Refusal
from treadle.system.confinement import Access, Launch, Sandbox
from treadle.system.log import CappedLog
from treadle.system.marker_file import MarkerFile, marker_file
from treadle.system.pipes import OpenInput, Pipes
from treadle.system.process_exit import EndReason, Exit
from treadle.system.process_tree import ProcessTree, tag_environment
from treadle.system.stop_flag import StopFlag
from treadle.system.stopwatch import Stopwatch

LINGER_SECONDS = 3.0
REFUSALS_PER_PROCESS = 50
SHUTDOWN_SECONDS = 0.5
"""At a shutdown, Treadle's own SIGTERM may come this long after its child's."""
BUSY_SHARE = 0.05
"""A process tree that uses less than this share of a core, and prints nothing, is idle."""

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
    on_refusal: Callable[[Refusal], None] = field(default=lambda refusal: None)


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def supervise(
    argv: Sequence[str],
    spec: ProcessSpec,
    *,
    stdin: bytes | OpenInput = b"",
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
    own_env = {"PWD": str(spec.cwd), **spec.env, **(env or {}), **tag_environment(process_tag)}
    full_env = _changed(os.environ, own_env)
    with _launch(argv, spec, full_env) as launch, marker_file(spec.pid_file) as marker:
        process_tree = ProcessTree.for_new_child(process_tag, spec.pid_file, marker)
        with closing(CappedLog(spec.log)) as log:
            child = _start(launch, spec.cwd, _changed(full_env, launch.env), marker)
            process_tree.set_leader(child.pid)
            with child, closing(Pipes(child, stdin, log, (on_line, on_error_line))) as pipes:
                try:
                    end_reason = _watch(child, pipes, process_tree, spec, exit_timeout, on_poll)
                    if end_reason:
                        pipes.interrupt()
                    elif wait_for_output:
                        pipes.wait_until_closed(LINGER_SECONDS)
                finally:
                    process_tree.end()
                pipes.drain(LINGER_SECONDS)
        ended = Exit(child.returncode, end_reason, *pipes.tails())
        return _explained(ended, launch, spec, log) if spec.sandbox else ended


def _changed(env: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**env, **changes}.items() if value is not None}


def _launch(
    argv: Sequence[str], spec: ProcessSpec, env: Mapping[str, str]
) -> AbstractContextManager[Launch]:
    if spec.sandbox is None:
        return nullcontext(Launch(argv, {}, lambda ended, output: ()))
    return spec.sandbox.launch(argv, spec.cwd, env, spec.access)


def _start(
    launch: Launch, cwd: Path, env: Mapping[str, str], marker: MarkerFile | None
) -> "subprocess.Popen[bytes]":
    start = partial(
        subprocess.Popen,
        launch.argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        pass_fds=[marker.descriptor] if marker else [],
        start_new_session=True,
    )
    try:
        child: subprocess.Popen[bytes] = launch.start(start)
    except OSError as error:
        name = error.filename or launch.argv[0]
        raise CannotStart(f"cannot start {name}: {error.strerror}") from error
    return child


def _explained(ended: Exit, launch: Launch, spec: ProcessSpec, log: CappedLog) -> Exit:
    """Report what the sandbox has refused. A failed process gets that after its own output."""
    # An agent goes on after one of its commands has failed, and so does git after some hooks.
    goes_on = spec.access.agent or spec.access.is_commit_hook
    may_have_failed = bool(ended.code or ended.end_reason or goes_on)
    output = f"{log.read_back()}\n{ended.output}" if may_have_failed else ""
    refusals: list[Refusal] = []
    for refusal in launch.explain(ended, output):  # This may raise an error after some refusals.
        if refusal not in refusals and len(refusals) < REFUSALS_PER_PROCESS:
            refusals.append(refusal)
            spec.on_refusal(refusal)
    if not refusals:
        return ended
    text = "".join(f"\n[treadle: {refusal.explanation}]" for refusal in refusals) + "\n"
    with spec.log.open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)
    return replace(ended, output=ended.output + text) if ended.code else ended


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
