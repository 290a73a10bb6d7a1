"""This module decides when a running call must end because the run's budget is spent."""

import time
from collections.abc import Callable

from treadle.agents.prices import price
from treadle.agents.transcript import Transcript

CHECK_SECONDS = 1.0
"""A running call is priced at this interval."""
CHECK_SHARE = 0.05
"""A long session file is read less often, so that reading takes at most this share of the time."""
GRACE_SECONDS = 5.0
"""A call that is over the budget, but spends no more, has this long to begin its answer."""


class BudgetWatch:
    """This class prices one running call at intervals, and compares the cost with the budget."""

    def __init__(self, transcript: Transcript, is_over_budget: Callable[[float], bool]) -> None:
        self._transcript = transcript
        self._is_over_budget = is_over_budget
        self._next_check = time.monotonic() + CHECK_SECONDS
        self._first_excess: tuple[float, float] | None = None
        """This holds the time and the cost at which the call was first over the budget."""
        self._grace_is_over = False

    def must_end(self) -> bool:
        """Return whether to end the call now. A call whose answer may have begun is not ended."""
        if self._grace_is_over:
            return self._transcript.uses_tools and not self._transcript.finished
        # The caller reads the output again before it next asks, so an answer is not missed.
        now = time.monotonic()
        if now >= self._next_check:
            self._check(now)
        return False

    def _check(self, now: float) -> None:
        pending = self._transcript.pending_requests()
        reading_seconds = time.monotonic() - now
        self._next_check = now + max(CHECK_SECONDS, reading_seconds / CHECK_SHARE)
        pending_usd = sum(price(tokens) or 0 for tokens in pending if tokens.model)
        usd = (self._transcript.cost.usd or 0) + pending_usd
        if not self._is_over_budget(usd):
            return
        if self._first_excess is None:
            self._first_excess = (now, usd)
        first_time, first_usd = self._first_excess
        self._grace_is_over = usd > first_usd or now - first_time >= GRACE_SECONDS
