"""This module measures time without the pauses in which this process did not run."""

import time

LONGEST_STEP = 0.25
"""At most this many seconds are counted between two readings."""


class Stopwatch:
    """This counts the seconds since it was made, for a loop that reads it several times a second.

    No clock of the system leaves out the time for which a process is stopped or frozen. But the
    loop does not run then, so a long gap between two readings shows such a pause.
    """

    def __init__(self) -> None:
        self._last = time.monotonic()
        self._seconds = 0.0

    def read(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last, LONGEST_STEP)
        self._last = now
        return self._seconds
