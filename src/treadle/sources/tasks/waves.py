"""The order that a list implies, as steps whose tasks may run together."""

import re
from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.linking import LinkedTasks

_FILE = re.compile(r"(?<![\w./-])[\w./-]*\w\.[a-z]{1,6}\b")


def assign(entries: Sequence[Entry], name: str, order: Sequence[tuple[int, Hashable]]) -> None:
    """`order` gives each entry's index and group. Neighbours in one group share a step, unless
    their titles name the same file. A group of None stands alone."""
    groups = dict(order)
    needs, parents = _needs(entries)
    step, last, files = 0, None, set[str]()
    for index in _blockers_first(list(groups), needs):
        if index in parents:
            continue
        entry, group = entries[index], groups[index]
        named = set() if group is None else set(_FILE.findall(entry.task.title))
        if group is None or group != last or named & files:
            step, files = step + 1, set()
        last = group
        files |= named
        entry.task = replace(entry.task, wave=(name, step))


def _needs(entries: Sequence[Entry]) -> tuple[list[list[int]], set[int]]:
    linked = LinkedTasks(entries)
    needs = [
        [linked.place[name] for name in (*task.blocked_by, *task.children) if name in linked.place]
        for task in linked.tasks
    ]
    return needs, {index for index, task in enumerate(linked.tasks) if task.children}


def _blockers_first(order: list[int], needs: list[list[int]]) -> Iterator[int]:
    """A task that waits for a later one must not have the earlier step: neither could start."""
    seen = set()
    stack = [(-1, iter(order))]
    while stack:
        index = next((each for each in stack[-1][1] if each not in seen), None)
        if index is not None:
            seen.add(index)
            stack.append((index, iter(needs[index])))
        elif (finished := stack.pop()[0]) >= 0:
            yield finished
