"""This module serves the dashboard's pages and JSON API.

docs/reference/dashboard.md lists the routes."""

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
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from treadle.commands.actions import jobs, new_run, reviewing, runs, tasks
from treadle.commands.actions.common import Body, Outdated, Reply
from treadle.core.errors import TreadleError
from treadle.core.step_kinds import STEP_KINDS
from treadle.core.text import printable, replace_undecodable
from treadle.monitor import diffs, logs, wording
from treadle.monitor.reader import Reader
from treadle.monitor.records import Missing, TaskPage
from treadle.store.project import Project
from treadle.views import evidence
from treadle.web import live
from treadle.web.auth import Auth, Refused, require_auth

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]
RUNS_SHOWN = 12
_STATUSES: dict[type, int] = {Missing: 404, Outdated: 409}
_FOLDER = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
Action = Callable[[Project, str, Any], Reply]
# Each row has a method, a path, the action that it calls, and the type of the request's body.
_ACTION_ROUTES: tuple[tuple[str, str, Action, type[Body]], ...] = (
    ("POST", "/api/jobs", jobs.add, jobs.NewJob),
    ("POST", "/api/jobs/{id:path}/start", jobs.start, Body),
    ("POST", "/api/jobs/{id:path}/pause", jobs.pause, Body),
    ("POST", "/api/jobs/{id:path}/reset", jobs.reset, Body),
    ("POST", "/api/jobs/{id:path}/skip", jobs.skip, jobs.ItemChoice),
    ("POST", "/api/jobs/{id:path}/unskip", jobs.unskip, jobs.ItemChoice),
    ("POST", "/api/jobs/{id:path}/answer", jobs.answer, jobs.ItemAnswer),
    ("PATCH", "/api/jobs/{id:path}", jobs.edit, jobs.JobEdit),
    ("DELETE", "/api/jobs/{id:path}", jobs.delete, Body),
    ("POST", "/api/runs", new_run.start, new_run.NewRun),
    ("POST", "/api/runs/{id}/stop", runs.stop, Body),
    ("POST", "/api/runs/{id}/pause", runs.pause, Body),
    ("POST", "/api/runs/{id}/resume", runs.resume, runs.Resume),
    ("POST", "/api/runs/{id}/again", runs.again, Body),
    ("POST", "/api/runs/{id}/retry", tasks.retry, tasks.Retry),
    ("POST", "/api/runs/{id}/skip", tasks.skip, tasks.Skip),
    ("POST", "/api/runs/{id}/answer", tasks.answer, tasks.TaskText),
    ("POST", "/api/runs/{id}/redo", tasks.redo, tasks.TaskText),
    ("POST", "/api/runs/{id}/undo", tasks.undo, tasks.Undo),
    ("POST", "/api/runs/{id}/accept", reviewing.accept, reviewing.Accept),
    ("POST", "/api/runs/{id}/guidance", tasks.say, tasks.Say),
    ("POST", "/api/runs/{id}/guidance/clear", tasks.clear_guidance, tasks.ClearGuidance),
)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _error_response(request: Request, error: Exception) -> Response:
    """Return the error as JSON for the API, and as a page for any other path."""
    facts = error.facts if isinstance(error, Outdated) else {}
    if isinstance(error, HTTPException):
        error = Refused(error.status_code, error.detail.lower())
    elif isinstance(error, TreadleError):
        message, remedy = wording.split(str(error))
        error = Refused(_STATUSES.get(type(error), 422), message, remedy)
    elif not isinstance(error, Refused):
        error = Refused(500, str(error), "Fix the cause, and try again.")
    fields = {"error": printable(error.message), "remedy": printable(error.remedy)}
    if request.scope["path"].startswith("/api/"):
        return _json(fields | facts, error.status)
    return HTMLResponse(_TEMPLATES.get_template("refused.html").render(fields), error.status)


def _with_evidence(page: TaskPage, shown: tuple[str, ...] = ()) -> TaskPage:
    """Add the wording that the reports use, which `monitor` may not import."""
    return replace(page, evidence=evidence.of_task(page.report, shown=shown).rows)


def _query_text(request: Request, name: str) -> str:
    if name not in request.query_params:
        raise Refused(400, f"the query lacks the parameter {name}")
    return request.query_params[name]


def _query_number(request: Request, name: str, default: int | None = None) -> int:
    if default is not None and name not in request.query_params:
        return default
    text = _query_text(request, name)
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Refused(400, f"{name} must be a whole number")
    return int(text)


class Site:
    """This builds the web app. A `Reader` belongs to one thread, so every read runs on that."""

    def __init__(self, cwd: Path, closing: Callable[[], bool]) -> None:
        self._cwd, self._closing = cwd, closing
        self._thread = ThreadPoolExecutor(1, "reader")
        self._reader = self._thread.submit(Reader, cwd).result()
        self._action_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def app(self, auth: Auth) -> ASGIApp:
        reader = self._reader

        def board(request: Request, _: str) -> Struct:
            return reader.overview(_query_number(request, "limit", RUNS_SHOWN))

        def item(request: Request, job: str) -> Struct:
            return _with_evidence(reader.item(job, _query_text(request, "item")))

        def task(request: Request, run_id: str) -> Struct:
            page = reader.task(run_id, _query_text(request, "task"))
            # The run's page lists its gaps, which quote the findings that were only warned of.
            return _with_evidence(page, reader.run(run_id).gaps if page.report.findings else ())

        routes: list[BaseRoute] = [
            Route("/", self._page("board")),
            Route("/jobs/{id:path}", self._page("job")),
            Route("/runs/{id}", self._page("run")),
            Route("/api/board", self._record(board)),
            Route("/api/backlogs", self._backlogs),
            Route("/api/jobs/{id:path}/item", self._record(item)),
            Route("/api/jobs/{id:path}", self._record(lambda _, job: reader.job(job))),
            Route("/api/runs/{id}", self._record(lambda _, run_id: reader.run(run_id))),
            Route("/api/runs/{id}/task", self._record(task)),
            Route("/api/runs/{id}/review", self._unreviewed),
            Route("/api/runs/{id}/log", self._log),
            Route("/api/runs/{id}/diff", self._diff),
        ]
        for method, path, action, body_type in _ACTION_ROUTES:
            routes.append(Route(path, self._action(action, body_type), methods=[method]))
        routes.append(Mount("/static", StaticFiles(directory=_FOLDER / "static")))
        handled = (Refused, TreadleError, HTTPException, OSError)
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys(handled, _error_response))
        return require_auth(app, auth, _error_response)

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

    def _record(self, call: Callable[[Request, str], Struct]) -> Endpoint:
        """Return an endpoint that sends a record once as JSON, or as a stream of its changes."""

        async def endpoint(request: Request) -> Response:
            def read() -> Awaitable[Struct]:
                return self._read(call, request, request.path_params.get("id", ""))

            first = await read()
            if request.method == "GET" and "text/event-stream" in request.headers.get("accept", ""):
                events = live.stream(first, read, self._closing)
                return StreamingResponse(events, media_type="text/event-stream")
            return _json(first)

        return endpoint

    async def _look_up(self, call: Callable[[Project, str], Reply], name: str) -> Response:
        """Answer from the project's files and git, without holding up the reader's thread."""
        return _json(await run_in_threadpool(lambda: call(Project(self._cwd), name)))

    async def _backlogs(self, request: Request) -> Response:
        return await self._look_up(new_run.choices, _query_text(request, "directory"))

    async def _unreviewed(self, request: Request) -> Response:
        return await self._look_up(reviewing.unreviewed, request.path_params["id"])

    async def _log(self, request: Request) -> Response:
        run_id, task = request.path_params["id"], _query_text(request, "task")
        file = await self._read(self._reader.log_file, run_id, task, _query_number(request, "step"))
        return _json(await run_in_threadpool(logs.read, file, _query_number(request, "after", 0)))

    async def _diff(self, request: Request) -> Response:
        run_id, task = request.path_params["id"], _query_text(request, "task")
        commit = request.query_params.get("commit")
        change = await self._read(self._reader.change, run_id, task, commit)
        return _json(await run_in_threadpool(diffs.read, change))

    def _action(self, action: Action, body_type: type[Body]) -> Endpoint:
        """Return an endpoint that decodes the request's body, and passes it to `action`."""

        async def endpoint(request: Request) -> Response:
            try:
                body = msgspec.json.decode(await request.body() or b"{}", type=body_type)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise Refused(400, f"the request's body is not valid: {error}") from error
            name = request.path_params.get("id", "")
            # A job or a run takes one action at a time, or a double click would cause a race.
            async with self._action_locks.setdefault(name or request.url.path, asyncio.Lock()):
                reply = await run_in_threadpool(lambda: action(Project(self._cwd), name, body))
            return _json(reply)

        return endpoint
