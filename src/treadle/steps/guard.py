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
from treadle.steps.context import StepContext

MOST_DOUBTS = 30
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def guard(context: StepContext) -> Result:
    workspace, base, tree = context.workspace, context.base, context.active.tree
    paths = workspace.changes(base.tree, tree)
    if forbidden := guards.protected(paths, context.policy.protect):
        shelf = workspace.put_back(base, base.tree, tree, forbidden, context.label)
        context.note(f"a change to the protected {some(forbidden)} was undone; it is on {shelf}.")
        why = f"it changed the protected {some(forbidden)}, which was put back"
        return context.result("reject", why, tree=capture(context).tree)

    if unresolved := [path for path in context.active.conflicts if _has_new_markers(context, path)]:
        return context.result("reject", f"conflict markers are still in {some(unresolved)}")

    _choose_rubric(context)
    before, after = partial(workspace.read, base.tree), partial(workspace.read, tree)
    # Work that comes back from a shelf may hold them too, but so may an honest fixture.
    marked = [
        p for p in paths[:200] if context.active.record.last_error and _has_new_markers(context, p)
    ]
    empty = "It changed nothing but the backlog." if paths else "It changed nothing."
    doubts = [
        *([empty] if len(owned(context, paths)) == len(paths) else []),
        *([f"It adds conflict markers to {some(marked)}."] if marked else []),
        *guards.weakened_tests(paths, before, after),
        *guards.changed_gates(paths, before, after, context.commands, context.policy.folder),
    ]
    gaps = []
    if context.policy.commit and (unseen := list(workspace.ignored_new_files(base))):
        gaps.append(f"it made {some(unseen)}, which git ignores, so the commit lacks it.")
    if not doubts or context.policy.guard == "warn":
        return context.result(gaps=(*gaps, *(f"accepted despite a doubt: {d}" for d in doubts)))
    if len(doubts) > MOST_DOUBTS:
        doubts[MOST_DOUBTS:] = [f"There are {len(doubts) - MOST_DOUBTS} more findings like these."]
    if verifier(context.policy, context.active):
        return context.result("doubt", doubts=tuple(doubts), gaps=tuple(gaps))
    return context.result("reject", doubts[0], detail="\n".join(doubts[1:]))


def _has_new_markers(context: StepContext, path: str) -> bool:
    versions = (
        context.workspace.read(tree, path) for tree in (context.base.tree, context.active.tree)
    )
    before, after = (len(_MARKER.findall(data or b"")) for data in versions)
    return after > before


def _choose_rubric(context: StepContext) -> None:
    policy, paths = context.policy, context.active.record.changed_files
    if not (policy.interactive and policy.grading and policy.rubric_globs) or context.chosen:
        return
    if len(found := rubrics.matching(policy, paths)) == 1:
        return
    names = [*found, "all"] if found else list(dict.fromkeys([*policy.rubrics, DEFAULT_RUBRIC]))
    how = "Several rubrics match" if found else "No rubric matches"
    if answer := context.ask(f"{how} {some(paths) or 'an empty change'}. Which applies?", names):
        context.chosen = tuple(found) if found and answer == "all" else (answer,)
