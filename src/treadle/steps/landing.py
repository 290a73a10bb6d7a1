"""The landing queue's steps. The machine lets one task at a time through them."""

from msgspec.structs import replace

from treadle.core.events import Result, Signal
from treadle.core.text import some
from treadle.steps.commit import task_trailers
from treadle.steps.context import Turn
from treadle.steps.gate import gate


def rebase(turn: Turn) -> Result:
    shop, base = turn.kit.workshop, turn.base
    assert shop is not None
    if (tip := shop.tip()) == base.head:
        return turn.result()
    if commit := shop.landed(base, tip, task_trailers(turn)):
        return turn.result("landed", commit=commit)
    if gone := shop.dropped(base, tip, turn.state.source_name):
        why = f"the commit of task {some(gone)} has left the branch. Use retry, or skip --done"
        return turn.result("pause", why)
    moved = shop.rebase(turn.label, base, turn.flight.tree, tip)
    turn.base = moved.base
    if moved.conflicts:
        why = f"its change conflicts with what has landed since, in {some(moved.conflicts)}"
        detail = (
            f"Landed since: {moved.arrivals}. The files now hold that work together with yours. "
            "Resolve the conflict markers (<<<<<<<, =======, >>>>>>>) so that both are kept. Where "
            "there are none, one side removed the file, or it is not text."
        )
        learned = {"base": moved.base, "tree": moved.tree, "conflicts": tuple(moved.conflicts)}
        return turn.result("conflict", why, detail=detail, **learned)
    emptied = moved.tree == moved.base.tree and turn.flight.record.changed_files
    signal: Signal = "emptied" if emptied else "moved"
    return turn.result(signal, moved.arrivals, base=moved.base, tree=moved.tree)


def regate(turn: Turn) -> Result:
    result = gate(turn)
    if result.signal != "reject" or not (arrivals := turn.flight.arrivals):
        return result
    why = (
        f"{result.reason} together with what has landed since ({arrivals}), though it passed alone"
    )
    return replace(result, signal="conflict", reason=why)
