"""The steps in which a person has the say."""

from treadle.core.events import Result, Signal
from treadle.notebook import cycle
from treadle.steps.capture import capture
from treadle.steps.context import StepContext

SUBMIT, ABANDON = "submit", "abandon"


def handoff(context: StepContext) -> Result:
    """The work is done outside Treadle. The run waits until it is submitted or abandoned."""
    if context.state.answer == ABANDON:
        cycle.close_cycle(context.workspace.root)
        return context.result("abandon", "abandoned; its files were left as they were")
    if context.state.answer != SUBMIT:
        return context.result("ask", "waiting for the work: treadle grade submit, or grade abandon")
    # After a pause, the person has been told to mend the hook that caused it.
    context.base = context.workspace.follow_head(context.base, restamp=bool(context.state.trouble))
    found = capture(context)
    signal: Signal = "reject" if found.violations else "ok"
    return context.result(signal, "; ".join(found.violations), base=context.base, tree=found.tree)


def escalate(context: StepContext) -> Result:
    """The attempts are used up."""
    active, record = context.active, context.active.record
    score = record.verdict
    failed_grading = score is not None and score.passed < score.total
    choices = ["retry", "accept", "stop"] if failed_grading else ["retry", "stop"]
    shown = record.grading if failed_grading else record.last_error
    question = f"{shown}\n\nAttempt {active.attempt} was the last: {record.reason}."
    match context.ask(question, choices):
        case "retry":
            return context.result("again")
        case "accept" if score:
            why = f"you accepted it although the verifier failed it ({score.passed}/{score.total})."
            return context.result("accept", gaps=(why,))
    return context.result("halt" if context.services.stop_flag else "ok")
