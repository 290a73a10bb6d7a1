"""A recording prepares one run of a gate, and afterwards gathers the results of its tests."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from treadle.core.cases import CaseResult
from treadle.core.text import printable
from treadle.test_reports.gate_context import GateContext, Report
from treadle.test_reports.output import log_lines
from treadle.test_reports.runners import BROKEN_BY_VARIABLES, READERS
from treadle.test_reports.runners.report_files import NamedReports, repeats
from treadle.test_reports.variables import extended_variables

MESSAGE_LIMIT = 1500
# `system.log` writes this line in place of the middle of a very long output.
_LEFT_OUT = re.compile(r"\[treadle: \d+ bytes left out\]")
_ASSERTION = re.compile(r"(?m)^(?:E  |>  |.*(?:Error\b|[Aa]ssert|[Ee]xpected|panic))")


class Recording:
    """This is one run of one gate. Make it just before the gate starts.

    `scratch` is an empty folder outside the project, which the caller removes. `globs` name JUnit
    XML files from `cwd`, and `env` is the environment that the gate would otherwise get.
    """

    env: dict[str, str]
    """The caller adds these variables to the gate's environment."""

    def __init__(
        self, root: Path, cwd: Path, scratch: Path, globs: Sequence[str], env: Mapping[str, str]
    ) -> None:
        self._run = GateContext(root.resolve(), cwd.resolve(), scratch.absolute(), env)
        self._readers = [reader(self._run) for reader in READERS]
        self._named = NamedReports(self._run, globs)
        additions = {
            name: text for reader in self._readers for name, text in reader.additions().items()
        }
        self.env = extended_variables(self._run, additions)

    def read(self, log: Path, offset: int) -> tuple[CaseResult, ...] | None:
        """Return the results, or None if no test runner reported. Call this once.

        The gate's output is in `log`, from byte `offset`.
        """
        readers = [*self._readers, self._named]
        for line in log_lines(log, offset):
            is_gap = _LEFT_OUT.fullmatch(line)
            for reader in readers:
                if is_gap:
                    reader.see_gap()
                else:
                    reader.see(line)
        reports = [report for reader in self._readers for report in reader.reports()]
        is_repeat = repeats(reports)
        reports += [report for report in self._named.reports() if not is_repeat(report)]
        return tuple(self._tidied(reports)) if reports else None

    def broke_the_gate(self, output_tail: str) -> bool:
        """Say whether a red gate complained of `env`, so that it should run again without it."""
        return bool(re.search(BROKEN_BY_VARIABLES, printable(output_tail)))

    def _tidied(self, reports: list[Report]) -> Iterator[CaseResult]:
        """Yield the results with unique ids and short messages, neither of which names the root."""
        root = os.path.join(self._run.root, "")
        uses: Counter[str] = Counter()
        taken = set()
        for case in (case for report in reports for case in report):
            unique = plain = printable(case.id).replace(root, "").replace("\n", " ")
            while unique in taken:
                uses[plain] += 1
                unique = f"{plain} #{uses[plain] + 1}"
            taken.add(unique)
            message = printable(case.message).replace(f"file://{root}", "").replace(root, "")
            name, file = printable(case.name), printable(case.file)
            yield CaseResult(unique, case.status, name, file, _shortened(message.strip()))


def _shortened(message: str) -> str:
    """Keep a long message's start, its end, and the first assertion between the two."""
    if len(message) <= MESSAGE_LIMIT:
        return message
    edge, gap = MESSAGE_LIMIT // 4, "\n…\n"
    room = MESSAGE_LIMIT - 2 * edge - 2 * len(gap)
    assertion = _ASSERTION.search(message)
    start = min(max(edge, assertion.start() if assertion else 0), len(message) - edge - room)
    middle = (gap if start > edge else "") + message[start : start + room]
    return message[:edge] + middle + gap + message[-edge:]
