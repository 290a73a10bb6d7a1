"""This module imports the jobs in Agent Observer's `todo-runner.json`, which it never changes.

The file may have been edited by hand, so a value of the wrong type counts as missing.
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from treadle.commands.jobs import control, saved
from treadle.config.options import read_text
from treadle.core.errors import TreadleError
from treadle.core.jobs import Item, Job
from treadle.core.records import Outcome, TaskReport
from treadle.core.text import count, one_line, replace_undecodable
from treadle.store.project import Project

DEFAULT_FILE = "~/.agent-observer/todo-runner.json"
_TODO_RUNNER_ATTEMPTS = 3
"""Todo Runner gives up on an item after this many attempts."""


class ImportOutcome(NamedTuple):
    ok: bool
    """The job is saved, whether by this import or by an earlier one."""
    message: str


def import_jobs(project: Project, path: Path) -> Iterator[ImportOutcome]:
    """Import each job in the file with its progress, and yield what became of it."""
    for number, entry in enumerate(_read_entries(path), 1):
        if key := _missing_key(entry):
            label = _name(entry) or number
            yield ImportOutcome(False, f"{path}: job {label} has no {key}, and is left out.")
        else:
            yield ImportOutcome(True, _import_job(project, entry))


def _read_entries(path: Path) -> list[Any]:
    if not path.exists():
        raise TreadleError(f"{path}: no such file", "Name the file: treadle jobs import FILE")
    try:
        document = json.loads(read_text(path.parent, path.name))
    except (ValueError, RecursionError) as error:
        raise TreadleError(f"{path}: {error}", "Fix its JSON. Nothing was imported.") from error
    entries = document if isinstance(document, list) else _list(document, "jobs")
    if not entries:
        raise TreadleError(f"{path} holds no jobs", 'It should be an array, or {"jobs": [...]}.')
    return entries


def _missing_key(entry: Any) -> str:
    """Return the first key that a job needs and the entry lacks, or else an empty string."""
    for key in ("name", "workingDirectory", "runnerCommand"):
        if not _text(entry, key):
            return key
    return "" if _todos(entry) else "todos"


def _import_job(project: Project, entry: dict[str, Any]) -> str:
    """Save the job unless it is already saved, and return a message that says which."""
    job_id, name, todos = _text(entry, "id"), _name(entry), _todos(entry)
    existing = project.journal.jobs()
    for job in existing:
        if job.id == job_id or (not job_id and job.name == name):
            return f"{job.name}: already here, and left as it is."
    options = {
        "runner": _text(entry, "runnerCommand"),
        "prompt": _text(entry, "prompt"),
        "yolo": entry.get("yoloMode") is True,
    }
    job = Job(
        job_id or saved.new_id("todo"),
        _unused_name(name, {job.name for job in existing}),
        str(project.cwd / os.path.expanduser(_text(entry, "workingDirectory"))),
        options,
        _items(todos),
        since=time.time(),
    )
    records = [_progress(item, todo) for item, todo in zip(job.items, todos, strict=True)]
    control.store_progress(project, job, records)
    project.writable_journal().save_job(job)
    done = sum(record.outcome == "completed" for record in records)
    return f"{job.name}: imported, {done} of {count(len(records), 'item')} done."


def _unused_name(name: str, taken: set[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name} ({number})"
    return candidate


def _items(todos: list[Any]) -> tuple[Item, ...]:
    """Return an item for each to-do. One whose id is missing or repeated gets a new id."""
    items: dict[str, Item] = {}
    for todo in todos:
        item_id = _text(todo, "id")
        if not item_id or item_id in items:
            item_id = saved.new_id("item")
        items[item_id] = Item(item_id, _text(todo, "text"))
    return tuple(items.values())


def _progress(item: Item, todo: dict[str, Any]) -> TaskReport:
    attempts = todo.get("attempts")
    if type(attempts) is not int or not 0 < attempts < 2**31:
        attempts = 0
    if todo.get("status") == "done":
        return TaskReport(item.id, item.text, "completed", None, attempts)
    gave_up = todo.get("status") == "error" and attempts >= _TODO_RUNNER_ATTEMPTS
    outcome: Outcome = "failed" if gave_up else "pending"
    error = _text(todo, "lastError") or None
    return TaskReport(item.id, item.text, outcome, error, attempts, last_error=error)


def _name(entry: Any) -> str:
    return one_line(_text(entry, "name"), 90)


def _todos(entry: Any) -> list[Any]:
    return [todo for todo in _list(entry, "todos") if _text(todo, "text")]


def _text(entry: Any, key: str) -> str:
    """Return the text under `key`, or an empty string if there is none."""
    value = entry.get(key) if isinstance(entry, dict) else None
    return replace_undecodable(value.replace("\0", "")).strip() if isinstance(value, str) else ""


def _list(entry: Any, key: str) -> list[Any]:
    """Return the list under `key`, or an empty list if there is none."""
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, list) else []
