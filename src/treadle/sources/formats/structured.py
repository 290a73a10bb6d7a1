"""Task lists in JSON, JSON Lines and YAML: Ralph's, Task Master's, and those with no standard."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import one_line
from treadle.sources.formats import beads
from treadle.sources.formats.filenames import JSON, YAML
from treadle.sources.formats.record_status import RecordStatuses, has_status
from treadle.sources.formats.records import Record, texts, words
from treadle.sources.limits import check_count
from treadle.sources.tasks import waves
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.fields import Fields
from treadle.sources.tasks.ids import slug, split_id
from treadle.sources.tasks.references import Reference
from treadle.sources.tasks.slots import remark_slot
from treadle.sources.tasks.statuses import DEFAULT_RANK, State, parse_rank, state_of_word
from treadle.sources.text.content import read_content
from treadle.sources.text.document import Document
from treadle.sources.text.tree import Node

_TASKS = re.compile(
    r"(?:.* )?(?:(?:sub)?tasks|tickets|stories|issues|todos?|backlog|epics|bugs)"
    r"|(?:work |action )?items|features|cards|children"
)
_GROUPS = re.compile(r"(?:phase|stage|milestone|sprint|project|wave|group|section|column|list)s")


@dataclass
class _Found:
    record: Record
    group: str
    """The key of its list, or the name of the phase that holds it."""
    state: State
    parent: int | None = None
    nested: tuple[Node, ...] = ()


def read_json(document: Document) -> ParseResult | None:
    from treadle.sources.text import json_text

    try:
        roots, errors = json_text.load(document)
    except json_text.BadJsonError:
        if document.suffix in JSON or re.match(r'\s*\[?\s*\{\s*"', document.text):
            raise
        return None
    lines = len(roots) > 1 or bool(errors) or document.suffix in (".jsonl", ".ndjson")
    root = _whole(roots)
    reading = beads.read(document, root) or _read(document, root, "jsonl" if lines else "json")
    if errors and not reading:
        raise TreadleError(errors[0], "No other line holds a task.")
    if reading:
        reading.errors += errors
        reading.is_single_task &= not lines
    return reading


def read_yaml(document: Document) -> ParseResult | None:
    from treadle.sources.text import yaml_text

    try:
        return _read(document, _whole(yaml_text.load(document)), "yaml")
    except TreadleError as error:
        if document.suffix in YAML or "invalid YAML" not in error.message:
            raise
        return None


def _whole(roots: list[Node]) -> Node:
    roots = [root for root in roots if root.value]
    return roots[0] if len(roots) == 1 else Node(roots, 0, 0)


def _read(document: Document, root: Node, form: str) -> ParseResult | None:
    if any("apiVersion" in each.members for each in root.as_list):
        return None
    if form == "json" and (tasks := _task_master(document, root)):
        root, form = tasks, "task-master"
    elif any(words(key) == "user stories" for key in root.members):
        form = "ralph"
    lists = list(_lists(root, "tasks", "", top=True))
    found = [each for named, records in lists if named for each in records]
    alone = Record(root)
    single = bool(alone.title) and not any(each.record.node.members for each in found)
    single = single and (has_status(alone) or {"id", "title"} <= set(root.members))
    if single:
        found = [_Found(alone, "", "open")]
    found = list(_with_children(found or [each for _, records in lists for each in records]))
    check_count(len(found), document.name)
    reading = _reading(document, found, form)
    reading.is_single_task = single
    return reading if reading.entries else None


def _task_master(document: Document, root: Node) -> Node | None:
    """The list of the tag that is in use."""
    tags = {name: tag.get("tasks") for name, tag in root.members.items() if "tasks" in tag.members}
    signs = "master" in tags or any(
        "testStrategy" in task.members or {"subtasks", "dependencies"} <= task.members.keys()
        for tasks in (root.get("tasks"), *tags.values())
        for task in tasks.items
    )
    if not signs or not tags:
        return root.get("tasks") if signs else None
    current = "master"
    if document.path:
        with suppress(TreadleError, ValueError, LookupError, TypeError, RecursionError):
            state = read_content(document.path.parent.parent / "state.json", "state.json")
            current = str(json.loads(state.raw)["currentTag"])
    if current not in tags and len(tags) == 1 and current == "master":
        [current] = tags
    if current not in tags or not tags[current].items:
        raise TreadleError(
            f'{document.name}: the current tag, "{current}", has no tasks',
            f"Choose one of {one_line(', '.join(tags))} with: task-master use-tag NAME",
        )
    return tags[current]


def _records(node: Node, key: str) -> list[Record]:
    """The items of `node`, if it is a list of tasks or a mapping from id to task."""
    named = bool(_TASKS.fullmatch(key) or state_of_word(key))
    if node.members:
        records = [Record(each, name) for name, each in node.members.items()]
        keyed = named and all(each.members for each in node.members.values())
        return records if keyed and any(each.title and has_status(each) for each in records) else []
    records = [Record(item) for item in node.items if item.value]
    if named and all(record.node.text for record in records):
        return records
    titled = [record for record in records if record.title]
    if any(map(has_status, titled)):
        return records
    # Without a status, a name alone is as likely an Ansible step or a package.
    strip_markup = any(
        (each.first("id").text or each.first("body").text)
        or any(words(key) != "name" for key, _ in each.roles.get("title", ()))
        for each in titled
    )
    return records if named and strip_markup else []


def _lists(
    node: Node, key: str, group: str, top: bool = False
) -> Iterator[tuple[bool, list[_Found]]]:
    """Each list of tasks, after whether its key says that it is one."""
    records = _records(node, key)
    inner = [each for each in records if _nested(each)]
    # A phase is a heading, and so is an entry of a bare list that has nothing but a name.
    heads = _GROUPS.fullmatch(key) or (top and not any(each.first("id").text for each in inner))
    if records and not (inner and heads and len(inner) * 2 > len(records) and not _is_work(inner)):
        state = state_of_word(key) or "open"
        named = bool(_TASKS.fullmatch(key) or state_of_word(key))
        yield named, [_Found(record, group, state) for record in records]
        return
    title = Record(node).first("title").text if not top else ""
    for name, below in node.members.items():
        if not isinstance(below.value, str):
            yield from _lists(below, words(name), title or group or (name if below.members else ""))
    for below in node.items:
        if below.members:
            yield from _lists(below, "", group)


def _is_work(records: list[Record]) -> bool:
    return any("children" in record.roles for record in records)


def _nested(record: Record) -> list[tuple[Node, list[Record]]]:
    return [
        (node, below)
        for key, node in record.node.members.items()
        if not isinstance(node.value, str) and _TASKS.fullmatch(words(key))
        if (below := _records(node, words(key))) and any(each.node.members for each in below)
    ]


def _with_children(found: list[_Found]) -> Iterator[_Found]:
    stack = found[::-1]
    count = 0
    while stack:
        each = stack.pop()
        nested = _nested(each.record)
        each.nested = tuple(node for node, _ in nested)
        below = [_Found(record, "", "open", count) for _, records in nested for record in records]
        stack += below[::-1]
        count += 1
        yield each


def _reading(document: Document, found: list[_Found], form: str) -> ParseResult:
    statuses = RecordStatuses(
        document,
        [each.record for each in found],
        quoted=document.text.lstrip()[:1] in "[{/",
        own={"open": "pending"} if form == "task-master" else None,
        flag="passes" if form == "ralph" else "",
    )
    reading = ParseResult([], format=form)
    entries, groups = reading.entries, []
    place: dict[int | None, int] = {}
    local: dict[int, bool] = {}
    for number, each in enumerate(found):
        record, above = each.record, place.get(each.parent)
        parent = None if above is None else entries[above]
        if not (record.title or record.node.text or (record.name and record.node.members)):
            where = document.place(record.node.start)
            reading.errors.append(f'{where}: this task is skipped. Give it a "title".')
            continue
        if record.node.text:
            entry = _line(document, record.node, each.state)
        else:
            task, fields, has_explicit_id = record.task(document, each.nested)
            hold = ""
            if parent and above is not None:
                if local.setdefault(above, form == "task-master" or task.id == "1"):
                    task = _subtask(task, fields, parent.task)
                elif not has_explicit_id:
                    task = replace(task, id=slug(task.title, parent.task.title))
                if form == "task-master" and parent.task.status == "done":
                    hold = "its parent is finished"
            if "passes" in record.node.members and not fields.acceptance:
                fields.acceptance = texts(record.node.get("steps"), "acceptance")
            context = (
                f"Part of: {parent.task.title}"
                if parent
                else each.group and f"Section: {each.group}"
            )
            body = "\n\n".join(filter(None, (task.body, context)))
            task = replace(task, title=task.title or task.id, body=body)
            entry = statuses.make_entry(record, task, fields, has_explicit_id, each.state, hold)
            entry.blocks = [Reference(text) for text in record.texts("blocks")]
        stated_fields = parse_rank(" ".join(record.texts("priority")))
        level = (
            (parent.task.priority[0] if parent else DEFAULT_RANK)
            if stated_fields is None
            else stated_fields
        )
        if form == "task-master" and parent and parent.task.started:
            level -= 10
        entry.task = replace(entry.task, priority=(level, len(entries)))
        entry.parent_index = above
        place[number] = len(entries)
        entries.append(entry)
        groups.append(parse_rank(record.first("wave").text))
    _imply_order(document.name, entries, groups, form)
    reading.is_clearly_backlog = form in ("ralph", "task-master") or any(
        has_status(f.record) for f in found
    )
    return reading


def _subtask(task: Task, fields: Fields, parent: Task) -> Task:
    """Its number counts within its parent, and so does a bare number that it depends on."""

    def full(name: str) -> str:
        return f"{parent.id}.{name}" if name.isdigit() else name

    fields.blockers = [Reference(full(blocker.text)) for blocker in fields.blockers]
    fields.parents.clear()
    return replace(task, id=full(task.id))


def _line(document: Document, node: Node, state: State) -> Entry:
    """A task that is only a string carries its status as a closing remark."""
    raw = document.text[node.start : node.end]
    quoted = raw[0] in "\"'"
    slot, _ = remark_slot(raw[1:-1] if quoted else raw, node.start + quoted)
    own, text = split_id(remark_slot(node.text, 0)[1])
    fields = Fields()
    fields.add_inline(text, title=True)
    title = one_line(text, 200)
    task = Task(
        own or slug(title), title, text * (text != title), location=document.place(node.start)
    )
    return slot.under_heading({"done": "done", "held": "on hold"}.get(state, "")).make_entry(
        task, fields, has_explicit_id=bool(own)
    )


def _imply_order(name: str, entries: list[Entry], groups: list[float | None], form: str) -> None:
    """Ralphy's parallel groups run in turn. Ralph's priorities stand in for dependencies."""
    if any(groups):
        for entry, group in zip(entries, groups, strict=True):
            entry.task = replace(
                entry.task, priority=(DEFAULT_RANK, group or 0, *entry.task.priority)
            )
    elif form != "ralph" or any(entry.blockers for entry in entries):
        return
    order = sorted(range(len(entries)), key=lambda index: entries[index].task.priority)
    waves.assign(entries, name, [(index, groups[index] or None) for index in order])
