"""This module decides when a run must stop, and with which status and exit code."""

from collections import Counter

from treadle.core.events import Stopping
from treadle.core.state import State
from treadle.core.text import count, join_names

PAUSED_BY_HAND = "you asked for a pause"


def budget_or_deadline(state: State, now: float) -> Stopping | None:
    """Return the reason to pause if the run has used up its money or its time."""
    if state.deadline is not None and now >= state.deadline:
        return Stopping("paused", 3, "the deadline has passed")
    budget, cost = state.policy.budget, state.invocation.cost_usd
    if budget and (cost >= budget or state.invocation.over_budget):
        return Stopping("paused", 3, f"the budget of ${budget:g} is spent (${cost:.2f})")
    return None


def requested_pause(state: State) -> Stopping | None:
    """Return the reason to pause if a person has asked for that."""
    return Stopping("paused", 3, PAUSED_BY_HAND) if state.invocation.pause_requested else None


def task_limit(state: State) -> Stopping | None:
    """Return the reason to pick no more tasks if too many have been picked or have failed."""
    policy, invocation = state.policy, state.invocation
    if policy.on_failure == "halt" and (
        invocation.failures or (policy.halt_on_old_failure and failed_or_blocked(state))
    ):
        return Stopping("incomplete", 1, f"halted: {conclusion(state).reason}")
    if policy.max_failures and invocation.failures_in_a_row >= policy.max_failures:
        reason = f"{count(invocation.failures_in_a_row, 'task')} failed in a row"
        return Stopping("paused", 3, reason)
    if policy.max_tasks and len(invocation.picked) >= policy.max_tasks:
        final_failure = _final_failure(state)
        exit_code = 1 if invocation.failures or state.errors or final_failure else 0
        reasons = [f"reached the limit of {count(policy.max_tasks, 'task')}", *final_failure]
        return Stopping("stopped", exit_code, ", ".join(reasons))
    return None


def failed_or_blocked(state: State) -> list[str]:
    """Return the open tasks that have failed or are blocked."""
    settled = (name for name in state.plan.unfinished() if name in state.settled)
    return [name for name in settled if state.records[name].outcome in ("failed", "blocked")]


def conclusion(state: State) -> Stopping:
    """Return how the run ends when nothing more can start."""
    if unanswered := state.unanswered():
        return Stopping("paused", 3, unanswered[0].waiting_reason)
    if state.policy.single_task:  # The task's own reason is the run's.
        reasons = [state.records[name].reason or "" for name in failed_or_blocked(state)]
        reasons += ("the task was reopened" for _ in state.ready())
    else:
        reasons = _counts_of_unfinished(state)
    if state.errors:
        reasons.append(f"{count(len(state.errors), 'part')} of the backlog could not be read")
    for gate, tests in state.expected_failures.items():
        subject = join_names(tests) or f"the gate `{gate}`"
        reasons.append(f"the tests that were written first still fail in {subject}")
    reasons += _final_failure(state)
    if reasons:
        return Stopping("incomplete", 1, ", ".join(reasons))
    return Stopping("done", 0)


def _final_failure(state: State) -> list[str]:
    final = state.invocation.final_result
    return [final.failure] if final and final.failure else []


def _counts_of_unfinished(state: State) -> list[str]:
    # In a run that has ended, a task that could start was made so by a later decision.
    ready = set(state.ready()) if state.closed else set()
    counts: Counter[str] = Counter(
        state.records[name].outcome
        if name in state.settled
        else ("ready for the next run" if name in ready else "waiting")
        for name in state.plan.unfinished()
    )
    order = ("failed", "blocked", "ready for the next run", "waiting")
    return [f"{count(counts[word], 'task')} {word}" for word in order if counts[word]]
