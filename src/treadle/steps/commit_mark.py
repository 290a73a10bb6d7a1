"""With --mark, a task's commit also marks it as done. This module writes that mark.

In a worktree the gates see the mark too, so that they run on exactly what lands. The user's own
tree never gets it early, because a crash would leave it there as a false mark.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from treadle.core.model import digest
from treadle.steps.backlog_edits import backlog_paths, review_backlog, user_has_edited_backlog
from treadle.steps.capture import outside_the_change
from treadle.steps.context import StepContext
from treadle.steps.marking import mark


def write_mark(context: StepContext, tree: str) -> str:
    """Mark the task unless the user edits the backlog, and return `tree` with the mark."""
    if not (context.policy.mark and context.services.source.local):
        return tree
    if user_has_edited_backlog(context) or review_backlog(context) == "edited":
        return tree
    mark(context, "done")
    outside = outside_the_change(context, backlog=False)
    return context.snapshots.capture(context.base, context.label, outside).tree


@contextmanager
def marked_as_in_commit(context: StepContext, tree: str) -> Iterator[str]:
    """Give a worktree the mark for a `with` block, and yield the snapshot `tree` with the mark."""
    # A task that changes nothing has no commit.
    if not (context.policy.isolate and context.policy.mark) or tree == context.base.tree:
        yield tree
        return
    marked = write_mark(context, tree)
    paths = _marked_paths(context, tree, marked)
    with context.worktree.lander.holding_mark(context.base, tree, marked, paths):
        yield marked
    review_backlog(context, quietly=True)  # This takes back a mark that no snapshot holds.


def digest_of_mark(context: StepContext, tree: str, marked: str) -> str:
    """Return a digest of what `marked` has beyond `tree`, or an empty text if that is nothing."""
    paths = _marked_paths(context, tree, marked)
    contents = [(path, context.inspector.read(marked, path)) for path in paths]
    return digest(repr(contents)) if contents else ""


def _marked_paths(context: StepContext, tree: str, marked: str) -> list[str]:
    if tree == marked:
        return []
    return backlog_paths(context, context.snapshots.changes(tree, marked))
