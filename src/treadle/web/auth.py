"""This module checks every request before any route sees it.

The dashboard can start shell commands, so a request must name this host, must not come from another
site, and must carry the token. A script sends the token as a bearer token. A browser brings it once
in the address, and from then on in a cookie.
"""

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

MAX_REQUEST_BYTES = 4 << 20
TICKET_SECONDS = 60
COOKIE_SECONDS = 30 * 86400
SECURITY_HEADERS = {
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
# This matches an IPv6 address in brackets or else a name, followed by an optional port.
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")


class Refused(Exception):
    """A request is answered with an HTTP error status, a cause and a remedy."""

    def __init__(self, status: int, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.status, self.message, self.remedy = status, message, remedy


def stored_token(path: Path) -> str:
    """Return the token in the file, or make a new one if it is missing or others could read it.

    The token is stored so that an open page keeps working when the server restarts.
    """
    lock = Lock(path.with_suffix(".lock"))
    lock.acquire(timeout=5)
    try:
        with suppress(FileNotFoundError):
            status, token = path.lstat(), path.read_text("ascii", "replace").strip()
            is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077
            if is_private and re.fullmatch(r"[\w-]{43}", token, re.ASCII):
                return token
        path.unlink(missing_ok=True)
        token = secrets.token_urlsafe(32)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(token)
        return token
    finally:
        lock.release()


def _ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = _ip_address(name)
    return name == "localhost" or (address is not None and address.is_loopback)


def is_wildcard(name: str) -> bool:
    """Tell whether `name` stands for every interface, as 0.0.0.0 does."""
    address = _ip_address(name)
    return address is not None and address.is_unspecified


def _matches_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


class Auth:
    """This decides which requests may reach the dashboard."""

    def __init__(self, token: str, host: str, port: int) -> None:
        self._token, self._host = token, host.lower()
        # A browser shares cookies among a host's ports, so the port is part of the name.
        self._cookie = f"treadle-{port}"
        self._ticket: tuple[str, float] | None = None

    def ticket(self) -> str:
        """Return a short-lived token for one use.

        The browser is started with this one, because other users can read its command line.
        """
        self._ticket = (secrets.token_urlsafe(32), time.monotonic() + TICKET_SECONDS)
        return self._ticket[0]

    def _redeem(self, given: str) -> bool:
        """Tell whether `given` is the token or the current ticket. A ticket is used up by this."""
        if self._ticket:
            ticket, expiry = self._ticket
            if _matches_secret(given, ticket) and time.monotonic() < expiry:
                self._ticket = None
                return True
        return _matches_secret(given, self._token)

    def accepts_host(self, header: str) -> bool:
        """Tell whether a Host header names this server.

        This stops DNS rebinding, in which another site points its own name at this machine.
        """
        match = _HOST_HEADER.fullmatch(header.lower())
        if not match:
            return False
        name = match[1] or match[2]
        if is_wildcard(self._host) and (_ip_address(name) or name == socket.gethostname().lower()):
            return True
        return is_loopback(name) or name == self._host

    def authorize(self, request: Request) -> Response | None:
        """Return None if the request may go on to its route, and raise `Refused` if it may not.

        For a page with the token in its address, return a redirect that sets the cookie.
        """
        headers = request.headers
        is_read = request.method in ("GET", "HEAD")
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self.accepts_host(host):
            raise Refused(
                403,
                "this host name is not the dashboard's",
                "Open the address that treadle ui printed.",
            )
        has_other_origin = origin not in (None, f"http://{host}", f"https://{host}")
        is_from_other_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_navigation = is_read and headers.get("sec-fetch-dest") == "document"
        if has_other_origin or (is_from_other_site and not is_navigation):
            raise Refused(403, "requests from other sites are refused")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _matches_secret(bearer.strip(), self._token):
            return None
        is_page = is_read and not request.scope["path"].startswith(("/api/", "/static/"))
        if is_page and self._redeem(request.query_params.get("token", "")):
            response = RedirectResponse("/" + quote(request.scope["path"].lstrip("/")), 303)
            response.set_cookie(self._cookie, self._token, COOKIE_SECONDS, httponly=True)
            return response
        if not _matches_secret(request.cookies.get(self._cookie, ""), self._token):
            raise Refused(
                401, "the token is missing or wrong", "Open the address that treadle ui printed."
            )
        if not is_read and origin is None:
            raise Refused(
                403,
                "a request that changes something needs an Origin header if it uses the cookie",
                "From a script, send the header Authorization: Bearer TOKEN instead.",
            )
        return None


def require_auth(
    app: ASGIApp, auth: Auth, render_refusal: Callable[[Request, Refused], Response]
) -> ASGIApp:
    """Wrap `app` so that each request is authorized and limited in size.

    Every response, also a refusal, gets SECURITY_HEADERS.
    """
    too_large = (413, f"the request is over {MAX_REQUEST_BYTES >> 20} MB", "Split the list.")

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_REQUEST_BYTES:
                raise Refused(*too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(key.encode(), value.encode()) for key, value in SECURITY_HEADERS.items()]
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        request = Request(scope)
        try:
            response = auth.authorize(request)
            if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
                raise Refused(*too_large)
        except Refused as refused:
            response = render_refusal(request, refused)
        await (response or app)(scope, receive_within_limit, send_with_headers)

    return middleware
