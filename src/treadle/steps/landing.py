"""The landing queue's steps. The machine lets one task at a time through them."""

from msgspec.structs import replace

from treadle.core.events import Result, Signal
from treadle.core.text import some
from treadle.steps.commit import task_trailers
from treadle.steps.context import StepContext
from treadle.steps.gate import gate


def rebase(context: StepContext) -> Result:
    shop, base = context.services.worktree_pool, context.base
    assert shop is not None
    if (tip := shop.tip()) == base.head:
        return context.result()
    if commit := shop.find_commit(base, tip, task_trailers(context)):
        return context.result("landed", commit=commit)
    if gone := shop.dropped(base, tip, context.state.source_name):
        why = f"the commit of task {some(gone)} has left the branch. Use retry, or skip --done"
        return context.result("pause", why)
    moved = shop.rebase(context.label, base, context.active.tree, tip)
    context.base = moved.base
    if moved.conflicts:
        why = f"its change conflicts with what has landed since, in {some(moved.conflicts)}"
        detail = (
            f"Landed since: {moved.arrivals}. The files now hold that work together with yours. "
            "Resolve the conflict markers (<<<<<<<, =======, >>>>>>>) so that both are kept. Where "
            "there are none, one side removed the file, or it is not text."
        )
        learned = {"base": moved.base, "tree": moved.tree, "conflicts": tuple(moved.conflicts)}
        return context.result("conflict", why, detail=detail, **learned)
    emptied = moved.tree == moved.base.tree and context.active.record.changed_files
    signal: Signal = "emptied" if emptied else "moved"
    return context.result(signal, moved.arrivals, base=moved.base, tree=moved.tree)


def regate(context: StepContext) -> Result:
    result = gate(context)
    if result.signal != "reject" or not (arrivals := context.active.arrivals):
        return result
    why = (
        f"{result.reason} together with what has landed since ({arrivals}), though it passed alone"
    )
    return replace(result, signal="conflict", reason=why)
