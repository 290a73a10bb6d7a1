"""In a routed flow, an agent chooses which branch to follow after a skill. This step asks it."""

import json
import re

from treadle import prompts
from treadle.core.results import BranchTaken, Handover, Result
from treadle.core.script import Script, Skill
from treadle.core.text import one_line, tail
from treadle.steps import handover
from treadle.steps.agent_call import call_agent, result_of_failed_call
from treadle.steps.context import StepContext

OUTPUT_LIMIT = 12_000
"""A routed flow passes on only this many characters from the end of a skill's output."""


def script_and_skill(context: StepContext) -> tuple[Script, Skill]:
    script = context.state.flow.script
    assert script is not None
    return script, script.skills[context.step.skill]


def flow_environment(context: StepContext) -> dict[str, str]:
    """Return the variables that skill-loop gives to skills and routers."""
    return {
        "SKILL_LOOP_SESSION_ID": context.state.run_id,
        "SKILL_LOOP_SESSION_REPO_ROOT": str(context.root),
    }


def route(context: StepContext) -> Result:
    """Ask the router which branch to take. An unusable answer is asked for once more."""
    script, skill = script_and_skill(context)
    router, env = script.router, flow_environment(context)
    assert router is not None
    output, again, problem = handover.read(context), "", ""
    routes = []
    for branch in skill.branches:
        target = f"next skill: {branch.to}" if branch.to else "done"
        routes.append(f"{branch.id}: {branch.criteria} ({target})")
    for _ in range(2):
        prompt = prompts.render(
            "router",
            name=skill.name,
            routes=prompts.bullets(routes),
            output=_shortened(output),
            again=again,
        )
        reply = call_agent(
            context, router.agent, "router", prompt, args=router.args, env=env, read_only=True
        )
        if reply.ending != "answered":
            return result_of_failed_call(context, router.agent, reply)
        try:
            index, reason = _read_decision(reply.message, skill)
        except ValueError as error:
            problem = str(error)
            again = prompts.render("router-again", problem=problem, answer=tail(reply.message))
        else:
            return take_branch(context, skill, index, reason, output)
    context.has_log = True
    reason = f"the router gave no usable answer after {skill.name}, twice: {problem}"
    return context.result("reject", reason)


def take_branch(context: StepContext, skill: Skill, index: int, reason: str, output: str) -> Result:
    """Follow a branch, and tell the next skill why, along with this skill's output."""
    branch = skill.branches[index]
    next_input = (
        f"Previous skill: {skill.name}\nSelected route: {branch.id}\n"
        f"Routing reason: {reason}\n\nPrevious skill stdout:\n{_shortened(output)}"
    )
    context.facts += (BranchTaken(index), Handover(handover.save(context, next_input)))
    return context.result("ok", reason, detail=f"{branch.id} ({one_line(reason, 600)})")


def _shortened(text: str) -> str:
    if len(text) <= OUTPUT_LIMIT:
        return text
    return f"[truncated to last {OUTPUT_LIMIT} of {len(text)} characters]\n{text[-OUTPUT_LIMIT:]}"


def _read_decision(message: str, skill: Skill) -> tuple[int, str]:
    """Return the index of the chosen branch and the reason. Raise ValueError for a bad answer."""
    unfenced = re.sub(r"^```\w*\s*\n(.*)\n\s*```$", r"\1", message.strip(), flags=re.DOTALL)
    try:
        decision = json.loads(unfenced)
    except (ValueError, RecursionError):
        decision = None
    if not isinstance(decision, dict):
        raise ValueError("the answer is not one JSON object")
    ids = [branch.id for branch in skill.branches]
    name, reason = str(decision.get("route")).strip(), decision.get("reason")
    if name not in ids:
        raise ValueError(f'"{one_line(name, 80)}" is not one of the routes {", ".join(ids)}')
    if not isinstance(reason, str) or not reason.strip():
        raise ValueError("the answer gives no reason")
    return ids.index(name), reason.strip()
