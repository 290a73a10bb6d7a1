"""Taking stock after something has run in the tree, the backlog's own files included."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import some
from treadle.ports import MEMORY, Capture, PathFilter
from treadle.steps.context import StepContext

Standing = Literal["same", "edited", "damaged"]


def owned(context: StepContext, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that hold the backlog."""
    source, root = context.services.source, context.workspace.root
    return [path for path in paths if source.owns(root / path)] if source.local else []


def review_backlog(context: StepContext, *, quietly: bool = False) -> Standing:
    """Undo changes of status since the task was picked, and report what else has changed."""
    source, listed, isolated = context.services.source, context.state.tasks, context.policy.isolate
    try:
        if not source.local or (backlog := source.read()) is context.services.listed:
            return "same"
        if isolated and context.services.listed:
            listed = {task.id: task for task in context.services.listed.tasks}
        now = {task.id: task for task in backlog.tasks}
        ticked = [t for t in listed.values() if t.id in now and now[t.id].status != t.status]
        for task in ticked:
            source.unmark(task)
        if _is_damaged(context, listed, now):
            return "damaged"
    except TreadleError:
        return "damaged"
    if ticked and not quietly:
        context.note(f"the status of {some([t.id for t in ticked])} was changed; that was undone.")
    gone = [task for task in listed.values() if task.id not in now]
    edited = [
        task.id
        for task in listed.values()
        if (other := now.get(task.id, task)) is not task
        and (other.fingerprint, other.blocked_by) != (task.fingerprint, task.blocked_by)
    ]
    if isolated:  # Only the agent has been here. Tasks that it adds land with its change.
        return "damaged" if gone or edited else "same"
    context.removed = tuple(task.id for task in gone if task.status == "open" and not task.children)
    if edited:
        context.note(f"the backlog's text for {some(edited)} was edited while the task ran.")
    return "edited" if gone or edited or now.keys() - listed.keys() else "same"


def _is_damaged(context: StepContext, listed: Mapping[str, Task], now: Mapping[str, Task]) -> bool:
    """Whether the new reading would hide work, loosen a check, or repeat finished work."""
    added = [task for name, task in now.items() if name not in listed]
    if any(task.status == "done" for task in added):
        return True
    for name, was in listed.items():
        if (task := now.get(name)) is was or was.status == "done":
            continue
        record = context.state.records.get(name)
        worked = record is not None and record.outcome in ("running", "completed")
        if task is None:
            if worked and any(_alike(was.title, new.title) for new in added):
                return True
        elif (
            (worked and task.key != was.key)
            or (task.children and not was.children)
            or task.gates != was.gates
            or set(was.verify) - set(task.verify)
            or (set(was.blocked_by) & now.keys()) - set(task.blocked_by)
        ):
            return True
    return False


def _alike(old: str, new: str) -> bool:
    from difflib import SequenceMatcher

    return old in new or SequenceMatcher(None, old[:200], new[:200]).ratio() > 0.9


def backlog_aside(context: StepContext, standing: Standing) -> bool:
    """New or reworded tasks may well be the user's, so they are neither committed nor undone."""
    return standing == "edited" or (not context.policy.isolate and user_has_edited_backlog(context))


def user_has_edited_backlog(context: StepContext) -> bool:
    return context.services.source.local and bool(
        owned(context, context.workspace.uncommitted_user_paths(context.base))
    )


def aside(context: StepContext, backlog: bool) -> PathFilter:
    return lambda path: path.startswith(MEMORY) or (backlog and bool(owned(context, [path])))


def capture(context: StepContext, *, quietly: bool = False) -> Capture:
    workspace, base = context.workspace, context.base
    if (standing := review_backlog(context, quietly=quietly)) == "damaged":
        found = _capture(context, False)
        if paths := owned(context, workspace.changes(base.tree, found.tree)):
            shelf = workspace.put_back(base, base.tree, found.tree, paths, context.label)
            context.note(f"the backlog was damaged, and was put back. That version is on {shelf}.")
        else:
            context.note("the backlog was damaged, and git has no copy to put back. Check it.")
        standing = review_backlog(context, quietly=True)
        again = _capture(context, backlog_aside(context, standing))
        return Capture(again.tree, found.violations)
    return _capture(context, backlog_aside(context, standing))


def _capture(context: StepContext, without_backlog: bool) -> Capture:
    found = context.workspace.capture(context.base, context.label, aside(context, without_backlog))
    context.note(*found.notes)
    return found


def tidy(context: StepContext, *, quietly: bool = False) -> str:
    """After checks have run: keep their edits to the task's files, and undo the rest."""
    workspace, base, before = context.workspace, context.base, context.active.tree
    found = capture(context, quietly=quietly)
    context.note(*(f"while the checks ran, {violation}." for violation in found.violations))
    own = set(workspace.changes(base.tree, before))
    shelf, strays = undo_strays(context, before, found.tree, kept=own, name="checks")
    if not strays:
        return found.tree
    context.notes.append(
        f"{some(strays)} changed while the checks ran, and git does not ignore that. "
        f"The change was undone, and is saved under {shelf.rpartition('/')[0]}/."
    )
    return capture(context, quietly=True).tree


def undo_strays(
    context: StepContext,
    old: str,
    new: str,
    *,
    kept: Collection[str],
    name: str,
) -> tuple[str, list[str]]:
    """Shelve and undo what differs between two snapshots. Returns the shelf and the paths."""
    strays = [path for path in context.workspace.changes(old, new) if path not in kept]
    label = f"{context.state.run_id}/{name}"
    shelf = context.workspace.put_back(context.base, old, new, strays, label) if strays else ""
    return shelf, strays
