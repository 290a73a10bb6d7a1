"""The guard step looks at the change itself for signs that it only looks like finished work.

A change to a protected path is undone and rejected. Any other sign is a finding, to which the gate
step adds those about the tests.
"""

import re
import shlex
from collections.abc import Sequence
from functools import partial

from treadle import guards
from treadle.core.policy import DEFAULT_RUBRIC
from treadle.core.results import Checked, Findings, Question, Result, Signal
from treadle.core.text import join_names
from treadle.steps import rubrics, settings_edits
from treadle.steps.backlog_edits import backlog_paths
from treadle.steps.capture import capture
from treadle.steps.context import StepContext

EVERY_RUBRIC = "all"
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def guard(context: StepContext) -> Result:
    base, tree = context.base, context.active.tree
    paths = context.snapshots.changes(base.tree, tree)
    if protected := guards.protected(paths, context.policy.protect, context.task.allow):
        return _undo_protected(context, protected)
    if unresolved := _with_new_markers(context, context.active.conflicts):
        return context.result("reject", f"conflict markers are still in {join_names(unresolved)}")
    if question := _choose_rubrics(context):
        return context.ask(question, "waiting for you to choose a rubric")

    findings = _findings(context, paths)
    if context.policy.commit:
        _report_ignored_files(context)
    context.facts += (Checked(("guards",)), Findings(tuple(findings)))
    may_be_accepted = context.policy.guard == "warn" or context.has_verifier
    if findings and not may_be_accepted:
        return context.result("reject", findings[0], detail="\n".join(findings[1:]))
    return context.result()


def _undo_protected(context: StepContext, paths: list[str]) -> Result:
    base = context.base
    shelf = context.shelves.put_back(base, base.tree, context.active.tree, paths, context.label)
    if settings_edits.may_be_the_users(context, paths):
        arguments = " ".join(shlex.quote(f":/{path}") for path in paths)
        way_back = f"git restore --source={shelf} -- {arguments}"
        reason = settings_edits.note_edit(context, paths, way_back)
        signal: Signal = "restart"
    else:
        names = f"the protected {'path' if len(paths) == 1 else 'paths'} {join_names(paths)}"
        context.note(f"a change to {names} was undone, and is saved in {shelf}.")
        signal, reason = "reject", f"the task changed {names}, and that was undone"
    context.new_tree = capture(context).tree  # If this fails, the note still names the shelf.
    return context.result(signal, reason)


def _report_ignored_files(context: StepContext) -> None:
    if ignored := context.inspector.ignored_new_files(context.base):
        context.gaps.append(
            f"the task created {join_names(ignored)}, which git ignores, so the commit lacks "
            f"{'it' if len(ignored) == 1 else 'them'}."
        )


def _findings(context: StepContext, paths: list[str]) -> list[str]:
    findings = []
    if not paths:
        findings.append("The attempt changed nothing.")
    elif backlog_paths(context, paths) == paths:
        findings.append("The attempt changed nothing but the backlog.")
    # Work that comes back from a shelf may hold conflict markers, but so may an honest fixture.
    if context.record.last_error and (marked := _with_new_markers(context, paths[:200])):
        findings.append(f"The change adds conflict markers to {join_names(marked)}.")
    before = partial(context.inspector.read, context.base.tree)
    after = partial(context.inspector.read, context.active.tree)
    findings += guards.changed_gates(paths, before, after, context.checks, context.policy.folder)
    return findings


def _with_new_markers(context: StepContext, paths: Sequence[str]) -> list[str]:
    def count_markers(tree: str, path: str) -> int:
        return len(_CONFLICT_MARKER.findall(context.inspector.read(tree, path) or b""))

    before, after = context.base.tree, context.active.tree
    return [path for path in paths if count_markers(after, path) > count_markers(before, path)]


def _choose_rubrics(context: StepContext) -> Question | None:
    """Let a person choose if the paths select no single rubric. Return what is still to ask."""
    policy, paths = context.policy, context.record.changed_files
    if not (policy.interactive and policy.grading and policy.rubric_globs):
        return None
    matching = rubrics.matching(policy, paths)
    if context.chosen_rubrics or len(matching) == 1:
        return None
    if matching:
        problem, choices = "Several rubrics match", (*matching, EVERY_RUBRIC)
    else:
        problem = "No rubric matches"
        choices = tuple(dict.fromkeys([*policy.rubrics, DEFAULT_RUBRIC]))
    answer = context.active.answer
    if answer is None:
        return Question(
            f"{problem} {join_names(paths) or 'an empty change'}. Which applies?", choices
        )
    if matching and answer == EVERY_RUBRIC:
        context.chosen_rubrics = tuple(matching)
    elif answer in choices:
        context.chosen_rubrics = (answer,)
    return None
