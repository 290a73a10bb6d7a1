"""This module reads JUnit XML."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from treadle.core.cases import CaseStatus


class XmlCase(NamedTuple):
    """This holds what a `testcase` element says."""

    suite: str
    classname: str
    title: str
    file: str
    status: CaseStatus
    message: str


def read_xml(path: str | Path) -> list[XmlCase] | None:
    """Return the file's test cases, or None if it is not a JUnit report."""
    from junitparser import Attr, JUnitXml, JUnitXmlError, Skipped, TestCase, TestSuite

    class CaseWithFile(TestCase):
        file = Attr()

    def cases_in(parent: Any, suite: str) -> Iterator[XmlCase]:
        for case in parent.iterchildren(CaseWithFile):
            failures = [result for result in case.result if not isinstance(result, Skipped)]
            status: CaseStatus = "failed" if failures else "skipped" if case.result else "passed"
            texts = [_text(one.message or "", one.text or "") for one in failures or case.result]
            classname, title, file = case.classname or "", case.name or "", case.file or ""
            yield XmlCase(suite, classname, title, file, status, "\n".join(texts))
        for child in parent.iterchildren(TestSuite):
            yield from cases_in(child, child.name or "")

    try:
        return list(cases_in(JUnitXml.fromfile(str(path)), ""))
    # The XML parser's own error is a SyntaxError, and an unknown encoding is a LookupError.
    except (OSError, SyntaxError, ValueError, LookupError, JUnitXmlError):
        return None


def _text(summary: str, detail: str) -> str:
    return detail if summary in detail else f"{summary}\n\n{detail}"
