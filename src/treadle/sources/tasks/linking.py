"""This module gives tasks unique ids and resolves their references."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task, digest
from treadle.ports import Mark
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.ids import normalize_name
from treadle.sources.tasks.references import Reference, resolve
from treadle.sources.tasks.statuses import task_state


class LinkedTasks:
    """The tasks of `entries`, in the same order. Tasks equal to one in `before` are that one."""

    def __init__(self, entries: Sequence[Entry], before: Sequence[Task] = ()) -> None:
        self.warnings = [warning for entry in entries for warning in entry.warnings]
        self._entries = entries
        ids = self._unique_ids(entries)
        self.place = {task_id: index for index, task_id in enumerate(ids)}
        self.parents: dict[str, list[str]] = defaultdict(list)
        names = _Names(entries, ids)
        children: dict[str, dict[str, None]] = defaultdict(dict)
        blocked: dict[str, list[str]] = defaultdict(list)
        for entry, own in zip(entries, ids, strict=True):
            for other in names.resolve(entry, entry.blocks):
                blocked[other].append(own)
            above = [] if entry.parent_index is None else [ids[entry.parent_index]]
            pairs = [(parent, own) for parent in above + names.resolve(entry, entry.parents)]
            pairs += [(own, child) for child in names.resolve(entry, entry.children)]
            for parent, child in pairs:
                if parent != child and parent in self.place and child in self.place:
                    children[parent][child] = None
                    self.parents[child].append(parent)
        known = {task.id: task for task in before}
        self.tasks: list[Task] = []
        for entry, own in zip(entries, ids, strict=True):
            blockers = tuple(
                dict.fromkeys(names.resolve(entry, entry.blockers) + blocked.get(own, []))
            )
            task = _linked(entry, own, blockers, tuple(children[own]))
            self.tasks.append(known[own] if known.get(own) == task else task)

    def updated(self, entries: Sequence[Entry]) -> "LinkedTasks":
        """For a later reading. If no name or reference has changed, none is resolved again."""
        pairs = enumerate(zip(self._entries, entries, strict=False))
        changed = [(index, old, new) for index, (old, new) in pairs if old is not new]
        if len(entries) != len(self._entries) or any(
            _links(old) != _links(new) or (self.warnings and old.task.location != new.task.location)
            for _, old, new in changed
        ):
            return LinkedTasks(entries, self.tasks)
        self._entries = entries
        for index, _, entry in changed:
            was = self.tasks[index]
            task = _linked(entry, was.id, was.blocked_by, was.children)
            self.tasks[index] = was if was == task else task
        return self

    def index(self, task_id: str, source: str) -> int:
        if task_id not in self.place:
            raise TreadleError(
                f'{source}: no task has the id "{task_id}"',
                f"It may have been renamed or removed. See the ids with: treadle plan {source}",
            )
        return self.place[task_id]

    def marks(self, task_id: str, mark: Mark, source: str) -> dict[int, Mark]:
        """What to write for a task, and for the parents that this finishes or reopens."""
        changes = {self.index(task_id, source): mark}
        queue = [task_id]
        while queue:
            for parent in self.parents.get(queue.pop(), ()):
                index = self.place[parent]
                task = self.tasks[index]
                if mark == "done":
                    below = map(self.place.__getitem__, task.children)
                    follows = all(n in changes or _is_settled(self.tasks[n]) for n in below)
                else:
                    follows = self.tasks[self.place[task_id]].status == task.status == "done"
                if follows and index not in changes and task.status != "held":
                    changes[index] = "done" if mark == "done" else "open"
                    queue.append(parent)
        return {n: new for n, new in changes.items() if task_state(self.tasks[n]) != new}

    def _unique_ids(self, entries: Sequence[Entry]) -> list[str]:
        wishes = list(zip(entries, _wanted_ids(entries), strict=True))
        first: dict[str, Task] = {}
        for entry, wanted in sorted(wishes, key=lambda wish: not wish[0].has_explicit_id):
            first.setdefault(wanted, entry.task)
        repeats: dict[str, int] = {}
        ids = []
        for entry, wanted in wishes:
            new = wanted
            while first.setdefault(new, entry.task) is not entry.task:
                repeats[wanted] = repeats.get(wanted, 1) + 1
                new = f"{wanted}-{repeats[wanted]}"
            if new != wanted and entry.has_explicit_id:
                self.warnings.append(
                    f'{entry.task.location}: the id "{wanted}" is also used at'
                    f' {first[wanted].location}; this task is listed as "{new}"'
                )
            ids.append(new)
        return ids


def _wanted_ids(entries: Sequence[Entry]) -> list[str]:
    """Tasks with the same words and no id all get a suffix, made from what sets each apart.

    None keeps the bare id, and exact copies are named by their count too. So when one goes, no
    other takes over its id, and with it the record that it is done.
    """
    ids = [entry.task.id for entry in entries]
    uses = Counter(entry.task.id for entry in entries if not entry.has_explicit_id)
    copies: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        if not entry.has_explicit_id and uses[entry.task.id] > 1:
            copies[entry.task.id, entry.task.title, entry.heading, entry.task.body].append(index)
    for traits, indexes in copies.items():
        for number, index in enumerate(indexes, 1):
            nth = f"-{number}of{len(indexes)}" if len(indexes) > 1 else ""
            ids[index] += f"-{digest(' '.join(traits))[:4]}{nth}"
    return ids


def _is_settled(task: Task) -> bool:
    return task.status == "done" or task.hold_reason == "optional"


def _links(entry: Entry) -> tuple[object, ...]:
    """All that ids, references and warnings are made from."""
    context = entry.has_explicit_id or (entry.heading, entry.task.body)
    names = (
        context,
        entry.task.id,
        entry.task.title,
        entry.has_explicit_id,
        entry.scope,
        entry.aliases,
    )
    edges = (entry.blockers, entry.blocks, entry.parents, entry.children, entry.parent_index)
    return (*names, *edges, entry.warnings)


def _linked(entry: Entry, own: str, blockers: tuple[str, ...], children: tuple[str, ...]) -> Task:
    task = replace(entry.task, id=own, blocked_by=blockers, children=children)
    if entry.epic and not children and task.status == "open":
        return replace(task, status="held", hold_reason="an epic or plan with no tasks")
    return task


class _Names:
    """Finds a task by id, alias or title: first in the asker's scope, then anywhere."""

    def __init__(self, entries: Sequence[Entry], ids: Sequence[str]) -> None:
        self._near: dict[tuple[str, str], str] = {}
        self._far: dict[str, str | None] = {}
        self._ids = set(ids)
        self._restarts = False
        if not any(e.blockers or e.blocks or e.parents or e.children for e in entries):
            return
        pairs = list(zip(entries, ids, strict=True))
        named = [(entry.scope, own, own) for entry, own in pairs]
        named += [(entry.scope, alias, own) for entry, own in pairs for alias in entry.aliases]
        named += [(entry.scope, entry.task.title, own) for entry, own in pairs]
        for scope, name, own in named:
            if (name := normalize_name(name)) and (scope, name) not in self._near:
                self._near[scope, name] = own
                self._restarts |= name in self._far and name.isdigit()
                self._far[name] = None if name in self._far else own

    def resolve(self, entry: Entry, references: Sequence[Reference]) -> list[str]:
        if not references:
            return []
        find = partial(self._find, entry.scope)
        return list(dict.fromkeys(own for ref in references for own in resolve(ref, find)))

    def _find(self, scope: str, name: str) -> str | None:
        if (full := f"{scope}/{name}" if scope else name) in self._ids:
            return full
        if name.endswith(".md") and "/" in name and " " not in name:
            # Paths go stale when files move, so only the feature and the file's name count.
            *folders, name = name.split("/")
            for folder in reversed(folders):
                if found := self._near.get((folder, normalize_name(name))):
                    return found
        wanted = normalize_name(name)
        if found := self._near.get((scope, wanted)):
            return found
        return None if self._restarts and wanted.isdigit() else self._far.get(wanted)
