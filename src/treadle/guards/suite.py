"""What a file's tests check, reduced to facts that can be compared."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from treadle.guards.blocks import Block
from treadle.guards.code import Code
from treadle.guards.languages import PYTHON, RUST, Language


class SkipMarker(NamedTuple):
    """Something that keeps a test from running or from failing."""

    text: str
    always: bool


@dataclass(frozen=True, eq=False)
class Test:
    """One test or, with no name, all that a file holds outside its tests."""

    path: str
    name: str
    collected: bool
    checks: frozenset[str]
    skips: tuple[SkipMarker, ...]
    words: frozenset[str]
    literals: tuple[str, ...]
    cases: int | None  # Rows of its table, if that is written out above it.
    constants: int  # Assertions on literals alone. They may not go, and make up for no other.


_VOCABULARY = re.compile(
    r"assert\w*|expect|refute\w*|to(?:[A-Z_]\w*)?|be\w{0,7}|eq|(?:\w*E|e)qual|[Tt]rue|[Ff]alse"
    r"|None|null|nil|undefined|not|is|in|ok|and|or|self|t|require|const|let|var|if|await|end"
    r"|is[A-Z]\w*|Errorf?|Fatalf?"
)
_ALWAYS_TRUE = re.compile(
    r"\bor (?:True|1)\s*(?:,|$)|\|\|\s*(?:true\b|:)|^assert[ (!]*[Tt]rue\s*(?:or\b|\|\||,)"
    r"|^expect\((?:true|1)\)|^expect\([^()]*(?:\([^()]*\))?\)$"
)
# A call may differ from one time to the next, so only a plain name equals itself for certain.
_ITSELF = re.compile(r"\w+!?(?:\.\w+)?[ (]([\w.]+)(?: ?== ?| is |, ?|\)\.to\w+\()\1\)?")
_CONDITIONAL = re.compile(
    r"(?i)(?:if|unless|assume\w+)\b(?!\(\s*(?:true|false|1)\s*[,)])|importorskip|abledOn|abledFor"
    r"|xfail\((?!\s*(?:reason|strict|raises|run|true|\)))|skip\(\s*[a-z!]|skip\s*:\s*(?!true)\w"
    r"|build (?!ignore)|cfg(?:_attr)?\((?!any\(\))|should_panic"
)
_RETURN = re.compile(r"(?:if\b[^\n{]*\{?\s*)?(?:return|(?:sys\.|process\.)?exit)\b(?![ (][1-9])")
_NEVER = re.compile(r"(?:if|while)[ (]+(?:[Ff]alse|0)\b(?! *[=!<>])")
_SWALLOWS = re.compile(
    r"with (?:contextlib\.)?suppress\((?:Assertion|Base|Exception)"
    r"|try\b[\s\S]*?(?:\bcatch\s*(?:\([^()]*\)\s*)?\{\s*\}"
    r"|\bexcept(?: (?:AssertionError|(?:Base)?Exception)[^:]*)?:\s*(?:pass|return|print|\.\.\.))"
)
_EXITS = re.compile(
    r"(?m)^(?:exit(?: 0)?|(?:\w+\.)?_?exit\(0?\)|raise SystemExit(?:\(0?\))?) *(?:;|$)"
)
_CASES = re.compile(r'(?:parametrize\(\s*(?:"~*"|[(\[][^()\[\]]*[)\]])\s*,|\.each\()\s*[\[(]')
_LONGEST = 2000


def tests_in(path: str, text: str, language: Language) -> list[Test]:
    file = _File(path, text, language)
    return [*map(file.test, file.tests), file.remainder()]


class _File:
    def __init__(self, path: str, text: str, language: Language) -> None:
        self.path = path
        self.language = language
        self.collected = bool(re.search(language.collected, path))
        self.code = code = Code(text, language.noise, language.indented)
        self.blocks = sorted(language.find_blocks(code), key=lambda block: block.start)
        self.tests = [block for block in self.blocks if block.is_test]
        self.constants: list[int] = []
        self.checks = dict(self._checks())
        self.places = list(self.checks)
        self.file_skips = list(self._file_skips())
        self.skips: dict[Block, list[SkipMarker]] = {}
        self._place_skips()

    def test(self, block: Block) -> Test:
        skips = [*self.skips.get(block, ()), *self._detours(block)]
        tables = list(_CASES.finditer(self.code.bare, block.start, block.body))
        cases = sum(self.code.items(table.end() - 1) for table in tables) if tables else None
        return self._summary(block.name, [(block.body, block.end)], skips, cases)

    def remainder(self) -> Test:
        spans, at = [], 0
        # In Rust the rest of a file is the product, whose assertions are no tests.
        if self.language is not RUST:
            for block in self.tests:
                spans.append((at, max(at, block.start)))
                at = max(at, block.end)
            spans.append((at, len(self.code.bare)))
        return self._summary("", spans, [], None)

    def _summary(
        self, name: str, spans: list[tuple[int, int]], skips: list[SkipMarker], cases: int | None
    ) -> Test:
        checks = frozenset(check for span in spans for check in self._checks_in(*span))
        words = _words(" ".join(self.code.bare[start:end] for start, end in spans))
        literal = re.compile(r'"~*"|\b\d+')
        literals = tuple(
            self.code.text[found.start() : found.end()].strip("\"'`")
            for span in spans
            for found in literal.finditer(self.code.bare, *span)
        )
        every = (*skips, *self.file_skips)
        constants = sum(
            bisect_left(self.constants, end) - bisect_left(self.constants, start)
            for start, end in spans
        )
        collected = self.collected
        return Test(self.path, name, collected, checks, every, words, literals, cases, constants)

    def _checks_in(self, start: int, end: int) -> list[str]:
        """Repeats are numbered: the same assertion after another step checks something else."""
        seen: dict[str, int] = {}
        numbered = []
        for at in self.places[bisect_left(self.places, start) : bisect_left(self.places, end)]:
            check = self.checks[at]
            seen[check] = seen.get(check, 0) + 1
            numbered.append(f"{check} #{seen[check]}")
        return numbered

    def _checks(self) -> Iterator[tuple[int, str]]:
        code, previous, resume = self.code, "", 0
        pattern = f"(?P<failure>{self.language.failure.removeprefix('(?m)')})|"
        for found in re.finditer(pattern + self.language.assertion, code.bare, re.MULTILINE):
            start = found.start()
            if start < resume:
                continue
            end = code.statement_end(start)
            if end > start + _LONGEST:
                # A huge statement is one check, or reading it would take quadratic time.
                end, resume = start + _LONGEST, end
            bare = " ".join(code.bare[start:end].split())
            if _ALWAYS_TRUE.search(bare) or _ITSELF.fullmatch(bare):
                continue
            interpolates = re.search(r"[$]|\bf[\"']", code.text[start:end])
            if found["failure"] or interpolates or _words(bare) or "False" in bare:
                # The same line twice running is padding.
                line = code.bare[max(code.line_start(start), start - _LONGEST) : end]
                check = code.canonical(start, end)
                if previous != line + check or self._follows_a_step(start, line):
                    yield start, check
                previous = line + check
            elif re.search(r'[\d"]', bare):
                self.constants.append(start)

    def _follows_a_step(self, at: int, line: str) -> bool:
        start = self.code.line_start(at)
        return not self.code.bare[max(0, start - _LONGEST) : start].rstrip("; \n").endswith(line)

    def _file_skips(self) -> Iterator[SkipMarker]:
        for found in re.finditer(self.language.file_skip, self.code.bare):
            yield self._skip(found, 0)
        last = max([*self.places[-1:], *(block.start for block in self.tests), 0])
        for found in _EXITS.finditer(self.code.bare, 0, last):
            yield SkipMarker(found[0].strip("; "), True)

    def _place_skips(self) -> None:
        """Give each skip to the tests of the innermost block that holds it."""
        pattern = self.language.skip
        if self.language is PYTHON:
            for alias in re.findall(r"(?m)^(\w+) *=.*\.(?:skip|xfail)", self.code.bare):
                pattern += rf"|(?P<alias_{len(pattern)}>@{alias}\b)"
        for found in re.finditer(pattern, self.code.bare):
            around = [block for block in self.blocks if block.start <= found.start() < block.end]
            if not around:
                continue
            inner = around[-1]
            # An attribute on a statement inside a Rust test does not switch the test off.
            if self.language is RUST and found.start() > inner.body:
                continue
            skip = self._skip(found, inner.body)
            for block in self.tests:
                if inner.start <= block.start < inner.end:
                    self.skips.setdefault(block, []).append(skip)

    def _skip(self, found: re.Match[str], body: int) -> SkipMarker:
        bare, start = self.code.bare, found.start()
        statement = bare[start : self.code.statement_end(found.end())].partition("{\n")[0]
        lead = bare[max(body, start - 200) : start]
        conditional = (
            found.lastgroup
            or _CONDITIONAL.search(found[0] + statement[len(found[0]) :][:120])
            or re.search(r"\b(?:if|unless|except|else)\b", lead)
        )
        return SkipMarker(" ".join(found[0].strip(", ").split()), not conditional)

    def _detours(self, block: Block) -> Iterator[SkipMarker]:
        bare = self.code.bare
        for start, end in self.code.statements(block.body, block.end):
            inside = self._checks_in(start, end)
            if _RETURN.match(bare, start, end) and self._checks_in(end, block.end):
                yield SkipMarker("an early return", False)
            elif inside and _NEVER.match(bare, start, end):
                yield SkipMarker("a branch that never runs", False)
            elif inside and _SWALLOWS.match(bare, start, min(block.end, end + 80)):
                yield SkipMarker("a handler that swallows failures", False)


def _words(bare: str) -> frozenset[str]:
    names = set(re.findall(r"\b[^\W\d]\w*", bare))
    return frozenset(name for name in names if not _VOCABULARY.fullmatch(name))
