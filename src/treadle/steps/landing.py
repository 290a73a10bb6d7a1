"""These steps bring a change from a worktree onto the newest commit of the branch.

The machine lets one task at a time through them, and then through the commit step.
"""

from msgspec.structs import replace

from treadle.core.results import Committed, Conflicts, NewBaseline, Result
from treadle.core.text import join_names
from treadle.steps.commit_message import task_trailers
from treadle.steps.context import StepContext
from treadle.steps.gate import repeat_gates


def rebase(context: StepContext) -> Result:
    pool, worktree, base = context.services.worktree_pool, context.services.worktree, context.base
    assert pool is not None and worktree is not None
    tip = pool.tip()
    if tip == base.head:
        return context.result()
    if commit := pool.find_commit(base, tip, task_trailers(context.state, context.task)):
        context.facts.append(Committed(commit))
        return context.result("landed")
    if dropped := worktree.rebaser.dropped(base, tip, context.state.source_name):
        names = join_names(dropped)
        reason = (
            f"the commit of task {names} has left the branch. "
            "Use treadle retry to redo the task, or treadle skip --done to count it as done"
        )
        return context.result("pause", reason)

    rebased = worktree.rebaser.rebase(base, context.active.tree, tip)
    context.base, context.new_tree = rebased.base, rebased.tree
    context.facts.append(NewBaseline(rebased.base))
    if rebased.conflicts:
        context.facts.append(Conflicts(tuple(rebased.conflicts)))
        reason = (
            f"the change conflicts with what has landed since, in {join_names(rebased.conflicts)}"
        )
        detail = (
            f"Landed since: {rebased.arrivals}. The files now hold that work together with yours. "
            "Resolve the conflict markers (<<<<<<<, =======, >>>>>>>) so that both are kept. Where "
            "there are none, one side removed the file, or it is not text."
        )
        return context.result("conflict", reason, detail=detail)
    if context.record.changed_files and rebased.tree == rebased.base.tree:
        return context.result("emptied", rebased.arrivals)
    return context.result("moved", rebased.arrivals)


def run_gates_again(context: StepContext) -> Result:
    """Run the gates after a rebase, a hook or an edit. A rebase's failure uses no attempt."""
    result, landed = repeat_gates(context), context.active.landed_since
    if result.signal != "reject" or not landed:
        return result
    reason = (
        f"{result.reason} together with what has landed since ({landed}), though it passed alone"
    )
    return replace(result, signal="conflict", reason=reason)
