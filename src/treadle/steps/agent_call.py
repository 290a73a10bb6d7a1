"""Calling an agent, and what its failures mean for the run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from treadle.core.events import Result
from treadle.core.jobs import PREFIX
from treadle.core.policy import AgentChoice
from treadle.core.text import one_line, tail
from treadle.ports import Brief, Call, Reply
from treadle.steps.budget import budget_check
from treadle.steps.context import Turn

TRIVIAL_PROMPT = "This is a test of the connection. Use no tools, and reply with the word OK."
_END_OF_PATH = r"(?![./-]?\w)"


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
    reply = _make(turn, choice, call)
    # For a call that may write, `unanswered` does this once it is known what has changed.
    return _test_setup(turn, choice, reply) if read_only else reply


def _make(turn: Turn, choice: AgentChoice, call: Call) -> Reply:
    turn.last_call = call
    with budget_check(turn) as is_over:
        turn.replies.append(turn.kit.agents[choice.name].ask(replace(call, is_over_budget=is_over)))
    return turn.replies[-1]


def _test_setup(turn: Turn, choice: AgentChoice, reply: Reply) -> Reply:
    """Repeat a suspect call with a trivial prompt. If that fails too, the set-up is at fault."""
    if not (reply.setup_suspected and turn.last_call):
        return reply
    name = choice.name
    remedy = (
        f"It also fails without the prompt of task {turn.task.id}. Check {name}'s installation, "
        f"settings and environment variables, and any --agent-arg {name}=ARG."
    )
    # The task's earlier work may be what broke the agent, and it comes back with every resume.
    if turn.flight.record.changed_files and turn.state.trouble.endswith(remedy):
        return reply
    turn.say("trying a trivial prompt, to tell whether the set-up is at fault")
    second = _make(turn, choice, replace(turn.last_call, prompt=TRIVIAL_PROMPT, resume=None))
    if second.setup_suspected:
        return replace(reply, ending="unusable", error=f"{reply.error.rstrip('.')}.\n  {remedy}")
    return second if second.ending in ("unusable", "limited", "halted") else reply


def _changed_nothing(turn: Turn, tree: str) -> bool:
    """Whether the step has left the files as it found them, the backlog's marks aside."""
    paths = turn.workspace.changes(turn.flight.tree, tree)
    return all(turn.kit.source.owns(turn.workspace.root / path) for path in paths)


def _own_file_named(turn: Turn, reply: Reply, tree: str) -> str:
    """Return a file that the task has changed and the agent's error names, if there is one.

    Such a fault leaves the tree with the task's work, so it must not stop the run.
    """
    paths = turn.workspace.changes(turn.base.tree, tree) if tree else []
    for path in paths:
        if re.search(re.escape(str(turn.workspace.root / path)) + _END_OF_PATH, reply.error):
            return path
    return ""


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
    if reply.setup_suspected and (tree := learned.get("tree")) and _changed_nothing(turn, tree):
        reply = _test_setup(turn, choice, reply)
    match reply.ending:
        case "halted" if reply.over_budget:
            # The work comes back on a resume, or a task that costs more could never be done.
            return turn.result("halt", **learned)
        case "halted":
            learned.pop("tree", None)  # Half-done work is no point to resume from.
            return turn.result("halt", **learned)
        case "unusable" if broken := _own_file_named(turn, reply, learned.get("tree", "")):
            why = f"{name} cannot start with the task's version of {broken}"
            return turn.result("reject", why, detail=tail(reply.error), **learned)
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
