"""The source itself, and what Treadle writes to GitHub."""

import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Literal
from urllib.parse import urlencode

from msgspec import Struct

from treadle.core.errors import TreadleError
from treadle.core.model import Backlog, Task
from treadle.core.text import valid
from treadle.ports import Mark
from treadle.sources.trackers import Setting
from treadle.sources.trackers.github.api import Api, Unreachable
from treadle.sources.trackers.github.backlog import BacklogReader
from treadle.sources.trackers.github.issues import Issue, as_task
from treadle.sources.trackers.github.remotes import Repository, find_repository
from treadle.system.process import ProcessSpec

TIMEOUT = 60.0
TITLE_LIMIT = 256
BODY_LIMIT = 65_536


class _Page(Struct):
    html_url: str


class _About(Struct):
    full_name: str
    default_branch: str


def connect(which: str, setting: Setting) -> "GitHub":
    if not shutil.which("gh"):
        raise TreadleError("gh is not on PATH", "Install the GitHub CLI, then run: gh auth login")
    return GitHub(find_repository(which, setting.root), setting)


class GitHub:
    local = False
    marks: Literal["always", "committed", "never"] = "committed"

    def __init__(self, repository: Repository, setting: Setting) -> None:
        self.name = f"github:{repository.name}"
        self.remote = repository.remote
        self._path = f"repos/{repository.name}"
        self._api = Api(
            repository.host, ProcessSpec(setting.root, timeout=TIMEOUT, stop_flag=setting.stop_flag)
        )
        self._listing = BacklogReader(self._api, repository.name, setting)
        self._backlog = Backlog("github", ())
        self._unclosed: dict[str, Task | None] = {}
        self._lock = Lock()

    def read(self) -> Backlog:
        with self._lock:
            for own, worked in list(self._unclosed.items()):
                # Whatever stops this has been reported, by `mark`.
                with suppress(TreadleError):
                    self._close(own, worked)
            if (backlog := self._listing.read()) != self._backlog:
                self._backlog = backlog
            return self._backlog

    def mark(self, task_id: str, mark: Mark) -> None:
        if mark != "done":
            return
        with self._lock:
            worked = next((task for task in self._backlog.tasks if task.id == task_id), None)
            try:
                self._close(task_id, worked)
            except TreadleError as error:
                if task_id not in self._unclosed:
                    raise
                again = f"{error.message}. If it is still open when the run stops, close it."
                raise TreadleError(again, error.remedy) from error

    def _close(self, own: str, worked: Task | None) -> None:
        """It stays among the unclosed after a failure that may pass."""
        path = self._issue(own)
        self._unclosed[own] = worked
        try:
            issue = self._api.get(f"{self._path}/{path}", Issue)
            now = as_task(issue, own, [])
            same = not worked or (worked.title, worked.body) == (now.title, now.body)
            # Whoever closed it meanwhile chose a reason, which stays.
            if issue.state == "open" and same:
                closed = {"state": "closed", "state_reason": "completed"}
                self._api.send("PATCH", f"{self._home}/{path}", closed, Issue)
        except Unreachable:
            del self._unclosed[own]
            raise
        del self._unclosed[own]
        if issue.state == "open" and not same:
            raise TreadleError("the issue was edited while it was worked, so it is left open.")

    def unmark(self, was: Task) -> None:
        """An issue is reopened only by a person."""

    def owns(self, path: Path) -> bool:
        return False

    def comment(self, task_id: str, text: str) -> None:
        path = f"{self._home}/{self._issue(task_id)}/comments"
        self._api.send("POST", path, {"body": valid(text)[:BODY_LIMIT]}, _Page)

    def open_draft_pr(self, branch: str, base: str, title: str, body: str) -> str:
        """The URL of the open pull request for `branch`, which is already on `remote`."""
        pulls, owner = f"{self._home}/pulls", self._about.full_name.partition("/")[0]
        query = urlencode({"state": "open", "head": f"{owner}:{branch}"})
        if existing := self._api.get(f"{pulls}?{query}", list[_Page]):
            return existing[0].html_url
        text = {"title": valid(title)[:TITLE_LIMIT], "body": valid(body)[:BODY_LIMIT]}
        pull = self._api.send(
            "POST", pulls, {"head": branch, "base": base, "draft": True, **text}, _Page
        )
        return pull.html_url

    def default_branch(self) -> str:
        return self._about.default_branch

    @cached_property
    def _about(self) -> _About:
        return self._api.get(self._path, _About)

    @property
    def _home(self) -> str:
        """Where to write: gh follows a renamed repository's redirect only when it reads."""
        return f"repos/{self._about.full_name}"

    def _issue(self, task_id: str) -> str:
        if not (number := task_id.removeprefix("#")).isdecimal():
            raise TreadleError(f'"{task_id}" is not an issue of {self.name}', "Give its number.")
        return f"issues/{number}"
