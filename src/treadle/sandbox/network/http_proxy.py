"""This module serves one connection to the HTTP proxy: a CONNECT tunnel, or one plain request.

A connection never carries a second request, so the check of the first one covers all of it.
"""

import re
import socket
from contextlib import ExitStack
from io import BufferedReader

import h11

from treadle.core.hosts import DEFAULT_PORTS, Destination
from treadle.sandbox.network.allow_list import AllowList, Refused, look_up
from treadle.sandbox.network.connections import CHUNK_BYTES, Connections, copy
from treadle.sandbox.network.upstream import Upstream, Upstreams

_URL = re.compile(r"(?i:(https?|wss?))://([^/?#]*)([^#]*).*")
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] ([0-9]{3})\b")
_CONNECTION_HEADERS = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_MAX_HEAD_BYTES = 1 << 18
_REQUEST_SECONDS = 60
_DRAIN_SECONDS = 2


class _Failure(Exception):
    """The proxy answers the request itself, with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Exchange:
    def __init__(
        self,
        client: socket.socket,
        connections: Connections,
        allow_list: AllowList,
        upstreams: Upstreams,
    ) -> None:
        self._client = client
        self._connections = connections
        self._allow_list = allow_list
        self._upstreams = upstreams
        self._parser = h11.Connection(h11.SERVER, max_incomplete_event_size=_MAX_HEAD_BYTES)
        self._resources = ExitStack()
        self._is_upgraded = False

    def run(self) -> None:
        try:
            with self._resources:
                self._client.settimeout(_REQUEST_SECONDS)
                request = self._next_event()
                self._client.settimeout(None)
                if isinstance(request, h11.Request):
                    (self._tunnel if request.method == b"CONNECT" else self._forward)(request)
        except Refused as refusal:
            self._answer(403, str(refusal))
        except _Failure as failure:
            self._answer(failure.status, str(failure))
        except h11.ProtocolError:
            self._answer(400, "Treadle's sandbox proxy got a request that is not valid HTTP/1.")

    def _tunnel(self, request: h11.Request) -> None:
        destination = self._check(request.target.decode())
        upstream = self._upstreams.choose(destination, is_tunnel=True)
        server, answers = self._connect(destination, upstream)
        if upstream:
            target = str(destination).encode()
            headers = [(b"Host", target), *upstream.headers]
            onward = h11.Request(method="CONNECT", target=target, headers=headers)
            server.sendall(h11.Connection(h11.CLIENT).send(onward) or b"")
            status, _ = _read_head(answers)
            if not 200 <= status < 300:
                raise _Failure(
                    502, f"The proxy at {upstream.address} answered {status} for {destination}."
                )
        self._client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        server.sendall(self._parser.trailing_data[0])
        self._connections.relay(
            self._client, server, receive=lambda: copy(answers.read1, self._client)
        )

    def _forward(self, request: h11.Request) -> None:
        if not (url := _URL.fullmatch(request.target.decode())):
            raise _Failure(400, "Treadle's sandbox proxy needs an absolute http:// URL.")
        scheme, authority, path = url[1].lower(), url[2].rpartition("@")[2], url[3]
        destination = self._check(authority, DEFAULT_PORTS[scheme])
        if scheme in ("https", "wss"):
            raise _Failure(400, "Treadle's sandbox proxy carries TLS only through CONNECT.")
        upstream = self._upstreams.choose(destination, is_tunnel=False)
        target = path if path.startswith("/") else f"/{path}"
        headers = [(b"Host", authority.encode()), *_onward_headers(request)]
        if upstream:
            target = f"http://{str(destination).removesuffix(':80')}{target}"
            headers += upstream.headers
        writer = h11.Connection(h11.CLIENT)
        head = writer.send(h11.Request(method=request.method, target=target, headers=headers))
        if request.http_version == b"1.0":
            # h11 writes only HTTP/1.1, whose chunked answers this client could not read.
            head = (head or b"").replace(b" HTTP/1.1\r\n", b" HTTP/1.0\r\n", 1)
        server, answers = self._connect(destination, upstream)
        server.sendall(head or b"")
        self._connections.relay(
            self._client,
            server,
            send=lambda: self._send_body(writer, server),
            receive=lambda: self._pass_answer(answers),
        )

    def _check(self, authority: str, default_port: int | None = None) -> Destination:
        try:
            destination = Destination.parse(authority, default_port)
        except ValueError:
            raise _Failure(400, "Treadle's sandbox proxy got an invalid host or port.") from None
        self._allow_list.check(destination)
        return destination

    def _connect(
        self, destination: Destination, upstream: Upstream | None
    ) -> tuple[socket.socket, BufferedReader]:
        peer = upstream.address if upstream else destination
        try:
            addresses = look_up(peer) if upstream else self._allow_list.addresses(peer)
            server = self._resources.enter_context(self._connections.connect(addresses, peer.port))
        except OSError as error:
            name = f"the proxy at {peer}" if upstream else peer
            cause = error.strerror or error
            raise _Failure(502, f"Treadle's sandbox could not reach {name}: {cause}.") from None
        return server, self._resources.enter_context(server.makefile("rb"))

    def _send_body(self, writer: h11.Connection, server: socket.socket) -> None:
        try:
            while isinstance(event := self._next_event(), h11.Data):
                server.sendall(writer.send(event) or b"")
            if isinstance(event, h11.EndOfMessage):
                server.sendall(writer.send(event) or b"")
        except h11.ProtocolError as error:
            raise ConnectionAbortedError("The request's body is not valid.") from error
        # A further request is dropped, since an upstream proxy would take it to any host.
        while chunk := self._client.recv(CHUNK_BYTES):
            if self._is_upgraded:
                server.sendall(chunk)

    def _pass_answer(self, answers: BufferedReader) -> None:
        try:
            status, lines = _read_head(answers)
            while status < 200 and status != 101:
                self._client.sendall(b"".join([*lines, b"\r\n"]))
                status, lines = _read_head(answers)
        except _Failure as failure:
            self._client.sendall(_response(failure.status, str(failure)))
            return
        self._is_upgraded = status == 101
        if not self._is_upgraded:
            lines = [
                each for each in lines if each.split(b":")[0].lower() not in _CONNECTION_HEADERS
            ]
            lines.append(b"Connection: close\r\n")
        self._client.sendall(b"".join([*lines, b"\r\n"]))
        copy(answers.read1, self._client)

    def _next_event(self) -> object:
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            self._parser.receive_data(self._client.recv(CHUNK_BYTES))
        return event

    def _answer(self, status: int, message: str) -> None:
        self._client.settimeout(_DRAIN_SECONDS)
        self._client.sendall(_response(status, message))
        self._client.shutdown(socket.SHUT_WR)
        # Closing with an upload unread would reset the connection, and the answer could be lost.
        while self._client.recv(CHUNK_BYTES):
            pass


def _onward_headers(request: h11.Request) -> list[tuple[bytes, bytes]]:
    names = {name for name, _ in request.headers}
    dropped = {b"host", *_CONNECTION_HEADERS}
    if b"transfer-encoding" in names:
        dropped.add(b"content-length")  # With both, the next server could see two requests.
    kept = [each for each in request.headers.raw_items() if each[0].lower() not in dropped]
    return [*kept, (b"Connection", b"Upgrade" if b"upgrade" in names else b"close")]


def _read_head(answers: BufferedReader) -> tuple[int, list[bytes]]:
    """Return an answer's status, and its lines up to the empty one."""
    lines = [answers.readline(_MAX_HEAD_BYTES)]
    room = _MAX_HEAD_BYTES - len(lines[0])
    if status := _STATUS_LINE.match(lines[0]):
        while line := answers.readline(room):
            if line in (b"\r\n", b"\n"):
                return int(status[1]), lines
            lines.append(line)
            room -= len(line)
    raise _Failure(502, "Treadle's sandbox proxy got no valid HTTP answer from the server.")


def _response(status: int, message: str) -> bytes:
    """The message is the reason too, since most clients show nothing else of a failed CONNECT."""
    body = f"{message}\n".encode()
    return (
        f"HTTP/1.1 {status} {message}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    ).encode() + body
