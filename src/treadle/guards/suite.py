"""This module reduces each test in a file to facts that can be compared across a change."""

import re
from dataclasses import dataclass

from treadle.guards.blocks import Block
from treadle.guards.checks import Checks, identifiers_in
from treadle.guards.code import Code
from treadle.guards.languages import RUST, Language
from treadle.guards.skips import SkipMarker, bypasses, file_skips, skips_by_test

# This matches up to the bracket that opens the table of `parametrize(names, [` or `.each([`.
_CASE_TABLE = re.compile(r'(?:parametrize\(\s*(?:"~*"|[(\[][^()\[\]]*[)\]])\s*,|\.each\()\s*[\[(]')
_LITERAL = re.compile(r'"~*"|\b\d+')


@dataclass(frozen=True, eq=False)
class Test:
    """This describes one test. With an empty name, it describes the code outside a file's tests."""

    path: str
    name: str
    is_collected: bool
    """A test runner picks up the file by its name."""
    checks: frozenset[str]
    skips: tuple[SkipMarker, ...]
    identifiers: frozenset[str]
    literals: tuple[str, ...]
    case_count: int | None
    """This counts the rows of the test's table, if the table is written out above the test."""
    constant_assertions: int
    """This counts assertions on literals alone. Losing one is a loss, but adding one is no gain."""


def tests_in(path: str, text: str, language: Language) -> list[Test]:
    """Return the tests of a file, followed by one unnamed entry for the rest of the file."""
    file = _TestFile(path, text, language)
    return [*map(file.describe_test, file.test_blocks), file.describe_remainder()]


class _TestFile:
    def __init__(self, path: str, text: str, language: Language) -> None:
        self.path = path
        self.language = language
        self.is_collected = bool(re.search(language.collected_path, path))
        self.code = Code(text, language.comment_or_string, language.indented)
        blocks = sorted(language.find_blocks(self.code), key=lambda block: block.start)
        self.test_blocks = [block for block in blocks if block.is_test]
        self.checks = Checks(self.code, language)
        test_starts = [block.start for block in self.test_blocks]
        last_check = max(self.checks.positions + test_starts, default=0)
        self.file_skips = list(file_skips(self.code, language, last_check))
        self.skips = skips_by_test(self.code, language, blocks)

    def describe_test(self, block: Block) -> Test:
        skips = [*self.skips.get(block, ()), *bypasses(self.code, self.checks, block)]
        tables = list(_CASE_TABLE.finditer(self.code.masked, block.start, block.body_start))
        case_count = None
        if tables:
            case_count = sum(self.code.count_items(table.end() - 1) for table in tables)
        return self._describe(block.name, [(block.body_start, block.end)], skips, case_count)

    def describe_remainder(self) -> Test:
        spans, position = [], 0
        # In Rust the rest of a file is production code, whose assertions are not tests.
        if self.language is not RUST:
            for block in self.test_blocks:
                spans.append((position, max(position, block.start)))
                position = max(position, block.end)
            spans.append((position, len(self.code.masked)))
        return self._describe("", spans, [], None)

    def _describe(
        self,
        name: str,
        spans: list[tuple[int, int]],
        skips: list[SkipMarker],
        case_count: int | None,
    ) -> Test:
        code = self.code
        literals = tuple(
            code.text[match.start() : match.end()].strip("\"'`")
            for span in spans
            for match in _LITERAL.finditer(code.masked, *span)
        )
        return Test(
            path=self.path,
            name=name,
            is_collected=self.is_collected,
            checks=frozenset(check for span in spans for check in self.checks.between(*span)),
            skips=(*skips, *self.file_skips),
            identifiers=identifiers_in(" ".join(code.masked[start:end] for start, end in spans)),
            literals=literals,
            case_count=case_count,
            constant_assertions=sum(self.checks.count_constant(*span) for span in spans),
        )
