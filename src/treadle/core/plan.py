"""This module decides which tasks can start, in what order, and why the others cannot."""

import heapq
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from treadle.core import graph
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.core.text import join_names
from treadle.core.vague_notes import is_vague_note


def natural_sort_key(text: str) -> tuple[tuple[int, str], ...]:
    """Return a sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", text.casefold())
    # Every second part is a number. Of two numbers, the one with more digits is the greater.
    return tuple(
        (len(part.lstrip("0")), part.lstrip("0")) if index % 2 else (0, part)
        for index, part in enumerate(parts)
    )


class Plan:
    """This is the dependency graph of a backlog. `finish` keeps it current without a rebuild.

    A task waits for its own blockers and for those of its ancestors. A parent is never worked. It
    counts as finished once all of its children that are not held have finished.
    """

    def __init__(self, tasks: Iterable[Task], completed: Collection[str], policy: Policy) -> None:
        self.tasks = {task.id: task for task in tasks}
        all_tasks = self.tasks.values()
        self._parent = {
            child: task.id for task in all_tasks for child in task.children if child != task.id
        }
        self.finished = {task.id for task in all_tasks if task.status == "done"} | set(completed)
        unfinished = [task for task in all_tasks if task.id not in self.finished]
        self.held: dict[str, str] = {}
        """This maps each task that must not be worked to the reason."""
        for task in unfinished:
            if reason := self._hold_reason(task, policy):
                self.held[task.id] = reason
        self._unmet = {task.id: self._needs(task) - self.finished for task in unfinished}
        self._dependants: dict[str, list[str]] = {task_id: [] for task_id in self._unmet}
        for task_id, needs in self._unmet.items():
            for need in needs & self.tasks.keys():
                self._dependants[need].append(task_id)
        self._components = graph.components(self._dependants)
        self.selected = {task.id for task in all_tasks if self._is_selected(task, policy)}
        """These tasks pass the run's filters by id and by label."""
        workable = [
            task
            for task in unfinished
            if not task.children and task.id in self.selected and task.id not in self.held
        ]
        self._rank = {task.id: rank for rank, task in enumerate(self._ranked(workable, policy))}
        self._ready = [task_id for task_id in self._rank if not self._unmet[task_id]]
        for task in unfinished:
            if self._is_finished_parent(task.id, self._unmet[task.id]):
                self.finish(task.id)

    def _lineage(self, task: Task) -> Iterator[Task]:
        """Yield the task and then its ancestors, each once even if the parents form a cycle."""
        seen: set[str] = set()
        task_id: str | None = task.id
        while task_id is not None and task_id not in seen:
            seen.add(task_id)
            yield self.tasks[task_id]
            task_id = self._parent.get(task_id)

    def ancestors(self, task_id: str) -> Iterator[Task]:
        """Yield the task's parent, then the parent of that, and so on."""
        return islice(self._lineage(self.tasks[task_id]), 1, None)

    def builds_on(self, task_id: str) -> list[str]:
        """Return the task's own and inherited blockers. A parent among them brings its children."""
        blockers = self._with_descendants(self._needs(self.tasks[task_id]))
        return [name for name in blockers if name != task_id]

    def built_on(self) -> list[str]:
        """Return every task on which a task that remains to be worked builds."""
        needs = (self._needs(self.tasks[name]) for name in self.unfinished())
        return self._with_descendants(set().union(*needs))

    def _with_descendants(self, names: Iterable[str]) -> list[str]:
        pending = sorted(names, key=natural_sort_key, reverse=True)
        found: dict[str, None] = {}
        while pending:
            name = pending.pop()
            if name in self.tasks and name not in found:
                found[name] = None
                pending += [each for each in self.tasks[name].children if each not in self.held]
        return list(found)

    def _hold_reason(self, task: Task, policy: Policy) -> str:
        for member in self._lineage(task):
            if member.status == "held":
                reason = member.hold_reason or "the source says not to work on this task"
                return reason if member is task else f"the parent {member.id} is held: {reason}"
        if policy.hold_vague_notes and task.id not in policy.only and is_vague_note(task):
            return (
                "this is a vague note, which does not say what is to be done. Reword it, give it "
                f"acceptance criteria, or work it as it is with --only {shlex.quote(task.id)}"
            )
        return ""

    def _needs(self, task: Task) -> set[str]:
        """Return the ids that must finish before `task` can, whether they have or not."""
        needs = {child for child in task.children if child in self.tasks and child not in self.held}
        lineage = list(self._lineage(task))
        for member in lineage:
            if member.status != "done":
                needs.update(member.blocked_by)
        # A task "blocked by" its parent, or a parent "blocked by" its descendant, only restates
        # the hierarchy. To inherit such a blocker would make a cycle.
        for ancestor in lineage[1:]:
            needs.discard(ancestor.id)
            for blocker in ancestor.blocked_by:
                is_inherited = blocker not in task.blocked_by and blocker not in task.children
                if is_inherited and self._is_within(blocker, ancestor):
                    needs.discard(blocker)
        return needs

    def _is_within(self, task_id: str, ancestor: Task) -> bool:
        """Tell whether the id names `ancestor` or one of its descendants."""
        if task_id not in self.tasks:
            return False
        return any(member is ancestor for member in self._lineage(self.tasks[task_id]))

    def _is_selected(self, task: Task, policy: Policy) -> bool:
        if policy.only and not any(member.id in policy.only for member in self._lineage(task)):
            return False
        if not policy.labels:
            return True
        labels = {label.casefold() for member in self._lineage(task) for label in member.labels}
        return any(label.casefold() in labels for label in policy.labels)

    def _ranked(self, tasks: list[Task], policy: Policy) -> list[Task]:
        """Return the tasks in the order in which they are preferred, if they are ready."""
        if policy.order == "listed":
            return tasks
        if policy.order == "id":
            return sorted(tasks, key=lambda task: natural_sort_key(task.id))
        unblocks = graph.reachable_counts(self._dependants, self._components)
        ranked = sorted(
            tasks,
            key=lambda task: (
                task.vague,
                task.priority,
                -unblocks[task.id],
                not task.acceptance,
                natural_sort_key(task.id),
            ),
        )
        if policy.workers > 1:  # The longest chain decides when the run ends.
            chains = graph.longest_chains(self._dependants, self._components)
            ranked.sort(key=lambda task: (task.vague, -chains[task.id]))
        return ranked

    def _is_finished_parent(self, task_id: str, unmet: Collection[str]) -> bool:
        return bool(self.tasks[task_id].children) and not unmet and task_id not in self.held

    def finish(self, task_id: str) -> None:
        """Record that a task has finished, along with each parent that this completes."""
        pending = [task_id]
        while pending:
            task_id = pending.pop()
            if task_id in self.finished:
                continue
            self.finished.add(task_id)
            if task_id in self._ready:
                self._ready.remove(task_id)
            for dependant in self._dependants.get(task_id, ()):
                self._unmet[dependant].discard(task_id)
                if self._is_finished_parent(dependant, self._unmet[dependant]):
                    pending.append(dependant)
                elif (
                    not self._unmet[dependant]
                    and dependant in self._rank
                    and dependant not in self.finished
                ):
                    self._ready.append(dependant)
                    self._ready.sort(key=self._rank.__getitem__)

    def ready(self, excluded: Collection[str]) -> list[str]:
        """Return the ids of the tasks that could start now, best first."""
        return [task_id for task_id in self._ready if task_id not in excluded]

    def unfinished(self) -> list[str]:
        """Return the ids of the selected tasks that remain to be worked, ready or not."""
        return [task_id for task_id in self._rank if task_id not in self.finished]

    def forecast(self, excluded: Collection[str]) -> list[str]:
        """Return the ids in the order in which a run would work them, if every task succeeded."""
        queue = [(self._rank[task_id], task_id) for task_id in self.ready(excluded)]
        return list(self._in_order(queue, excluded))

    def after(self, task_id: str, excluded: Collection[str], limit: int) -> list[str]:
        """Return the first tasks that would follow this one, without a forecast of all the rest."""
        ready = (name for name in self._ready if name != task_id and name not in excluded)
        queue = [(-1, task_id), *((self._rank[name], name) for name in islice(ready, limit))]
        order = (name for name in self._in_order(queue, excluded) if name != task_id)
        return list(islice(order, limit))

    def _in_order(self, queue: list[tuple[int, str]], excluded: Collection[str]) -> Iterator[str]:
        """Yield the ids in `queue`, which is sorted by rank, and each that they make ready."""
        unmet_counts: dict[str, int] = {}
        while queue:
            rank, task_id = heapq.heappop(queue)
            if rank >= 0:  # A parent has the rank -1. It finishes at once, and is never worked.
                yield task_id
            for dependant in self._dependants.get(task_id, ()):
                unmet_counts.setdefault(dependant, len(self._unmet[dependant]))
                unmet_counts[dependant] -= 1
                if unmet_counts[dependant] or dependant in self.finished or dependant in excluded:
                    continue
                if dependant in self._rank or self._is_finished_parent(dependant, ()):
                    heapq.heappush(queue, (self._rank.get(dependant, -1), dependant))

    def dependants(self, task_id: str) -> list[str]:
        """Return the unfinished tasks that wait for this one, directly or through others."""
        found, pending = {task_id}, [task_id]
        while pending:
            new = set(self._dependants.get(pending.pop(), ())) - found
            found |= new
            pending += new
        found.remove(task_id)
        return [name for name, task in self.tasks.items() if name in found and not task.children]

    def waits_for(self, task_id: str) -> list[str]:
        return sorted(self._unmet.get(task_id, ()), key=natural_sort_key)

    def why_waiting(self, task_id: str) -> str:
        blockers = [
            blocker if blocker in self.tasks else f'"{blocker}" (no such task)'
            for blocker in self.waits_for(task_id)
        ]
        return f"blocked by {join_names(blockers, 10)}" if blockers else ""

    def warnings(self) -> list[str]:
        """Return a warning for each dependency cycle, and for each blocker that does not exist."""
        return [*self._cycle_warnings(), *self._unknown_blocker_warnings()]

    def _cycle_warnings(self) -> Iterator[str]:
        for component in self._components:
            if len(component) > 1 or component[0] in self._unmet[component[0]]:
                members = sorted(component, key=natural_sort_key)
                yield (
                    f"{self.tasks[members[0]].location}: dependency cycle among "
                    f"{join_names(members, 20)}. Remove one of these dependencies."
                )

    def _unknown_blocker_warnings(self) -> Iterator[str]:
        unknown = [
            (task, blocker)
            for task in self.tasks.values()
            if task.id not in self.finished and task.id not in self.held
            for blocker in task.blocked_by
            if blocker not in self.tasks
        ]
        for number, (task, blocker) in enumerate(unknown):
            # The search for a similar id is slow, so only the first few warnings get one.
            hint = closest_hint(blocker, self.tasks.keys() - {task.id}) if number < 5 else ""
            yield (
                f'{task.location}: blocked by "{blocker}", but no task has that id. '
                f"{hint}Fix the line, or run: treadle skip {task.id}"
            )


def closest_hint(word: str, known: Iterable[str]) -> str:
    """Return a hint such as "Closest: 04. ", or an empty string if none of `known` is similar."""
    import difflib

    close = difflib.get_close_matches(word, sorted(known), n=1, cutoff=0.5)
    return f"Closest: {close[0]}. " if close else ""


def plan_with_all_open(tasks: Iterable[Task]) -> Plan:
    """Return a plan that has every dependency. An ordinary one forgets finished blockers."""
    return Plan((replace(task, status="open") for task in tasks), (), Policy(order="listed"))
