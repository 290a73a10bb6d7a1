"""This module handles a process's output in bounded memory and disk space."""

from collections.abc import Callable
from pathlib import Path

HEAD_BYTES = 8 << 20
TAIL_BYTES = 2 << 20
LINE_BYTES = 8 << 20
END_BYTES = 1 << 16
CUT = b"\0"
"""This replaces the middle of an overlong line. It is invalid in JSON, so the line cannot parse."""


class Tail:
    """This keeps the last `size` bytes of a stream."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._data = bytearray()

    def write(self, chunk: bytes) -> None:
        self._data += chunk
        del self._data[: -self._size]

    def read(self) -> bytes:
        return bytes(self._data)


class CappedLog:
    """This appends the first HEAD_BYTES to a file at once, and the last TAIL_BYTES on `close`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("ab")
        self._start = self._file.tell()
        self._total_bytes = 0
        self._tail = Tail(TAIL_BYTES)

    def write(self, chunk: bytes) -> None:
        room = max(0, HEAD_BYTES - self._total_bytes)
        self._total_bytes += len(chunk)
        if room:
            self._file.write(chunk[:room])
            self._file.flush()
        if len(chunk) > room:
            self._tail.write(chunk[room:])

    def close(self) -> None:
        with self._file:
            dropped = self._total_bytes - HEAD_BYTES - TAIL_BYTES
            if dropped > 0:
                self._file.write(b"\n[treadle: %d bytes left out]\n" % dropped)
            self._file.write(self._tail.read())

    def read_back(self) -> str:
        """Return what this log has added to the file. Call it after `close`."""
        with self._path.open("rb") as file:
            file.seek(self._start)
            return file.read().decode(errors="replace")


class Lines:
    """This splits a stream into lines, and passes each one that is not empty to `on_line`.

    Of a line longer than LINE_BYTES, only the two ends are kept, with CUT between them.
    """

    def __init__(self, on_line: Callable[[bytes], None]) -> None:
        self._on_line = on_line
        self._partial = bytearray()
        self._head = b""

    def write(self, chunk: bytes) -> None:
        *complete, rest = chunk.split(b"\n")
        if complete:
            self._partial += complete[0]
            self.close()
            for line in complete[1:]:
                if line:
                    self._on_line(line)
        self._partial += rest
        if len(self._partial) > LINE_BYTES:
            self._head = self._head or bytes(self._partial[:END_BYTES])
            del self._partial[:-END_BYTES]

    def close(self) -> None:
        """Pass on the line that has been collected so far."""
        if self._head:
            self._on_line(self._head + CUT + self._partial[-END_BYTES:])
        elif self._partial:
            self._on_line(bytes(self._partial))
        self._partial.clear()
        self._head = b""
