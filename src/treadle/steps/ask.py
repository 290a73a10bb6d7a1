"""Calling an agent, and what its failures mean for the run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from treadle.core.events import Result
from treadle.core.jobs import PREFIX
from treadle.core.policy import AgentChoice
from treadle.core.text import one_line, tail
from treadle.ports import Brief, Call, Reply
from treadle.steps.turn import Turn


def ask(
    turn: Turn,
    choice: AgentChoice,
    role: str,
    prompt: str,
    *,
    resume: Reply | None = None,
    read_only: bool = False,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Reply:
    agent, policy = turn.kit.agents[choice.name], turn.policy
    scope = turn.scope(role, deadline=turn.state.deadline)
    if env:
        scope = replace(scope, env={**scope.env, **env})
    call = Call(
        prompt,
        scope,
        model=choice.model,
        args=(*args, *policy.agent_args.get(choice.name, ())),
        yolo=policy.yolo,
        read_only=read_only,
        resume=resume,
        brief=None if agent.speaks else _brief(turn),
        on_activity=turn.say,
    )
    turn.replies.append(agent.ask(call))
    return turn.replies[-1]


def _brief(turn: Turn) -> Brief:
    state = turn.state
    statuses = {"completed": "done", "running": "running", "failed": "error", "blocked": "error"}
    items = []
    for name, task in state.tasks.items():
        if not task.children:
            outcome = record.outcome if (record := state.records.get(name)) else ""
            finished = task.status == "done"
            items.append(
                (name, task.title, "done" if finished else statuses.get(outcome, "pending"))
            )
    attempt, most = turn.flight.attempt, state.attempts(turn.flight)
    policy, name = turn.policy, state.source_name.removeprefix(PREFIX)
    return Brief(
        policy.job_id or state.run_id, name, policy.prompt, turn.task, attempt, most, items
    )


def unanswered(turn: Turn, choice: AgentChoice, reply: Reply, **learned: Any) -> Result:
    """The result of a call that did not end in an answer."""
    name, policy = choice.name, turn.policy
    match reply.ending:
        case "halted":
            learned.pop("tree", None)  # Half-done work is no point to resume from.
            return turn.result("halt", **learned)
        case "unusable":
            return turn.result("pause", reply.error, **learned)
        case "limited":
            why = f"{name} is unavailable: {one_line(reply.error)}"
            return turn.result("limit", why, until=reply.resets_at, **learned)
        case "denied":
            return turn.result("reject", reply.error, **learned)
        case "timeout":
            why = f"{name} was still running after {policy.timeout:g} seconds (--timeout)"
        case "idle":
            why = f"{name} was idle for {policy.idle_timeout:g} seconds (--idle-timeout)"
        case _:
            why = f"{name} failed: {tail(reply.error, 1) or 'it gave no reason'}"
            detail = tail(reply.error)
            return turn.result("crash", why, detail=detail if "\n" in detail else "", **learned)
    return turn.result("crash", why, detail=last_lines(reply), **learned)


def last_lines(reply: Reply) -> str:
    """What an agent that Treadle ended had last said and done."""
    return tail(reply.error.partition("\n")[2])
