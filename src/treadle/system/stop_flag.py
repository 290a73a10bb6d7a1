"""Asking work to stop, from a signal handler or another thread."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LISTENING: list["StopFlag"] = []
"""Outermost first. A signal is for them all, also for those that begin to listen later."""


class StopFlag:
    """A flag that long waits poll. Nothing is raised, so no write is cut in half."""

    def __init__(self) -> None:
        self.signal = 0

    def __bool__(self) -> bool:
        return self.signal != 0

    def request(self, number: int = signal.SIGTERM) -> None:
        self.signal = self.signal or int(number)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        # Under nohup, SIGHUP is ignored on purpose.
        nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        wanted = [number for number in SIGNALS if not (nohup and number == signal.SIGHUP)]
        _LISTENING.append(self)
        before = {n: signal.signal(n, _tell_all) for n in wanted}
        self.signal = self.signal or _LISTENING[0].signal
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            _LISTENING.remove(self)


def _tell_all(number: int, frame: object) -> None:
    for stop_flag in _LISTENING:
        stop_flag.request(number)
