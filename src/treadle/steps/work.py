"""The work step: one fresh agent process, and a reading of its report."""

from typing import Any

from treadle import prompts
from treadle.core import claim
from treadle.core.claim import Statement
from treadle.core.events import Claim, Result
from treadle.core.text import some, tail
from treadle.ports import Reply
from treadle.steps.agent_call import ask, unanswered
from treadle.steps.capture import capture
from treadle.steps.commit import commits
from treadle.steps.context import StepContext
from treadle.steps.lessons import notes_for

_COMMIT = (
    "commit after completing this task. Treadle makes that commit once its checks pass, "
    "so leave your changes uncommitted."
)
_NO_COMMIT = "do not commit. Leave your changes in the working tree."


def commit_policy(context: StepContext) -> str:
    return _COMMIT if commits(context) else _NO_COMMIT


def worker_prompt(context: StepContext) -> str:
    task, error = context.task, context.active.record.last_error
    criteria = prompts.bullets(task.acceptance) or (
        "None are stated. Work them out from the task and from how the code behaves now."
    )
    return prompts.render(
        "worker",
        id=task.id,
        title=task.title,
        source=context.state.source_name,
        location=task.location or "none",
        body=f"{task.body.strip()}\n\n" if task.body.strip() else "",
        acceptance=prompts.section("Acceptance criteria", criteria),
        instruction=prompts.section("Instruction for every task", context.policy.prompt),
        checks=prompts.section("Checks that must pass", prompts.bullets(context.commands)),
        notes=notes_for(context),
        earlier=prompts.render("retry", reason=error) if error else "",
        commit_policy=commit_policy(context),
    )


def work(context: StepContext) -> Result:
    choice = context.active.agent
    assert choice is not None
    if (agent := context.services.agents.get(choice.name)) is None:
        known = some(list(context.services.agents), 9)
        return context.result("block", f'it names the agent "{choice.name}"; Treadle knows {known}')

    prompt = worker_prompt(context)
    replies = [ask(context, choice, "worker", prompt)]
    if agent.reports_status:
        said = claim.parse(replies[0].message, prompt)
        if replies[0].ending == "answered" and (missing := _missing(context, said)):
            context.say(f"asking for the missing {missing}")
            reminder = _reminder(context, replies[0], prompt, missing)
            replies.append(ask(context, choice, "worker", reminder, resume=replies[0]))
            said = _merge(said, claim.parse(replies[1].message, reminder))
    else:
        said = Statement("completed", Claim(tail(replies[0].message, 1, 300)))

    found = capture(context)
    learned: dict[str, Any] = {"tree": found.tree, "log": str(context.spec("worker").log)}
    if replies[-1].ending != "answered":
        context.note(*(f"{violation}." for violation in found.violations))
        return unanswered(context, choice, replies[-1], **learned)
    learned["claim"] = said.claim
    denials = list(dict.fromkeys(denial for reply in replies for denial in reply.denials))
    if found.violations:
        return context.result("reject", "; ".join(found.violations), **learned)
    if said.status == "blocked":
        why = said.claim.summary or said.claim.follow_up or "the agent gave no reason"
        return context.result("block", "; ".join([why, *denials]), **learned)
    if denials:
        denied = f"{choice.name} was denied {some(denials, 3)}"
        if said.status != "completed" or not is_checked(context):
            return context.result("reject", denied, **learned)
        learned["denials"] = (denied,)
    if said.status is None:
        words = tail(replies[0].message.replace(prompt.strip(), "[its prompt]"), 12, 1500)
        why = f'it gave no clear status, and said: "{words}"' if words else "it said nothing"
        return context.result("reject", why, **learned)
    if said.status == "failed":
        return context.result("reject", f"it reported failure: {said.claim.summary}", **learned)
    if agent.reports_status and _missing(context, said):
        why = "it reported no verification, and no gate checks this task"
        return context.result("reject", why, **learned)
    return context.result(**learned)


def is_checked(context: StepContext) -> bool:
    """Whether a gate or the verifier will judge the task's change."""
    return bool(context.commands) or context.policy.grading


def _missing(context: StepContext, said: Statement) -> str:
    if said.status is None:
        return "status"
    unchecked = said.status == "completed" and not is_checked(context)
    return "verification" if unchecked and not said.claim.verification else ""


def _reminder(context: StepContext, reply: Reply, prompt: str, missing: str) -> str:
    message = tail(reply.message.replace(prompt.strip(), "")) or "(nothing)"
    quoted = "\n".join(f"> {line}" for line in message.splitlines())
    task = context.task
    return prompts.render(
        "reminder", id=task.id, title=task.title, message=quoted, missing=f"{missing}:"
    )


def _merge(first: Statement, second: Statement) -> Statement:
    was, now = first.claim, second.claim
    merged = Claim(
        now.summary or was.summary,
        now.verification or was.verification,
        now.follow_up or was.follow_up,
    )
    return Statement(second.status or first.status, merged)
