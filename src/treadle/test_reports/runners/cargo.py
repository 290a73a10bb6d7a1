"""`cargo test` names every test in its output, unless it is given --quiet.

An id leaves out the test binary. Cargo names that on stderr while the tests write to stdout, so the
log does not keep the two in order.
"""

import re
from dataclasses import dataclass, field

from treadle.core.cases import CaseResult, CaseStatus
from treadle.test_reports.gate_context import GateContext, Reader, Report

_START = re.compile(r"running (\d+) tests?")
_TEST = re.compile(r"test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. ?(.*)")
_OUTPUT = re.compile(r"---- (.+) stdout ----")
_END = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured")
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_MESSAGE_LINES = 40


@dataclass
class _Binary:
    """This holds what one test binary has printed."""

    count: int
    verdicts: dict[str, str] = field(default_factory=dict)
    output: dict[str, list[str]] = field(default_factory=dict)
    speaker: str = ""
    lists_failures: bool = False
    has_ended: bool = False

    def see(self, line: str) -> None:
        if line == "failures:":
            self.speaker, self.lists_failures = "", True
        elif line == "successes:":
            self.speaker = ""
        elif (header := _OUTPUT.fullmatch(line)) and header[1] in self.verdicts:
            self.speaker, self.lists_failures = header[1], False
        elif self.lists_failures and line.startswith("    ") and line[4:] in self.verdicts:
            # With --nocapture, a test's own output comes between its name and its verdict.
            self.verdicts[line[4:]] = "FAILED"
        elif self.speaker:
            lines = self.output.setdefault(self.speaker, [])
            lines.append(line[:1000])
            if len(lines) > _MESSAGE_LINES:
                del lines[_MESSAGE_LINES // 2]
        elif test := _TEST.match(line):
            self.verdicts[test[1]] = test[2]

    def report(self) -> Report:
        report = []
        for test in sorted(self.verdicts, key=_order):
            verdict = self.verdicts[test]
            status: CaseStatus = "passed"
            message = ""
            if verdict.startswith("FAILED"):
                status, message = "failed", "\n".join(self.output.get(test, ()))
            elif verdict.startswith("ignored"):
                status, message = "skipped", verdict.partition(", ")[2]
            elif verdict != "ok" and not self.has_ended:
                continue
            if doc := _DOC_TEST.fullmatch(test):
                test, name = f"{doc[1]} - {doc[2] or '(crate)'}", doc[2] or "(crate)"
            else:
                name = test
            report.append(CaseResult(test, status, name.rpartition("::")[2], "", message))
        return report


def _order(test: str) -> tuple[str, int]:
    """Sort the examples of one item by their lines, so that each keeps its suffix."""
    doc = _DOC_TEST.fullmatch(test)
    return (f"{doc[1]} - {doc[2]}", int(doc[3])) if doc else (test, 0)


class Cargo(Reader):
    def __init__(self, run: GateContext) -> None:
        super().__init__(run)
        self._binaries: list[_Binary] = []
        self._open: list[_Binary] = []
        self._is_whole = True

    def see(self, line: str) -> None:
        if line.startswith("running ") and (start := _START.fullmatch(line)):
            self._binaries.append(_Binary(int(start[1])))
            self._open.append(self._binaries[-1])
        elif self._open and (end := _END.match(line)):
            self._end(sum(map(int, end.groups())))
        elif self._open:
            self._open[-1].see(line)

    def _end(self, count: int) -> None:
        """End the latest binary of this size. Those that began since were run by its tests."""
        binary = next((one for one in reversed(self._open) if one.count == count), None)
        if binary:
            binary.has_ended = True
            while self._binaries[-1] is not binary:
                self._binaries.pop()
            while self._open.pop() is not binary:
                pass

    def see_gap(self) -> None:
        self._is_whole = False

    def reports(self) -> list[Report]:
        binaries = [one for one in self._binaries if one.has_ended or one.verdicts]
        # With --quiet there is a dot for each test, and a list with holes would mislead.
        names_all = all(len(one.verdicts) >= one.count for one in binaries if one.has_ended)
        if binaries and names_all and self._is_whole and self.run.has_manifest("Cargo.toml"):
            return [binary.report() for binary in binaries]
        return []
