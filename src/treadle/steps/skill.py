"""The steps of a user's flow: a skill, the router that follows it, and the wait for a person."""

import json
import re
from pathlib import PurePath
from typing import Any

from treadle import prompts
from treadle.core import claim
from treadle.core.events import Claim, Result
from treadle.core.script import Branch, Runtime, Script, Skill, by_marker
from treadle.core.text import one_line, some, tail, valid
from treadle.ports import Reply
from treadle.steps.agent_call import ask, last_lines, unanswered
from treadle.steps.capture import capture
from treadle.steps.context import StepContext, slug
from treadle.steps.lessons import notes_for
from treadle.steps.work import commit_policy, is_checked
from treadle.system.files import write_atomically

ROUTED_LIMIT = 12_000
"""In a routed flow, only so many of the last characters of an output are passed on."""


def _place(context: StepContext) -> tuple[Script, Skill]:
    flow = context.state.flow
    assert flow.script is not None
    return flow.script, flow.script.skills[flow.steps[context.active.step].skill]


def _ask(context: StepContext, runtime: Runtime, role: str, prompt: str) -> Reply:
    env = {
        "SKILL_LOOP_SESSION_ID": context.state.run_id,
        "SKILL_LOOP_SESSION_REPO_ROOT": str(context.workspace.root),
    }
    router = role == "router"
    return ask(context, runtime.agent, role, prompt, args=runtime.args, env=env, read_only=router)


def _keep(context: StepContext, text: str, kind: str = "input") -> str:
    """Hand-overs can be large, so the journal holds only the name of a file."""
    active = context.active
    name = (
        f"{slug(context.task.id)}.{active.attempt}.{active.iterations}.{slug(active.step)}.{kind}"
    )
    write_atomically(context.services.logs / name, valid(text).encode())
    return name


def _handed_over(context: StepContext) -> str:
    name = context.active.handover
    return (context.services.logs / name).read_text(encoding="utf-8") if name else ""


def skill(context: StepContext) -> Result:
    script, own = _place(context)
    reply = _ask(context, own.runtime, "worker", _prompt(context, script, own))
    found = capture(context)
    log = str(context.spec("worker").log)
    learned: dict[str, Any] = {"tree": found.tree, "log": log}
    if reply.ending == "idle":
        why = f"{own.name}: {reply.error}".partition("\n")[0]
        return context.result("idle", why, detail=last_lines(reply), **learned)
    if reply.ending != "answered":
        context.note(*(f"{violation}." for violation in found.violations))
        return unanswered(context, own.runtime.agent, reply, **learned)
    if found.violations:
        return context.result("reject", "; ".join(found.violations), **learned)
    if not (output := reply.message.strip()):
        return context.result("reject", f"the skill {own.name} said nothing", **learned)
    if reply.cost_usd == 0 and not reply.output_tokens:
        why = f"{own.runtime.agent.name} took /{own.name} for a command of its own, and said: "
        return context.result("reject", why + output, **learned)
    learned["output"] = _keep(context, output, "output")
    status = claim.parse(output).status
    gave_up = status in ("blocked", "failed")
    if reply.denials:
        denied = f"the skill {own.name} was denied {some(reply.denials, 3)}"
        if own.runtime.args:  # The flow's author may have meant it.
            learned["gaps"] = (denied,)
        elif is_checked(context) and not gave_up:
            learned["denials"] = (denied,)
        else:
            return context.result("reject", denied, **learned)
    ends = not own.branches or any(not branch.to for branch in own.branches)
    if context.policy.managed and ends and gave_up:
        learned["gaps"] = (*learned.get("gaps", ()), f"the skill {own.name} said status: {status}.")
    learned["claim"] = Claim(tail(output, 20, 2000))
    if script.routed and len(own.branches) == 1:
        why = own.branches[0].criteria or "single available route"
        return _take(context, own, 0, why, output, **learned)
    learned["handover"] = learned["output"]
    if script.routed or not own.branches:
        return context.result(**learned)
    if (number := by_marker(own.branches, output)) is None:
        markers = some([f'"{branch.when}"' for branch in own.branches])
        why = f"no route of {own.name} matches: its final message has none of {markers}"
        return context.result("reject", why, detail=tail(output, 12), **learned)
    return context.result(branch=number, **learned)


def _prompt(context: StepContext, script: Script, own: Skill) -> str:
    before = _handed_over(context)
    label = "Context from skill-loop:" if script.routed else "Previous skill output:"
    request = _request(context)
    parts = [
        f"/{own.name}" if _is_command(context, own) else f"Skill: /{own.name}",
        own.text and prompts.render("skill", name=own.name, path=own.path, text=own.text.strip()),
        prompts.render("skill-arguments") if "$ARGUMENTS" in own.text else "",
        "" if script.routed else prompts.render("skill-output"),
        before and request and f"Original request:\n{request}",
        (before or request) and f"{label}\n{before or request}",
        "" if script.routed else _markers(own.branches),
    ]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _is_command(context: StepContext, own: Skill) -> bool:
    here = bool(own.command_in) and PurePath(context.policy.folder).is_relative_to(own.command_in)
    return here and (context.workspace.root / own.path).exists()


def _request(context: StepContext) -> str:
    """What the whole flow is asked for: the user's prompt, or a backlog's task."""
    task, error = context.task, context.active.record.last_error
    earlier = prompts.render("retry", reason=error) if error else ""
    if not context.policy.managed:
        return f"{task.body}\n\n{earlier}".strip()
    return prompts.render(
        "skill-task",
        id=task.id,
        title=task.title,
        location=task.location or context.state.source_name,
        body=f"{task.body.strip()}\n\n" if task.body.strip() else "",
        acceptance=prompts.section("Acceptance criteria", prompts.bullets(task.acceptance)),
        instruction=prompts.section("Instruction for every task", context.policy.prompt),
        checks=prompts.section("Checks that must pass", prompts.bullets(context.commands)),
        notes=notes_for(context),
        earlier=earlier,
        commit_policy=commit_policy(context),
    )


def _markers(branches: tuple[Branch, ...]) -> str:
    def bullet(branch: Branch) -> str:
        head = f'"{branch.when}"' if branch.when else "Otherwise"
        return f"{head}: {branch.criteria}" if branch.criteria else head

    told = [bullet(branch) for branch in branches if branch.when or branch.criteria]
    return prompts.render("skill-markers", markers=prompts.bullets(told)) if told else ""


def _shortened(text: str) -> str:
    if len(text) <= ROUTED_LIMIT:
        return text
    return f"[truncated to last {ROUTED_LIMIT} of {len(text)} characters]\n{text[-ROUTED_LIMIT:]}"


def _take(
    context: StepContext, own: Skill, number: int, why: str, output: str, /, **learned: Any
) -> Result:
    text = (
        f"Previous skill: {own.name}\nSelected route: {own.branches[number].id}\n"
        f"Routing reason: {why}\n\nPrevious skill stdout:\n{_shortened(output)}"
    )
    choice = f"{own.branches[number].id} ({one_line(why, 600)})"
    handover = _keep(context, text)
    return context.result("ok", why, detail=choice, branch=number, handover=handover, **learned)


def route(context: StepContext) -> Result:
    script, own = _place(context)
    assert script.router is not None
    output, again, problem = _handed_over(context), "", ""
    routes = [
        f"{b.id}: {b.criteria} ({f'next skill: {b.to}' if b.to else 'done'})" for b in own.branches
    ]
    for _ in range(2):
        values = {"routes": prompts.bullets(routes), "output": _shortened(output), "again": again}
        reply = _ask(
            context, script.router, "router", prompts.render("router", name=own.name, **values)
        )
        if reply.ending != "answered":
            return unanswered(context, script.router.agent, reply)
        try:
            number, why = _decision(reply.message, own)
        except ValueError as error:
            problem = str(error)
            again = prompts.render("router-again", problem=problem, answer=tail(reply.message))
        else:
            return _take(context, own, number, why, output)
    why = f"the router gave no usable answer after {own.name}, twice: {problem}"
    return context.result("reject", why, log=str(context.spec("router").log))


def _decision(message: str, own: Skill) -> tuple[int, str]:
    text = re.sub(r"^```\w*\s*\n(.*)\n\s*```$", r"\1", message.strip(), flags=re.DOTALL)
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        said = None
    if not isinstance(said, dict):
        raise ValueError("it is not one JSON object")
    ids = [branch.id for branch in own.branches]
    if (name := str(said.get("route")).strip()) not in ids:
        raise ValueError(f'"{one_line(name, 80)}" is not one of the routes {", ".join(ids)}')
    if not isinstance(why := said.get("reason"), str) or not why.strip():
        raise ValueError("it gives no reason")
    return ids.index(name), why.strip()


def wait_for_person(context: StepContext) -> Result:
    why = context.active.routed_because
    if context.policy.managed:  # The rest of the backlog need not wait.
        return context.result("block", why)
    if (answer := context.state.answer) is None:
        how = f'treadle runs resume {context.state.run_id} --prompt "ANSWER"'
        return context.result(
            "ask", f"waiting for a person: {one_line(why, 300)}\n  To answer: {how}"
        )
    human = f"\n\nHuman input:\n{answer.strip()}" if answer.strip() else ""
    return context.result(handover=_keep(context, _handed_over(context) + human))
