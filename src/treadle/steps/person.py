"""The steps in which a person has the say."""

from treadle.core.events import Result, Signal
from treadle.notebook import cycle
from treadle.steps.capture import capture
from treadle.steps.context import Turn

SUBMIT, ABANDON = "submit", "abandon"


def handoff(turn: Turn) -> Result:
    """The work is done outside Treadle. The run waits until it is submitted or abandoned."""
    if turn.state.answer == ABANDON:
        cycle.close_cycle(turn.workspace.root)
        return turn.result("abandon", "abandoned; its files were left as they were")
    if turn.state.answer != SUBMIT:
        return turn.result("ask", "waiting for the work: treadle grade submit, or grade abandon")
    # After a pause, the person has been told to mend the hook that caused it.
    turn.base = turn.workspace.catch_up(turn.base, reseal=bool(turn.state.trouble))
    found = capture(turn)
    signal: Signal = "reject" if found.violations else "ok"
    return turn.result(signal, "; ".join(found.violations), base=turn.base, tree=found.tree)


def escalate(turn: Turn) -> Result:
    """The attempts are used up."""
    flight, record = turn.flight, turn.flight.record
    score = record.verdict
    failed_grading = score is not None and score.passed < score.total
    choices = ["retry", "accept", "stop"] if failed_grading else ["retry", "stop"]
    shown = record.grading if failed_grading else record.last_error
    question = f"{shown}\n\nAttempt {flight.attempt} was the last: {record.reason}."
    match turn.ask(question, choices):
        case "retry":
            return turn.result("again")
        case "accept" if score:
            why = f"you accepted it although the verifier failed it ({score.passed}/{score.total})."
            return turn.result("accept", gaps=(why,))
    return turn.result("halt" if turn.kit.halt else "ok")
