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
from treadle.steps.context import Turn, slug
from treadle.steps.lessons import notes_for
from treadle.steps.work import commit_policy, is_checked
from treadle.system.files import write_atomically

ROUTED_LIMIT = 12_000
"""In a routed flow, only so many of the last characters of an output are passed on."""


def _place(turn: Turn) -> tuple[Script, Skill]:
    flow = turn.state.flow
    assert flow.script is not None
    return flow.script, flow.script.skills[flow.steps[turn.flight.step].skill]


def _ask(turn: Turn, runtime: Runtime, role: str, prompt: str) -> Reply:
    env = {
        "SKILL_LOOP_SESSION_ID": turn.state.run_id,
        "SKILL_LOOP_SESSION_REPO_ROOT": str(turn.workspace.root),
    }
    router = role == "router"
    return ask(turn, runtime.agent, role, prompt, args=runtime.args, env=env, read_only=router)


def _keep(turn: Turn, text: str, kind: str = "input") -> str:
    """Hand-overs can be large, so the journal holds only the name of a file."""
    flight = turn.flight
    name = f"{slug(turn.task.id)}.{flight.attempt}.{flight.iterations}.{slug(flight.step)}.{kind}"
    write_atomically(turn.kit.logs / name, valid(text).encode())
    return name


def _handed_over(turn: Turn) -> str:
    name = turn.flight.handover
    return (turn.kit.logs / name).read_text(encoding="utf-8") if name else ""


def skill(turn: Turn) -> Result:
    script, own = _place(turn)
    reply = _ask(turn, own.runtime, "worker", _prompt(turn, script, own))
    found = capture(turn)
    log = str(turn.scope("worker").log)
    learned: dict[str, Any] = {"tree": found.tree, "log": log}
    if reply.ending == "idle":
        why = f"{own.name}: {reply.error}".partition("\n")[0]
        return turn.result("idle", why, detail=last_lines(reply), **learned)
    if reply.ending != "answered":
        turn.note(*(f"{violation}." for violation in found.violations))
        return unanswered(turn, own.runtime.agent, reply, **learned)
    if found.violations:
        return turn.result("reject", "; ".join(found.violations), **learned)
    if not (output := reply.message.strip()):
        return turn.result("reject", f"the skill {own.name} said nothing", **learned)
    if reply.cost_usd == 0 and not reply.output_tokens:
        why = f"{own.runtime.agent.name} took /{own.name} for a command of its own, and said: "
        return turn.result("reject", why + output, **learned)
    learned["output"] = _keep(turn, output, "output")
    status = claim.parse(output).status
    gave_up = status in ("blocked", "failed")
    if reply.denials:
        denied = f"the skill {own.name} was denied {some(reply.denials, 3)}"
        if own.runtime.args:  # The flow's author may have meant it.
            learned["gaps"] = (denied,)
        elif is_checked(turn) and not gave_up:
            learned["denials"] = (denied,)
        else:
            return turn.result("reject", denied, **learned)
    ends = not own.branches or any(not branch.to for branch in own.branches)
    if turn.policy.managed and ends and gave_up:
        learned["gaps"] = (*learned.get("gaps", ()), f"the skill {own.name} said status: {status}.")
    learned["claim"] = Claim(tail(output, 20, 2000))
    if script.routed and len(own.branches) == 1:
        why = own.branches[0].criteria or "single available route"
        return _take(turn, own, 0, why, output, **learned)
    learned["handover"] = learned["output"]
    if script.routed or not own.branches:
        return turn.result(**learned)
    if (number := by_marker(own.branches, output)) is None:
        markers = some([f'"{branch.when}"' for branch in own.branches])
        why = f"no route of {own.name} matches: its final message has none of {markers}"
        return turn.result("reject", why, detail=tail(output, 12), **learned)
    return turn.result(branch=number, **learned)


def _prompt(turn: Turn, script: Script, own: Skill) -> str:
    before = _handed_over(turn)
    label = "Context from skill-loop:" if script.routed else "Previous skill output:"
    request = _request(turn)
    parts = [
        f"/{own.name}" if _is_command(turn, own) else f"Skill: /{own.name}",
        own.text and prompts.render("skill", name=own.name, path=own.path, text=own.text.strip()),
        prompts.render("skill-arguments") if "$ARGUMENTS" in own.text else "",
        "" if script.routed else prompts.render("skill-output"),
        before and request and f"Original request:\n{request}",
        (before or request) and f"{label}\n{before or request}",
        "" if script.routed else _markers(own.branches),
    ]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _is_command(turn: Turn, own: Skill) -> bool:
    here = bool(own.command_in) and PurePath(turn.policy.folder).is_relative_to(own.command_in)
    return here and (turn.workspace.root / own.path).exists()


def _request(turn: Turn) -> str:
    """What the whole flow is asked for: the user's prompt, or a backlog's task."""
    task, error = turn.task, turn.flight.record.last_error
    earlier = prompts.render("retry", reason=error) if error else ""
    if not turn.policy.managed:
        return f"{task.body}\n\n{earlier}".strip()
    return prompts.render(
        "skill-task",
        id=task.id,
        title=task.title,
        location=task.location or turn.state.source_name,
        body=f"{task.body.strip()}\n\n" if task.body.strip() else "",
        acceptance=prompts.section("Acceptance criteria", prompts.bullets(task.acceptance)),
        instruction=prompts.section("Instruction for every task", turn.policy.prompt),
        checks=prompts.section("Checks that must pass", prompts.bullets(turn.commands)),
        notes=notes_for(turn),
        earlier=earlier,
        commit_policy=commit_policy(turn),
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


def _take(turn: Turn, own: Skill, number: int, why: str, output: str, /, **learned: Any) -> Result:
    context = (
        f"Previous skill: {own.name}\nSelected route: {own.branches[number].id}\n"
        f"Routing reason: {why}\n\nPrevious skill stdout:\n{_shortened(output)}"
    )
    choice = f"{own.branches[number].id} ({one_line(why, 600)})"
    handover = _keep(turn, context)
    return turn.result("ok", why, detail=choice, branch=number, handover=handover, **learned)


def route(turn: Turn) -> Result:
    script, own = _place(turn)
    assert script.router is not None
    output, again, problem = _handed_over(turn), "", ""
    routes = [
        f"{b.id}: {b.criteria} ({f'next skill: {b.to}' if b.to else 'done'})" for b in own.branches
    ]
    for _ in range(2):
        values = {"routes": prompts.bullets(routes), "output": _shortened(output), "again": again}
        reply = _ask(
            turn, script.router, "router", prompts.render("router", name=own.name, **values)
        )
        if reply.ending != "answered":
            return unanswered(turn, script.router.agent, reply)
        try:
            number, why = _decision(reply.message, own)
        except ValueError as error:
            problem = str(error)
            again = prompts.render("router-again", problem=problem, answer=tail(reply.message))
        else:
            return _take(turn, own, number, why, output)
    why = f"the router gave no usable answer after {own.name}, twice: {problem}"
    return turn.result("reject", why, log=str(turn.scope("router").log))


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


def wait_for_person(turn: Turn) -> Result:
    why = turn.flight.routed_because
    if turn.policy.managed:  # The rest of the backlog need not wait.
        return turn.result("block", why)
    if (answer := turn.state.answer) is None:
        how = f'treadle runs resume {turn.state.run_id} --prompt "ANSWER"'
        return turn.result("ask", f"waiting for a person: {one_line(why, 300)}\n  To answer: {how}")
    human = f"\n\nHuman input:\n{answer.strip()}" if answer.strip() else ""
    return turn.result(handover=_keep(turn, _handed_over(turn) + human))
