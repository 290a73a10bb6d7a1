"""What a graded cycle leaves under `.loop/`: its verdict, an escalation, a lesson."""

import threading

from treadle import prompts
from treadle.core.errors import TreadleError
from treadle.core.events import Result
from treadle.core.machine import spent, verifier
from treadle.core.text import one_line, some, tail
from treadle.notebook import cycle
from treadle.steps.agent_call import ask
from treadle.steps.capture import undo_strays
from treadle.steps.context import Turn

_WRITING = threading.Lock()


def notes_for(turn: Turn) -> str:
    if not (turn.kit.root / ".loop/memory").is_dir():
        return ""
    from treadle.notebook import memory

    notes = memory.recall(turn.kit.root, turn.task)
    return notes and prompts.render("memory", notes=notes.strip())


def remember(turn: Turn) -> Result:
    from treadle.notebook import memory

    root, record = turn.kit.root, turn.flight.record
    try:
        cycle.close_cycle(turn.workspace.root)
        if record.grading:
            facts = f"{turn.flight.ending}, attempt {record.attempts}, run {turn.state.run_id}"
            head = f"{one_line(turn.task.title)}\n\n{facts}, commit {record.commit or 'none'}"
            cycle.save_verdict(root, turn.task.title, f"{head}\n\n{record.grading}\n")
        if turn.flight.ending == "failed":
            with _WRITING:
                memory.escalate(root, turn.task, record.last_error or "", record.shelf or "")
    except (OSError, TreadleError) as error:
        turn.note(f"its record could not be written under .loop/: {error}")
    return turn.result()


def distill(turn: Turn) -> Result:
    """Best effort: whatever goes wrong here, the task's outcome stands."""
    from treadle.notebook import memory

    flight, root, workspace = turn.flight, turn.kit.root, turn.workspace
    if not flight.failures:
        return turn.result()
    if turn.kit.halt:
        return turn.result("halt")
    choice, answer = verifier(turn.policy, flight), ""
    try:
        if choice and not turn.state.stop and not spent(turn.state, turn.state.updated_at):
            prompt = prompts.render(
                "distiller",
                task=f"{turn.task.title}\n\n{turn.task.body}".strip()[:8000],
                failures="\n\n".join(tail(failure) for failure in flight.failures[-5:]),
                outcome=f"{flight.ending}. {flight.record.summary or ''}",
                notes=memory.catalogue(root),
            )
            turn.base = workspace.begin()
            reply = ask(turn, choice, "distiller", prompt, read_only=True)
            answer = turn.kit.secrets.mask(reply.message) if reply.ending == "answered" else ""
            if not workspace.has_moved(turn.base):  # The task is over, so a commit is the user's.
                _undo_writes(turn)
            if turn.kit.halt:
                return turn.result("halt")
        symptom, commit = one_line(flight.failures[0]), flight.record.commit or ""
        with _WRITING:
            notes = memory.learn(
                root, answer, symptom=symptom, commit=commit, run_id=turn.state.run_id
            )
    except (OSError, TreadleError) as error:
        turn.note(f"its lesson could not be written: {error}")
        notes = []
    return turn.result(lessons=tuple(notes))


def _undo_writes(turn: Turn) -> None:
    found = turn.workspace.capture(turn.base, turn.label, lambda path: False)
    shelf, paths = undo_strays(turn, turn.base.tree, found.tree, kept=(), name="distiller")
    undone = [f"{some(paths)} changed. That was undone; it is on {shelf}"] if paths else []
    turn.note(*(f"while the distiller ran, {what}." for what in (*undone, *found.violations)))
