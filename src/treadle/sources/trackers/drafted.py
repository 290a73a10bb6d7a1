"""Tasks that an agent found in a described source: its answer checked, and written as a backlog."""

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
from treadle.core.text import backticks, inert, one_line, some
from treadle.sources import open_source
from treadle.sources.tasks.fields import Fields
from treadle.sources.tasks.ids import split_id
from treadle.sources.text.document import decode
from treadle.sources.text.markdown import parse_lines, strip_markup

_ID = re.compile(r"\w[\w./-]{0,79}")
_OPENING = re.compile(r'\{\s*"\w+"\s*:|\[\s*\{\s*"')


class Invalid(Exception):
    """What is wrong with an answer, in words for the agent."""


class Item(msgspec.Struct):
    """It has no field for a command: one in a source's text must never come to be run."""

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
    """The tasks, and the access that the agent lacks."""
    try:
        answer = msgspec.convert(_last_json(message), Answer)
    except msgspec.ValidationError as error:
        raise Invalid(f"the JSON has the wrong shape: {error}") from error
    tasks = [_task(item) for item in answer.tasks]
    if problems := list(_problems(tasks)):
        raise Invalid(some(problems, 10))
    return tasks, one_line(answer.missing or "", 1000)


def backlog_text(tasks: Sequence[Task]) -> str:
    """Markdown that Treadle reads as exactly these tasks."""
    text = "\n\n".join(["# Backlog", *map(_section, tasks)]) + "\n"
    with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
        (path := Path(folder, "draft.md")).write_text(text, encoding="utf-8")
        try:
            found = open_source(str(path), path.parent, path.parent).read().tasks
        except TreadleError as error:
            raise Invalid(f"the tasks cannot be read back: {error.message}") from error
    read = set(map(_essence, found))
    odd = [task.id for task in tasks if _essence(task) not in read]
    if odd or len(found) > len(tasks):
        raise Invalid(
            f"{some(odd) or 'a task'} would be read back differently. Keep ids, dependencies, "
            "statuses and labelled commands out of titles and criteria"
        )
    return text


def _last_json(message: str) -> object:
    """Agents put words and fences around it, and may first quote the example."""
    found, end, problem = None, 0, "it holds no JSON object with `tasks`"
    while opening := _OPENING.search(message, end):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(message, opening.start())
        except (ValueError, RecursionError) as error:
            # What follows is a part of the broken answer, which must not pass for the whole.
            found, problem = None, f"the JSON is malformed: {error}"
            break
        if isinstance(value, list):
            found = {"tasks": value}
        elif "tasks" in value or "missing" in value:
            found = value
    if found is None:
        raise Invalid(problem)
    return found


def _task(item: Item) -> Task:
    def name(value: str | int) -> str:
        return str(value).strip().removeprefix("#")

    def line(text: str) -> str:
        return " ".join(inert(text).split())

    origin = f"Source: {line(item.source)}" if item.source else ""
    return Task(
        name(item.id),
        strip_markup(line(item.title)),
        "\n\n".join(filter(None, (inert(item.body or "").strip(), origin))),
        blocked_by=tuple(dict.fromkeys(map(name, item.blocked_by or ()))),
        acceptance=tuple(filter(None, map(line, item.acceptance or ()))),
    )


def _problems(tasks: Sequence[Task]) -> Iterator[str]:
    uses = Counter(task.id for task in tasks)
    yield from (f'the id "{own}" is used {n} times' for own, n in uses.items() if n > 1)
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
            yield f"{some(sorted(group))} block each other"


def _essence(task: Task) -> tuple[object, ...]:
    asked = (task.id, task.title, task.status, task.blocked_by, task.children, task.acceptance)
    return (*asked, task.verify, task.gates, task.agent, task.model)


def _section(task: Task) -> str:
    named = f"{task.id} — {task.title}"
    fits = split_id(named) == (task.id, task.title)
    head = [f"## [ ] {named}"] if fits else [f"## [ ] {task.title}", f"id: {task.id}"]
    if task.blocked_by:
        head.append(f"blocked-by: {', '.join(task.blocked_by)}")
    criteria = "\n".join(f"- [ ] {each}" for each in task.acceptance)
    parts = ("\n".join(head), _quoted(task.body), criteria and f"### Acceptance\n{criteria}")
    return "\n\n".join(filter(None, parts))


def _quoted(body: str) -> str:
    """In a fence if any of it would be taken for a heading, a criterion or a field."""
    fields = Fields()
    try:
        # The last line shows whether a fence or a comment is left open.
        lines = parse_lines(decode(f"{body}\n\n# End".encode(), "body"))
        fields.add_lines(lines[:-1])
        structural = any(line.kind == "heading" or line.box is not None for line in lines[:-1])
        if fields == Fields() and not structural and lines[-1].kind == "heading":
            return body
    except TreadleError:
        pass
    fence = backticks(body)
    return f"{fence}text\n{body}\n{fence}"
