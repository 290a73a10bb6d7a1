"""Claude Code's task list: a folder with one JSON file for each task."""

import json
import os
import re
from pathlib import Path
from threading import RLock
from typing import Literal

import msgspec
from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Backlog, Task
from treadle.core.plan import natural, nearest
from treadle.ports import Mark
from treadle.sources.tasks.statuses import State, with_status
from treadle.sources.text.content import Content, read_content, unreadable_error
from treadle.sources.trackers import Setting
from treadle.system.files import write_atomically

_WORDS: dict[Mark, str] = {"open": "pending", "started": "in_progress", "done": "completed"}
_STATES: dict[str, State] = {word: mark for mark, word in _WORDS.items()}


class _Item(msgspec.Struct, rename="camel"):
    subject: str
    description: str = ""
    status: str = "pending"
    blocks: tuple[str | int, ...] = ()
    blocked_by: tuple[str | int, ...] = ()


def connect(which: str, setting: Setting) -> "ClaudeList":
    lists = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "tasks")
    # claude replaces UTF-16 units, so an emoji becomes two dashes.
    name = re.sub(r"[^A-Za-z0-9_-]", lambda odd: "--" if odd[0] > "\uffff" else "-", which)
    if not name or not os.path.isdir(lists / name):
        known = [path.name for path in lists.glob("*") if path.is_dir()]
        raise TreadleError(
            f'claude:{name}: there is no task list "{name}" in {lists}',
            f"{nearest(name, known)}Start claude with CLAUDE_CODE_TASK_LIST_ID=NAME to name "
            "its list, then use claude:NAME.",
        )
    return ClaudeList((lists / name).absolute())


class ClaudeList:
    local = True
    marks: Literal["always", "committed", "never"] = "always"

    def __init__(self, folder: Path) -> None:
        self.name = f"claude:{folder.name}"
        self._folder = folder
        self._files: dict[str, Content] = {}
        self._backlog = Backlog("claude", ())
        self._lock = RLock()

    def read(self) -> Backlog:
        with self._lock:
            items: dict[str, _Item] = {}
            errors = []
            ids = self._ids()
            for own in ids:
                try:
                    items[own] = self._item(own)
                except TreadleError as error:
                    errors.append(error.message)
            blockers = {own: list(map(str, item.blocked_by)) for own, item in items.items()}
            for own, item in items.items():
                for other in item.blocks:
                    blockers.get(str(other), []).append(own)
            # claude deletes the files of finished tasks, and leaves their ids in the others.
            present = set(ids)
            tasks = tuple(
                self._task(own, item, [name for name in blockers[own] if name in present])
                for own, item in items.items()
            )
            if (backlog := Backlog("claude", tasks, errors=tuple(errors))) != self._backlog:
                self._backlog = backlog
            return self._backlog

    def mark(self, task_id: str, mark: Mark) -> None:
        self._write(task_id, _WORDS[mark])

    def unmark(self, was: Task) -> None:
        self._write(was.id, was.status_text)

    def owns(self, path: Path) -> bool:
        inside = os.path.realpath(path.parent) == os.path.realpath(self._folder)
        return inside and path.suffix == ".json"

    def _ids(self) -> list[str]:
        try:
            names = os.listdir(self._folder)
        except OSError as error:
            raise unreadable_error(str(self._folder), error) from error
        ids = (name.removesuffix(".json") for name in names if name.endswith(".json"))
        return sorted((own for own in ids if own[:1] not in ("", ".")), key=natural)

    def _path(self, own: str) -> Path:
        return self._folder / f"{own}.json"

    def _item(self, own: str) -> _Item:
        path = self._path(own)
        content = self._files[own] = read_content(path, str(path), self._files.get(own))
        try:
            return msgspec.json.decode(content.raw.decode("utf-8-sig"), type=_Item)
        except (ValueError, RecursionError) as error:
            raise TreadleError(f"{path}: is not a task: {error}", "Fix or delete it.") from error

    def _task(self, own: str, item: _Item, blockers: list[str]) -> Task:
        task = Task(own, item.subject, item.description, location=f"{self._path(own)}:1")
        task = replace(task, blocked_by=tuple(dict.fromkeys(blockers)))
        return with_status(task, item.status, _STATES.get(item.status, "held"))

    def _write(self, own: str, status: str) -> None:
        with self._lock:
            if own not in self._ids():
                raise TreadleError(
                    f'{self.name}: no task has the id "{own}"',
                    f"See the ids with: treadle plan {self.name}",
                )
            if self._item(own).status != status:
                item = json.loads(self._files[own].raw) | {"status": status}
                text = json.dumps(item, indent=2, ensure_ascii=False)
                write_atomically(self._path(own), text.encode(errors="backslashreplace"))
