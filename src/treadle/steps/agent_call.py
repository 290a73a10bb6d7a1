"""Calling an agent, and what its failures mean for the run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from treadle.core.events import Result
from treadle.core.jobs import PREFIX
from treadle.core.policy import AgentChoice
from treadle.core.text import one_line, tail
from treadle.ports import Call, Reply, RunnerInput
from treadle.steps.budget import budget_check
from treadle.steps.context import StepContext

TRIVIAL_PROMPT = "This is a test of the connection. Use no tools, and reply with the word OK."
_END_OF_PATH = r"(?![./-]?\w)"


def ask(
    context: StepContext,
    choice: AgentChoice,
    role: str,
    prompt: str,
    *,
    resume: Reply | None = None,
    read_only: bool = False,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Reply:
    agent, policy = context.services.agents[choice.name], context.policy
    spec = context.spec(role, deadline=context.state.deadline)
    if env:
        spec = replace(spec, env={**spec.env, **env})
    call = Call(
        prompt,
        spec,
        model=choice.model,
        args=(*args, *policy.agent_args.get(choice.name, ())),
        yolo=policy.yolo,
        read_only=read_only,
        resume=resume,
        runner_input=None if agent.reports_status else _runner_input(context),
        on_activity=context.say,
    )
    reply = _make(context, choice, call)
    # For a call that may write, `unanswered` does this once it is known what has changed.
    return _test_setup(context, choice, reply) if read_only else reply


def _make(context: StepContext, choice: AgentChoice, call: Call) -> Reply:
    context.last_call = call
    with budget_check(context) as is_over:
        context.replies.append(
            context.services.agents[choice.name].ask(replace(call, is_over_budget=is_over))
        )
    return context.replies[-1]


def _test_setup(context: StepContext, choice: AgentChoice, reply: Reply) -> Reply:
    """Repeat a suspect call with a trivial prompt. If that fails too, the set-up is at fault."""
    if not (reply.setup_suspected and context.last_call):
        return reply
    name = choice.name
    remedy = (
        f"It also fails without the prompt of task {context.task.id}. Check {name}'s installation, "
        f"settings and environment variables, and any --agent-arg {name}=ARG."
    )
    # The task's earlier work may be what broke the agent, and it comes back with every resume.
    if context.active.record.changed_files and context.state.trouble.endswith(remedy):
        return reply
    context.say("trying a trivial prompt, to tell whether the set-up is at fault")
    second = _make(context, choice, replace(context.last_call, prompt=TRIVIAL_PROMPT, resume=None))
    if second.setup_suspected:
        return replace(reply, ending="unusable", error=f"{reply.error.rstrip('.')}.\n  {remedy}")
    return second if second.ending in ("unusable", "limited", "halted") else reply


def _changed_nothing(context: StepContext, tree: str) -> bool:
    """Whether the step has left the files as it found them, the backlog's marks aside."""
    paths = context.workspace.changes(context.active.tree, tree)
    return all(context.services.source.owns(context.workspace.root / path) for path in paths)


def _own_file_named(context: StepContext, reply: Reply, tree: str) -> str:
    """Return a file that the task has changed and the agent's error names, if there is one.

    Such a fault leaves the tree with the task's work, so it must not stop the run.
    """
    paths = context.workspace.changes(context.base.tree, tree) if tree else []
    for path in paths:
        if re.search(re.escape(str(context.workspace.root / path)) + _END_OF_PATH, reply.error):
            return path
    return ""


def _runner_input(context: StepContext) -> RunnerInput:
    state = context.state
    statuses = {"completed": "done", "running": "running", "failed": "error", "blocked": "error"}
    items = []
    for name, task in state.tasks.items():
        if not task.children:
            outcome = record.outcome if (record := state.records.get(name)) else ""
            finished = task.status == "done"
            items.append(
                (name, task.title, "done" if finished else statuses.get(outcome, "pending"))
            )
    attempt, most = context.active.attempt, state.attempts(context.active)
    policy, name = context.policy, state.source_name.removeprefix(PREFIX)
    return RunnerInput(
        policy.job_id or state.run_id, name, policy.prompt, context.task, attempt, most, items
    )


def unanswered(context: StepContext, choice: AgentChoice, reply: Reply, **learned: Any) -> Result:
    """The result of a call that did not end in an answer."""
    name, policy = choice.name, context.policy
    if reply.setup_suspected and (tree := learned.get("tree")) and _changed_nothing(context, tree):
        reply = _test_setup(context, choice, reply)
    match reply.ending:
        case "halted" if reply.over_budget:
            # The work comes back on a resume, or a task that costs more could never be done.
            return context.result("halt", **learned)
        case "halted":
            learned.pop("tree", None)  # Half-done work is no point to resume from.
            return context.result("halt", **learned)
        case "unusable" if broken := _own_file_named(context, reply, learned.get("tree", "")):
            why = f"{name} cannot start with the task's version of {broken}"
            return context.result("reject", why, detail=tail(reply.error), **learned)
        case "unusable":
            return context.result("pause", reply.error, **learned)
        case "limited":
            why = f"{name} is unavailable: {one_line(reply.error)}"
            return context.result("limit", why, until=reply.resets_at, **learned)
        case "denied":
            return context.result("reject", reply.error, **learned)
        case "timeout":
            why = f"{name} was still running after {policy.timeout:g} seconds (--timeout)"
        case "idle":
            why = f"{name} was idle for {policy.idle_timeout:g} seconds (--idle-timeout)"
        case _:
            why = f"{name} failed: {tail(reply.error, 1) or 'it gave no reason'}"
            detail = tail(reply.error)
            return context.result("crash", why, detail=detail if "\n" in detail else "", **learned)
    return context.result("crash", why, detail=last_lines(reply), **learned)


def last_lines(reply: Reply) -> str:
    """What an agent that Treadle ended had last said and done."""
    return tail(reply.error.partition("\n")[2])
