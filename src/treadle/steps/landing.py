"""These steps bring a change from a worktree up to its commit. See `core.landing_queue`."""

from treadle.core import landing_queue
from treadle.core.results import Committed, Conflicts, Result, SpeculativeCommit
from treadle.core.text import join_names
from treadle.steps import commit_message
from treadle.steps.commit_mark import marked_as_in_commit
from treadle.steps.context import StepContext
from treadle.steps.gate import repeat_gates

_HOW_TO_RESOLVE = (
    "The files now hold that work together with yours. Resolve the conflict markers "
    "(<<<<<<<, =======, >>>>>>>) so that both are kept. Where there are none, one side removed the "
    "file, or it is not text."
)


def rebase(context: StepContext) -> Result:
    """Put the task's own change on top of the tasks ahead of it, or else of the branch."""
    entry = context.state.queue[context.task.id]
    onto = entry.onto
    if not onto:
        onto = context.worktree_pool.tip()
        if result := _look_at_branch(context, onto):
            return result
    tree = entry.tree
    if entry.rebases or onto != entry.base.head:
        rebased = context.worktree.rebaser.rebase(
            entry.base, tree, onto, is_in_files=not entry.rebases
        )
        context.take_baseline(rebased.base)
        tree = context.new_tree = rebased.tree
        if rebased.conflicts:
            context.facts.append(Conflicts(tuple(rebased.conflicts)))
            names = join_names(rebased.conflicts)
            reason = f"the change conflicts with what has landed since, in {names}"
            return context.result("conflict", reason)
        if tree == rebased.base.tree and entry.tree != entry.base.tree:
            return context.result("emptied")

    if context.policy.workers > 1:
        context.facts.append(SpeculativeCommit(_commit_speculatively(context, tree)))
    if known := entry.gate_results.get(tree):
        context.facts += known.facts
        return context.result(known.signal, known.reason, detail=known.detail)
    return context.result("moved" if context.checks else "ok")


def _commit_speculatively(context: StepContext, tree: str) -> str:
    """Make a commit of what the task would land. It has no trailers, so it never counts as done."""
    subject = commit_message.subject(context.state, context.task, context.active.subject)
    subject = context.services.secrets.mask(subject)
    with marked_as_in_commit(context, tree) as marked:
        return context.worktree.rebaser.commit_aside(context.base, marked, subject)


def run_gates_again(context: StepContext) -> Result:
    """Run the gates after a rebase, a hook or a person's edit."""
    entry = context.state.queue.get(context.task.id)
    if entry and entry.onto:
        context.worktree.rebaser.begin_speculation()
    return repeat_gates(context)


def confirm(context: StepContext) -> Result:
    """Make sure that what the task was rebased onto has landed. Only then does its result count."""
    tip = context.worktree_pool.tip()
    if tip != context.base.head:
        if result := _look_at_branch(context, tip):
            return result
        base = context.worktree.rebaser.follow_same_tree(context.base, tip)
        if base is None:
            return context.result("moved")
        context.take_baseline(base)
    failure = context.state.queue[context.task.id].failure
    if not failure and (broken := landing_queue.gates_broken_again(context.state, context.active)):
        # The next attempt must be held to that gate, even if the branch has not moved.
        context.take_baseline(context.base)
        reason = f"the gate `{broken[0]}` has passed on the branch, but fails with this change"
        return context.result("conflict", reason, detail="Run it, and mend what it reports.")
    return _confirmed_failure(context, failure) if failure else context.result()


def _look_at_branch(context: StepContext, tip: str) -> Result | None:
    """Return the step's result if the task has landed already, or a task's commit was dropped."""
    own_base, state = context.state.queue[context.task.id].base, context.state
    trailers = commit_message.task_trailers(state, context.task)
    if commit := context.worktree_pool.find_commit(own_base, tip, trailers):
        context.facts.append(Committed(commit))
        return context.result("landed")
    for base in dict.fromkeys((own_base, context.base)):
        if dropped := context.worktree.rebaser.dropped(base, tip, state.source_name):
            reason = (
                f"the commit of task {join_names(dropped)} has left the branch. "
                "Use treadle retry to redo the task, or treadle skip --done to count it as done"
            )
            return context.result("pause", reason)
    return None


def _confirmed_failure(context: StepContext, failure: Result) -> Result:
    """Return the failure for the agent. It uses no attempt if other work has come in between."""
    own_base = context.state.queue[context.task.id].base
    if own_base.tree == context.base.tree:
        return context.result(failure.signal, failure.reason, detail=failure.detail)
    arrivals = context.worktree.rebaser.arrivals(own_base, context.base)
    if failure.signal == "emptied":
        return context.result("emptied", arrivals)
    if failure.signal == "conflict":
        detail = f"Landed since: {arrivals}. {_HOW_TO_RESOLVE}"
        return context.result("conflict", failure.reason, detail=detail)
    reason = (
        f"{failure.reason} together with what has landed since ({arrivals}), though it passed alone"
    )
    return context.result("conflict", reason, detail=failure.detail)
