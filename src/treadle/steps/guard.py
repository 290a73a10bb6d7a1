"""The guard step: what the change itself says against the agent's claim."""

import re
from functools import partial

from treadle import guards
from treadle.core.events import Result
from treadle.core.machine import verifier
from treadle.core.policy import DEFAULT_RUBRIC
from treadle.core.text import some
from treadle.steps import rubrics
from treadle.steps.capture import capture, owned
from treadle.steps.context import Turn

MOST_DOUBTS = 30
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def guard(turn: Turn) -> Result:
    workspace, base, tree = turn.workspace, turn.base, turn.flight.tree
    paths = workspace.changes(base.tree, tree)
    if forbidden := guards.protected(paths, turn.policy.protect):
        shelf = workspace.put_back(base, base.tree, tree, forbidden, turn.label)
        turn.note(f"a change to the protected {some(forbidden)} was undone; it is on {shelf}.")
        why = f"it changed the protected {some(forbidden)}, which was put back"
        return turn.result("reject", why, tree=capture(turn).tree)

    if unresolved := [path for path in turn.flight.conflicts if _has_new_markers(turn, path)]:
        return turn.result("reject", f"conflict markers are still in {some(unresolved)}")

    _choose_rubric(turn)
    before, after = partial(workspace.read, base.tree), partial(workspace.read, tree)
    # Work that comes back from a shelf may hold them too, but so may an honest fixture.
    marked = [p for p in paths[:200] if turn.flight.record.last_error and _has_new_markers(turn, p)]
    empty = "It changed nothing but the backlog." if paths else "It changed nothing."
    doubts = [
        *([empty] if len(owned(turn, paths)) == len(paths) else []),
        *([f"It adds conflict markers to {some(marked)}."] if marked else []),
        *guards.weakened_tests(paths, before, after),
        *guards.changed_gates(paths, before, after, turn.commands, turn.policy.folder),
    ]
    gaps = []
    if turn.policy.commit and (unseen := list(workspace.unseen(base))):
        gaps.append(f"it made {some(unseen)}, which git ignores, so the commit lacks it.")
    if not doubts or turn.policy.guard == "warn":
        return turn.result(gaps=(*gaps, *(f"accepted despite a doubt: {d}" for d in doubts)))
    if len(doubts) > MOST_DOUBTS:
        doubts[MOST_DOUBTS:] = [f"There are {len(doubts) - MOST_DOUBTS} more findings like these."]
    if verifier(turn.policy, turn.flight):
        return turn.result("doubt", doubts=tuple(doubts), gaps=tuple(gaps))
    return turn.result("reject", doubts[0], detail="\n".join(doubts[1:]))


def _has_new_markers(turn: Turn, path: str) -> bool:
    versions = (turn.workspace.read(tree, path) for tree in (turn.base.tree, turn.flight.tree))
    before, after = (len(_MARKER.findall(data or b"")) for data in versions)
    return after > before


def _choose_rubric(turn: Turn) -> None:
    policy, paths = turn.policy, turn.flight.record.changed_files
    if not (policy.interactive and policy.grading and policy.rubric_globs) or turn.chosen:
        return
    if len(found := rubrics.matching(policy, paths)) == 1:
        return
    names = [*found, "all"] if found else list(dict.fromkeys([*policy.rubrics, DEFAULT_RUBRIC]))
    how = "Several rubrics match" if found else "No rubric matches"
    if answer := turn.ask(f"{how} {some(paths) or 'an empty change'}. Which applies?", names):
        turn.chosen = tuple(found) if found and answer == "all" else (answer,)
