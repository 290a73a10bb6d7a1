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
_STDOUT, _STDERR, _BOTH = range(3)


class Pipes:
    """This writes a child's stdin, and copies its output to a log and to line callbacks."""

    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        stdin: bytes,
        log: CappedLog,
        line_callbacks: Sequence[Callable[[bytes], None] | None],
    ) -> None:
        """`line_callbacks` has one entry for stdout and one for stderr."""
        assert child.stdin and child.stdout and child.stderr
        self._child = child
        self._stdin: IO[bytes] = child.stdin
        self._unsent = memoryview(stdin)
        self._log = log
        self._tails = [Tail(TAIL_BYTES) for _ in (_STDOUT, _STDERR, _BOTH)]
        self._lines = [Lines(callback) if callback else None for callback in line_callbacks]
        self._selector = selectors.PollSelector()
        os.set_blocking(child.stdin.fileno(), False)
        self._selector.register(child.stdin, selectors.EVENT_WRITE)
        self._selector.register(child.stdout, selectors.EVENT_READ, _STDOUT)
        self._selector.register(child.stderr, selectors.EVENT_READ, _STDERR)

    def transfer(self, timeout: float) -> bool:
        """Read and write what is ready within `timeout`. Return whether the child printed."""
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

    def _write_stdin(self) -> None:
        try:
            with suppress(BlockingIOError):
                written = os.write(self._stdin.fileno(), self._unsent)
                self._unsent = self._unsent[written:]
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()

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
