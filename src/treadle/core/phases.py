"""A task that a run has picked is in exactly one phase, until its outcome is settled.

    ready        Its next step can start, perhaps after a cooldown.
    running      One of its steps is running.
    asking       It waits for a person's answer. The other tasks go on.
    interrupted  Its process died, or the user changed the tree, so it must be parked first.
    parked       Its work is on a shelf and out of the tree, until it is picked again.
    suspended    It waits for the next run, with its work in the tree, and needs no recovery.
    stuck        It waits for the next run, with work in the tree that must be recovered then.

Only `ActiveTask.enter` changes a task's phase, and it allows only the transitions below.
"""

from typing import Literal

Phase = Literal["ready", "running", "asking", "interrupted", "parked", "suspended", "stuck"]

# Opening a run makes each of its active tasks `interrupted`.
TRANSITIONS: dict[Phase, frozenset[Phase]] = {
    "ready": frozenset({"running", "interrupted"}),
    "running": frozenset({"ready", "asking", "interrupted", "parked", "suspended", "stuck"}),
    "asking": frozenset({"ready", "running", "interrupted"}),
    "interrupted": frozenset({"running", "interrupted"}),
    "parked": frozenset({"ready"}),
    "suspended": frozenset({"interrupted"}),
    "stuck": frozenset({"interrupted"}),
}

NEEDS_NO_RECOVERY: frozenset[Phase] = frozenset({"asking", "suspended"})
"""An active task in one of these phases can be left as it is when the process ends."""
