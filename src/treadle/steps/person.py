"""These steps need a person.

Each first ends with `context.ask`. When the answer has been recorded, the step runs again and finds
it in `context.active.answer`. The answer may come from the terminal, a command or the dashboard.
"""

from treadle.core.results import EditsByHand, Handover, NewBaseline, Question, Result
from treadle.core.text import join_names, one_line
from treadle.notebook import cycle
from treadle.steps import handover
from treadle.steps.capture import capture
from treadle.steps.context import StepContext

SUBMIT, ABANDON = "submit", "abandon"
_RETRY = '"retry" grants one more attempt.'
_ACCEPT = '"accept" {verb} the work although the verifier failed it, provided that the gates pass.'
_STOP = '"stop" takes the work out of your files, and saves it in git for a later retry.'


def await_work(context: StepContext) -> Result:
    """Wait for work that is done outside Treadle, until it is submitted or abandoned."""
    answer = context.active.answer
    if answer == ABANDON:
        cycle.close_cycle(context.root)
        return context.result("abandon", "the work was abandoned, and its files were left in place")
    if answer != SUBMIT:
        question = Question("Is the work ready to be graded?", (SUBMIT, ABANDON))
        return context.ask(question, "waiting for the work: treadle grade submit, or grade abandon")
    # After a pause, the person has been told to mend the hook that caused it.
    hooks_may_differ = bool(context.state.pause_reason)
    context.base = context.recovery.follow_head(context.base, restamp=hooks_may_differ)
    context.facts.append(NewBaseline(context.base))
    captured = capture(context)
    context.new_tree = captured.tree
    if captured.violations:
        return context.result("reject", "; ".join(captured.violations))
    return context.result()


def await_answer(context: StepContext) -> Result:
    """Wait at a flow's `blocked` route, and add the person's answer to the next skill's input."""
    route_reason, answer = context.active.skills.route_reason, context.active.answer
    # The skill's last words usually hold the question, and the route's reason says why it matters.
    question = Question("\n\n".join(filter(None, (context.record.summary, route_reason))))
    if context.policy.managed:  # A backlog's task is shelved, and `treadle answer` reopens it.
        context.facts.append(question)
        return context.result("block", route_reason)
    if answer is None:
        command = f'treadle runs resume {context.state.run_id} --prompt "ANSWER"'
        reason = f"waiting for a person: {one_line(route_reason, 300)}\n  To answer: {command}"
        return context.ask(question, reason)
    next_input = handover.read(context)
    if answer.strip():
        next_input += f"\n\nHuman input:\n{answer.strip()}"
    context.facts.append(Handover(handover.save(context, next_input)))
    return context.result()


def escalate(context: StepContext) -> Result:
    """Ask what to do with a task whose attempts are used up. Without an answer, it is shelved."""
    record, score = context.record, context.record.verdict
    failed_score = score if score and score.passed < score.total else None
    answer = context.active.answer
    if answer == "retry":
        return context.result("again")
    if answer == "accept" and failed_score:
        context.gaps.append(
            "you accepted the work although the verifier failed it "
            f"({failed_score.passed}/{failed_score.total})."
        )
        _take_edits_by_hand(context)
        return context.result("accept")
    if answer is not None:
        return context.result()

    reason = (record.reason or "").removesuffix(".")
    last = f"Attempt {context.active.attempt} was the last: {reason}."
    if failed_score:
        accept = _ACCEPT.format(verb="commits" if context.policy.commit else "keeps")
        text = f"{record.grading}\n\n{last}\n{_RETRY} {accept} {_STOP}"
        if context.policy.isolate:
            text += f" To mend the work before you accept it, edit it in {context.root}."
        question = Question(text, ("retry", "accept", "stop"))
    else:
        question = Question(f"{record.last_error}\n\n{last}\n{_RETRY} {_STOP}", ("retry", "stop"))
    return context.ask(question, f"task {context.task.id} has used its attempts")


def _take_edits_by_hand(context: StepContext) -> None:
    """Make what the person changed during the question part of the work, and report that."""
    captured = capture(context)
    context.new_tree = captured.tree
    context.note(*(f"while you were asked, {violation}." for violation in captured.violations))
    # The person may have accepted this attempt before, and then seen a gate fail.
    new_edits = context.snapshots.changes(context.active.tree, captured.tree)
    if edited := tuple(sorted({*context.active.edited_by_hand, *new_edits})):
        context.facts.append(EditsByHand(edited))
        context.gaps.append(
            f"your edits to {join_names(edited)} are part of the work. "
            "Neither the guards nor the verifier has seen them."
        )
