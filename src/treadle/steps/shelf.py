"""The steps that bring a task's work into the tree and take it out again."""

from treadle.core.events import Result
from treadle.core.flow import SHELVE
from treadle.notebook import cycle
from treadle.steps.capture import aside, backlog_aside, capture, owned, review_backlog
from treadle.steps.commit import mark, task_trailers, trailers
from treadle.steps.context import StepContext
from treadle.steps.writeback import announce


def begin(context: StepContext) -> Result:
    base = context.workspace.record_baseline()
    return Result(base=base, tree=base.tree)


def prepare(context: StepContext) -> Result:
    """Apart from `begin`, so that the baseline is on record before any file changes."""
    carry = context.active.carry
    carried = carry is not None and context.workspace.apply_change(context.base, *carry)
    if context.policy.claims:
        mark(context, "started")
    if context.policy.grading:
        unattended = context.state.run_id if context.state.flow.parks else ""
        cycle.open_cycle(
            context.workspace.root, context.task.title, context.policy.rubric or "auto", unattended
        )
    if not context.active.record.attempts:
        announce(context)
    if not carry:
        return context.result()
    if carried:
        return context.result(tree=capture(context).tree)
    context.note("its earlier work no longer fits the tree, so it started afresh.")
    return context.result("restart")


def shelve(context: StepContext) -> Result:
    context.workspace.undo_moves(context.base)
    result = _take_out(context)
    context.workspace.clear_leftovers(context.base)
    if context.policy.claims:
        mark(context, "started")  # Again, as the first mark left the tree with the work.
    return result


def _take_out(context: StepContext) -> Result:
    workspace, base = context.workspace, context.base
    tree = capture(context).tree
    paths = workspace.changes(base.tree, tree)
    if not paths or (context.policy.claims and paths == owned(context, paths)):
        return context.result()
    shelf = workspace.put_back(base, base.tree, tree, paths, context.label)
    # Files that the task had git ignore come into view once its rules are gone.
    if any(path.endswith(".gitignore") for path in paths):
        rest = capture(context).tree
        if paths := workspace.changes(base.tree, rest):
            more = workspace.put_back(base, base.tree, rest, paths, context.label)
            context.note(f"files that it made and had git ignore are on {more}.")
    return context.result(shelf=shelf, tree=tree)


def park(context: StepContext) -> Result:
    workspace, active = context.workspace, context.active
    base = active.base
    if shop := context.services.worktree_pool:
        # Only a task that has passed its checks can have got so far.
        checked = base and active.resume_at == context.state.flow.recheck
        if (
            base
            and checked
            and (commit := shop.find_commit(base, shop.tip(), task_trailers(context)))
        ):
            return context.result("landed", commit=commit)
        context.note(*shop.shelve_interrupted(context.label, active))
        return context.result()
    if base and (commit := workspace.find_commit(base, trailers(context))):
        return context.result("landed", commit=commit)
    if not context.state.flow.parks:
        if base and active.resume_at == SHELVE:  # What is in the tree by now may be later work.
            return context.result(
                "shelved", shelf=workspace.shelve(base, active.tree, context.label)
            )
        return context.result("kept")
    if base is None:
        return context.result()
    if context.policy.grading:
        cycle.close_cycle(workspace.root)
    if not workspace.has_snapshot(base.tree):
        context.note("git has pruned its baseline, so any half-done work of it stays in the tree.")
        return context.result()
    if active.tree != base.tree and workspace.has_snapshot(active.tree):
        workspace.shelve(base, active.tree, context.label)
    if context.policy.claims and not context.task.started and context.services.source.local:
        mark(context, "open")
    if owned(context, workspace.edited_since_interruption(base)):
        without_backlog = True  # Its ticks are the user's own.
    else:
        without_backlog = backlog_aside(context, review_backlog(context))
    context.note(*workspace.recover(base, context.label, aside(context, without_backlog)))
    return context.result()
