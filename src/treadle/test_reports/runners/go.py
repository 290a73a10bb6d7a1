"""`go test` names every test in its output when GOFLAGS makes it verbose."""

import os
import re
import sys
from collections import defaultdict, deque

import msgspec

from treadle.core.cases import CaseResult, CaseStatus
from treadle.test_reports.gate_context import GateContext, Reader, Report, read_setting_file

BROKEN = r"GOFLAGS.*-test\.v"

_STATUS: dict[str, CaseStatus] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
# A test's own output may lack a final newline, so these two can start in the middle of a line.
_EVENT = re.compile(r"=== (RUN|PAUSE|CONT|NAME) +(\S*)$")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_SUMMARY = re.compile(r"(ok  |FAIL|\?   )\t(\S+)[\t ](?:[\d.]+s|\(cached\)|\[[a-z ]+\])(.*)")
_MESSAGE_LINES = 40


class _Event(msgspec.Struct, rename="pascal"):
    """This is a line of `go test -json`."""

    action: str
    package: str = ""
    output: str = ""


class Go(Reader):
    def __init__(self, run: GateContext) -> None:
        super().__init__(run)
        # The lines of `go test -json` come mixed, so each package gets a parser of its own.
        self._parsers: defaultdict[str, _Parser] = defaultdict(lambda: _Parser(self._built))
        self._built: dict[str, list[str]] = {}
        self._is_whole = True

    def additions(self) -> dict[str, str]:
        # Unlike -v, this spelling means nothing to `go build`, `go vet` and the other commands.
        saved = "" if self.run.env.get("GOFLAGS") else self._saved_flags()
        return {"GOFLAGS": f"{saved} -test.v=true".strip()}

    def _saved_flags(self) -> str:
        """Return the flags from `go env -w`, which the variable would otherwise hide."""
        env, home = self.run.env, self.run.env.get("HOME", "")
        if sys.platform == "darwin":
            settings = f"{home}/Library/Application Support"
        else:
            settings = env.get("XDG_CONFIG_HOME") or f"{home}/.config"
        text = read_setting_file(env.get("GOENV") or os.path.join(settings, "go", "env"))
        lines = [line for line in text.splitlines() if line.startswith("GOFLAGS=")]
        return lines[-1].removeprefix("GOFLAGS=") if lines else ""

    def see(self, line: str) -> None:
        if not line.startswith(('{"Time":', '{"ImportPath":', '{"Action":')):
            self._parsers[""].see(line)
            return
        try:
            event = msgspec.json.decode(line, type=_Event)
        except msgspec.DecodeError:
            return
        if event.output:
            self._parsers[event.package].see(event.output.removesuffix("\n"))

    def see_gap(self) -> None:
        self._is_whole = False

    def reports(self) -> list[Report]:
        reports = [one for key in sorted(self._parsers) for one in self._parsers[key].reports]
        if not (reports and self._is_whole and self.run.has_manifest("go.mod", "go.work")):
            return []
        return [[self._explained(case) for case in report] for report in reports]

    def _explained(self, case: CaseResult) -> CaseResult:
        """Give a package that did not compile the compiler's words, which come on stderr."""
        if case.name or not case.message.endswith(" failed]"):
            return case
        lines = self._built.get(case.id) or [one for all_ in self._built.values() for one in all_]
        return msgspec.structs.replace(case, message="\n".join([case.message, *lines]))


class _Parser:
    """This reads the verbose output of one package after another."""

    def __init__(self, compiler_output: dict[str, list[str]]) -> None:
        self.reports: list[Report] = []
        self._compiler_output = compiler_output
        self._compiling = ""
        self._start_package()

    def _start_package(self) -> None:
        self._status: dict[str, CaseStatus | None] = {}
        self._output: defaultdict[str, list[str]] = defaultdict(list)
        self._recent: deque[str] = deque(maxlen=_MESSAGE_LINES)
        self._speaker = ""
        self._running = ""
        self._inner_run_ended = False

    def see(self, line: str) -> None:
        if "=== " in line and (event := _EVENT.search(line)):
            self._see_event(event[1], event[2])
        elif "--- " in line and (result := _RESULT.search(line)):
            self._see_result(_STATUS[result[1]], result[2])
        elif "\t" in line and (summary := _SUMMARY.match(line)):
            self._see_summary(summary[1].strip(), summary[2], line)
        elif line in ("PASS", "FAIL"):
            self._inner_run_ended = bool(self._running)
        elif line.startswith("# ") and not self._speaker:
            self._compiling = line[2:].partition(" ")[0].removesuffix("_test")
        elif self._compiling and ".go:" in line and not line.startswith((" ", "\t")):
            _keep(self._compiler_output.setdefault(self._compiling, []), line)
        elif self._speaker:
            _keep(self._output[self._speaker], line.removeprefix("    "))
        else:
            self._recent.append(line)

    def _is_of_inner_run(self, test: str) -> bool:
        """While a function runs alone, any other belongs to a `go test` that it has started."""
        return self._running not in ("", test.partition("/")[0])

    def _see_event(self, event: str, test: str) -> None:
        if self._is_of_inner_run(test) or test.startswith("Benchmark"):
            return
        if event == "RUN":
            if self._status.get(test) != "failed":  # -count runs a test more than once.
                self._status[test] = None
            self._running = self._running if "/" in test else test
        elif event == "PAUSE" and test == self._running:
            self._running = ""
        self._speaker = test if test in self._status else self._speaker

    def _see_result(self, status: CaseStatus, test: str) -> None:
        if test in self._status and not self._is_of_inner_run(test):
            if self._status[test] != "failed":
                self._status[test] = status
            self._speaker = test  # A panic is printed after the result.
            if test == self._running:
                self._running, self._inner_run_ended = "", False

    def _see_summary(self, verdict: str, package: str, line: str) -> None:
        if self._running and (self._inner_run_ended or line.endswith("]")):
            self._inner_run_ended = False
            return
        report = []
        for test, ended in self._status.items():
            if ended or verdict == "FAIL":  # A test has no result if its process died.
                message = "" if ended == "passed" else "\n".join(self._output[test])
                name = test.partition("/")[0]
                report.append(
                    CaseResult(f"{package}::{test}", ended or "failed", name, "", message)
                )
        was_verbose = (
            bool(report) or line.endswith("]") or any("panic" in one for one in self._recent)
        )
        if verdict == "FAIL" and was_verbose and all(case.status != "failed" for case in report):
            lines = [line] if line.endswith("]") else [*self._recent, line]
            report.append(CaseResult(package, "failed", message="\n".join(lines)))
        if was_verbose:
            self.reports.append(sorted(report, key=lambda case: case.id))
        self._start_package()


def _keep(lines: list[str], line: str) -> None:
    """Add a line, and keep only the first and the last of very many."""
    lines.append(line[:1000])
    if len(lines) > _MESSAGE_LINES:
        del lines[_MESSAGE_LINES // 2]
