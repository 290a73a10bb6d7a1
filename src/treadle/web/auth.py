"""The dashboard can start shell commands, so every request passes here before any route."""

import hmac
import ipaddress
import os
import re
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from treadle.system.lock import Lock

MOST_BYTES = 4 << 20
TICKET_SECONDS = 60
COOKIE_SECONDS = 30 * 86400
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")


class Refused(Exception):
    def __init__(self, status: int, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.status, self.message, self.remedy = status, message, remedy


def stored_token(path: Path) -> str:
    """It outlives the server, so that an open page does too. One that others could read is void."""
    lock = Lock(path.with_suffix(".lock"))
    lock.acquire(patience=5)
    try:
        with suppress(FileNotFoundError):
            found, token = path.lstat(), path.read_text("ascii", "replace").strip()
            own = found.st_uid == os.getuid() and not found.st_mode & 0o077
            if own and re.fullmatch(r"[\w-]{43}", token, re.ASCII):
                return token
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(token := secrets.token_urlsafe(32))
        return token
    finally:
        lock.release()


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    return name == "localhost" or bool((address := _address(name)) and address.is_loopback)


def is_wildcard(name: str) -> bool:
    return bool((address := _address(name)) and address.is_unspecified)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


class Auth:
    """Who may come in."""

    def __init__(self, token: str, host: str, port: int) -> None:
        self._token, self._host = token, host.lower()
        # A browser shares cookies among a host's ports.
        self._cookie = f"treadle-{port}"
        self._ticket: tuple[str, float] | None = None

    def ticket(self) -> str:
        """A token for one use, since other users can read a browser's command line."""
        self._ticket = (secrets.token_urlsafe(32), time.monotonic() + TICKET_SECONDS)
        return self._ticket[0]

    def _redeem(self, given: str) -> bool:
        if self._ticket and _same(given, self._ticket[0]) and time.monotonic() < self._ticket[1]:
            self._ticket = None
            return True
        return _same(given, self._token)

    def knows(self, header: str) -> bool:
        """Another site can point its own name at this machine, but cannot take ours."""
        if not (found := _HOST.fullmatch(header.lower())):
            return False
        name = found[1] or found[2]
        if is_wildcard(self._host) and (_address(name) or name == socket.gethostname().lower()):
            return True
        return is_loopback(name) or name == self._host

    def admit(self, request: Request) -> Response | None:
        """Raises if the request may not pass. Answers it if it only brings the token."""
        headers, reads = request.headers, request.method in ("GET", "HEAD")
        if not self.knows(host := headers.get("host", "")):
            raise Refused(403, "this host name is not the dashboard's", "Use the printed address.")
        origin = headers.get("origin")
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        visits = reads and headers.get("sec-fetch-dest") == "document"
        if origin not in (None, f"http://{host}", f"https://{host}") or (foreign and not visits):
            raise Refused(403, "requests from other sites are refused")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self._token):
            return None
        is_page = reads and not request.scope["path"].startswith(("/api/", "/static/"))
        if is_page and self._redeem(request.query_params.get("token", "")):
            response = RedirectResponse("/" + quote(request.scope["path"].lstrip("/")), 303)
            response.set_cookie(self._cookie, self._token, COOKIE_SECONDS, httponly=True)
            return response
        if not _same(request.cookies.get(self._cookie, ""), self._token):
            raise Refused(
                401, "the token is missing or wrong", "Open the address that treadle ui printed."
            )
        if not reads and origin is None:
            raise Refused(
                403, "a change by cookie needs an Origin", "Send Authorization: Bearer TOKEN."
            )
        return None


def guarded(app: ASGIApp, auth: Auth, refusal: Callable[[Request, Refused], Response]) -> ASGIApp:
    too_large = (413, f"the request is over {MOST_BYTES >> 20} MB", "Split the list.")

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def measured() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MOST_BYTES:
                raise Refused(*too_large)
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        request = Request(scope)
        try:
            answer = auth.admit(request)
            if int(request.headers.get("content-length", 0)) > MOST_BYTES:
                raise Refused(*too_large)
        except Refused as refused:
            answer = refusal(request, refused)
        await (answer or app)(scope, measured, hardened)

    return guard
