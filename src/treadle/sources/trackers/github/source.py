"""This module is the source for GitHub issues. It also posts comments and pull requests."""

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
from treadle.core.text import replace_undecodable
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


class _WebLink(Struct):
    html_url: str


class _RepositoryInfo(Struct):
    full_name: str
    default_branch: str


def connect(which: str, setting: Setting) -> "GitHub":
    """Open the repository `which`, or the one that the git remotes name if `which` is empty."""
    if not shutil.which("gh"):
        raise TreadleError("gh is not on PATH", "Install the GitHub CLI, then run: gh auth login")
    return GitHub(find_repository(which, setting.root), setting)


class GitHub:
    local = False
    marks: Literal["always", "committed", "never"] = "committed"

    def __init__(self, repository: Repository, setting: Setting) -> None:
        self.name = f"github:{repository.name}"
        self.remote = repository.remote
        self._read_path = f"repos/{repository.name}"
        self._api = Api(
            repository.host, ProcessSpec(setting.root, timeout=TIMEOUT, stop_flag=setting.stop_flag)
        )
        self._reader = BacklogReader(self._api, repository.name, setting)
        self._backlog = Backlog("github", ())
        # These issues could not be closed yet. Each has its task as it was when it was worked.
        self._pending_closes: dict[str, Task | None] = {}
        self._lock = Lock()

    def read(self) -> Backlog:
        with self._lock:
            for task_id, worked in list(self._pending_closes.items()):
                # `mark` has already reported that the issue could not be closed.
                with suppress(TreadleError):
                    self._close(task_id, worked)
            backlog = self._reader.read()
            if backlog != self._backlog:
                self._backlog = backlog
            return self._backlog

    def mark(self, task_id: str, mark: Mark) -> None:
        """Close the issue, or reopen a closed one. GitHub has no mark for a started task."""
        with self._lock:
            worked = next((task for task in self._backlog.tasks if task.id == task_id), None)
            if mark == "open" and worked and worked.status == "done":
                path = f"{self._write_path}/{self._issue_path(task_id)}"
                self._api.send("PATCH", path, {"state": "open"}, Issue)
            if mark != "done":
                return
            try:
                self._close(task_id, worked)
            except TreadleError as error:
                if task_id not in self._pending_closes:
                    raise
                message = f"{error.message}. If it is still open when the run stops, close it."
                raise TreadleError(message, error.remedy) from error

    def _close(self, task_id: str, worked: Task | None) -> None:
        """Close the issue, unless its text is no longer that of the task that was `worked`.

        After a temporary failure the close stays pending, and the next read tries it again.
        """
        path = self._issue_path(task_id)
        self._pending_closes[task_id] = worked
        try:
            issue = self._api.get(f"{self._read_path}/{path}", Issue)
            current = as_task(issue, task_id, [])
            is_edited = worked and (worked.title, worked.body) != (current.title, current.body)
            # If somebody has closed the issue meanwhile, the reason that they chose stays.
            if issue.state == "open" and not is_edited:
                closed = {"state": "closed", "state_reason": "completed"}
                self._api.send("PATCH", f"{self._write_path}/{path}", closed, Issue)
        except Unreachable:
            del self._pending_closes[task_id]
            raise
        del self._pending_closes[task_id]
        if issue.state == "open" and is_edited:
            raise TreadleError("the issue was edited while it was worked, so it is left open.")

    def unmark(self, was: Task) -> None:
        """Do nothing, because a person may have closed or reopened the issue."""

    def owns(self, path: Path) -> bool:
        return False

    def comment(self, task_id: str, text: str) -> None:
        path = f"{self._write_path}/{self._issue_path(task_id)}/comments"
        self._api.send("POST", path, {"body": replace_undecodable(text)[:BODY_LIMIT]}, _WebLink)

    def open_draft_pr(self, branch: str, base: str, title: str, body: str) -> str:
        """Return the URL of the open pull request for the pushed `branch`, or open one."""
        pulls = f"{self._write_path}/pulls"
        owner = self._info.full_name.partition("/")[0]
        query = urlencode({"state": "open", "head": f"{owner}:{branch}"})
        if existing := self._api.get(f"{pulls}?{query}", list[_WebLink]):
            return existing[0].html_url
        text = {
            "title": replace_undecodable(title)[:TITLE_LIMIT],
            "body": replace_undecodable(body)[:BODY_LIMIT],
        }
        pull = self._api.send(
            "POST", pulls, {"head": branch, "base": base, "draft": True, **text}, _WebLink
        )
        return pull.html_url

    def default_branch(self) -> str:
        return self._info.default_branch

    @cached_property
    def _info(self) -> _RepositoryInfo:
        return self._api.get(self._read_path, _RepositoryInfo)

    @property
    def _write_path(self) -> str:
        """Return the path under the current name, as gh follows a rename only when it reads."""
        return f"repos/{self._info.full_name}"

    def _issue_path(self, task_id: str) -> str:
        number = task_id.removeprefix("#")
        if not number.isdecimal():
            raise TreadleError(f'"{task_id}" is not an issue of {self.name}', "Give its number.")
        return f"issues/{number}"
