"""These steps write what a graded task leaves under `.loop/`: a verdict, an escalation, a lesson.

They are best effort. Whatever goes wrong in them, the task's outcome stands.
"""

import threading

from treadle import prompts
from treadle.core.errors import TreadleError
from treadle.core.policy import AgentChoice
from treadle.core.results import Lessons, Result
from treadle.core.text import join_names, one_line, tail
from treadle.notebook import cycle, memory
from treadle.steps.agent_call import call_agent
from treadle.steps.context import StepContext
from treadle.steps.read_only import writes_undone

_WRITING = threading.Lock()


def save_verdict(context: StepContext) -> Result:
    """Close the grading cycle and save its verdict. A failed task also gets an escalation note."""
    root, record, ending = context.services.root, context.record, context.active.ending
    try:
        cycle.close_cycle(context.root)
        if record.grading:
            title = context.task.title
            facts = (
                f"{ending}, attempt {record.attempts}, run {context.state.run_id}, "
                f"commit {record.commit or 'none'}"
            )
            cycle.save_verdict(root, title, f"{one_line(title)}\n\n{facts}\n\n{record.grading}\n")
        if ending == "failed":
            reason = _with_colon(record.last_error or "")
            with _WRITING:
                memory.escalate(root, context.task, reason, record.shelf or "")
    except (OSError, TreadleError) as error:
        context.note(f"the task's record could not be written under .loop/: {error}")
    return context.result()


def write_lesson(context: StepContext) -> Result:
    """Note why attempts were rejected. An agent words the note if the machine has chosen one."""
    active, stop_flag = context.active, context.services.stop_flag
    if not active.failures:
        return context.result()
    if stop_flag:
        return context.result("halt")
    try:
        answer = ""
        if active.cost_pending and active.agent:  # The step was started with an agent.
            answer = _ask_distiller(context, active.agent)
            if stop_flag:
                return context.result("halt")
        with _WRITING:
            lessons = memory.learn(
                context.services.root,
                answer,
                symptom=_with_colon(active.failures[0]),
                commit=context.record.commit or "",
                run_id=context.state.run_id,
            )
        context.facts.append(Lessons(tuple(lessons)))
    except (OSError, TreadleError) as error:
        context.note(f"the task's lesson could not be written: {error}")
    return context.result()


def _with_colon(failure: str) -> str:
    """Set a failure's reason apart from its details, because the memory puts both on one line."""
    reason, _, details = failure.partition("\n")
    return f"{reason.rstrip('.:')}: {details}" if details else reason


def _ask_distiller(context: StepContext, choice: AgentChoice) -> str:
    active = context.active
    prompt = prompts.render(
        "distiller",
        task=f"{context.task.title}\n\n{context.task.body}".strip()[:8000],
        failures="\n\n".join(tail(failure) for failure in active.failures[-5:]),
        outcome=f"{active.ending}. {context.record.summary or ''}",
        notes=memory.catalogue(context.services.root),
    )
    base, label = context.snapshots.record_baseline(), f"{context.state.run_id}/distiller"
    with writes_undone(
        context.snapshots, context.shelves, base, label, unless_head_moved=True
    ) as undone:
        reply = call_agent(context, choice, "distiller", prompt, read_only=True)
    if undone.paths:
        context.note(
            f"while the lesson was written, {join_names(undone.paths)} changed. "
            f"That was undone, and is saved in {undone.shelf}."
        )
    context.note(
        *(f"while the lesson was written, {violation}." for violation in undone.violations)
    )
    return context.services.secrets.mask(reply.message) if reply.ending == "answered" else ""
