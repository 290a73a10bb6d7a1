"""This module turns an agent's answer into a Markdown backlog, for `treadle draft`.

The agent has read a source that the user described, and answers with its tasks as JSON. That text
is not trusted, so the backlog is read back to check that it says exactly what was intended.
"""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from treadle.core import graph
from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import code_fence, join_names, one_line, printable
from treadle.sources.files.file import FileSource
from treadle.sources.formats import file_formats
from treadle.sources.tasks.fields import Fields
from treadle.sources.tasks.ids import split_id
from treadle.sources.text.document import decode
from treadle.sources.text.markdown import parse_lines, strip_markup

_ID = re.compile(r"\w[\w./-]{0,79}")
_JSON_START = re.compile(r'\{\s*"\w+"\s*:|\[\s*\{\s*"')


class InvalidAnswer(Exception):
    """The answer cannot be used. The message tells the agent what is wrong with it."""


class Item(msgspec.Struct):
    """An item has no field for commands, because a command in a source's text must never run."""

    id: str | int
    title: str
    body: str | None = None
    acceptance: list[str] | None = None
    blocked_by: list[str | int] | None = None
    source: str | None = None


class Answer(msgspec.Struct):
    tasks: list[Item] = []
    missing: str | None = None


def read_answer(message: str) -> tuple[list[Task], str]:
    """Return the tasks in an agent's message, and what access the agent says that it lacks."""
    try:
        answer = msgspec.convert(_last_json(message), Answer)
    except msgspec.ValidationError as error:
        raise InvalidAnswer(f"the JSON has the wrong shape: {error}") from error
    tasks = [_task(item) for item in answer.tasks]
    if problems := list(_problems(tasks)):
        raise InvalidAnswer(join_names(problems, 10))
    return tasks, one_line(answer.missing or "", 1000)


def backlog_text(tasks: Sequence[Task]) -> str:
    """Return Markdown that Treadle reads as exactly these tasks, or raise Invalid."""
    text = "\n\n".join(["# Backlog", *map(_section, tasks)]) + "\n"
    read_back = _read_back(text)
    read_fields = set(map(_compared_fields, read_back))
    changed_ids = [task.id for task in tasks if _compared_fields(task) not in read_fields]
    if changed_ids or len(read_back) > len(tasks):
        raise InvalidAnswer(
            f"{join_names(changed_ids) or 'a task'} would be read back differently. Keep ids, "
            "dependencies, statuses, labelled commands and `allow` out of titles and criteria"
        )
    return text


def _read_back(text: str) -> tuple[Task, ...]:
    with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
        path = Path(folder, "draft.md")
        path.write_text(text, encoding="utf-8")
        try:
            return FileSource(path, path.name, file_formats()).read().tasks
        except TreadleError as error:
            raise InvalidAnswer(f"the tasks cannot be read back: {error.message}") from error


def _last_json(message: str) -> object:
    """Return the last answer in `message`. Agents add words and may first quote the example."""
    answer = None
    end = 0
    while start := _JSON_START.search(message, end):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(message, start.start())
        except (ValueError, RecursionError) as error:
            # Any JSON that follows is a part of the broken answer, and must not pass for the whole.
            raise InvalidAnswer(f"the JSON is malformed: {error}") from error
        if isinstance(value, list):
            answer = {"tasks": value}
        elif "tasks" in value or "missing" in value:
            answer = value
    if answer is None:
        raise InvalidAnswer("it holds no JSON object with `tasks`")
    return answer


def _task(item: Item) -> Task:
    def clean_id(value: str | int) -> str:
        return str(value).strip().removeprefix("#")

    def clean_line(text: str) -> str:
        return " ".join(printable(text).split())

    origin = f"Source: {clean_line(item.source)}" if item.source else ""
    return Task(
        clean_id(item.id),
        strip_markup(clean_line(item.title)),
        "\n\n".join(filter(None, (printable(item.body or "").strip(), origin))),
        blocked_by=tuple(dict.fromkeys(map(clean_id, item.blocked_by or ()))),
        acceptance=tuple(filter(None, map(clean_line, item.acceptance or ()))),
    )


def _problems(tasks: Sequence[Task]) -> Iterator[str]:
    uses = Counter(task.id for task in tasks)
    for task_id, count in uses.items():
        if count > 1:
            yield f'the id "{task_id}" is used {count} times'
    for task in tasks:
        if not _ID.fullmatch(task.id):
            yield f'the id "{one_line(task.id, 80)}" is not one short word'
        if not task.title:
            yield f"{task.id} has no title"
        for blocker in task.blocked_by:
            if blocker not in uses or blocker == task.id:
                yield f'{task.id} is blocked by "{blocker}", which is no other task'
    for group in graph.components({task.id: task.blocked_by for task in tasks}):
        if len(group) > 1:
            yield f"{join_names(sorted(group))} block each other"


def _compared_fields(task: Task) -> tuple[object, ...]:
    """Return the fields that must be the same after the task is written and read again."""
    work = (task.id, task.title, task.status, task.blocked_by, task.children, task.acceptance)
    return (*work, task.verify, task.gates, task.allow, task.agent, task.model)


def _section(task: Task) -> str:
    """Return the Markdown for one task."""
    heading = f"{task.id} — {task.title}"
    if split_id(heading) == (task.id, task.title):
        header = [f"## [ ] {heading}"]
    else:
        header = [f"## [ ] {task.title}", f"id: {task.id}"]
    if task.blocked_by:
        header.append(f"blocked-by: {', '.join(task.blocked_by)}")
    paragraphs = ["\n".join(header)]
    if not _is_only_prose(task.body):
        fence = code_fence(task.body)
        paragraphs.append(f"{fence}text\n{task.body}\n{fence}")
    elif task.body:
        paragraphs.append(task.body)
    if task.acceptance:
        boxes = [f"- [ ] {criterion}" for criterion in task.acceptance]
        paragraphs.append("\n".join(["### Acceptance", *boxes]))
    return "\n\n".join(paragraphs)


def _is_only_prose(body: str) -> bool:
    """Tell whether nothing in `body` would be read as a heading, a criterion or a field."""
    try:
        # If the body leaves a fence or a comment open, the added line is not read as a heading.
        *lines, added_line = parse_lines(decode(f"{body}\n\n# End".encode(), "body"))
    except TreadleError:
        return False
    fields = Fields()
    fields.add_lines(lines)
    has_structure = any(line.kind == "heading" or line.box is not None for line in lines)
    return fields == Fields() and not has_structure and added_line.kind == "heading"
