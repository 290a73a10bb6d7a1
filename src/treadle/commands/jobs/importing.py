"""Taking over the jobs in Agent Observer's `todo-runner.json`, which is only read."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from treadle.commands.jobs import control, saved
from treadle.config.options import read_text
from treadle.core.errors import TreadleError
from treadle.core.jobs import Item, Job
from treadle.core.records import Outcome, TaskReport
from treadle.core.text import count, one_line, replace_undecodable
from treadle.store.project import Project

DEFAULT_FILE = "~/.agent-observer/todo-runner.json"
ATTEMPTS = 3


def import_jobs(project: Project, path: Path) -> Iterator[tuple[bool, str]]:
    """For each entry: whether all is well with it, and what became of it."""
    for number, entry in enumerate(_entries(path), 1):
        name = one_line(_text(entry, "name"), 90)
        todos = [todo for todo in _listed(entry, "todos") if _text(todo, "text")]
        needed = {key: _text(entry, key) for key in ("name", "workingDirectory", "runnerCommand")}
        if lacking := [key for key, value in {**needed, "todos": todos}.items() if not value]:
            yield False, f"{path}: job {name or number} has no {lacking[0]}, and is left out."
            continue
        jobs = project.journal.jobs()
        own_id = _text(entry, "id")
        if known := [job for job in jobs if job.id == own_id or (not own_id and job.name == name)]:
            yield True, f"{known[0].name}: already here, and left as it is."
            continue
        taken = {job.name for job in jobs}
        names = (name if n == 1 else f"{name} ({n})" for n in range(1, len(jobs) + 2))
        options = {"runner": needed["runnerCommand"], "prompt": _text(entry, "prompt")}
        job = Job(
            own_id or saved.new_id("todo"),
            next(free for free in names if free not in taken),
            str(project.cwd / Path(needed["workingDirectory"]).expanduser()),
            options | {"yolo": entry.get("yoloMode") is True},
            _items(todos),
            since=time.time(),
        )
        records = [_record(item, todo) for item, todo in zip(job.items, todos, strict=True)]
        control.store_progress(project, job, records)
        project.writable_journal().save_job(job)
        done = sum(record.outcome == "completed" for record in records)
        yield True, f"{job.name}: imported, {done} of {count(len(records), 'item')} done."


def _entries(path: Path) -> list[Any]:
    if not path.exists():
        raise TreadleError(f"{path}: no such file", "Name it: treadle jobs import FILE")
    try:
        found = json.loads(read_text(path.parent, path.name))
    except (ValueError, RecursionError) as error:
        raise TreadleError(f"{path}: {error}", "Fix its JSON. Nothing was imported.") from error
    if not (entries := found if isinstance(found, list) else _listed(found, "jobs")):
        raise TreadleError(f"{path} holds no jobs", 'It should be an array, or {"jobs": [...]}.')
    return entries


def _text(entry: Any, key: str) -> str:
    value = entry.get(key) if isinstance(entry, dict) else None
    return replace_undecodable(value.replace("\0", "")).strip() if isinstance(value, str) else ""


def _listed(entry: Any, key: str) -> list[Any]:
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, list) else []


def _items(todos: list[Any]) -> tuple[Item, ...]:
    items: dict[str, Item] = {}
    for todo in todos:
        own = _text(todo, "id")
        name = own if own and own not in items else saved.new_id("item")
        items[name] = Item(name, _text(todo, "text"))
    return tuple(items.values())


def _record(item: Item, todo: dict[str, Any]) -> TaskReport:
    attempts = used if type(used := todo.get("attempts")) is int and 0 < used < 1 << 31 else 0
    outcome: Outcome = "pending"
    if todo.get("status") == "done":
        outcome = "completed"
    elif todo.get("status") == "error" and attempts >= ATTEMPTS:
        outcome = "failed"
    error = None if outcome == "completed" else _text(todo, "lastError") or None
    return TaskReport(item.id, item.text, outcome, error, attempts, last_error=error)
