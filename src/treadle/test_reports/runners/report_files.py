"""This module reads the JUnit XML files that a gate writes in the project."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from treadle.core.cases import CaseResult
from treadle.test_reports.gate_context import GateContext, Reader, Report
from treadle.test_reports.junit import XmlCase, read_xml

_UP_TO_DATE = re.compile(r"> Task (?::(\S+))?:([\w-]+) UP-TO-DATE")
_GRADLE_REPORT = re.compile(r"(?:(.*)/)?build/test-results/([^/]+)/[^/]+")
# The name is a method's, which is followed by its parameters or its index, or else it is a title.
_METHOD = re.compile(r"(\w+)(?:\([\w$.,\[\] ]*\)|\{.*\})?(?:\[.*\])?")


class ReportFiles(Reader):
    """A file counts if the gate wrote it, or if Gradle says that it is up to date."""

    def __init__(self, run: GateContext) -> None:
        super().__init__(run)
        self._before = self._versions()
        self._up_to_date: set[tuple[str, str]] = set()

    def paths(self) -> Iterator[str]:
        """Yield the absolute paths of the reports that exist now."""
        raise NotImplementedError

    def _versions(self) -> dict[str, tuple[int, ...]]:
        versions: dict[str, tuple[int, ...]] = {}
        for path in self.paths():
            with suppress(OSError):
                stat = os.stat(path)
                versions[path] = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return versions

    def see(self, line: str) -> None:
        if line.startswith("> Task ") and (task := _UP_TO_DATE.match(line)):
            self._up_to_date.add((task[1] or "", task[2]))

    def reports(self) -> list[Report]:
        reports = []
        for path, version in sorted(self._versions().items()):
            if version != self._before.get(path) or self._gradle_vouches_for(path):
                cases = read_xml(path)
                if cases is not None:
                    is_gradle = bool(_GRADLE_REPORT.fullmatch(path))
                    last_tries = _without_retries(cases) if is_gradle else cases
                    reports.append([self._result(case) for case in last_tries])
        return reports

    def _gradle_vouches_for(self, path: str) -> bool:
        report = _GRADLE_REPORT.fullmatch(path)
        if not report:
            return False
        module = Path(report[1] or "/")
        if any(os.path.isfile(module / f"settings.gradle{end}") for end in ("", ".kts")):
            return ("", report[2]) in self._up_to_date
        # A project is usually named after its folder, with colons or dashes between the levels.
        folder = str(module).replace("/", "-")
        return any(
            folder.endswith("-" + project.replace(":", "-")) if project else module == self.run.cwd
            for project, task in self._up_to_date
            if task == report[2]
        )

    def _result(self, case: XmlCase) -> CaseResult:
        file = ""
        for folder in (self.run.cwd, self.run.root) if case.file else ():
            if os.path.isfile(folder / case.file):
                file = file or self.run.from_root(folder / case.file)
        method = _METHOD.fullmatch(case.title)
        case_id = "::".join(filter(None, [case.classname or file or case.suite, case.title]))
        name = method[1] if method else case.title
        return CaseResult(case_id, case.status, name, file, case.message)


def _without_retries(cases: list[XmlCase]) -> list[XmlCase]:
    """Drop the failed tries of a method that Gradle ran again.

    Other titles, such as "[1] true", may be shared by different tests, so they all stay.
    """
    last = {(case.classname, case.title): case for case in cases}
    return [
        case
        for case in cases
        if case is last[case.classname, case.title]
        or case.status != "failed"
        or not re.fullmatch(r"\w+\(\)", case.title)
    ]


class NamedReports(ReportFiles):
    """These are the files that `--test-report` names."""

    def __init__(self, run: GateContext, globs: Sequence[str]) -> None:
        self._globs = globs
        super().__init__(run)

    def paths(self) -> Iterator[str]:
        for pattern in self._globs:
            yield from map(os.path.normpath, _expand(str(self.run.cwd), pattern))


def _expand(folder: str, pattern: str) -> Iterator[str]:
    """Expand a glob, in which `**` enters no hidden folder, link or installed package."""
    from glob import glob

    before, stars, after = pattern.partition("**")
    if not stars:
        yield from (os.path.join(folder, path) for path in glob(pattern, root_dir=folder))
        return
    rest = after.removeprefix("/") if after.startswith("/") else f"*{after}"
    for top in _expand(folder, os.path.dirname(before) or "."):
        for parent, children, _ in os.walk(top):
            children[:] = [one for one in children if one[0] != "." and one != "node_modules"]
            yield from _expand(parent, rest)


def repeats(known: list[Report]) -> Callable[[Report], bool]:
    """Return a test of whether a file mostly holds results that its runner has already given.

    The two spell an id differently, so only the words at its end are compared.
    """
    endings: set[tuple[str, ...]] = set()

    def is_repeat(report: Report) -> bool:
        if not endings:
            for words in (_words(case.id) for one in known for case in one):
                endings.update(words[start:] for start in range(len(words)))
        titles = [_words(case.id.partition("::")[2] or case.id) for case in report]
        return 2 * sum(title in endings for title in titles) > len(titles)

    return is_repeat


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text))
