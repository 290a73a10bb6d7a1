"""This module holds a task's place in the landing queue. `core.landing_queue` has the rules.

A run on Temporal carries this class in its history, so a field may only be added, with a default.
"""

from dataclasses import dataclass, field

from treadle.core.results import Baseline, HeldBack, Result

BRANCH = ""
"""A task is rebased onto this if no task ahead of it is expected to land."""


@dataclass
class QueueEntry:
    base: Baseline
    tree: str
    """This snapshot is `base` with the task's own change, and with no work that has not landed."""
    onto: str | None = None
    """The latest rebase was onto this speculative commit, or BRANCH. None calls for a new one."""
    rebases: int = 0
    """So many rebases have ended."""
    speculative_commit: str = ""
    """This commit has the tree that the branch will have if the task lands."""
    failure: Result | None = None
    """The task has failed in this way on top of `onto`."""
    gate_results: dict[str, Result] = field(default_factory=dict)
    """The gates have ended in these ways, by the snapshot on which they ran."""
    held_back: HeldBack | None = None
    has_freed_worker: bool = False
