"""This module finds the agents that a policy or a flow names, and checks that they exist."""

import shutil

from treadle.agents import AGENTS, KNOWN
from treadle.agents.runner import Runner
from treadle.core.errors import TreadleError
from treadle.core.plan import closest_hint
from treadle.core.policy import RUNNER, AgentChoice, Policy
from treadle.core.script import Script
from treadle.ports import Agent


class AgentUnavailable(TreadleError):
    """An agent that the run needs is unknown, or is not installed."""


def agents_for(policy: Policy) -> dict[str, Agent]:
    """Return every agent that a task of the run may name."""
    agents = dict(KNOWN)
    if policy.runner:
        agents[RUNNER] = Runner(policy.runner)
    return agents


def known_agent(name: str) -> Agent:
    if name not in KNOWN:
        raise AgentUnavailable(
            f'"{name}" is not an agent that Treadle knows',
            f"{closest_hint(name, KNOWN)}Choose from {', '.join(KNOWN)}, or use --runner.",
        )
    return KNOWN[name]


def first_installed() -> AgentChoice | None:
    for name, agent in AGENTS.items():
        if shutil.which(agent.program):
            return AgentChoice(name)
    return None


def require_installed(choice: AgentChoice) -> None:
    program = known_agent(choice.name).program
    if not shutil.which(program):
        raise AgentUnavailable(f"{program} is not on PATH", "Install it, or choose another agent.")


def missing_for(script: Script) -> list[str]:
    """Return a sentence for each program that the flow could need, and that is not on PATH."""
    first_users: dict[str, str] = {}
    for name in script.reachable():
        skill = script.skills[name]
        first_users.setdefault(skill.runtime.agent.name, f'the skill "{skill.name}"')
        if script.router and len(skill.branches) > 1:
            first_users.setdefault(script.router.agent.name, "the router")
    programs = {known_agent(name).program: user for name, user in first_users.items()}
    return [
        f"{user} needs the program `{program}`, which is not on PATH"
        for program, user in programs.items()
        if not shutil.which(program)
    ]


def require_installed_for(script: Script) -> None:
    if missing := missing_for(script):
        raise AgentUnavailable("; ".join(missing), "Install it, or change the flow's runtime.")
