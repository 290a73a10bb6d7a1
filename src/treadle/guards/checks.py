"""This module finds the checks in a test file: the statements that can make a test fail.

An assertion that is always true, or that only repeats the line before it, is not a check.
"""

import re
from bisect import bisect_left

from treadle.guards.code import Code
from treadle.guards.languages import Language

# These are keywords and the names of test frameworks. They say nothing about the code under test.
_FRAMEWORK_WORD = re.compile(
    r"assert\w*|expect|refute\w*|to(?:[A-Z_]\w*)?|be\w{0,7}|eq|(?:\w*E|e)qual|[Tt]rue|[Ff]alse"
    r"|None|null|nil|undefined|not|is|in|ok|and|or|self|t|require|const|let|var|if|await|end"
    r"|is[A-Z]\w*|Errorf?|Fatalf?"
)
_IDENTIFIER = re.compile(r"\b[^\W\d]\w*")
_ALWAYS_TRUE = re.compile(
    r"\bor (?:True|1)\s*(?:,|$)"  # assert x or True
    r"|\|\|\s*(?:true\b|:)"  # [ -f x ] || true
    r"|^assert[ (!]*[Tt]rue\s*(?:or\b|\|\||,)"  # assert True or x
    r"|^expect\((?:true|1)\)"  # expect(true).toBe(true)
    r"|^expect\([^()]*(?:\([^()]*\))?\)$"  # expect(x), with no matcher
)
# This matches `assert x == x`, `assertEqual(x, x)` and `expect(x).toBe(x)`. A call may give another
# result each time, so only a plain name is certain to equal itself.
_SELF_COMPARISON = re.compile(r"\w+!?(?:\.\w+)?[ (]([\w.]+)(?: ?== ?| is |, ?|\)\.to\w+\()\1\)?")
_INTERPOLATION = re.compile(r"[$]|\bf[\"']")
_NUMBER_OR_STRING = re.compile(r'[\d"]')
_MAX_STATEMENT_LENGTH = 2000


def identifiers_in(masked: str) -> frozenset[str]:
    """Return the names in masked code, except for keywords and those of test frameworks."""
    names = set(_IDENTIFIER.findall(masked))
    return frozenset(name for name in names if not _FRAMEWORK_WORD.fullmatch(name))


class Checks:
    """This holds the checks of one file, and looks them up by position."""

    def __init__(self, code: Code, language: Language) -> None:
        self._code = code
        self.positions: list[int] = []
        self._texts: list[str] = []
        self._constant_positions: list[int] = []
        self._scan(language)

    def between(self, start: int, end: int) -> list[str]:
        """Return the canonical text of each check in a range.

        Repeats are numbered, because the same assertion after another step checks something else.
        """
        first, stop = bisect_left(self.positions, start), bisect_left(self.positions, end)
        occurrences: dict[str, int] = {}
        numbered = []
        for text in self._texts[first:stop]:
            occurrences[text] = occurrences.get(text, 0) + 1
            numbered.append(f"{text} #{occurrences[text]}")
        return numbered

    def count_constant(self, start: int, end: int) -> int:
        """Count the assertions in a range that only compare literals, such as `assert 2 > 1`."""
        positions = self._constant_positions
        return bisect_left(positions, end) - bisect_left(positions, start)

    def _scan(self, language: Language) -> None:
        code = self._code
        pattern = f"(?P<failure>{language.failure.removeprefix('(?m)')})|{language.assertion}"
        previous, resume_at = "", 0
        for match in re.finditer(pattern, code.masked, re.MULTILINE):
            start = match.start()
            if start < resume_at:
                continue
            end = code.statement_end(start)
            if end > start + _MAX_STATEMENT_LENGTH:
                # A huge statement counts as one check, or reading it would take quadratic time.
                resume_at = end
                end = start + _MAX_STATEMENT_LENGTH
            statement = " ".join(code.masked[start:end].split())
            if _ALWAYS_TRUE.search(statement) or _SELF_COMPARISON.fullmatch(statement):
                continue
            can_fail = (
                match["failure"]
                or _INTERPOLATION.search(code.text[start:end])
                or identifiers_in(statement)
                or "False" in statement
            )
            if can_fail:
                line = code.masked[max(code.line_start(start), start - _MAX_STATEMENT_LENGTH) : end]
                text = code.canonical(start, end)
                is_repeat = previous == line + text and self._directly_follows(start, line)
                if not is_repeat:
                    self.positions.append(start)
                    self._texts.append(text)
                previous = line + text
            elif _NUMBER_OR_STRING.search(statement):
                self._constant_positions.append(start)

    def _directly_follows(self, position: int, line: str) -> bool:
        """Tell whether the code before the line at `position` ends with `line`."""
        start = self._code.line_start(position)
        preceding = self._code.masked[max(0, start - _MAX_STATEMENT_LENGTH) : start]
        return preceding.rstrip("; \n").endswith(line)
