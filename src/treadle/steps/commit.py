"""The commit step, and the report to the source that follows it."""

import re
import textwrap

from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.text import inert, one_line, some
from treadle.ports import Mark
from treadle.steps.capture import aside, owned, review_backlog, tidy, user_has_edited_backlog
from treadle.steps.context import Turn

SUBJECT_LIMIT = 100
_NO_COMMIT = re.compile(
    r"(?:^\W*|[.;!] +)(?:do not|don't) commit(?: this| it| anything| the changes?)?\W*?(?:[.!]|$)",
    re.IGNORECASE | re.MULTILINE,
)


def commits(turn: Turn) -> bool:
    """Where the task's description is the authority, its own "do not commit" is obeyed."""
    return turn.policy.commit and not (turn.policy.claims and _NO_COMMIT.search(turn.task.body))


def trailers(turn: Turn) -> str:
    return f"{task_trailers(turn)}Treadle-Run: {turn.state.run_id}\n"


def task_trailers(turn: Turn) -> str:
    return (
        f"Treadle-Source: {one_line(turn.state.source_name, 4000)}\n"
        f"Treadle-Task: {inert(turn.task.key)}\n"
    )


def message(turn: Turn) -> str:
    task, record = turn.task, turn.flight.record
    title = one_line(task.title, SUBJECT_LIMIT)
    values = {"title": title, "id": one_line(task.id), "source": turn.state.source_name}
    subject = turn.policy.commit_message.format_map(values).strip() or task.id
    summary = textwrap.fill(one_line(record.summary or "", 1000), 72, break_long_words=False)
    # The agent's words must not pass for trailers, which say what is done.
    summary = re.sub(r"(?i)\b(treadle|loop)-(?=\w+:)", r"\1 ", summary)
    score = record.verdict
    passed = score and score.passed == score.total
    verified = f"Loop-Verified: {score.passed}/{score.total}\n" if score and passed else ""
    subject = turn.kit.secrets.mask(subject)
    return "\n\n".join(filter(None, (subject, summary, trailers(turn) + verified)))


def commit(turn: Turn) -> Result:
    workspace, base, tree = turn.workspace, turn.base, turn.flight.tree
    if not commits(turn):
        if met := [path for path in workspace.accept(base, tree) if not owned(turn, [path])]:
            shelf = workspace.shelve(base, tree, turn.label)
            turn.note(f"it changed your uncommitted {some(met)}. Your version is in {shelf}^.")
        return turn.result()
    if not turn.flight.record.changed_files:
        return turn.result()
    markable = turn.policy.mark and turn.kit.source.local and not user_has_edited_backlog(turn)
    if markable and review_backlog(turn) != "edited":
        mark(turn, "done")
        tree = workspace.capture(base, turn.label, aside(turn, False)).tree
    scope = turn.scope("gate")
    landing = workspace.commit(base, tree, message(turn), scope, last_try=turn.flight.reformatted)
    if landing.ending == "committed":
        return turn.result(commit=landing.commit)

    learned = {"tree": tidy(turn, quietly=True), "log": str(scope.log)}
    match landing.ending:
        case "overlap":
            why = (
                f"its change cannot be separated from your uncommitted work in {landing.detail}. "
                "Commit or stash that work, then retry the task"
            )
            return turn.result("block", why, tree=learned["tree"])
        case "rejected":
            why = "the pre-commit hook rejected the change"
            return turn.result("reject", why, detail=landing.detail, **learned)
        case "refused":
            why = (
                f"git would not commit {turn.task.id}: {landing.detail}\n  The work is kept. "
                "If a hook, the signing key or --commit-message is the cause, fix it and run again."
            )
            return turn.result("pause" if turn.policy.isolate else "stall", why, **learned)
        case "reformatted" | "moved":
            return turn.result(landing.ending, **learned)
    return turn.result("halt")


def report(turn: Turn) -> Result:
    gaps: tuple[str, ...] = ()
    if turn.policy.mark and turn.kit.source.marks == "committed" and not turn.flight.record.commit:
        left = "committed its work" if turn.flight.record.changed_files else "seen that it is done"
        gaps = (f"it is ready to close, once you have {left}.",)
    elif turn.policy.mark:
        mark(turn, "done")
    return turn.result(gaps=gaps)


def mark(turn: Turn, how: Mark) -> None:
    if turn.kit.source.marks == "never":
        turn.notes.append(f"{turn.state.source_name} cannot be marked; the journal has the record.")
        return
    try:
        with turn.kit.source_lock:
            turn.kit.source.mark(turn.task.id, how)
    except TreadleError as error:
        turn.note(f"it could not be marked as {how}: {error.message}")
