"""This module decides which agents may perform a step."""

from treadle.core.active_task import ActiveTask
from treadle.core.model import Task
from treadle.core.policy import RUNNER, AgentChoice, Policy
from treadle.core.state import State


def candidates(state: State, active: ActiveTask) -> list[AgentChoice]:
    """Return the agents for the task's next step, in order of preference."""
    step, script = state.step_of(active), state.flow.script
    if step.traits.role == "verifier":
        if choice := verifier(state.policy, active):
            return [choice]
    elif step.traits.role == "reworder" and active.maker:
        return [active.maker]
    elif script:
        if step.traits.role == "router" and script.router:
            return [script.router.agent]
        return [script.skills[step.skill].runtime.agent]
    # The agents of later attempts stand in while this attempt's agent is at its usage limit.
    choices = agents_by_attempt(state.policy, active.task)
    return choices[min(active.attempt, len(choices)) - 1 :]


def agents_by_attempt(policy: Policy, task: Task) -> list[AgentChoice]:
    """Return the agent for each attempt. A task's own agent or model overrides the run's."""
    if policy.runner:
        return [AgentChoice(RUNNER)]
    if task.agent:
        named = AgentChoice.parse(task.agent)
        # A task that names only `acp` means the run's first command.
        matches = (each for each in policy.agents if named.name in (each.name, each.short_name))
        usual = next(matches, named)
        return [AgentChoice(usual.name, task.model or named.model or usual.model)]
    if task.model:
        # A model's name means nothing to another vendor's agent.
        return [AgentChoice(policy.agents[0].name, task.model)]
    return list(policy.agents)


def verifier(policy: Policy, active: ActiveTask) -> AgentChoice | None:
    """Return the agent that judges the task's work, if there is one."""
    if policy.no_verifier:
        return None
    if policy.verifier:
        return policy.verifier
    if active.maker and not policy.runner:
        return active.maker
    return policy.agents[0] if policy.agents else None
