"""This module starts processes that cannot connect to the machine's abstract Unix sockets.

Such a socket has no path, so no mount can hide it, and an X server listens on one. Landlock
blocks them from Linux 6.12 on. It restricts a thread for good, so one thread is kept for that.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Started = TypeVar("Started")

# These numbers are the same on every architecture that Treadle runs on.
_CREATE_RULESET, _RESTRICT_SELF = 444, 446
_PR_SET_NO_NEW_PRIVS = 38
_SCOPE_ABSTRACT_UNIX_SOCKET = 1


def out_of_reach(start: Callable[[], Started]) -> Started:
    """Call `start` in the restricted thread. Its children inherit the restriction."""
    return _thread()[0].submit(start).result()


def can_be_blocked() -> bool:
    return _thread()[1]


@cache
def _thread() -> tuple[ThreadPoolExecutor, bool]:
    thread = ThreadPoolExecutor(1, "sandbox")
    return thread, thread.submit(_restrict_this_thread).result()


def _restrict_this_thread() -> bool:
    """Return whether the kernel could do it."""
    libc, number = ctypes.CDLL(None), ctypes.c_long
    # The rule set handles no access to files and none to the network. It only has a scope.
    rules = (ctypes.c_uint64 * 3)(0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(number(_CREATE_RULESET), rules, number(ctypes.sizeof(rules)), number(0))
    if ruleset < 0:
        return False
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(number, (1, 0, 0, 0)))
    failed = libc.syscall(number(_RESTRICT_SELF), number(ruleset), number(0))
    os.close(ruleset)
    return not failed
