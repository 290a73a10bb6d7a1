"""This module receives the sockets that `prefix.py` opened in a sandbox, and accepts on them.

A confined process can send sockets too, or anything else. So nothing that is sent is believed: a
socket's port says only where its connections ask to go, and the allow-list decides.
"""

import array
import errno
import os
import resource
import selectors
import socket
import struct
import threading
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path

from treadle.core.hosts import LOCALHOST, Destination
from treadle.sandbox.network.allow_list import AllowList, Refused
from treadle.sandbox.network.connections import Connections, prepare
from treadle.sandbox.network.loopback import LOOPBACK_ADDRESSES, MAX_LISTENERS
from treadle.sandbox.network.upstream import Upstreams

MAX_CONNECTIONS = 512
"""Further connections wait in the backlog. The limit is lower where descriptors are scarce."""
MAX_SANDBOXES = 3
"""The end of a sandbox cannot be seen from here, so only the latest ones keep their sockets."""
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_NO_LINGER = struct.pack("ii", 0, 0)
_SHORTAGE_PAUSE_SECONDS = 0.05


class Server:
    def __init__(
        self, socket_path: Path, proxy_port: int, allow_list: AllowList, upstreams: Upstreams
    ) -> None:
        self._proxy_port = proxy_port
        self._allow_list = allow_list
        self._upstreams = upstreams
        self._connections = Connections()
        self._sandboxes: deque[ExitStack] = deque()
        max_descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._places = threading.Semaphore(min(MAX_CONNECTIONS, max_descriptors // 8))
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.DefaultSelector())
            self._inbox = stack.enter_context(
                self._connections.hold(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            )
            folder = os.open(socket_path.parent, os.O_PATH)
            stack.callback(os.close, folder)
            # A socket's path may have 107 bytes at most, and the folder's may be longer.
            self._inbox.bind(f"/proc/self/fd/{folder}/{socket_path.name}")
            stack.callback(_remove, socket_path)
            self._inbox.setblocking(False)
            self._selector.register(self._inbox, selectors.EVENT_READ)
            self._connections.start(self._run)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._connections.ended.set()
        self._places.release()  # The accepting thread may be waiting for a place.
        self._connections.end()
        self._resources.close()

    def _run(self) -> None:
        try:
            while not self._connections.ended.is_set():
                for key, _ in self._selector.select():
                    with suppress(OSError):
                        self._accept(key.data) if key.data else self._receive_listeners()
        finally:
            for sandbox in self._sandboxes:
                sandbox.close()

    def _receive_listeners(self) -> None:
        descriptors = array.array("i")
        room = socket.CMSG_LEN(MAX_LISTENERS * descriptors.itemsize)
        for _, _, data in self._inbox.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)[1]:
            descriptors.frombytes(data)
        sandbox = ExitStack()
        added = [self._add_listener(descriptor, sandbox) for descriptor in descriptors]
        if not any(added):
            sandbox.close()
            return
        self._sandboxes.append(sandbox)
        if len(self._sandboxes) > MAX_SANDBOXES:
            self._sandboxes.popleft().close()

    def _add_listener(self, descriptor: int, sandbox: ExitStack) -> bool:
        try:
            listener = socket.socket(fileno=descriptor)
        except OSError:
            os.close(descriptor)
            return False
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(self._connections.hold(listener))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            is_listening = listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
            if is_listening and listener.family in (socket.AF_INET, socket.AF_INET6):
                listener.setblocking(False)
                self._selector.register(listener, selectors.EVENT_READ, listener)
                stack.callback(self._stop_accepting, listener)
                sandbox.push(stack.pop_all())
                return True
        return False

    def _stop_accepting(self, listener: socket.socket) -> None:
        with suppress(KeyError):
            self._selector.unregister(listener)

    def _accept(self, listener: socket.socket) -> None:
        if self._connections.ended.is_set():
            return
        with ExitStack() as undo:
            self._places.acquire()
            undo.callback(self._places.release)
            try:
                client = undo.enter_context(listener.accept()[0])
            except OSError as error:
                if error.errno == errno.EINVAL:  # The sender has shut the socket down.
                    self._stop_accepting(listener)
                else:
                    self._connections.ended.wait(_SHORTAGE_PAUSE_SECONDS)
                return
            self._connections.start(lambda: self._serve(client))
            undo.pop_all()

    def _serve(self, client: socket.socket) -> None:
        try:
            with suppress(OSError), self._connections.hold(client):
                prepare(client)
                port = client.getsockname()[1]
                if port == self._proxy_port:
                    # Most processes make no request, and they need not wait for h11 to load.
                    from treadle.sandbox.network.http_proxy import Exchange

                    Exchange(client, self._connections, self._allow_list, self._upstreams).run()
                else:
                    self._forward(client, port)
        finally:
            self._places.release()

    def _forward(self, client: socket.socket, port: int) -> None:
        try:
            self._allow_list.check(Destination(LOCALHOST, port))
            # Two servers may share a port, so the address that the client chose is tried first.
            addresses = LOOPBACK_ADDRESSES[:: 1 if client.family == socket.AF_INET else -1]
            with self._connections.connect(addresses, port) as server:
                self._connections.relay(client, server)
        except (Refused, OSError):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)


def _remove(path: Path) -> None:
    with suppress(OSError):  # The confined process may have removed or replaced it.
        path.unlink()
