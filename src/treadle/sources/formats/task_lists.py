"""This module searches parsed JSON or YAML for lists whose keys or contents suggest tasks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from treadle.sources.formats import record_sections
from treadle.sources.formats.record_status import has_status
from treadle.sources.formats.records import Record, key_words
from treadle.sources.tasks.statuses import State, state_of_word
from treadle.sources.text.tree import Node

_TASKS_KEY = re.compile(
    r"(?:.* )?(?:(?:sub)?tasks|tickets|stories|issues|todos?|backlog|epics|bugs)"
    r"|(?:work |action )?items|features|cards|children"
)
_GROUPS_KEY = re.compile(
    r"(?:phase|stage|milestone|sprint|project|wave|group|section|column|list)s"
)


@dataclass
class Item:
    """An item is a record with what its place in the file says about it."""

    record: Record
    group: str = ""
    """This is the name of the phase or section that holds the record."""
    state: State = "open"
    """The record has this state if it shows none, for example in a list named "done"."""
    parent: int | None = None
    """This is the index of the item that this one is nested in."""
    subtask_lists: tuple[Node, ...] = ()
    list_index: int = 0
    """The record is in this one of the file's lists, or is nested in a record that is."""


class TaskList(NamedTuple):
    items: list[Item]
    is_named: bool
    """The list's key says that it holds tasks."""
    path: record_sections.Path


def _names_tasks(key: str) -> bool:
    """Tell whether a key such as "tickets" or "in progress" says that its value lists tasks."""
    return bool(_TASKS_KEY.fullmatch(key) or state_of_word(key))


def _task_records(node: Node, key: str) -> list[Record]:
    """Return the records in `node`, if it is a list of tasks or a mapping from id to task."""
    is_named = _names_tasks(key)
    if node.members:
        if not is_named or not all(value.members for value in node.members.values()):
            return []
        records = [Record(value, name) for name, value in node.members.items()]
        return records if any(record.title and has_status(record) for record in records) else []
    records = [Record(item) for item in node.items if item.value]
    if is_named and all(record.node.text for record in records):
        return records
    titled = [record for record in records if record.title]
    if any(map(has_status, titled)):
        return records
    # Without a status, a name alone is as likely an Ansible step or a package.
    return records if is_named and any(map(_has_more_than_a_name, titled)) else []


def _has_more_than_a_name(record: Record) -> bool:
    if record.first("id").text or record.first("body").text:
        return True
    return any(key_words(key) != "name" for key, _ in record.roles.get("title", ()))


def find_lists(
    node: Node, key: str, group: str, above: record_sections.Path = ()
) -> Iterator[TaskList]:
    """Yield the lists of tasks at or below `node`, which is the value of `key`."""
    is_root, path = not above, (*above, node)
    records = _task_records(node, key)
    if records and not _are_groups(records, key, is_root):
        state = state_of_word(key) or "open"
        items = [Item(record, group, state) for record in records]
        yield TaskList(items, _names_tasks(key), path)
        return
    title = "" if is_root else Record(node).first("title").text
    for name, child in node.members.items():
        if not isinstance(child.value, str):
            # The key of a mapping can name a group. The key of a list only says what it holds.
            group_in_key = name if child.members else ""
            yield from find_lists(child, key_words(name), title or group or group_in_key, path)
    for child in node.items:
        if child.members:
            yield from find_lists(child, "", group, path)


def _are_groups(records: list[Record], key: str, is_root: bool) -> bool:
    """Tell whether the records only group tasks, as phases do, and are no tasks themselves."""
    holders = [record for record in records if _subtask_lists(record)]
    if len(holders) * 2 <= len(records) or any("children" in record.roles for record in holders):
        return False
    if _GROUPS_KEY.fullmatch(key):
        return True
    return is_root and not any(record.first("id").text for record in holders)


def _subtask_lists(record: Record) -> list[tuple[Node, list[Record]]]:
    """Return each member of the record that lists tasks, with the records of those tasks."""
    lists = []
    for key, node in record.node.members.items():
        if isinstance(node.value, str) or not _TASKS_KEY.fullmatch(key_words(key)):
            continue
        subtasks = _task_records(node, key_words(key))
        if any(subtask.node.members for subtask in subtasks):
            lists.append((node, subtasks))
    return lists


def with_subtasks(items: list[Item]) -> list[Item]:
    """Return the items with the subtasks of each, at any depth, directly after it."""
    flattened: list[Item] = []
    stack = items[::-1]
    while stack:
        item = stack.pop()
        lists = _subtask_lists(item.record)
        item.subtask_lists = tuple(node for node, _ in lists)
        subtasks = [record for _, records in lists for record in records]
        stack += [
            Item(record, parent=len(flattened), list_index=item.list_index)
            for record in reversed(subtasks)
        ]
        flattened.append(item)
    return flattened
