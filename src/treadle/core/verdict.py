"""This module reads a verifier's verdict.

A verdict is a table with one row for each criterion of the rubric, followed by the labelled lines
"Unscorable criteria", "Result" and "FAIL summary", in English or Korean. A verdict that is
incomplete or contradicts itself is rejected, so it can never count as a pass.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from treadle.core.text import printable, unquoted_lines

TEXT_LIMIT = 8000
_LABELS = {
    "unscorable criteria": "unscorable",
    "채점 불가 기준": "unscorable",
    "result": "result",
    "결과": "result",
    "fail summary": "summary",
    "fail 사유 요약": "summary",
}
# This matches "label: text", also after a bullet and with Markdown emphasis.
_LABEL = re.compile(
    rf"^ {{0,3}}(?:[-*] )?[*_]*({'|'.join(_LABELS)})[*_]*\s*[:：](?:[*_]+(?=\s|$))?\s*(.*)$",
    re.IGNORECASE,
)
# This matches "PASS" or "FAIL", with an optional score such as "(2/3)".
_RESULT = re.compile(
    r"^\W*(?P<word>pass|fail)(?:ed)?\b[^\w|/]*"
    r"(?:(?P<passed>\d{1,4})\s*/\s*(?P<total>\d{1,4}))?(?P<rest>.*)$",
    re.IGNORECASE,
)
# A second result word shows an echo of the prompt's "PASS or FAIL".
_ANOTHER_RESULT = re.compile(r"\W*(?:or\W+)?(?:pass|fail)", re.IGNORECASE)
# This matches a row of the table: its number, the criterion, and the remaining cells.
_ROW = re.compile(r" {0,3}\|\s*[*#]*(?P<number>\d+)[.*]*\s*\|[^|]*\|(?P<cells>.*)")
_GRADES = {
    "pass": re.compile(r"^\W*(?:pass(?:ed)?|통과)\W*$", re.IGNORECASE),
    "fail": re.compile(r"^\W*(?:fail(?:ed)?|실패)\W*$", re.IGNORECASE),
    "unscorable": re.compile(
        r"^\W*(?:unscor(?:e?able|ed)|n/?a|채점 불가)\W*$|^[ –—-]+$", re.IGNORECASE
    ),
}
_NONE = re.compile(r"\W*(?:$|(?:none|no|n/?a|all|0|없음)\b)", re.IGNORECASE)


class InvalidVerdict(Exception):
    """A message is not a usable verdict. The text is a clause that follows "because"."""


@dataclass(frozen=True)
class ParsedVerdict:
    """This is a usable verdict. `total` counts only the criteria that could be scored."""

    passed: int
    total: int
    summary: str
    """This says what the work lacks. It is empty on a pass."""
    unscorable: str
    """This names the criteria that the verifier could not score."""
    text: str
    """This is the verdict as the verifier wrote it."""

    @property
    def passes(self) -> bool:
        return self.passed == self.total


class _Result(NamedTuple):
    passes: bool
    score: tuple[int, int] | None


@dataclass
class _Parts:
    """This holds what a message says, before it is checked for consistency."""

    grades: dict[str, str] = field(default_factory=dict)
    """This maps the number of each criterion to "pass", "fail" or "unscorable"."""
    labelled: dict[str, list[str]] = field(default_factory=dict)
    """This maps each label to the lines of its text."""
    results: set[_Result] = field(default_factory=set)
    verdict_lines: list[str] = field(default_factory=list)
    """These are the rows of the table and the lines that start with a label."""

    def text_of(self, label: str) -> str:
        return "\n".join(self.labelled.get(label, ())).strip()


def parse(message: str, criteria: int, shown: Sequence[str] = ()) -> ParsedVerdict:
    """Return the verdict in `message`, or raise `InvalidVerdict`.

    `criteria` is the number of criteria in the rubric. `shown` holds the untrusted texts that the
    verifier saw, in which a false verdict could have been planted.
    """
    lines = unquoted_lines(printable(message[-200_000:]), _is_verdict_line)
    parts = _read_parts(lines)
    if not parts.results:
        raise InvalidVerdict("the answer has no Result line")
    if len(parts.results) > 1:
        raise InvalidVerdict("the answer has Result lines that disagree")
    if any(all(line in text for line in parts.verdict_lines) for text in shown):
        raise InvalidVerdict(
            "the answer only repeats a verdict that appears in the work being graded"
        )

    unscorable = _unscorable_criteria(parts)
    grades = list(parts.grades.values())
    passed, failed = grades.count("pass"), grades.count("fail")
    _check_result(parts.results.pop(), passed, failed)
    _check_coverage(parts, unscorable, criteria)
    summary = parts.text_of("summary")[:4000] if failed else ""
    if failed and summary.strip(" .-").lower() in ("", "none", "n/a", "없음"):
        raise InvalidVerdict("the answer fails the work, but has no FAIL summary")
    return ParsedVerdict(passed, passed + failed, summary, unscorable, _verdict_text(lines))


def _read_parts(lines: list[str]) -> _Parts:
    parts = _Parts()
    current_text: list[str] = []
    for line in lines:
        if row := _parse_row(line):
            number, grade = row
            if parts.grades.setdefault(number, grade) != grade:
                raise InvalidVerdict(f"the answer gives criterion {number} two different grades")
        elif match := _LABEL.match(line):
            label = _LABELS[match[1].lower()]
            current_text = parts.labelled[label] = [match[2]]
            if label == "result":
                parts.results.add(_parse_result(match[2]))
        else:
            current_text.append(line)
            continue
        parts.verdict_lines.append(line.strip())
    return parts


def _unscorable_criteria(parts: _Parts) -> str:
    """Return the text that names the unscorable criteria, or else their numbers from the table."""
    text = parts.text_of("unscorable").partition("\n\n")[0][:1000]
    if not _NONE.match(text):
        return text
    unscored = [f"#{number}" for number, grade in parts.grades.items() if grade == "unscorable"]
    if unscored and "unscorable" in parts.labelled:
        raise InvalidVerdict(
            f"the answer does not score {unscored[0]}, yet names no unscorable criterion"
        )
    return ", ".join(unscored)


def _check_coverage(parts: _Parts, unscorable: str, criteria: int) -> None:
    """Raise `InvalidVerdict` unless each criterion has a row or is listed as unscorable."""
    valid_numbers = {str(number) for number in range(1, criteria + 1)}
    listed_numbers = set(re.findall(r"\d+", unscorable)) & valid_numbers
    covered = len(parts.grades.keys() | listed_numbers)
    if unscorable and not listed_numbers:  # The criteria are described in words.
        covered += len(re.split(r"[;\n]", unscorable))
    if covered < criteria:
        raise InvalidVerdict(
            f"the answer covers only {covered} of the rubric's {criteria} criteria"
        )


def _verdict_text(lines: list[str]) -> str:
    """Return the message from its "Verdict" heading on, or all of it if there is none."""
    text = "\n".join(lines)
    if heading := re.search(r"^#+ +Verdict\b", text, re.MULTILINE | re.IGNORECASE):
        text = text[heading.start() :]
    return text.strip()[-TEXT_LIMIT:]


def _check_result(result: _Result, passed: int, failed: int) -> None:
    """Raise `InvalidVerdict` unless the Result line agrees with the table."""
    total = passed + failed
    if not total:
        raise InvalidVerdict("the table scores no criterion")
    if result.passes != (failed == 0) or result.score not in (None, (passed, total)):
        raise InvalidVerdict(f"the Result contradicts the table, where {passed} of {total} pass")


def _parse_result(text: str) -> _Result:
    match = _RESULT.match(text)
    if not match or _ANOTHER_RESULT.match(match["rest"]):
        raise InvalidVerdict("the Result is neither PASS nor FAIL")
    score = (int(match["passed"]), int(match["total"])) if match["passed"] else None
    return _Result(match["word"].lower() == "pass", score)


def _parse_row(line: str) -> tuple[str, str] | None:
    """Return the number and the grade in a row of the table. An unreadable grade is a fail."""
    row = _ROW.match(line)
    if not row:
        return None
    cells = row["cells"].rstrip("| ").split("|")
    # A criterion's own words may hold a bar, so the grade is the first cell that reads as one.
    for cell in filter(str.strip, cells):
        for grade, pattern in _GRADES.items():
            if pattern.match(cell):
                return row["number"], grade
    return row["number"], "fail"


def _is_verdict_line(line: str) -> bool:
    return bool(_parse_row(line) or _LABEL.match(line))
