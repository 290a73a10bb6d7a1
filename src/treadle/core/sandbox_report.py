"""This module says whether a run's processes were confined, and what they were refused."""

from collections.abc import Sequence

from treadle.core.policy import Policy
from treadle.core.records import Refusal, SandboxReport
from treadle.core.text import join_names

MOST_REFUSALS = 100
_WORDS = {
    "off": "off",
    "bubblewrap": "on",
    "command": "on, through --sandbox-command",
    "mixed": "on for only part of the work",
    "unknown": "not recorded",
}


def of_policy(policy: Policy, refused: tuple[Refusal, ...] = ()) -> SandboxReport:
    return SandboxReport(policy.sandbox_kind, policy.allow_hosts if policy.sandbox else (), refused)


def combined(reports: Sequence[SandboxReport]) -> SandboxReport:
    """Return one report for several runs, or for a run that was resumed with other options."""
    if not reports:
        return SandboxReport("unknown")
    kinds = {report.kind for report in reports}
    is_mixed = len(kinds) > 1 and not kinds <= {"bubblewrap", "command"}
    hosts = [host for report in reports for host in report.allowed_hosts]
    was_ever_open = not all(report.allowed_hosts for report in reports)
    refused = dict.fromkeys(refusal for report in reports for refusal in report.refused)
    return SandboxReport(
        "mixed" if is_mixed else reports[-1].kind,
        () if was_ever_open else tuple(dict.fromkeys(hosts)),
        tuple(refused)[:MOST_REFUSALS],
    )


def describe(report: SandboxReport) -> str:
    """Return the words that follow "sandbox", such as "off"."""
    limit = f", network limited to {join_names(report.allowed_hosts)}"
    return _WORDS[report.kind] + (limit if report.allowed_hosts else "")
