"""This module knows the tags of Task Master's tasks.json, and how its dependencies work."""

import json
from collections.abc import Sequence
from contextlib import suppress

from treadle.core.errors import TreadleError
from treadle.core.text import one_line
from treadle.sources.tasks.entries import Entry
from treadle.sources.text.content import read_content
from treadle.sources.text.document import Document
from treadle.sources.text.tree import Node


def current_list(document: Document, root: Node) -> Node | None:
    """Return the list that is in use if the file is Task Master's, which has one for each tag."""
    tags = {name: tag.get("tasks") for name, tag in root.members.items() if "tasks" in tag.members}
    is_task_master = "master" in tags or any(
        "testStrategy" in task.members or {"subtasks", "dependencies"} <= task.members.keys()
        for tasks in (root.get("tasks"), *tags.values())
        for task in tasks.items
    )
    if not is_task_master:
        return None
    if not tags:
        return root.get("tasks")
    current = _current_tag(document)
    if current == "master" and len(tags) == 1:
        [current] = tags
    if current not in tags or not tags[current].items:
        raise TreadleError(
            f'{document.name}: the current tag, "{current}", has no tasks',
            f"Choose one of {one_line(', '.join(tags))} with: task-master use-tag NAME",
        )
    return tags[current]


def _current_tag(document: Document) -> str:
    if document.path:
        with suppress(TreadleError, ValueError, LookupError, TypeError, RecursionError):
            state = read_content(document.path.parent.parent / "state.json", "state.json")
            return str(json.loads(state.raw)["currentTag"])
    return "master"


def drop_cancelled_blockers(entries: Sequence[Entry]) -> None:
    """Let no task wait for one that is cancelled, or whose parent is."""
    cancelled = set()
    for entry in entries:
        parent_id = None if entry.parent_index is None else entries[entry.parent_index].task.id
        if entry.task.status_text.strip('"') in ("cancelled", "canceled") or parent_id in cancelled:
            cancelled.add(entry.task.id)
    for entry in entries:
        entry.blockers = [blocker for blocker in entry.blockers if blocker.text not in cancelled]
