"""GitHub's REST API, through `gh api`."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import msgspec

from treadle.core.errors import Busy, TreadleError
from treadle.core.text import one_line, tail
from treadle.system.output import whole_output
from treadle.system.process import ProcessSpec
from treadle.system.stop_flag import StopFlag

PAGE = 100
T = TypeVar("T")
# Colour, a pager or a trace would end up in what is parsed.
_PLAIN = dict.fromkeys(("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG", "GH_REPO")) | {
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PROMPT_DISABLED": "1",
}
_LIMITED = "GitHub's rate limit is reached"
_NEXT = re.compile(r'<https?://[^/>]+/(?:api/v3/)?([^:>]+)>; *rel="next"')


class Refused(TreadleError):
    """GitHub has understood the request and turned it down, so asking again will not help."""

    def __init__(self, message: str, remedy: str, status: int) -> None:
        super().__init__(message, remedy)
        self.status = status


class Unreachable(Refused):
    """It does not exist, or this login may not have it."""


class _Detail(msgspec.Struct):
    message: str | None = None
    resource: str | None = None
    field: str | None = None
    code: str | None = None

    def __str__(self) -> str:
        return self.message or " ".join(filter(None, (self.resource, self.field, self.code)))


class _Complaint(msgspec.Struct):
    message: str
    errors: list[_Detail | str] | str | None = None


class _Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Api:
    def __init__(self, host: str, scope: ProcessSpec) -> None:
        self._host = host
        self._scope = scope
        self._seen: dict[str, _Response] = {}
        self._until = 0.0

    def get(self, path: str, shape: type[T]) -> T:
        return _decode(self._get(path), shape, path)

    def pages(self, path: str, shape: type[list[T]]) -> list[T]:
        items: list[T] = []
        page = f"{path}{'&' if '?' in path else '?'}per_page={PAGE}"
        while True:
            response = self._get(page)
            found = _decode(response, shape, page)
            items += found
            if not (following := _NEXT.search(response.headers.get("link", ""))):
                if len(found) >= PAGE:
                    # A full page can gain a successor and keep its ETag.
                    self._seen.pop(page, None)
                return items
            page = following[1]

    def send(self, method: str, path: str, body: Mapping[str, str | bool], shape: type[T]) -> T:
        # A write is left to finish after Ctrl-C, so that its outcome is known.
        scope = replace(self._scope, stop_flag=StopFlag())
        options = ["--method", method, "--input", "-", "-H", "Content-Type: application/json"]
        return _decode(self._call(path, options, scope, msgspec.json.encode(body)), shape, path)

    def _get(self, path: str) -> _Response:
        """An answer of "not modified" does not count against the rate limit."""
        known = self._seen.get(path)
        options = ["-H", f"If-None-Match: {known.headers['etag']}"] if known else []
        response = self._call(path, options, self._scope)
        if known and response.status == 304:
            return known
        if "etag" in response.headers:
            self._seen[path] = response
        return response

    def _call(
        self, path: str, options: list[str], scope: ProcessSpec, stdin: bytes = b""
    ) -> _Response:
        if time.time() < self._until:
            raise Busy(_LIMITED, self._until)
        argv = ["gh", "api", "--include", "--hostname", self._host, *options, path]
        done, output = whole_output("gh", argv, scope, stdin=stdin, env=_PLAIN)
        head, _, body = output.partition(b"\r\n\r\n")
        first, *lines = head.decode(errors="replace").splitlines() or [""]
        status = int(code[1]) if (code := re.match(r"HTTP/\S+ (\d{3})", first)) else 0
        pairs = (line.partition(":") for line in lines)
        response = _Response(status, {k.lower(): value.strip() for k, _, value in pairs}, body)
        if status == 304 or (200 <= status < 300 and not done.code):
            return response
        raise self._failure(path, response, one_line(tail(done.stderr, 3), 400))

    def _failure(self, path: str, response: _Response, said: str) -> TreadleError:
        status, headers = response.status, response.headers
        said = _complaint(response) or said
        message = f"GitHub failed on {path.partition('?')[0]}: {said or f'HTTP {status}'}"
        spent = headers.get("x-ratelimit-remaining") == "0"
        limited = spent or "retry-after" in headers or "rate limit" in said.lower()
        if status == 429 or (status == 403 and limited):
            after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
            until = time.time() + (int(after) if after.isdecimal() else 60)
            # Every answer has a reset time, but it binds only once nothing remains.
            if not after.isdecimal() and reset.isdecimal() and spent:
                until = max(float(reset), time.time() + 1)
            self._until = until
            return Busy(_LIMITED, until)
        if status == 401 or "gh auth login" in said:
            return TreadleError(message, f"Log in with: gh auth login --hostname {self._host}")
        if status in (403, 404, 410, 451):
            remedy = "Check the name, and that `gh auth status` has access."
            return Unreachable(message, remedy, status)
        if 400 <= status < 500 and status not in (407, 408):
            return Refused(message, "Put right what GitHub objects to, then try again.", status)
        if _complaint(response):
            return TreadleError(message, "Check GitHub's status, then try again.")
        return TreadleError(message, "Check the network and GitHub's status, then try again.")


def _complaint(response: _Response) -> str:
    """Return GitHub's own message with its details, which gh leaves out or cuts short."""
    try:
        found = msgspec.json.decode(response.body.decode(errors="replace"), type=_Complaint)
    except ValueError:
        return ""
    errors = found.errors if isinstance(found.errors, list) else [found.errors or ""]
    details = "; ".join(filter(None, map(str, errors)))
    text = f"{found.message}: {details}" if details else found.message
    return f"{one_line(text, 500)} (HTTP {response.status})"


def _decode(response: _Response, shape: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(response.body.decode(errors="replace"), type=shape)
    except ValueError as error:
        raise TreadleError(
            f"GitHub's answer for {path} cannot be read: {error}", "Try again."
        ) from error
