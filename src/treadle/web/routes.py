"""The pages and the JSON API. docs/dashboard.md describes each route."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import jinja2
import msgspec
from msgspec import Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from treadle.commands import actions
from treadle.commands.actions import Actions
from treadle.core.errors import TreadleError
from treadle.core.step_kinds import STEP_KINDS
from treadle.core.text import printable, replace_undecodable
from treadle.monitor import diffs, logs
from treadle.monitor.reader import Reader
from treadle.monitor.records import Missing
from treadle.web import live
from treadle.web.auth import Auth, Refused, require_auth

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]
RUNS_SHOWN = 12
_FOLDER = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_CHANGES: tuple[tuple[str, str, Callable[[Actions, str, Any], actions.Reply], type], ...] = (
    ("POST", "/api/jobs", Actions.add_job, actions.NewJob),
    ("POST", "/api/jobs/{id:path}/start", Actions.start_job, actions.Nothing),
    ("POST", "/api/jobs/{id:path}/pause", Actions.pause_job, actions.Nothing),
    ("POST", "/api/jobs/{id:path}/reset", Actions.reset_job, actions.Nothing),
    ("POST", "/api/jobs/{id:path}/skip", Actions.skip_item, actions.ItemSkip),
    ("PATCH", "/api/jobs/{id:path}", Actions.edit_job, actions.JobEdit),
    ("DELETE", "/api/jobs/{id:path}", Actions.delete_job, actions.Nothing),
    ("POST", "/api/runs/{id}/stop", Actions.stop, actions.Nothing),
    ("POST", "/api/runs/{id}/resume", Actions.resume, actions.Resume),
    ("POST", "/api/runs/{id}/again", Actions.again, actions.Nothing),
    ("POST", "/api/runs/{id}/retry", Actions.retry, actions.Retry),
    ("POST", "/api/runs/{id}/skip", Actions.skip, actions.Skip),
)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refused(error.status_code, error.detail.lower())
    elif isinstance(error, TreadleError):
        message, _, remedy = str(error).partition("\n  ")
        error = Refused(404 if isinstance(error, Missing) else 422, message, remedy)
    elif not isinstance(error, Refused):
        error = Refused(500, str(error), "Put that right, and try again.")
    said = {"error": printable(error.message), "remedy": printable(error.remedy)}
    if request.scope["path"].startswith("/api/"):
        return _json(said, error.status)
    return HTMLResponse(_TEMPLATES.get_template("refused.html").render(said), error.status)


def _text(request: Request, name: str) -> str:
    if name not in request.query_params:
        raise Refused(400, f"the query lacks {name}")
    return request.query_params[name]


def _number(request: Request, name: str, default: int | None = None) -> int:
    if default is not None and name not in request.query_params:
        return default
    if not ((text := _text(request, name)).isascii() and text.isdigit() and len(text) < 16):
        raise Refused(400, f"{name} must be a whole number")
    return int(text)


class Site:
    def __init__(self, cwd: Path, closing: Callable[[], bool]) -> None:
        self._cwd, self._closing = cwd, closing
        self._thread = ThreadPoolExecutor(1, "reader")
        self._reader = self._thread.submit(Reader, cwd).result()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def app(self, door: Auth) -> ASGIApp:
        reader, shown = self._reader, self._shown
        reads = {
            "/": self._page("board"),
            "/jobs/{id:path}": self._page("job"),
            "/runs/{id}": self._page("run"),
            "/api/board": shown(lambda r, _: reader.overview(_number(r, "limit", RUNS_SHOWN))),
            "/api/jobs/{id:path}/item": shown(lambda r, job: reader.item(job, _text(r, "item"))),
            "/api/jobs/{id:path}": shown(lambda _, job: reader.job(job)),
            "/api/runs/{id}": shown(lambda _, run: reader.run(run)),
            "/api/runs/{id}/task": shown(lambda r, run: reader.task(run, _text(r, "task"))),
            "/api/runs/{id}/log": self._log,
            "/api/runs/{id}/diff": self._diff,
        }
        routes = [
            *(Route(path, endpoint) for path, endpoint in reads.items()),
            *(Route(path, self._change(*how), methods=[verb]) for verb, path, *how in _CHANGES),
            Mount("/static", StaticFiles(directory=_FOLDER / "static")),
        ]
        known = (Refused, TreadleError, HTTPException, OSError)
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys(known, _refusal))
        return require_auth(app, door, _refusal)

    async def _read(self, call: Callable[..., T], *args: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(call, *args))

    def _page(self, name: str) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            page = _TEMPLATES.get_template("page.html").render(
                page=name,
                id=request.path_params.get("id", ""),
                steps=json.dumps({name: kind.title for name, kind in STEP_KINDS.items()}),
                home=replace_undecodable(str(Path.home().resolve())),
                cwd=replace_undecodable(str(self._cwd)),
            )
            return HTMLResponse(page)

        return endpoint

    def _shown(self, call: Callable[[Request, str], Struct]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            def read() -> Awaitable[Struct]:
                return self._read(call, request, request.path_params.get("id", ""))

            first = await read()
            if request.method == "GET" and "text/event-stream" in request.headers.get("accept", ""):
                events = live.stream(first, read, self._closing)
                return StreamingResponse(events, media_type="text/event-stream")
            return _json(first)

        return endpoint

    async def _log(self, request: Request) -> Response:
        which = (request.path_params["id"], _text(request, "task"), _number(request, "step"))
        file = await self._read(self._reader.log_file, *which)
        return _json(await run_in_threadpool(logs.read, file, _number(request, "after", 0)))

    async def _diff(self, request: Request) -> Response:
        which = (request.path_params["id"], _text(request, "task"))
        change = await self._read(self._reader.change, *which)
        return _json(await run_in_threadpool(diffs.read, change))

    def _change(self, act: Any, shape: Any) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            try:
                body = msgspec.json.decode(await request.body() or b"{}", type=shape)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise Refused(400, f"the body is not as it should be: {error}") from error
            name = request.path_params.get("id", "")
            # One change at a time to a job or a run, or a double click would race itself.
            async with self._turns.setdefault(name, asyncio.Lock()):
                return _json(await run_in_threadpool(lambda: act(Actions(self._cwd), name, body)))

        return endpoint
