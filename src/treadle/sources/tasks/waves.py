"""This module numbers the waves of a list whose order is a part of the plan.

The tasks of one wave may run together. A wave starts only when the earlier waves are finished.
"""

import re
from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.linking import LinkedTasks

_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\w\.[a-z]{1,6}\b")


def assign(entries: Sequence[Entry], list_name: str, order: Sequence[tuple[int, Hashable]]) -> None:
    """Set the wave of each task that has no children.

    `order` gives each entry's index and group, in the list's order. Neighbours in one group share
    a wave, unless their titles name the same file. A task whose group is None has its own wave.
    """
    groups = dict(order)
    linked = LinkedTasks(entries)
    wave = 0
    previous_group = None
    files_in_wave: set[str] = set()
    for index in _prerequisites_first(list(groups), _prerequisites(linked)):
        if linked.tasks[index].children:
            continue
        entry, group = entries[index], groups[index]
        files = set() if group is None else set(_FILE_NAME.findall(entry.task.title))
        if group is None or group != previous_group or files & files_in_wave:
            wave += 1
            files_in_wave = set()
        previous_group = group
        files_in_wave |= files
        entry.task = replace(entry.task, wave=(list_name, wave))


def _prerequisites(linked: LinkedTasks) -> list[list[int]]:
    """Return, for each task, the indexes of its blockers and its children."""
    indexes = linked.indexes
    return [
        [indexes[task_id] for task_id in (*task.blocked_by, *task.children) if task_id in indexes]
        for task in linked.tasks
    ]


def _prerequisites_first(order: list[int], prerequisites: list[list[int]]) -> Iterator[int]:
    """Yield the indexes in `order`, except that each comes after its prerequisites.

    If a task had an earlier wave than a task that it waits for, neither could start.
    """
    visited = set()
    # This is a depth-first search. The bottom of the stack stands for the list itself.
    stack = [(-1, iter(order))]
    while stack:
        current, remaining = stack[-1]
        unvisited = next((index for index in remaining if index not in visited), None)
        if unvisited is not None:
            visited.add(unvisited)
            stack.append((unvisited, iter(prerequisites[unvisited])))
        else:
            stack.pop()
            if stack:
                yield current
