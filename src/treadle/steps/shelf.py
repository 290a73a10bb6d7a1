"""The steps that bring a task's work into the tree and take it out again."""

from treadle.core.events import Result
from treadle.core.flow import SHELVE
from treadle.notebook import cycle
from treadle.steps.capture import aside, backlog_aside, capture, owned, review_backlog
from treadle.steps.commit import mark, task_trailers, trailers
from treadle.steps.context import Turn
from treadle.steps.writeback import announce


def begin(turn: Turn) -> Result:
    base = turn.workspace.begin()
    return Result(base=base, tree=base.tree)


def prepare(turn: Turn) -> Result:
    """Apart from `begin`, so that the baseline is on record before any file changes."""
    carry = turn.flight.carry
    carried = carry is not None and turn.workspace.carry(turn.base, *carry)
    if turn.policy.claims:
        mark(turn, "started")
    if turn.policy.grading:
        unattended = turn.state.run_id if turn.state.flow.parks else ""
        cycle.open_cycle(
            turn.workspace.root, turn.task.title, turn.policy.rubric or "auto", unattended
        )
    if not turn.flight.record.attempts:
        announce(turn)
    if not carry:
        return turn.result()
    if carried:
        return turn.result(tree=capture(turn).tree)
    turn.note("its earlier work no longer fits the tree, so it started afresh.")
    return turn.result("restart")


def shelve(turn: Turn) -> Result:
    turn.workspace.undo_moves(turn.base)
    result = _take_out(turn)
    turn.workspace.clear_leftovers(turn.base)
    if turn.policy.claims:
        mark(turn, "started")  # Again, as the first mark left the tree with the work.
    return result


def _take_out(turn: Turn) -> Result:
    workspace, base = turn.workspace, turn.base
    tree = capture(turn).tree
    paths = workspace.changes(base.tree, tree)
    if not paths or (turn.policy.claims and paths == owned(turn, paths)):
        return turn.result()
    shelf = workspace.put_back(base, base.tree, tree, paths, turn.label)
    # Files that the task had git ignore come into view once its rules are gone.
    if any(path.endswith(".gitignore") for path in paths):
        rest = capture(turn).tree
        if paths := workspace.changes(base.tree, rest):
            more = workspace.put_back(base, base.tree, rest, paths, turn.label)
            turn.note(f"files that it made and had git ignore are on {more}.")
    return turn.result(shelf=shelf, tree=tree)


def park(turn: Turn) -> Result:
    workspace, flight = turn.workspace, turn.flight
    base = flight.base
    if shop := turn.kit.workshop:
        # Only a task that has passed its checks can have got so far.
        checked = base and flight.resume_at == turn.state.flow.recheck
        if base and checked and (commit := shop.landed(base, shop.tip(), task_trailers(turn))):
            return turn.result("landed", commit=commit)
        turn.note(*shop.put_aside(turn.label, flight))
        return turn.result()
    if base and (commit := workspace.landed(base, trailers(turn))):
        return turn.result("landed", commit=commit)
    if not turn.state.flow.parks:
        if base and flight.resume_at == SHELVE:  # What is in the tree by now may be later work.
            return turn.result("shelved", shelf=workspace.shelve(base, flight.tree, turn.label))
        return turn.result("kept")
    if base is None:
        return turn.result()
    if turn.policy.grading:
        cycle.close_cycle(workspace.root)
    if not workspace.has(base.tree):
        turn.note("git has pruned its baseline, so any half-done work of it stays in the tree.")
        return turn.result()
    if flight.tree != base.tree and workspace.has(flight.tree):
        workspace.shelve(base, flight.tree, turn.label)
    if turn.policy.claims and not turn.task.started and turn.kit.source.local:
        mark(turn, "open")
    if owned(turn, workspace.edited_since_interruption(base)):
        without_backlog = True  # Its ticks are the user's own.
    else:
        without_backlog = backlog_aside(turn, review_backlog(turn))
    turn.note(*workspace.recover(base, turn.label, aside(turn, without_backlog)))
    return turn.result()
