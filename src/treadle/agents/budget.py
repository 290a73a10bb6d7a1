"""Deciding when a running call must end because the run's budget is spent."""

import time
from collections.abc import Callable

from treadle.agents.prices import price
from treadle.agents.transcript import Transcript

CHECK_SECONDS = 1.0
CHECK_SHARE = 0.05
"""A long session file is read less often, so that reading takes at most this share of the time."""
GRACE_SECONDS = 5.0
"""How long a call that is over the budget, but spends no more, has to come to its answer."""


class BudgetWatch:
    def __init__(self, transcript: Transcript, is_over: Callable[[float], bool]) -> None:
        self._transcript = transcript
        self._is_over = is_over
        self._next_look = time.monotonic() + CHECK_SECONDS
        self._first_over: tuple[float, float] | None = None
        """When the call was first seen to be over the budget, and its cost then."""
        self._is_due = False

    def must_end(self) -> bool:
        """Whether to end the call now. It is not ended once its final answer may have begun."""
        if self._is_due:
            return self._transcript.uses_tools and not self._transcript.finished
        # The caller reads the output again before the next question, so an answer is not missed.
        if (now := time.monotonic()) >= self._next_look:
            self._look(now)
        return False

    def _look(self, now: float) -> None:
        pending = self._transcript.pending_requests()
        self._next_look = now + max(CHECK_SECONDS, (time.monotonic() - now) / CHECK_SHARE)
        usd = (self._transcript.cost.usd or 0) + sum(price(t) or 0 for t in pending if t.model)
        if self._is_over(usd):
            since, usd_then = self._first_over = self._first_over or (now, usd)
            self._is_due = usd > usd_then or now - since >= GRACE_SECONDS
