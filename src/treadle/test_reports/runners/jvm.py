"""Maven and Gradle write JUnit XML into well-known folders of each module."""

import os
from collections.abc import Iterator
from contextlib import suppress

from treadle.test_reports.gate_context import subfolders
from treadle.test_reports.runners.report_files import ReportFiles

_BUILD_FILES = (
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
)
_MAVEN_REPORTS = ("target/surefire-reports", "target/failsafe-reports")
_GRADLE_REPORTS = "build/test-results"


class MavenAndGradle(ReportFiles):
    def paths(self) -> Iterator[str]:
        for module in self._modules():
            folders = [f"{module}/{name}" for name in _MAVEN_REPORTS]
            for folder in folders + subfolders(f"{module}/{_GRADLE_REPORTS}"):
                with suppress(OSError):
                    for name in os.listdir(folder):
                        if name.startswith("TEST-") and name.endswith(".xml"):
                            yield f"{folder}/{name}"

    def _modules(self) -> Iterator[str]:
        """Yield the folders that may be modules. The build starts at most one level below."""
        start = str(self.run.cwd)
        if _has_build_file(start):
            yield from _modules_from(start)
        else:
            yield start
            for folder in filter(_has_build_file, subfolders(start)):
                yield from _modules_from(folder)


def _modules_from(folder: str, levels_left: int = 2) -> Iterator[str]:
    """Yield `folder`, and the folders that are at most two levels below a build file."""
    yield folder
    if _has_build_file(folder):
        levels_left = 2
    for child in subfolders(folder) if levels_left else ():
        if not child.endswith("/src"):
            yield from _modules_from(child, levels_left - 1)


def _has_build_file(folder: str) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in _BUILD_FILES)
