"""This module holds a network's sockets and threads, so that all of them can be ended at once."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

CHUNK_BYTES = 1 << 16
_CONNECT_SECONDS = 30
_CONNECT_SECONDS_WITH_ALTERNATIVE = 4
_JOIN_SECONDS = 1


class Connections:
    def __init__(self) -> None:
        self.ended = threading.Event()
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._threads: list[threading.Thread] = []

    @contextmanager
    def hold(self, held: socket.socket) -> Iterator[socket.socket]:
        """Close the socket after the block. Until then, `end` wakes whoever waits on it."""
        with held:
            with self._lock:
                if self.ended.is_set():
                    raise ConnectionAbortedError("The sandbox has ended.")
                self._sockets.add(held)
            try:
                yield held
            finally:
                with self._lock:
                    self._sockets.remove(held)

    @contextmanager
    def connect(self, addresses: Sequence[str], port: int) -> Iterator[socket.socket]:
        """Connect to the first address that answers, or raise the error that the first one gave."""
        errors = []
        for number, address in enumerate(addresses, 1):
            with ExitStack() as stack:
                try:
                    family = socket.AF_INET6 if ":" in address else socket.AF_INET
                    server = stack.enter_context(self.hold(socket.socket(family)))
                    is_last = number == len(addresses)
                    server.settimeout(
                        _CONNECT_SECONDS if is_last else _CONNECT_SECONDS_WITH_ALTERNATIVE
                    )
                    server.connect((address, port))
                except OSError as error:
                    errors.append(error)
                    continue
                prepare(server)
                yield server
                return
        raise errors[0]

    def start(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name="sandbox-network", daemon=True)
        with self._lock:
            try:
                thread.start()
            except RuntimeError as error:
                raise OSError("No more threads can be started.") from error
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        return thread

    def relay(
        self,
        client: socket.socket,
        server: socket.socket,
        send: Callable[[], None] | None = None,
        receive: Callable[[], None] | None = None,
    ) -> None:
        """Run both directions of a connection to their ends. By default each copies bytes."""

        def to_server() -> None:
            try:
                send() if send else copy(client.recv, server)
                server.shutdown(socket.SHUT_WR)
            except OSError:
                _shut_down(server)  # An answer that has already come is still passed on.

        sender = self.start(to_server)
        try:
            receive() if receive else copy(server.recv, client)
            client.shutdown(socket.SHUT_WR)
        except OSError:
            _shut_down(client)
            _shut_down(server)
        sender.join()

    def end(self) -> None:
        """Break off every connection, and wait for the threads.

        A lookup of a name cannot be interrupted. Its thread ends by itself when the lookup does.
        """
        with self._lock:
            self.ended.set()
            for held in self._sockets:
                _shut_down(held)
        deadline = time.monotonic() + _JOIN_SECONDS
        while (seconds := deadline - time.monotonic()) > 0:
            with self._lock:
                if not self._threads:
                    return
                thread = self._threads.pop(0)
            thread.join(seconds)


def prepare(connection: socket.socket) -> None:
    """Let a connection be idle for any time, and pass small messages on without delay."""
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def copy(read: Callable[[int], bytes], to: socket.socket) -> None:
    while chunk := read(CHUNK_BYTES):
        to.sendall(chunk)


def _shut_down(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
