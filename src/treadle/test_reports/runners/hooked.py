"""This module reads the files that the hooks write from inside pytest and the node runners."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.core.cases import CaseResult, CaseStatus
from treadle.test_reports.gate_context import Reader, Report

HOOKS = Path(__file__).parents[1] / "hooks"


class _Case(msgspec.Struct):
    path: str
    """This is the absolute path of the test's file."""
    title: str
    """This follows the file in the id. It is empty if the result stands for the whole file."""
    name: str
    status: CaseStatus
    message: str


class _Written(msgspec.Struct):
    cwd: str
    cases: list[_Case]


class HookReports(Reader):
    """Each run of a test runner leaves one JSON file, whose name starts with the time."""

    def reports(self) -> list[Report]:
        reports = []
        for name in sorted(os.listdir(self.run.scratch)):
            if name.endswith(".json"):
                with suppress(OSError, msgspec.DecodeError):
                    data = (self.run.scratch / name).read_bytes()
                    reports.append(self._report(msgspec.json.decode(data, type=_Written)))
        return reports

    def _report(self, written: _Written) -> Report:
        report = []
        for case in written.cases:
            file = self.run.from_root(case.path)
            place = file or os.path.relpath(case.path, written.cwd)
            case_id = f"{place}::{case.title}" if case.title else place
            report.append(CaseResult(case_id, case.status, case.name, file, case.message))
        # Files that run in parallel end in any order.
        return sorted(report, key=lambda case: case.file)
