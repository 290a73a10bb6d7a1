"""The commit step, and the report to the source that follows it."""

import re
import textwrap

from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.text import inert, one_line, some
from treadle.ports import Mark
from treadle.steps.capture import aside, owned, review_backlog, tidy, user_has_edited_backlog
from treadle.steps.context import StepContext

SUBJECT_LIMIT = 100
_NO_COMMIT = re.compile(
    r"(?:^\W*|[.;!] +)(?:do not|don't) commit(?: this| it| anything| the changes?)?\W*?(?:[.!]|$)",
    re.IGNORECASE | re.MULTILINE,
)


def commits(context: StepContext) -> bool:
    """Where the task's description is the authority, its own "do not commit" is obeyed."""
    return context.policy.commit and not (
        context.policy.claims and _NO_COMMIT.search(context.task.body)
    )


def trailers(context: StepContext) -> str:
    return f"{task_trailers(context)}Treadle-Run: {context.state.run_id}\n"


def task_trailers(context: StepContext) -> str:
    return (
        f"Treadle-Source: {one_line(context.state.source_name, 4000)}\n"
        f"Treadle-Task: {inert(context.task.key)}\n"
    )


def message(context: StepContext) -> str:
    task, record = context.task, context.active.record
    title = one_line(task.title, SUBJECT_LIMIT)
    values = {"title": title, "id": one_line(task.id), "source": context.state.source_name}
    subject = context.policy.commit_message.format_map(values).strip() or task.id
    summary = textwrap.fill(one_line(record.summary or "", 1000), 72, break_long_words=False)
    # The agent's words must not pass for trailers, which say what is done.
    summary = re.sub(r"(?i)\b(treadle|loop)-(?=\w+:)", r"\1 ", summary)
    score = record.verdict
    passed = score and score.passed == score.total
    verified = f"Loop-Verified: {score.passed}/{score.total}\n" if score and passed else ""
    subject = context.services.secrets.mask(subject)
    return "\n\n".join(filter(None, (subject, summary, trailers(context) + verified)))


def commit(context: StepContext) -> Result:
    workspace, base, tree = context.workspace, context.base, context.active.tree
    if not commits(context):
        if met := [
            path for path in workspace.leave_uncommitted(base, tree) if not owned(context, [path])
        ]:
            shelf = workspace.shelve(base, tree, context.label)
            context.note(f"it changed your uncommitted {some(met)}. Your version is in {shelf}^.")
        return context.result()
    if not context.active.record.changed_files:
        return context.result()
    markable = (
        context.policy.mark
        and context.services.source.local
        and not user_has_edited_backlog(context)
    )
    if markable and review_backlog(context) != "edited":
        mark(context, "done")
        tree = workspace.capture(base, context.label, aside(context, False)).tree
    spec = context.spec("gate")
    landing = workspace.commit(
        base, tree, message(context), spec, last_try=context.active.reformatted
    )
    if landing.ending == "committed":
        return context.result(commit=landing.commit)

    learned = {"tree": tidy(context, quietly=True), "log": str(spec.log)}
    match landing.ending:
        case "overlap":
            why = (
                f"its change cannot be separated from your uncommitted work in {landing.detail}. "
                "Commit or stash that work, then retry the task"
            )
            return context.result("block", why, tree=learned["tree"])
        case "rejected":
            why = "the pre-commit hook rejected the change"
            return context.result("reject", why, detail=landing.detail, **learned)
        case "refused":
            why = (
                f"git would not commit {context.task.id}: {landing.detail}\n  The work is kept. "
                "If a hook, the signing key or --commit-message is the cause, fix it and run again."
            )
            return context.result("pause" if context.policy.isolate else "stall", why, **learned)
        case "reformatted" | "moved":
            return context.result(landing.ending, **learned)
    return context.result("halt")


def report(context: StepContext) -> Result:
    gaps: tuple[str, ...] = ()
    if (
        context.policy.mark
        and context.services.source.marks == "committed"
        and not context.active.record.commit
    ):
        left = (
            "committed its work" if context.active.record.changed_files else "seen that it is done"
        )
        gaps = (f"it is ready to close, once you have {left}.",)
    elif context.policy.mark:
        mark(context, "done")
    return context.result(gaps=gaps)


def mark(context: StepContext, how: Mark) -> None:
    if context.services.source.marks == "never":
        context.notes.append(
            f"{context.state.source_name} cannot be marked; the journal has the record."
        )
        return
    try:
        with context.services.source_lock:
            context.services.source.mark(context.task.id, how)
    except TreadleError as error:
        context.note(f"it could not be marked as {how}: {error.message}")
