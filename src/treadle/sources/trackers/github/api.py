"""This module calls GitHub's REST API through `gh api`, and turns failures into clear errors."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import msgspec

from treadle.core.errors import RateLimited, TreadleError
from treadle.core.text import one_line, tail
from treadle.system.output import capture_output
from treadle.system.process import ProcessSpec
from treadle.system.stop_flag import StopFlag

PAGE_SIZE = 100
T = TypeVar("T")
# Colour, a pager or a trace would end up in the output that is parsed. None unsets a variable.
_GH_ENVIRONMENT = dict.fromkeys(
    ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG", "GH_REPO")
) | {
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PROMPT_DISABLED": "1",
}
_RATE_LIMIT_MESSAGE = "GitHub's rate limit is reached"
_NEXT_PAGE = re.compile(r'<https?://[^/>]+/(?:api/v3/)?([^:>]+)>; *rel="next"')


class Refused(TreadleError):
    """GitHub has understood the request and turned it down, so asking again will not help."""

    def __init__(self, message: str, remedy: str, status: int) -> None:
        super().__init__(message, remedy)
        self.status = status


class Unreachable(Refused):
    """What was asked for does not exist, or this login has no access to it."""


class _ErrorDetail(msgspec.Struct):
    message: str | None = None
    resource: str | None = None
    field: str | None = None
    code: str | None = None

    def __str__(self) -> str:
        return self.message or " ".join(filter(None, (self.resource, self.field, self.code)))


class _ErrorBody(msgspec.Struct):
    message: str
    errors: list[_ErrorDetail | str] | str | None = None


class _Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Api:
    """This client repeats a GET with its ETag, and makes no call while a rate limit lasts."""

    def __init__(self, host: str, spec: ProcessSpec) -> None:
        self._host = host
        self._spec = spec
        self._cache: dict[str, _Response] = {}
        self._limited_until = 0.0

    def get(self, path: str, shape: type[T]) -> T:
        return _decode(self._get(path), shape, path)

    def get_all_pages(self, path: str, shape: type[list[T]]) -> list[T]:
        items: list[T] = []
        separator = "&" if "?" in path else "?"
        page_path = f"{path}{separator}per_page={PAGE_SIZE}"
        while True:
            response = self._get(page_path)
            page = _decode(response, shape, page_path)
            items += page
            next_page = _NEXT_PAGE.search(response.headers.get("link", ""))
            if not next_page:
                break
            page_path = next_page[1]
        if len(page) >= PAGE_SIZE:
            # A full last page can gain a successor and keep its ETag.
            self._cache.pop(page_path, None)
        return items

    def send(self, method: str, path: str, body: Mapping[str, str | bool], shape: type[T]) -> T:
        # A write is left to finish after Ctrl-C, so that its outcome is known.
        spec = replace(self._spec, stop_flag=StopFlag())
        options = ["--method", method, "--input", "-", "-H", "Content-Type: application/json"]
        return _decode(self._call(path, options, spec, msgspec.json.encode(body)), shape, path)

    def _get(self, path: str) -> _Response:
        # An answer of "not modified" does not count against the rate limit.
        cached = self._cache.get(path)
        options = ["-H", f"If-None-Match: {cached.headers['etag']}"] if cached else []
        response = self._call(path, options, self._spec)
        if cached and response.status == 304:
            return cached
        if "etag" in response.headers:
            self._cache[path] = response
        return response

    def _call(
        self, path: str, options: list[str], spec: ProcessSpec, stdin: bytes = b""
    ) -> _Response:
        if time.time() < self._limited_until:
            raise RateLimited(_RATE_LIMIT_MESSAGE, self._limited_until)
        argv = ["gh", "api", "--include", "--hostname", self._host, *options, path]
        result, output = capture_output("gh", argv, spec, stdin=stdin, env=_GH_ENVIRONMENT)
        response = _parse_response(output)
        if response.status == 304 or (200 <= response.status < 300 and not result.code):
            return response
        reason = _github_message(response) or one_line(tail(result.stderr, 3), 400)
        if _is_rate_limited(response, reason):
            self._limited_until = _end_of_rate_limit(response.headers)
            raise RateLimited(_RATE_LIMIT_MESSAGE, self._limited_until)
        raise self._error(path, response, reason)

    def _error(self, path: str, response: _Response, reason: str) -> TreadleError:
        status = response.status
        message = f"GitHub failed on {path.partition('?')[0]}: {reason or f'HTTP {status}'}"
        if status == 401 or "gh auth login" in reason:
            return TreadleError(message, f"Log in with: gh auth login --hostname {self._host}")
        if status in (403, 404, 410, 451):
            remedy = "Check the name, and that `gh auth status` has access."
            return Unreachable(message, remedy, status)
        if 400 <= status < 500 and status not in (407, 408):
            return Refused(message, "Fix what GitHub objects to, then try again.", status)
        if _github_message(response):
            return TreadleError(message, "Check GitHub's status, then try again.")
        return TreadleError(message, "Check the network and GitHub's status, then try again.")


def _parse_response(output: bytes) -> _Response:
    """Parse what `gh api --include` prints. The status is 0 if there was no HTTP response."""
    head, _, body = output.partition(b"\r\n\r\n")
    status_line, *header_lines = head.decode(errors="replace").splitlines() or [""]
    status = re.match(r"HTTP/\S+ (\d{3})", status_line)
    headers = {}
    for line in header_lines:
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return _Response(int(status[1]) if status else 0, headers, body)


def _is_rate_limited(response: _Response, reason: str) -> bool:
    if response.status != 403:
        return response.status == 429
    headers = response.headers
    return _is_quota_used_up(headers) or "retry-after" in headers or "rate limit" in reason.lower()


def _is_quota_used_up(headers: Mapping[str, str]) -> bool:
    return headers.get("x-ratelimit-remaining") == "0"


def _end_of_rate_limit(headers: Mapping[str, str]) -> float:
    """Return the time, in epoch seconds, at which GitHub may be called again."""
    retry_after = headers.get("retry-after", "")
    if retry_after.isdecimal():
        return time.time() + int(retry_after)
    # Every answer has a reset time, but it applies only once the quota is used up.
    reset = headers.get("x-ratelimit-reset", "")
    if reset.isdecimal() and _is_quota_used_up(headers):
        return max(float(reset), time.time() + 1)
    return time.time() + 60


def _github_message(response: _Response) -> str:
    """Return GitHub's own message with its details, which gh leaves out or cuts short."""
    try:
        body = msgspec.json.decode(response.body.decode(errors="replace"), type=_ErrorBody)
    except ValueError:
        return ""
    errors = body.errors if isinstance(body.errors, list) else [body.errors or ""]
    details = "; ".join(filter(None, map(str, errors)))
    text = f"{body.message}: {details}" if details else body.message
    return f"{one_line(text, 500)} (HTTP {response.status})"


def _decode(response: _Response, shape: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(response.body.decode(errors="replace"), type=shape)
    except ValueError as error:
        raise TreadleError(
            f"GitHub's answer for {path} cannot be read: {error}", "Try again."
        ) from error
