"""Running one child under watch: bounded in time and memory, with nothing left behind."""

import itertools
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from treadle.core.errors import TreadleError
from treadle.system.log import CappedLog, Lines, Tail
from treadle.system.marker_file import marker_file
from treadle.system.process_tree import ProcessTree, marked
from treadle.system.stop_flag import StopFlag
from treadle.system.stopwatch import Stopwatch

LINGER_SECONDS = 3.0
SHUTDOWN_SECONDS = 0.5
"""At a shutdown, Treadle's own SIGTERM may come this long after its child's."""
TAIL_BYTES = 32_000
BUSY_SHARE = 0.05
"""A process tree that uses less than this share of a core, and prints nothing, is idle."""

Cut = Literal["", "timeout", "idle", "halted", "lingered"]
_serial = itertools.count(1)


class CannotStart(TreadleError):
    """The program is missing or cannot be executed."""


@dataclass(frozen=True)
class ProcessSpec:
    """Where a child runs, and within which bounds.

    A time-out of 0 is none. Time in which Treadle is stopped or asleep counts towards none.
    """

    cwd: Path
    log: Path = Path(os.devnull)
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 0
    idle_timeout: float = 0
    deadline: float | None = None
    """Epoch seconds at which the child is ended as `halted`."""
    stop_flag: StopFlag = field(default_factory=StopFlag)
    mark: str = field(default_factory=lambda: os.urandom(8).hex())
    pid_file: Path | None = None
    """A file that records the child's descendants, for whoever cleans up after a crash."""


@dataclass(frozen=True)
class Exit:
    code: int
    """Negative for a signal."""
    cut: Cut
    """Why Treadle ended it, if it did."""
    stdout: str
    stderr: str
    output: str
    """Both streams as they came. Like the two above, the last TAIL_BYTES only."""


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
    patience: Callable[[], float | None] = lambda: None,
    to_the_end: bool = False,
) -> Exit:
    """Run `argv` until it and all its descendants are gone and its output is read to the end.

    In `env`, None unsets a variable. Once `patience` returns a number, the child has said all that
    matters, and is ended as `lingered` if it is still there that many seconds later. With
    `to_the_end`, a descendant that holds the output open is given a moment to finish writing.
    """
    mark = f"{spec.mark}/{os.getpid()}.{next(_serial)}/"
    # opencode works in $PWD, not in the process's directory.
    merged = {**os.environ, "PWD": str(spec.cwd), **spec.env, **(env or {}), **marked(mark)}
    with closing(CappedLog(spec.log)) as log, marker_file(spec.pid_file) as marker:
        process_tree = ProcessTree.expecting(mark, spec.pid_file, marker)
        try:
            child = subprocess.Popen(
                argv,
                cwd=spec.cwd,
                env={name: value for name, value in merged.items() if value is not None},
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
        process_tree.lead(child.pid)
        with child, closing(_Pipes(child, stdin, log, (on_line, on_error_line))) as pipes:
            try:
                cut = _watch(child, pipes, process_tree, spec, patience)
                if to_the_end and not cut:
                    pipes.await_end()
            finally:
                process_tree.end()
            pipes.drain()
        return Exit(child.returncode, cut, *pipes.tails())


def _watch(
    child: "subprocess.Popen[bytes]",
    pipes: "_Pipes",
    process_tree: ProcessTree,
    spec: ProcessSpec,
    patience: Callable[[], float | None],
) -> Cut:
    stopwatch = Stopwatch()
    active = looked = 0.0
    next_look = 0.05
    answered: float | None = None
    while True:
        heard = pipes.pump(0.05)
        if child.poll() is not None:
            # A shutdown signals every process, so how the child then ends says nothing of its work.
            if child.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM):
                spec.stop_flag.sleep(SHUTDOWN_SECONDS)
            return "halted" if spec.stop_flag else ""
        now = stopwatch.read()
        if now >= next_look:
            heard |= process_tree.cpu_seconds() > BUSY_SHARE * (now - looked)
            looked, next_look = now, now + 0.5
        if heard:
            active = now
        wait = patience()
        answered = None if wait is None else answered or now
        if spec.stop_flag or (spec.deadline is not None and time.time() >= spec.deadline):
            return "halted"
        if wait is not None and answered is not None and now - answered >= wait:
            return "lingered"
        if spec.timeout and now >= spec.timeout:
            return "timeout"
        if spec.idle_timeout and looked - active >= spec.idle_timeout:
            return "idle"


class _Pipes:
    """Feeds a child's stdin and empties its output, without ever blocking on either."""

    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        stdin: bytes,
        log: CappedLog,
        listeners: Sequence[Callable[[bytes], None] | None],
    ) -> None:
        assert child.stdin and child.stdout and child.stderr
        self._child = child
        self._stdin: IO[bytes] = child.stdin
        self._unsent = memoryview(stdin)
        self._log = log
        self._tails = [Tail(TAIL_BYTES) for _ in range(3)]
        self._lines = [listener and Lines(listener) for listener in listeners]
        self._selector = selectors.PollSelector()
        os.set_blocking(child.stdin.fileno(), False)
        self._selector.register(child.stdin, selectors.EVENT_WRITE)
        self._selector.register(child.stdout, selectors.EVENT_READ, 0)
        self._selector.register(child.stderr, selectors.EVENT_READ, 1)

    def pump(self, timeout: float) -> bool:
        """Move what is ready. Returns whether the child printed anything."""
        if not self._selector.get_map():
            # The pipes close a moment before the exit can be seen.
            for pause in (0.00005, 0.0001, 0.0002, 0.0005, 0.002, timeout):
                if self._child.poll() is None:
                    time.sleep(pause)
            return False
        heard = False
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                self._feed()
            elif chunk := os.read(key.fd, 1 << 16):
                heard = True
                for sink in (self._log, self._tails[key.data], self._tails[2]):
                    sink.write(chunk)
                if lines := self._lines[key.data]:
                    lines.write(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return heard

    def _feed(self) -> None:
        try:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()

    def await_end(self) -> None:
        stopwatch = Stopwatch()
        while self._selector.get_map() and stopwatch.read() < LINGER_SECONDS:
            self.pump(0.05)

    def drain(self) -> None:
        """Read what is left. A stranger that holds the pipe open cannot keep us here."""
        stopwatch = Stopwatch()
        while self._selector.get_map() and self.pump(0) and stopwatch.read() < LINGER_SECONDS:
            pass
        for lines in self._lines:
            if lines:
                lines.close()

    def tails(self) -> tuple[str, str, str]:
        out, err, both = (tail.read().decode(errors="replace") for tail in self._tails)
        return out, err, both

    def close(self) -> None:
        self._selector.close()
