"""What one agent process has said so far, in bounded memory. Each CLI supplies `read`."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections import deque

from treadle.agents import options
from treadle.agents.cost import Cost
from treadle.agents.faults import Fault, is_about_prompt, mentions_setup, startup_fault
from treadle.agents.json_object import JsonObject
from treadle.agents.prices import Tokens
from treadle.core.text import one_line, tail
from treadle.ports import Call
from treadle.system.process import LINGER_SECONDS
from treadle.system.stopwatch import Stopwatch

LONGEST_RETRY_SECONDS = 60
"""How long a CLI may retry before the model's first reply.

Ending it then loses nothing. Treadle's own wait shows on screen, and another agent can take over.
"""
LONGEST_RETRY_AT_WORK_SECONDS = 300
"""How long it may retry once it has a conversation to lose. Every CLI's own back-off is shorter."""
MAX_DENIALS = 20
LAST_LINES = 8
_SUBJECTS = ("command", "file_path", "filePath", "pattern", "path", "url", "query", "description")


def describe(tool: str, arguments: JsonObject) -> str:
    subject = next(filter(None, map(arguments.text, _SUBJECTS)), "")
    return one_line(f"{tool}: {subject}" if subject else tool, 120)


class Transcript(ABC):
    def __init__(self, call: Call) -> None:
        self.call = call
        self.started = False
        self.model_replied = False
        self.uses_tools = False
        """The model's latest output is a tool call, and so no part of a final answer."""
        self.finished = False
        self.gave_up = False
        self.message = ""
        self.session = ""
        self.fault: Fault | None = None
        self.denials: dict[str, None] = {}
        self.resumed_at = time.time() if call.resume else 0.0
        """What the session's file holds from before then belongs to an earlier call."""
        self.model = options.last_value(call.args, "-m", "--model") or call.model
        self.cost = Cost()
        self.totals: dict[str, float] = {}
        self.last_lines: deque[str] = deque(maxlen=LAST_LINES)
        """Its latest words and actions, and what it printed beside its events."""
        self._refusals = 0
        self._failing: Stopwatch | None = None

    @abstractmethod
    def read(self, kind: str, event: JsonObject) -> None:
        """Take in one event of standard output."""

    def on_stdout(self, line: bytes) -> None:
        if line[0] == ord("{") and b'"type"' in line and (event := JsonObject.parse(line)):
            self.started = True
            self.read(event.text("type"), event)
        else:
            self.last_lines.append(line[:300].decode(errors="replace"))

    def on_stderr(self, line: bytes) -> None:
        self.last_lines.append(line[:300].decode(errors="replace"))
        self.read_stderr(line)

    def read_stderr(self, line: bytes) -> None:  # noqa: B027
        """Take in one line of standard error, where some CLIs log their retries."""

    def complete_cost(self) -> None:  # noqa: B027
        """The process has ended. Add to `cost` what its events have not told."""

    def pending_requests(self) -> list[Tokens]:
        """The requests that are known by now, but that `cost` does not hold yet."""
        return []

    def has_session_file(self) -> bool:
        """Whether the session's id is known, and is fit to be part of a file's name."""
        return bool(re.fullmatch(r"[\w-]{1,100}", self.session))

    def exit_timeout(self) -> float | None:
        if self._failing:
            self._failing.read()  # It counts only the time during which it is read often.
        if self.gave_up:
            return 0
        return LINGER_SECONDS if self.finished else None

    def record_progress(self, activity: str = "", *, uses_tools: bool = False) -> None:
        """The model replied, so the turn is open and earlier failures are over."""
        self.model_replied = True
        self.uses_tools = uses_tools
        self.clear_failures()
        if line := one_line(activity, 120):
            self.last_lines.extend(tail(activity, LAST_LINES, 1000).splitlines())
            self.call.on_activity(line)

    def clear_failures(self) -> None:
        """The CLI goes on by another way, so its failures so far no longer count."""
        self.finished = self.gave_up = False
        self.fault = None
        self._refusals = 0
        self._failing = None

    def finish(self, fault: Fault | None = None) -> None:
        self.finished = True
        self.gave_up = False
        self.fault = fault

    def longest_retry(self) -> float:
        return LONGEST_RETRY_AT_WORK_SECONDS if self.model_replied else LONGEST_RETRY_SECONDS

    def record_retry(self, fault: Fault, *, let_finish: bool = False) -> None:
        """The CLI will repeat a failed request, and is left to do so unless that is hopeless.

        With `let_finish`, its retries are about to end in a fallback or in its own account of the
        fault. Only a long announced wait is then a reason to end it.
        """
        far_off = (fault.resets_at or 0) > time.time() + self.longest_retry()
        # A short delay is the CLI's own back-off, not a promise that the service will be back.
        self.fault = fault if far_off else Fault(fault.kind, fault.cause)
        self.gave_up = far_off
        if not let_finish:
            self._failing = self._failing or Stopwatch()
            # Once the model has replied, the login has worked, so a refusal may pass.
            self._refusals += fault.ending == "unusable" and not self.model_replied
            # The first refusal is forgiven, so that a CLI can renew an expired token.
            if self._refusals >= 2 or self._failing.read() > self.longest_retry():
                self.gave_up = True
        self.call.on_activity(one_line(f"retrying: {fault.cause}", 120))

    def exit_fault(self, code: int, stderr: str) -> Fault | None:
        """The fault, if any, of a CLI that has exited with `code`."""
        if self.fault is None and code and not self.started:
            return startup_fault(stderr, code)
        return self.fault

    def suspects_setup(self, stderr: str) -> bool:
        """Whether a crash came before any reply, with a cause that need not be the prompt."""
        if self.model_replied or self.cost.input_tokens:
            return False
        if self.fault:
            return not is_about_prompt(self.fault)
        return mentions_setup(stderr, {*os.environ, *self.call.spec.env})

    def explains_exit(self, code: int) -> bool:
        """Whether this exit code is no sign of a failure."""
        return code == 0

    def record_denial(self, action: str, grant: str) -> None:
        if len(self.denials) < MAX_DENIALS:
            how = "this call is read-only" if self.call.read_only else grant
            self.denials[f"{action} ({how})"] = None

    def share_of_total(self, name: str, total: float) -> float:
        """This call's share of a figure that the CLI adds up over the whole conversation."""
        self.totals[name] = total
        before = self.call.resume.totals.get(name, 0) if self.call.resume else 0
        return total - before if total >= before else total
