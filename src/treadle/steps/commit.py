"""The commit step turns a checked change into one commit, whose trailers name the task."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from treadle.core.model import Task
from treadle.core.results import Committed, MessageRefused, Result
from treadle.core.text import join_names
from treadle.ports import CommitResult
from treadle.steps import commit_message
from treadle.steps.backlog_edits import backlog_paths, review_backlog, user_has_edited_backlog
from treadle.steps.capture import capture_after_checks, outside_the_change
from treadle.steps.context import StepContext
from treadle.steps.marking import mark

_DO_NOT_COMMIT = (
    r"(?:please )?(?:do not|don['’]?t) commit"
    r"(?: this| it| anything| (?:the|any|your) (?:changes?|results?|work))?(?: yet)?"
)
# In a body the words must be a sentence of their own, unlike "do not commit secrets" or "if it
# fails, do not commit". A title has no sentences, so there any clause will do.
_VETO_IN_BODY = re.compile(
    rf"(?:^\W*|[.;!] +[*_]*|\(){_DO_NOT_COMMIT}(?:[*_`]*[.!;)](?!\w)|[^\w\n:]*$)", re.I | re.M
)
_VETO_IN_TITLE = re.compile(
    rf"(?:^|[.;:!,(\[–—]| - | and | but )\W*{_DO_NOT_COMMIT}(?:\W*$|[.;:!,)\]] | [-–—] )"
    r"|(?:[,(\[–—]| - ) ?no commits?\W*$",
    re.I,
)


def forbids_commit(task: Task) -> bool:
    """Tell whether the task's own text says that its work is not to be committed."""
    return bool(_VETO_IN_TITLE.search(task.title) or _VETO_IN_BODY.search(task.body))


def will_commit(context: StepContext) -> bool:
    if context.policy.task_may_veto_commit and forbids_commit(context.task):
        return False
    return context.policy.commit


def commit(context: StepContext) -> Result:
    if not will_commit(context):
        return _leave_uncommitted(context)
    if not context.record.changed_files:
        return context.result()
    outcome = context.committer.commit(
        context.base,
        _tree_with_mark(context),
        commit_message.message(
            context.state, context.task, context.services.secrets, context.active.subject
        ),
        context.process_spec("gate"),
        last_try=context.active.reformatted,
    )
    if outcome.ending != "committed":
        return _result_of_failed_commit(context, outcome)
    if outcome.commit:
        context.facts.append(Committed(outcome.commit))
    return context.result()


def _leave_uncommitted(context: StepContext) -> Result:
    base, tree = context.base, context.active.tree
    overlap = context.committer.leave_uncommitted(base, tree)
    overlap = [path for path in overlap if not backlog_paths(context, [path])]
    if overlap:
        shelf = context.shelves.shelve(base, tree, context.label)
        names = join_names(overlap)
        context.note(f"the task changed your uncommitted {names}. Your version is in {shelf}^.")
    return context.result()


def _tree_with_mark(context: StepContext) -> str:
    """Return the snapshot to commit."""
    return snapshot_of_files(context) if _write_mark(context) else context.active.tree


def _write_mark(context: StepContext) -> bool:
    """Mark the task as done if its commit is to have that, and tell whether it is."""
    if not (context.policy.mark and context.services.source.local):
        return False
    if user_has_edited_backlog(context) or review_backlog(context) == "edited":
        return False
    mark(context, "done")
    return True


@contextmanager
def marked_as_in_commit(context: StepContext) -> Iterator[bool]:
    """Give a worktree the mark of the task's commit for a `with` block, and tell if it has one.

    The user's own tree never gets it early, because a crash would leave it there as a false mark.
    """
    is_marked = context.policy.isolate and will_commit(context) and _write_mark(context)
    try:
        yield is_marked
    finally:
        if is_marked:
            review_backlog(context, quietly=True)  # This takes the mark back.


def snapshot_of_files(context: StepContext) -> str:
    """Return a snapshot of the task's change together with its mark."""
    outside = outside_the_change(context, backlog=False)
    return context.snapshots.capture(context.base, context.label, outside).tree


def _result_of_failed_commit(context: StepContext, outcome: CommitResult) -> Result:
    # This also takes the mark back.
    tree = capture_after_checks(context, quietly=True, also_keep=outcome.staged_by_hook)
    if outcome.ending == "halted":
        return context.result("halt")
    context.new_tree = tree
    if outcome.ending == "overlap":
        reason = (
            f"the change cannot be separated from your uncommitted work in {outcome.detail}. "
            "Commit or stash that work, then retry the task"
        )
        return context.result("block", reason)
    context.has_log = True
    if outcome.ending == "rejected":
        reason = "the pre-commit hook rejected the change"
        return context.result("reject", reason, detail=outcome.detail)
    if outcome.ending == "bad message" and _may_reword(context):
        context.facts.append(MessageRefused(outcome.detail))
        return context.result(
            "reword", "the commit-msg hook refused the message", detail=outcome.detail
        )
    if outcome.ending in ("refused", "bad message"):
        reason = (
            f"git would not commit {context.task.id}: {outcome.detail}\n  The work is kept. "
            "If a hook, the signing key or --commit-message is the cause, fix it and run again."
        )
        return context.result("pause" if context.policy.isolate else "stall", reason)
    return context.result("moved" if outcome.ending == "moved" else "reformatted")


def _may_reword(context: StepContext) -> bool:
    """Tell whether an agent can still be asked for another subject."""
    active = context.active
    if active.message_refusal or commit_message.has_template(context.policy):
        return False
    is_agent = active.maker is not None and not context.policy.runner
    return is_agent and context.step.route("reword") is not None
