"""What a run does next, given its state and the time. Every engine asks this and nothing else."""

import math
from collections import Counter
from dataclasses import dataclass

from treadle.core.events import Closed, Picked, Started, Stopping
from treadle.core.flow import AGENT_KINDS, EPILOGUE, LANDING, PARK, SHELVE, VERIFIER_KINDS, Step
from treadle.core.model import Task
from treadle.core.policy import RUNNER, AgentChoice, Policy
from treadle.core.state import LONGEST_WAIT, Flight, State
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
    for flight in state.flights.values():
        if flight.since is None and not flight.stalled:
            action = _advance(state, flight, now)
            if isinstance(action, Wait):
                waits.append(action)
            elif isinstance(action, Stopping):
                stop = action
            else:
                return action
    busy = any(flight.since is not None for flight in state.flights.values())
    if state.stop or stop:  # At a limit, the others may first land what is already paid for.
        return Wait() if busy else stop or Closed()
    if len(state.flights) < state.policy.workers and (opening := _fill(state, now)):
        if not isinstance(opening, Wait):
            return opening
        waits.append(opening)
    return min(waits, key=lambda wait: wait.until or math.inf, default=Wait())


def _advance(state: State, flight: Flight, now: float) -> Action:
    name = flight.task.id
    # A task whose outcome is decided finishes, even while the run stops.
    step = state.flow.steps.get(flight.step)
    if (step and step.kind in EPILOGUE) or (flight.step == SHELVE and not flight.orphaned):
        return Started(name, flight.step)
    if flight.orphaned or state.stop or step is None:
        return Started(name, PARK)
    if step.kind in LANDING and any(f.landing for f in state.flights.values() if f is not flight):
        return Wait()
    if step.kind not in AGENT_KINDS:
        return Started(name, flight.step)
    if stop := spent(state, now):
        return stop
    own = _own_agent(state, flight, step)
    rungs = [own] if own else ladder(state.policy, flight.task)
    choices = rungs[min(flight.attempt, len(rungs)) - 1 :]
    agent = min(choices, key=lambda rung: max(now, state.limits.get(rung.name, (0, ""))[0]))
    until, why = state.limits.get(agent.name, (0.0, ""))
    if until > max(now, flight.due):
        return _wait_for_service(state, Wait(until, why))
    if flight.due > now:
        due = min(flight.due, state.deadline or flight.due)
        return Wait(due, f"cooling down before attempt {flight.attempt} of {name}")
    return Started(name, flight.step, agent)


def _own_agent(state: State, flight: Flight, step: Step) -> AgentChoice | None:
    if step.kind in VERIFIER_KINDS:
        return verifier(state.policy, flight)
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


def verifier(policy: Policy, flight: Flight) -> AgentChoice | None:
    """Who judges the work, if anybody can."""
    if policy.no_verifier:
        return None
    maker = None if policy.runner else flight.maker
    return policy.verifier or maker or next(iter(policy.agents), None)


def _wait_for_service(state: State, wait: Wait) -> Wait | Stopping:
    last = state.deadline or (state.stint.limited_since or state.updated_at) + LONGEST_WAIT
    if not state.policy.patient:
        return Stopping("paused", 3, wait.reason)
    if (wait.until or 0) <= last:
        return wait
    bound = "the deadline" if state.deadline else "a day"
    return Stopping("paused", 3, f"{wait.reason}. The limit outlasts {bound}")


def spent(state: State, now: float) -> Stopping | None:
    if state.deadline is not None and now >= state.deadline:
        return Stopping("paused", 3, "the deadline has passed")
    budget, cost = state.policy.budget, state.stint.cost_usd
    if budget and (cost >= budget or state.stint.over_budget):
        return Stopping("paused", 3, f"the budget of ${budget:g} is spent (${cost:.2f})")
    return None


def _fill(state: State, now: float) -> Action | None:
    """Find work for a free worker, or the reason to stop."""
    if state.stale:
        if state.stint.read_failures and state.stint.read_due > now:
            return Wait(state.stint.read_due, "the backlog could not be read")
        return Refresh()
    ready = state.ready()
    if ready and ready[0] in state.parked and ready[0] in state.stint.picked:
        return Picked(ready[0])
    stop = (_enough(state) or spent(state, now)) if ready else None
    if ready and not stop:
        return Picked(ready[0])
    return None if state.flights else stop or conclusion(state)


def _enough(state: State) -> Stopping | None:
    policy, stint = state.policy, state.stint
    if policy.on_failure == "halt" and (stint.failures or (policy.claims and given_up(state))):
        return Stopping("incomplete", 1, f"halted: {conclusion(state).reason}")
    if policy.max_failures and stint.failures_in_a_row >= policy.max_failures:
        return Stopping("paused", 3, f"{count(stint.failures_in_a_row, 'task')} failed in a row")
    if policy.max_tasks and len(stint.picked) >= policy.max_tasks:
        code = 1 if stint.failures or state.errors else 0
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
