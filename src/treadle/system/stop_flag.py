"""This module lets a signal handler or another thread ask work to stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LISTENING: list["StopFlag"] = []
"""These flags are inside `on_signals`, the outermost first. A signal sets them all."""


class StopFlag:
    """This flag is true once a stop is requested, and long waits poll it.

    No exception is raised, so a stop never interrupts a write.
    """

    def __init__(self) -> None:
        self.signal = 0

    def __bool__(self) -> bool:
        return self.signal != 0

    def request(self, number: int = signal.SIGTERM) -> None:
        """Set the flag. `signal` keeps the number of the first request."""
        self.signal = self.signal or int(number)

    def sleep(self, seconds: float) -> None:
        """Sleep for `seconds`, or until a stop is requested."""
        end = time.monotonic() + seconds
        while not self:
            remaining = end - time.monotonic()
            if remaining <= 0:
                return
            time.sleep(min(remaining, 0.05))

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Let SIGNALS set the flag for the duration. This has no effect outside the main thread."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        # Under nohup, SIGHUP is ignored on purpose.
        nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        handled = [number for number in SIGNALS if not (nohup and number == signal.SIGHUP)]
        _LISTENING.append(self)
        previous_handlers = {
            number: signal.signal(number, _request_stop_of_all) for number in handled
        }
        # A signal that an outer flag has already received also applies to this one.
        self.signal = self.signal or _LISTENING[0].signal
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
            _LISTENING.remove(self)


class ChildFlag(StopFlag):
    """This flag stops a part of the work. It is also true once its parent is."""

    def __init__(self, parent: StopFlag) -> None:
        super().__init__()
        self._parent = parent

    def __bool__(self) -> bool:
        return bool(self._parent) or super().__bool__()


def _request_stop_of_all(number: int, frame: object) -> None:
    for stop_flag in _LISTENING:
        stop_flag.request(number)
