"""Taking stock after something has run in the tree, the backlog's own files included."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import some
from treadle.ports import MEMORY, Aside, Capture
from treadle.steps.context import Turn

Standing = Literal["same", "edited", "damaged"]


def owned(turn: Turn, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that hold the backlog."""
    source, root = turn.kit.source, turn.workspace.root
    return [path for path in paths if source.owns(root / path)] if source.local else []


def review_backlog(turn: Turn, *, quietly: bool = False) -> Standing:
    """Undo changes of status since the task was picked, and report what else has changed."""
    source, listed, isolated = turn.kit.source, turn.state.tasks, turn.policy.isolate
    try:
        if not source.local or (backlog := source.read()) is turn.kit.listed:
            return "same"
        if isolated and turn.kit.listed:
            listed = {task.id: task for task in turn.kit.listed.tasks}
        now = {task.id: task for task in backlog.tasks}
        ticked = [t for t in listed.values() if t.id in now and now[t.id].status != t.status]
        for task in ticked:
            source.unmark(task)
        if _is_damaged(turn, listed, now):
            return "damaged"
    except TreadleError:
        return "damaged"
    if ticked and not quietly:
        turn.note(f"the status of {some([t.id for t in ticked])} was changed; that was undone.")
    gone = [task for task in listed.values() if task.id not in now]
    edited = [
        task.id
        for task in listed.values()
        if (other := now.get(task.id, task)) is not task
        and (other.fingerprint, other.blocked_by) != (task.fingerprint, task.blocked_by)
    ]
    if isolated:  # Only the agent has been here. Tasks that it adds land with its change.
        return "damaged" if gone or edited else "same"
    turn.removed = tuple(task.id for task in gone if task.status == "open" and not task.children)
    if edited:
        turn.note(f"the backlog's text for {some(edited)} was edited while the task ran.")
    return "edited" if gone or edited or now.keys() - listed.keys() else "same"


def _is_damaged(turn: Turn, listed: Mapping[str, Task], now: Mapping[str, Task]) -> bool:
    """Whether the new reading would hide work, loosen a check, or repeat finished work."""
    added = [task for name, task in now.items() if name not in listed]
    if any(task.status == "done" for task in added):
        return True
    for name, was in listed.items():
        if (task := now.get(name)) is was or was.status == "done":
            continue
        record = turn.state.records.get(name)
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


def backlog_aside(turn: Turn, standing: Standing) -> bool:
    """New or reworded tasks may well be the user's, so they are neither committed nor undone."""
    return standing == "edited" or (not turn.policy.isolate and user_has_edited_backlog(turn))


def user_has_edited_backlog(turn: Turn) -> bool:
    return turn.kit.source.local and bool(owned(turn, turn.workspace.users_paths(turn.base)))


def aside(turn: Turn, backlog: bool) -> Aside:
    return lambda path: path.startswith(MEMORY) or (backlog and bool(owned(turn, [path])))


def capture(turn: Turn, *, quietly: bool = False) -> Capture:
    workspace, base = turn.workspace, turn.base
    if (standing := review_backlog(turn, quietly=quietly)) == "damaged":
        found = _capture(turn, False)
        if paths := owned(turn, workspace.changes(base.tree, found.tree)):
            shelf = workspace.put_back(base, base.tree, found.tree, paths, turn.label)
            turn.note(f"the backlog was damaged, and was put back. That version is on {shelf}.")
        else:
            turn.note("the backlog was damaged, and git has no copy to put back. Check it.")
        standing = review_backlog(turn, quietly=True)
        again = _capture(turn, backlog_aside(turn, standing))
        return Capture(again.tree, found.violations)
    return _capture(turn, backlog_aside(turn, standing))


def _capture(turn: Turn, without_backlog: bool) -> Capture:
    found = turn.workspace.capture(turn.base, turn.label, aside(turn, without_backlog))
    turn.note(*found.notes)
    return found


def tidy(turn: Turn, *, quietly: bool = False) -> str:
    """After checks have run: keep their edits to the task's files, and undo the rest."""
    workspace, base, before = turn.workspace, turn.base, turn.flight.tree
    found = capture(turn, quietly=quietly)
    turn.note(*(f"while the checks ran, {violation}." for violation in found.violations))
    own = set(workspace.changes(base.tree, before))
    shelf, strays = undo_strays(turn, before, found.tree, kept=own, name="checks")
    if not strays:
        return found.tree
    turn.notes.append(
        f"{some(strays)} changed while the checks ran, and git does not ignore that. "
        f"The change was undone, and is saved under {shelf.rpartition('/')[0]}/."
    )
    return capture(turn, quietly=True).tree


def undo_strays(
    turn: Turn,
    old: str,
    new: str,
    *,
    kept: Collection[str],
    name: str,
) -> tuple[str, list[str]]:
    """Shelve and undo what differs between two snapshots. Returns the shelf and the paths."""
    strays = [path for path in turn.workspace.changes(old, new) if path not in kept]
    label = f"{turn.state.run_id}/{name}"
    shelf = turn.workspace.put_back(turn.base, old, new, strays, label) if strays else ""
    return shelf, strays
