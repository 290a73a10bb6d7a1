"""Holding a step's running call against the run's budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from treadle.steps.context import StepContext

MARGIN_SHARE = 0.1
LEAST_MARGIN_USD = 0.1
"""A running call's cost is an estimate, and ending the call wastes some of what it has paid for."""


@contextmanager
def budget_check(context: StepContext) -> Iterator[Callable[[float], bool] | None]:
    """Yield what a call asks, with its cost so far, to learn whether the budget is clearly passed.

    Calls that run at once in this process count each other's costs.
    """
    budget, running = context.policy.budget, context.services.running_costs
    limit = budget + max(budget * MARGIN_SHARE, LEAST_MARGIN_USD)

    def is_over(usd: float) -> bool:
        running[context.task.id] = usd + sum(reply.cost_usd or 0 for reply in context.replies)
        return context.state.invocation.cost_usd + sum(running.copy().values()) > limit

    try:
        yield is_over if budget else None
    finally:
        running.pop(context.task.id, None)
