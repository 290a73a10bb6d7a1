"""This module deals with edits that were made to the backlog's own files while a task ran.

Only Treadle may change a task's status, so such a change is undone. New or reworded tasks may well
be the user's, so they are left in the tree and kept out of the task's commit. The same goes for
the preamble and the prose of a section, which later prompts present as the backlog's rules.

An `allow` field is never taken to be the user's, because it would lift the agent's own limits.
"""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.core.model import Section, Task, sections_around
from treadle.core.results import RemovedTasks
from treadle.core.text import join_names
from treadle.steps.context import StepContext

Condition = Literal["same", "edited", "damaged"]
"""An `edited` backlog is left as it is, and a `damaged` one must be put back."""


def backlog_paths(context: StepContext, paths: Sequence[str]) -> list[str]:
    """Return those of `paths` that hold the backlog."""
    source = context.services.source
    if not source.local:
        return []
    return [path for path in paths if source.owns(context.root / path)]


def user_has_edited_backlog(context: StepContext) -> bool:
    """Tell whether the backlog had uncommitted edits when the task began."""
    if not context.services.source.local:
        return False
    return bool(backlog_paths(context, context.inspector.uncommitted_user_paths(context.base)))


def belongs_to_user(context: StepContext, condition: Condition) -> bool:
    """Tell whether the backlog's files must be neither committed nor undone with the task."""
    if condition == "edited":
        return True
    return not context.policy.isolate and user_has_edited_backlog(context)


def review_backlog(context: StepContext, *, quietly: bool = False) -> Condition:
    """Undo any change of status since the task was picked, and report what else has changed."""
    source, listed = context.services.source, context.services.listed
    if not source.local:
        return "same"
    try:
        backlog = source.read()
        if backlog is listed:
            return "same"
        before = _tasks_before(context)
        sections = listed.sections if context.policy.isolate and listed else context.state.sections
        after = {task.id: task for task in backlog.tasks}
        marked = [
            task for task in before.values() if after.get(task.id, task).status != task.status
        ]
        for task in marked:
            source.unmark(task)
    except TreadleError:
        return "damaged"
    if widened := _with_other_allow(before, after):
        if not quietly:
            context.note(
                f"the `allow` field of task {join_names(widened)} was changed while the task ran. "
                "If the edit was yours, pause the run and make it again."
            )
        return "damaged"
    if _is_damaged(context, before, after):
        return "damaged"
    if marked and not quietly:
        names = join_names([task.id for task in marked])
        context.note(f"the status of task {names} was changed in the backlog; that was undone.")
    condition = _report_edits(context, before, after)
    if sections == backlog.sections or not _prose_differs(
        before, after, sections, backlog.sections
    ):
        return condition
    if context.policy.isolate:
        return "damaged"
    context.note("the backlog's preamble or a section's text was edited while the task ran.")
    return "edited"


def refuse_new_allow(context: StepContext) -> None:
    """Raise an error if the backlog still has an `allow` field that was changed during the task."""
    try:
        after = {task.id: task for task in context.services.source.read().tasks}
    except TreadleError:
        return  # No task is taken from a backlog that cannot be read.
    if names := _with_other_allow(_tasks_before(context), after):
        raise TreadleError(
            f"the `allow` field of task {join_names(names)} was changed while a task ran, "
            "and git has no copy of the backlog to put back",
            "Undo that edit unless it was yours, then run the same command again.",
        )


def _tasks_before(context: StepContext) -> Mapping[str, Task]:
    """Return the tasks as the workspace's backlog had them when the task was picked."""
    listed = context.services.listed
    if context.policy.isolate and listed:
        return {task.id: task for task in listed.tasks}
    return context.state.tasks


def _with_other_allow(before: Mapping[str, Task], after: Mapping[str, Task]) -> list[str]:
    """Return the ids of the tasks whose `allow` is new. A task with a new title is a new task."""
    granted = {(task.key, task.allow) for task in before.values() if task.allow}
    return [
        task.id for task in after.values() if task.allow and (task.key, task.allow) not in granted
    ]


def _prose_differs(
    before: Mapping[str, Task],
    after: Mapping[str, Task],
    old_sections: Mapping[str, Section],
    new_sections: Mapping[str, Section],
) -> bool:
    """Tell whether the backlog now says something else around a task that was there before."""

    def prose(key: str, sections: Mapping[str, Section]) -> list[str]:
        around = sections_around(key, sections)
        return [section.text for section in around if section.text and not section.external]

    keys = {
        (old.section, after[name].section)
        for name, old in before.items()
        if name in after and after[name].status == old.status
    }
    return any(prose(old, old_sections) != prose(new, new_sections) for old, new in keys)


def _report_edits(
    context: StepContext, before: Mapping[str, Task], after: Mapping[str, Task]
) -> Condition:
    """Note which tasks were removed or reworded, and return the backlog's condition."""
    gone = [task for task in before.values() if task.id not in after]
    edited = [name for name, task in before.items() if _is_reworded(task, after.get(name, task))]
    if context.policy.isolate:
        # Only the agent has been in the worktree. The tasks that it adds land with its change.
        return "damaged" if gone or edited else "same"
    context.facts = [fact for fact in context.facts if not isinstance(fact, RemovedTasks)]
    if removed := tuple(task.id for task in gone if task.status == "open" and not task.children):
        context.facts.append(RemovedTasks(removed))
    if edited:
        context.note(f"the backlog's text for {join_names(edited)} was edited while the task ran.")
    added = after.keys() - before.keys()
    return "edited" if gone or edited or added else "same"


def _is_reworded(old: Task, new: Task) -> bool:
    if new is old:
        return False
    return new.fingerprint != old.fingerprint or new.blocked_by != old.blocked_by


def _is_damaged(
    context: StepContext, before: Mapping[str, Task], after: Mapping[str, Task]
) -> bool:
    """Tell whether the new reading would hide work, loosen a check, or repeat finished work."""
    added = [task for name, task in after.items() if name not in before]
    if any(task.status == "done" for task in added):
        return True
    for name, old in before.items():
        new = after.get(name)
        if new is old or old.status == "done":
            continue
        record = context.state.records.get(name)
        worked = record is not None and record.outcome in ("running", "completed")
        if new is None:
            if worked and any(_are_alike(old.title, task.title) for task in added):
                return True
        elif (worked and new.key != old.key) or _asks_less(old, new, after):
            return True
    return False


def _asks_less(old: Task, new: Task, backlog: Mapping[str, Task]) -> bool:
    became_parent = bool(new.children) and not old.children  # A parent is never worked.
    lost_checks = set(old.verify) - set(new.verify)
    lost_blockers = (set(old.blocked_by) & backlog.keys()) - set(new.blocked_by)
    return became_parent or new.gates != old.gates or bool(lost_checks or lost_blockers)


def _are_alike(old: str, new: str) -> bool:
    return old in new or SequenceMatcher(None, old[:200], new[:200]).ratio() > 0.9
