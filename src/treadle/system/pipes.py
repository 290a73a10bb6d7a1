"""This module moves data to and from a child process without ever blocking on a pipe."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO

from treadle.system.log import CappedLog, Lines, Tail
from treadle.system.stopwatch import Stopwatch

TAIL_BYTES = 32_000
INTERRUPT_SECONDS = 2.0
"""A child that is asked to stop through its stdin has this long to answer."""
_STDOUT, _STDERR, _BOTH = range(3)


class OpenInput:
    """This is a stdin that stays open, so that the callbacks of `supervise` can answer a child."""

    def __init__(self, on_interrupt: Callable[[], None] = lambda: None) -> None:
        """`on_interrupt` is called before the child is ended, if the input is still open.

        The child is then signalled once the input has been closed, or after INTERRUPT_SECONDS.
        """
        self.on_interrupt = on_interrupt
        self.unsent = bytearray()
        self.is_closed = False

    def write(self, data: bytes) -> None:
        if not self.is_closed:
            self.unsent += data

    def close(self) -> None:
        """Have the child's stdin closed once everything has been sent."""
        self.is_closed = True


class Pipes:
    """This writes a child's stdin, and copies its output to a log and to line callbacks."""

    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        stdin: bytes | OpenInput,
        log: CappedLog,
        line_callbacks: Sequence[Callable[[bytes], None] | None],
    ) -> None:
        """`line_callbacks` has one entry for stdout and one for stderr."""
        assert child.stdin and child.stdout and child.stderr
        self._child = child
        self._stdin: IO[bytes] = child.stdin
        if isinstance(stdin, OpenInput):
            self._input = stdin
        else:
            self._input = OpenInput()
            self._input.write(stdin)
            self._input.close()
        self._log = log
        self._tails = [Tail(TAIL_BYTES) for _ in (_STDOUT, _STDERR, _BOTH)]
        self._lines = [Lines(callback) if callback else None for callback in line_callbacks]
        self._selector = selectors.PollSelector()
        os.set_blocking(child.stdin.fileno(), False)
        self._selector.register(child.stdout, selectors.EVENT_READ, _STDOUT)
        self._selector.register(child.stderr, selectors.EVENT_READ, _STDERR)

    def transfer(self, timeout: float) -> bool:
        """Read and write what is ready within `timeout`. Return whether the child printed."""
        self._watch_stdin()
        if not self._selector.get_map():
            # The pipes close a moment before the exit can be seen.
            for pause in (0.00005, 0.0001, 0.0002, 0.0005, 0.002, timeout):
                if self._child.poll() is None:
                    time.sleep(pause)
            return False
        printed = False
        for key, _ in self._selector.select(timeout):
            stream = key.data
            if stream is None:
                self._write_stdin()
            elif chunk := os.read(key.fd, 1 << 16):
                printed = True
                for sink in (self._log, self._tails[stream], self._tails[_BOTH]):
                    sink.write(chunk)
                if lines := self._lines[stream]:
                    lines.write(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return printed

    def _watch_stdin(self) -> None:
        """Watch stdin only while there is something to do, since it is nearly always writable."""
        has_work = not self._stdin.closed and (self._input.unsent or self._input.is_closed)
        if has_work and self._stdin not in self._selector.get_map():
            self._selector.register(self._stdin, selectors.EVENT_WRITE)

    def _write_stdin(self) -> None:
        unsent = self._input.unsent
        try:
            with suppress(BlockingIOError):
                del unsent[: os.write(self._stdin.fileno(), unsent)]
        except BrokenPipeError:
            unsent.clear()
            self._input.close()
        if not unsent:
            self._selector.unregister(self._stdin)
            if self._input.is_closed:
                self._stdin.close()

    def interrupt(self) -> None:
        """Ask a child whose stdin is still open to stop, and wait briefly for its answer."""
        if self._input.is_closed:
            return
        self._input.on_interrupt()
        stopwatch = Stopwatch()
        while not self._input.is_closed and stopwatch.read() < INTERRUPT_SECONDS:
            if self._child.poll() is not None:
                return
            self.transfer(0.05)

    def wait_until_closed(self, timeout: float) -> None:
        """Keep transferring until every process has closed the pipes, or `timeout` has passed."""
        stopwatch = Stopwatch()
        while self._selector.get_map() and stopwatch.read() < timeout:
            self.transfer(0.05)

    def drain(self, timeout: float) -> None:
        """Read what is left, but stop after `timeout` if an unrelated process keeps writing."""
        stopwatch = Stopwatch()
        while self._selector.get_map() and self.transfer(0) and stopwatch.read() < timeout:
            pass
        for lines in self._lines:
            if lines:
                lines.close()

    def tails(self) -> tuple[str, str, str]:
        """Return the last TAIL_BYTES of stdout, of stderr, and of both as they arrived."""
        stdout, stderr, both = (tail.read().decode(errors="replace") for tail in self._tails)
        return stdout, stderr, both

    def close(self) -> None:
        self._selector.close()
