"""What a run does next, given its state and the time. Every engine asks this and nothing else."""

import math
from collections import Counter
from dataclasses import dataclass

from treadle.core.events import Closed, Picked, Started, Stopping
from treadle.core.flow import AGENT_KINDS, EPILOGUE, LANDING, PARK, SHELVE, VERIFIER_KINDS, Step
from treadle.core.model import Task
from treadle.core.policy import RUNNER, AgentChoice, Policy
from treadle.core.state import LONGEST_WAIT, ActiveTask, State
from treadle.core.text import count


@dataclass(frozen=True)
class Refresh:
    """Read the source."""


@dataclass(frozen=True)
class Wait:
    """Nothing to do until a running step ends, or until `until`."""

    until: float | None = None
    reason: str = ""


# An action that is an event is carried out by recording it; after `Started`, the step is performed.
Action = Refresh | Wait | Picked | Started | Stopping | Closed


def next_action(state: State, now: float) -> Action | None:
    if state.closed:
        return None
    waits, stop = [], None
    for active in state.active_tasks.values():
        if active.since is None and not active.stalled:
            action = _advance(state, active, now)
            if isinstance(action, Wait):
                waits.append(action)
            elif isinstance(action, Stopping):
                stop = action
            else:
                return action
    busy = any(active.since is not None for active in state.active_tasks.values())
    if state.stop or stop:  # At a limit, the others may first land what is already paid for.
        return Wait() if busy else stop or Closed()
    if len(state.active_tasks) < state.policy.workers and (opening := _fill(state, now)):
        if not isinstance(opening, Wait):
            return opening
        waits.append(opening)
    return min(waits, key=lambda wait: wait.until or math.inf, default=Wait())


def _advance(state: State, active: ActiveTask, now: float) -> Action:
    name = active.task.id
    # A task whose outcome is decided finishes, even while the run stops.
    step = state.flow.steps.get(active.step)
    if (step and step.kind in EPILOGUE) or (active.step == SHELVE and not active.orphaned):
        return Started(name, active.step)
    if active.orphaned or state.stop or step is None:
        return Started(name, PARK)
    if step.kind in LANDING and any(
        f.landing for f in state.active_tasks.values() if f is not active
    ):
        return Wait()
    if step.kind not in AGENT_KINDS:
        return Started(name, active.step)
    if stop := spent(state, now):
        return stop
    own = _own_agent(state, active, step)
    rungs = [own] if own else ladder(state.policy, active.task)
    choices = rungs[min(active.attempt, len(rungs)) - 1 :]
    agent = min(choices, key=lambda rung: max(now, state.limits.get(rung.name, (0, ""))[0]))
    until, why = state.limits.get(agent.name, (0.0, ""))
    if until > max(now, active.due):
        return _wait_for_service(state, Wait(until, why))
    if active.due > now:
        due = min(active.due, state.deadline or active.due)
        return Wait(due, f"cooling down before attempt {active.attempt} of {name}")
    return Started(name, active.step, agent)


def _own_agent(state: State, active: ActiveTask, step: Step) -> AgentChoice | None:
    if step.kind in VERIFIER_KINDS:
        return verifier(state.policy, active)
    if not (script := state.flow.script):
        return None
    router = script.router if step.kind == "route" else None
    return (router or script.skills[step.skill].runtime).agent


def ladder(policy: Policy, task: Task) -> list[AgentChoice]:
    """The agent for each attempt. A task's own agent or model wins over the run's."""
    if policy.runner:
        return [AgentChoice(RUNNER)]
    if task.agent:
        own = AgentChoice.parse(task.agent)
        usual = next((rung.model for rung in policy.agents if rung.name == own.name), "")
        return [AgentChoice(own.name, task.model or own.model or usual)]
    if task.model:
        # A model's name means nothing to another vendor's agent.
        return [AgentChoice(policy.agents[0].name, task.model)]
    return list(policy.agents)


def verifier(policy: Policy, active: ActiveTask) -> AgentChoice | None:
    """Who judges the work, if anybody can."""
    if policy.no_verifier:
        return None
    maker = None if policy.runner else active.maker
    return policy.verifier or maker or next(iter(policy.agents), None)


def _wait_for_service(state: State, wait: Wait) -> Wait | Stopping:
    last = state.deadline or (state.invocation.limited_since or state.updated_at) + LONGEST_WAIT
    if not state.policy.patient:
        return Stopping("paused", 3, wait.reason)
    if (wait.until or 0) <= last:
        return wait
    bound = "the deadline" if state.deadline else "a day"
    return Stopping("paused", 3, f"{wait.reason}. The limit outlasts {bound}")


def spent(state: State, now: float) -> Stopping | None:
    if state.deadline is not None and now >= state.deadline:
        return Stopping("paused", 3, "the deadline has passed")
    budget, cost = state.policy.budget, state.invocation.cost_usd
    if budget and (cost >= budget or state.invocation.over_budget):
        return Stopping("paused", 3, f"the budget of ${budget:g} is spent (${cost:.2f})")
    return None


def _fill(state: State, now: float) -> Action | None:
    """Find work for a free worker, or the reason to stop."""
    if state.stale:
        if state.invocation.read_failures and state.invocation.read_due > now:
            return Wait(state.invocation.read_due, "the backlog could not be read")
        return Refresh()
    ready = state.ready()
    if ready and ready[0] in state.parked and ready[0] in state.invocation.picked:
        return Picked(ready[0])
    stop = (_enough(state) or spent(state, now)) if ready else None
    if ready and not stop:
        return Picked(ready[0])
    return None if state.active_tasks else stop or conclusion(state)


def _enough(state: State) -> Stopping | None:
    policy, invocation = state.policy, state.invocation
    if policy.on_failure == "halt" and (invocation.failures or (policy.claims and given_up(state))):
        return Stopping("incomplete", 1, f"halted: {conclusion(state).reason}")
    if policy.max_failures and invocation.failures_in_a_row >= policy.max_failures:
        return Stopping(
            "paused", 3, f"{count(invocation.failures_in_a_row, 'task')} failed in a row"
        )
    if policy.max_tasks and len(invocation.picked) >= policy.max_tasks:
        code = 1 if invocation.failures or state.errors else 0
        return Stopping("stopped", code, f"reached the limit of {count(policy.max_tasks, 'task')}")
    return None


def given_up(state: State) -> list[str]:
    """Open tasks that have failed or are blocked."""
    left = (name for name in state.plan.unfinished() if name in state.settled)
    return [name for name in left if state.records[name].outcome in ("failed", "blocked")]


def conclusion(state: State) -> Stopping:
    """How the run ends when nothing more can start."""
    left = Counter(
        state.records[name].outcome if name in state.settled else "waiting"
        for name in state.plan.unfinished()
    )
    reasons = [
        f"{count(left[outcome], 'task')} {outcome}"
        for outcome in ("failed", "blocked", "waiting")
        if left[outcome]
    ]
    if state.policy.fresh:  # There is one task, so its own reason is the run's.
        reasons = [state.records[name].reason or "" for name in given_up(state)]
    if state.errors:
        reasons.append(f"{count(len(state.errors), 'part')} of the backlog could not be read")
    return Stopping("incomplete", 1, ", ".join(reasons)) if reasons else Stopping("done", 0)
