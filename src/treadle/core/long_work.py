"""This module follows work that takes more than one agent call.

A call may be cut off, or its agent may report `partial` and hand the rest over. Either way the
work stays the task's, and the next call goes on with it. See `steps.continuation`.
"""

from msgspec.structs import replace

from treadle.core.active_task import ActiveTask
from treadle.core.results import CutOff, Result
from treadle.core.state import State

MOST_HANDOVERS = 5
"""A task may be handed over this often without using an attempt. The prompt states the number."""


def finish_call(active: ActiveTask, result: Result) -> None:
    """Note how a maker's step has ended. After a rejection, the next agent is a fresh one."""
    if result.signal != "halt":
        active.tree_before_call = ""
    if result.signal == "disturbed":  # No call was made.
        return
    cut_off = result.find(CutOff)
    if result.signal not in ("limit", "crash", "idle", "halt", "pause"):
        active.cut_off = None
    elif cut_off:
        active.cut_off = cut_off
    else:
        forget_conversation(active)


def work_to_bring_back(state: State, active: ActiveTask) -> str:
    """Return the snapshot from which a task goes on after it has been parked.

    A runner cannot be told what it had done when it was stopped, and might do that twice.
    """
    return (state.policy.runner and active.tree_before_call) or active.tree


def forget_conversation(active: ActiveTask) -> None:
    """Rule out a resume, since the conversation may tell of work that the files do not hold."""
    if active.cut_off:
        active.cut_off = replace(active.cut_off, session="")


def forget_work(active: ActiveTask) -> None:
    """Drop what was known of the task's earlier work, which has not come back into the tree."""
    active.cut_off, active.partial, active.subject = None, None, ""


def shelf_note(shelf: str) -> str:
    """Return the note that a run's report has about a task for as long as that is parked."""
    return f"the interrupted work is saved on {shelf}."


def withdraw_shelf(state: State, active: ActiveTask) -> None:
    """Stop reporting a parked task's work as shelved, now that the task goes on."""
    record = state.records[active.task.id]
    if active.earlier_work:
        note = f"{record.id}: {shelf_note(record.shelf or active.earlier_work[1])}"
        state.notes = [each for each in state.notes if each != note]
    record.shelf = None
