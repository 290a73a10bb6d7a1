"""Any other tracker, through a command that prints its tasks as a JSON array."""

import json
from collections.abc import Iterator
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from treadle.core.errors import TreadleError
from treadle.core.model import Backlog, Task
from treadle.core.text import one_line, tail, valid
from treadle.ports import Mark
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.fields import Fields, field_name
from treadle.sources.tasks.linking import LinkedTasks
from treadle.sources.tasks.statuses import match_status_word, state_of_status, with_status
from treadle.sources.trackers import Setting
from treadle.system.output import whole_output
from treadle.system.process import ProcessSpec, shell

TIMEOUT = 120.0
_SHAPE = 'It must exit 0 and print a JSON array such as [{"id": "1", "title": "Add export"}].'


def connect(which: str, setting: Setting) -> "Command":
    if not which:
        raise TreadleError("cmd: names no command", "For example: 'cmd:python3 jira.py'")
    return Command(which, ProcessSpec(setting.root, timeout=TIMEOUT, stop_flag=setting.stop_flag))


class Command:
    name = "cmd"
    local = False
    marks: Literal["always", "committed", "never"] = "never"

    def __init__(self, command: str, scope: ProcessSpec) -> None:
        self._command = command
        self._scope = scope
        self._backlog = Backlog("cmd", ())
        self._lock = Lock()

    def read(self) -> Backlog:
        with self._lock:
            if (backlog := _backlog(self._items())) != self._backlog:
                self._backlog = backlog
            return self._backlog

    def mark(self, task_id: str, mark: Mark) -> None:
        """The command only lists."""

    def unmark(self, was: Task) -> None:
        """The command only lists."""

    def owns(self, path: Path) -> bool:
        return False

    def _items(self) -> list[Any]:
        who = "the backlog's command"
        argv = shell(self._command)
        done, output = whole_output(who, argv, self._scope, env={"LOOP_DISABLE": None})
        if done.code:
            said = tail(done.stderr, 5) or "it gave no reason"
            raise TreadleError(f"{who} exited {done.code}: {said}", _SHAPE)
        try:
            # As text, so that the id 1.10 is not 1.1.
            items = json.loads(output, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            start = one_line(output[:200].decode(errors="replace"), 80) or "nothing"
            raise TreadleError(f"{who} printed {start}, not JSON: {error}", _SHAPE) from error
        if not isinstance(items, list):
            raise TreadleError(f"{who} printed JSON that is not an array", _SHAPE)
        check_count(len(items), self.name)
        return items


def _backlog(items: list[Any]) -> Backlog:
    entries, errors = [], []
    for number, item in enumerate(items, 1):
        place = f"cmd: item {number}"
        if entry := _entry(item, place) if isinstance(item, dict) else None:
            entries.append(entry)
        else:
            errors.append(f'{place} is skipped: it needs an "id" and a "title"')
    linked = LinkedTasks(entries)
    return Backlog("cmd", tuple(linked.tasks), tuple(linked.warnings), tuple(errors))


def _entry(item: dict[str, Any], place: str) -> Entry | None:
    def text(*keys: str) -> str:
        return next((found for key in keys for found in _texts(item.get(key))), "")

    fields = Fields()
    for key, value in item.items():
        name = field_name(key) or field_name(key.removesuffix("Id"))
        if name and name not in ("verify", "gates"):
            for each in _texts(value):
                fields.add(name, each, exact=True)
    own, title = (text(key) or fields.scalars.get(key, "") for key in ("id", "title"))
    if not own or not title:
        return None
    task = Task(
        own,
        title,
        text("body", "description"),
        priority=(fields.rank_or_default,),
        location=text("ref", "url") or place,
    )
    skip = item.get("skip") is True or text("skip").lower() in ("true", "1")
    hold = (text("skipReason", "skip_reason") or "the tracker says to skip it") if skip else ""
    status = fields.scalars.get("status", "")
    # A tracker has words of its own, but "Done except for tests" is for a person to judge.
    state = state_of_status(status) or ("held" if match_status_word(status) else "open")
    return Entry(
        with_status(fields.apply_to(task), status, state, hold or fields.hold),
        slot=(0, 0),
        blockers=fields.blockers,
        parents=fields.parents,
        children=fields.children,
    )


def _texts(value: Any) -> Iterator[str]:
    """A value or a list of them. An object stands for its name or id."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            each = each.get("name") or each.get("id")
        if isinstance(each, str) and each.strip():
            yield valid(each.strip())
