"""This module describes how a child process has ended."""

from dataclasses import dataclass
from typing import Literal

EndReason = Literal["", "timeout", "idle", "halted", "lingered"]
"""This says why Treadle ended a child. It is empty if the child exited by itself.

`halted` means that a stop was requested or the deadline passed. `lingered` means that the child
kept running after its answer was complete.
"""


@dataclass(frozen=True)
class Exit:
    """This says how a child ended. Of each stream, it holds only the end."""

    code: int
    """The code is negative if a signal ended the child."""
    end_reason: EndReason
    stdout: str
    stderr: str
    output: str
    """This holds both streams in the order in which they arrived."""
