"""This module puts the results of gates into words, for agents, verifiers and people."""

import re
import textwrap
from collections.abc import Sequence

from treadle.core.cases import CaseResult
from treadle.core.policy import Policy
from treadle.core.text import count, join_names, one_line, printable, tail
from treadle.evidence.gate_run import GateRun

MOST_LISTED_TESTS = 30
MOST_MESSAGES = 8
# The first pattern matches pytest's mark for the cause of a failure.
_CAUSES = (r"(?m)^E  +(.*)", r"(?im)^(.*(?:error|assert|expected|panic).*)", r"(\S.*)")


def how_it_ended(run: GateRun, policy: Policy, noun: str = "gate") -> str:
    """Return a clause such as "the gate `make test` exited 2"."""
    gate = f"the {noun} `{run.command}`"
    if run.end_reason == "timeout":
        flag = "--timeout" if policy.gate_timeout is None else "--gate-timeout"
        return f"{gate} ran past {flag} ({policy.gate_timeout or policy.timeout:g} s)"
    if run.end_reason == "idle":
        return f"{gate} was idle past --idle-timeout"
    if program := run.missing_program:
        return f"{gate} exited {run.exit_code}, because the program `{program}` was not found"
    return f"{gate} exited {run.exit_code}"


def remedy(run: GateRun) -> str:
    """Return what to do about a gate that could not give a result, or nothing if it did."""
    if run.end_reason:
        flag = "--idle-timeout" if run.end_reason == "idle" else "--gate-timeout"
        return f"Raise {flag}, or leave the slow tests to --final-gate."
    if run.missing_program:
        return "Install the program, activate its environment, or correct the gate's command."
    return ""


def named(cases: Sequence[CaseResult]) -> str:
    """Return a phrase such as "2 tests (a, b)"."""
    names = join_names([one_line(case.id) for case in cases])
    if not any(case.name for case in cases):
        return f"the tests of {names}"
    return f"{count(len(cases), 'test')} ({names})"


def main_line(message: str) -> str:
    """Return the line of a failure's message that is most likely to give the cause."""
    matches = (re.search(pattern, message) for pattern in _CAUSES)
    return next((one_line(match[1]) for match in matches if match), "")


def flaky(ids: Sequence[str]) -> str:
    return f"these tests are flaky, and passed only when a gate was run again: {join_names(ids)}."


def failures(run: GateRun, cases: Sequence[CaseResult] = ()) -> str:
    """Return what shows why a gate is red: `cases`, else all failed tests, else its output."""
    cases = cases or run.failed
    if not cases:
        return run.failure_lines
    lines = []
    for number, case in enumerate(cases[:MOST_LISTED_TESTS]):
        lines.append(f"FAILED {one_line(case.id, 300)}")
        if number < MOST_MESSAGES and case.message:
            lines.append(textwrap.indent(printable(case.message).strip(), "    "))
    if len(cases) > MOST_LISTED_TESTS:
        lines.append(f"{len(cases) - MOST_LISTED_TESTS} more tests failed.")
    return "\n".join(lines)


def transcript(run: GateRun) -> str:
    """Return a gate's command, the end of its output and its result, for a verifier."""
    result = f"exit {run.exit_code}"
    if run.cases is not None:
        statuses = [case.status for case in run.cases]
        for status in ("passed", "failed", "skipped"):
            result += f", {statuses.count(status)} {status}"
    return f"$ {run.command}\n{tail(run.output)}\n[{result}]"
