"""This module ends a running agent call once the run's budget is clearly passed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from treadle.steps.context import StepContext

# A running call's cost is only an estimate, and ending the call wastes some of what was paid for.
MARGIN_SHARE = 0.1
LEAST_MARGIN_USD = 0.1


@contextmanager
def budget_check(context: StepContext) -> Iterator[Callable[[float], bool] | None]:
    """Yield a function that takes a call's cost so far, and says whether the call should end.

    Calls that run at once in this process count each other's costs. Without a budget, yield None.
    """
    budget, running = context.policy.budget, context.services.running_costs
    limit = budget + max(budget * MARGIN_SHARE, LEAST_MARGIN_USD)

    def is_over_budget(usd: float) -> bool:
        running[context.task.id] = usd + sum(reply.cost_usd or 0 for reply in context.replies)
        return context.state.invocation.cost_usd + sum(running.copy().values()) > limit

    try:
        yield is_over_budget if budget else None
    finally:
        running.pop(context.task.id, None)
