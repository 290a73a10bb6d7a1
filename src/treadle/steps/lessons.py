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
from treadle.steps.context import StepContext

_WRITING = threading.Lock()


def notes_for(context: StepContext) -> str:
    if not (context.services.root / ".loop/memory").is_dir():
        return ""
    from treadle.notebook import memory

    notes = memory.recall(context.services.root, context.task)
    return notes and prompts.render("memory", notes=notes.strip())


def remember(context: StepContext) -> Result:
    from treadle.notebook import memory

    root, record = context.services.root, context.active.record
    try:
        cycle.close_cycle(context.workspace.root)
        if record.grading:
            facts = (
                f"{context.active.ending}, attempt {record.attempts}, run {context.state.run_id}"
            )
            head = f"{one_line(context.task.title)}\n\n{facts}, commit {record.commit or 'none'}"
            cycle.save_verdict(root, context.task.title, f"{head}\n\n{record.grading}\n")
        if context.active.ending == "failed":
            with _WRITING:
                memory.escalate(root, context.task, record.last_error or "", record.shelf or "")
    except (OSError, TreadleError) as error:
        context.note(f"its record could not be written under .loop/: {error}")
    return context.result()


def distill(context: StepContext) -> Result:
    """Best effort: whatever goes wrong here, the task's outcome stands."""
    from treadle.notebook import memory

    active, root, workspace = context.active, context.services.root, context.workspace
    if not active.failures:
        return context.result()
    if context.services.stop_flag:
        return context.result("halt")
    choice, answer = verifier(context.policy, active), ""
    try:
        if choice and not context.state.stop and not spent(context.state, context.state.updated_at):
            prompt = prompts.render(
                "distiller",
                task=f"{context.task.title}\n\n{context.task.body}".strip()[:8000],
                failures="\n\n".join(tail(failure) for failure in active.failures[-5:]),
                outcome=f"{active.ending}. {active.record.summary or ''}",
                notes=memory.catalogue(root),
            )
            context.base = workspace.record_baseline()
            reply = ask(context, choice, "distiller", prompt, read_only=True)
            answer = (
                context.services.secrets.mask(reply.message) if reply.ending == "answered" else ""
            )
            if not workspace.head_has_moved(
                context.base
            ):  # The task is over, so a commit is the user's.
                _undo_writes(context)
            if context.services.stop_flag:
                return context.result("halt")
        symptom, commit = one_line(active.failures[0]), active.record.commit or ""
        with _WRITING:
            notes = memory.learn(
                root, answer, symptom=symptom, commit=commit, run_id=context.state.run_id
            )
    except (OSError, TreadleError) as error:
        context.note(f"its lesson could not be written: {error}")
        notes = []
    return context.result(lessons=tuple(notes))


def _undo_writes(context: StepContext) -> None:
    found = context.workspace.capture(context.base, context.label, lambda path: False)
    shelf, paths = undo_strays(context, context.base.tree, found.tree, kept=(), name="distiller")
    undone = [f"{some(paths)} changed. That was undone; it is on {shelf}"] if paths else []
    context.note(*(f"while the distiller ran, {what}." for what in (*undone, *found.violations)))
