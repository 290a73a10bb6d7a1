"""pytest reports through a plugin, or through its own JUnit XML where the plugin is out of reach.

The plugin is an entry point on PYTHONPATH, so a gate that sets PYTHONPATH merely lacks it. When the
plugin does load, it takes `--junitxml` out of the arguments again.
"""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from treadle.core.cases import CaseResult
from treadle.test_reports.gate_context import Reader, Report, read_setting_file
from treadle.test_reports.junit import XmlCase, read_xml
from treadle.test_reports.runners.hooked import HOOKS
from treadle.test_reports.variables import HOOK_VARIABLE

_PLUGIN_FOLDER = str(HOOKS / "python")
_XML_FOLDER, _XML_FILE = "pytest", "treadle-pytest.xml"
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")
_SETTING_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)

# The second alternative is for gates that audit the installed packages, and the header is no fault.
BROKEN = (
    rf"(?:unrecognized arguments|not found):.*{_XML_FILE}|(?m:^(?!.*plugins:).*treadle.pytest.hook)"
)


class Pytest(Reader):
    def additions(self) -> dict[str, str]:
        options = ["--continue-on-collection-errors"]
        if not self._user_wants_xml():
            # pytest expands the variable, so the report's path says where pytest was started.
            options.append(f"--junitxml={self.run.scratch}/{_XML_FOLDER}/${{PWD}}/{_XML_FILE}")
        additions = {"PYTEST_ADDOPTS": shlex.join(options), "PYTHONPATH": _PLUGIN_FOLDER}
        # tox hides most variables from its commands. The user's own values stay hidden.
        passed = [HOOK_VARIABLE, *(name for name in additions if not self.run.env.get(name))]
        overrides = [f"{section}.pass_env+={name}" for section in _TOX_SECTIONS for name in passed]
        return additions | {"TOX_OVERRIDE": ";".join(overrides)}

    def _user_wants_xml(self) -> bool:
        """Say whether the user asks for a report in a place that PYTEST_ADDOPTS would override."""
        texts = [self.run.env.get("PYTEST_ADDOPTS", "")]
        for folder in {self.run.cwd, self.run.root}:
            texts += (read_setting_file(os.path.join(folder, name)) for name in _SETTING_FILES)
        return any(word in text for text in texts for word in ("junitxml", "--junit-xml"))

    def reports(self) -> list[Report]:
        top = self.run.scratch / _XML_FOLDER
        reports = []
        for folder in sorted(folder for folder, _, files in os.walk(top) if _XML_FILE in files):
            pwd = folder.removeprefix(str(top))
            start = Path(pwd).resolve() if os.path.isdir(pwd) else self.run.cwd
            # A run outside the project was started by one of the project's own tests.
            if start.is_relative_to(self.run.root):
                cases = read_xml(Path(folder, _XML_FILE))
                if cases is not None:
                    reports.append(self._report(cases, start))
        return reports

    def _report(self, cases: list[XmlCase], start: Path) -> Report:
        rootdir = self._rootdir({case.classname or case.title for case in cases}, start)
        results: dict[str, CaseResult] = {}
        for case in cases:
            if not case.title:  # pytest leaves an empty element for a test that was interrupted.
                continue
            # A file that could not be collected has no class name, and its module as the title.
            module = case.classname or case.title
            path, classes = next(_files(rootdir, module.split(".")), (None, []))
            file = self.run.from_root(path) if path else ""
            title = case.title if case.classname else ""
            case_id = "::".join(filter(None, [file or module, *classes, title]))
            # A test has several elements if it was rerun, or if its teardown failed as well.
            if case_id not in results or results[case_id].status != "failed":
                name = title.partition("[")[0]
                results[case_id] = CaseResult(case_id, case.status, name, file, case.message)
        return sorted(results.values(), key=lambda case: case.file)

    def _rootdir(self, modules: set[str], start: Path) -> Path:
        """Find the folder from which pytest named the modules, since the XML does not say."""
        for folder in self.run.folders_around(start):
            if all(any(_files(folder, module.split("."))) for module in modules if module):
                return folder
        return start


def _files(folder: Path, parts: list[str]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each file that a dotted name may stand for, with the classes that follow it."""
    for count in range(1, len(parts) + 1):
        name, rest = ".".join(parts[:count]), parts[count:]
        for path in (folder / f"{name}.py", folder / name):
            if os.path.isfile(path):
                yield path, rest
        if name and rest and os.path.isdir(folder / name):
            yield from _files(folder / name, rest)
