"""This pytest plugin writes the result of each test for Treadle.

It runs in the project's own Python, which may be as old as 3.7 and does not have Treadle.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

_VARIABLE = "TREADLE_TEST_HOOK"


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    args[:] = [arg for arg in args if not arg.endswith("/treadle-pytest.xml")]
    if _VARIABLE in os.environ:
        setting = json.loads(os.environ[_VARIABLE])
        before = {name: os.environ.get(name) for name in [_VARIABLE, *setting["added"]]}
        # A runner that one of the tests starts must behave as usual, and must not report.
        for name, text in {**setting["added"], _VARIABLE: before[_VARIABLE]}.items():
            value = os.environ.pop(name, "").replace(text, "")
            if value:
                os.environ[name] = value
        # `PYTHONPATH=src:$PYTHONPATH` would have had an empty entry, which is the current folder.
        here = os.path.dirname(__file__)
        if "" in os.environ.get("PYTHONPATH", here).split(os.pathsep):
            sys.path[:] = [os.getcwd() if entry == here else entry for entry in sys.path]
        restored = {name: value for name, value in before.items() if value is not None}
        early_config.add_cleanup(lambda: os.environ.update(restored))
        early_config.pluginmanager.register(_Recorder(setting["folder"]))


class _Recorder:
    def __init__(self, folder: str) -> None:
        self._file = os.path.join(folder, f"{time.time_ns() // 10**6}-{os.getpid()}.json")
        self._cwd = os.getcwd()
        self._results: dict[str, tuple[str, str]] = {}
        self._collectors: set[str] = set()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._collectors.add(report.nodeid)
            self._results[report.nodeid] = (report.outcome, _message(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self._results.pop(report.nodeid, None)
        elif report.when == "call" or not report.passed:
            status, _ = self._results.get(report.nodeid, ("", ""))
            if status != "failed" and report.outcome in ("passed", "failed", "skipped"):
                self._results[report.nodeid] = (report.outcome, _message(report))

    def pytest_sessionfinish(self, session: Any) -> None:
        config = session.config
        rootdir = str(getattr(config, "rootpath", None) or config.rootdir)
        cases = []
        for node_id, (status, message) in self._results.items():
            file, _, title = node_id.partition("::")
            name = "" if node_id in self._collectors else title.partition("[")[0].split("::")[-1]
            path = os.path.join(rootdir, file)
            cases.append(
                {"path": path, "title": title, "name": name, "status": status, "message": message}
            )
        with suppress(OSError), open(self._file, "w", encoding="utf-8", errors="replace") as out:
            json.dump({"cwd": self._cwd, "cases": cases}, out, ensure_ascii=False)


def _message(report: Any) -> str:
    if report.passed:
        return ""
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail)
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[-1]).replace("Skipped: ", "", 1)
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    return f"{crash}\n\n{report.longreprtext}"
