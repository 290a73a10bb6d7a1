"""This module reduces each test in a file to facts that can be compared across a change."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from treadle.guards import rust
from treadle.guards.checks import checks_in, identifiers_in, literals_in
from treadle.guards.definitions import Definition
from treadle.guards.languages import PYTHON, RUST, Language, parse_file
from treadle.guards.material import is_test_material
from treadle.guards.names import declared_names
from treadle.guards.skips import SkipMarker, bypasses, file_skips, skip_pattern, skips_in
from treadle.guards.syntax import Code, Statement, code_of

# This gives the position of the table among the arguments of each function that takes one.
_TABLE_ARGUMENT = {"parametrize": 1, "each": 0}
_REPETITION = {"for", "forEach", "each", "parametrize", "ParameterizedTest", "rstest", "test_case"}


@dataclass(frozen=True, eq=False)
class Test:
    """This describes one test. With an empty name, it describes the code outside a file's tests."""

    path: str
    groups: tuple[str, ...]
    name: str
    is_collected: bool
    """A test runner picks up the file by its name."""
    code: Code
    """This is the whole definition, with its name and decorators."""
    checks: frozenset[tuple[Code, int]]
    """Repeats are numbered, since the same assertion after another step checks something else."""
    skips: tuple[SkipMarker, ...]
    identifiers: frozenset[str]
    """These are the names in its body."""
    literals: tuple[str, ...]
    repeats: bool
    """It has a loop or a table of cases."""
    case_count: int | None
    """This counts the rows of the test's table, if the table is written out above the test."""
    constant_assertions: int
    """This counts assertions on literals alone. Losing one is a loss, but adding one is no gain."""


class Suite(NamedTuple):
    """This holds what one file has of tests."""

    statements: list[Statement]
    """These are the file's outermost statements, except for the product's code in Rust."""
    definitions: dict[Statement, Definition]
    tests: list[Test]
    """The last entry has no name, and stands for the rest of the file."""
    checking_helpers: dict[str, int]
    """This counts the checks of each function that has some and is not a test."""


@lru_cache(maxsize=16)
def read_suite(path: str, text: str, language: Language) -> Suite:
    return _SuiteReader(path, parse_file(path, text), language).read()


class _SuiteReader:
    def __init__(self, path: str, file: Statement, language: Language) -> None:
        self.path, self.file, self.language = path, file, language
        holds_product = language is RUST and not is_test_material(path)
        self.outermost = rust.items_for_tests(file) if holds_product else file.children
        self.statements = [inner for outer in self.outermost for inner in outer.walk()]
        self.definitions = {
            statement: definition
            for statement in file.walk()
            if (definition := language.define(statement))
        }
        self.skip_pattern = skip_pattern(file, language)
        self.skips: dict[Statement, list[SkipMarker]] = {}

    def read(self) -> Suite:
        tests = [statement for statement in self.statements if self._kind(statement) == "test"]
        if self.language is PYTHON:
            tests = [test for test in tests if not self._is_redefined(test)]
        checks = [check.statement for check in checks_in(self.statements, self.language)]
        last = max((statement.start for statement in (*tests, *checks)), default=0)
        on_file = list(file_skips(self.file, self.language, last))
        parts: dict[Statement | None, list[Statement]] = {}
        for statement in self.statements:
            owners = (s for s in (statement, *statement.ancestors) if self._kind(s) == "test")
            parts.setdefault(next(owners, None), []).append(statement)
        described = [self._describe(test, parts.get(test, []), on_file) for test in (*tests, None)]
        helpers = Counter(
            name
            for check in checks
            for outer in check.ancestors
            if self._kind(outer) in (None, "other")
            for name in declared_names(outer)
        )
        return Suite(self.outermost, self.definitions, described, helpers)

    def _kind(self, statement: Statement) -> str | None:
        definition = self.definitions.get(statement)
        return definition.kind if definition else None

    def _is_redefined(self, test: Statement) -> bool:
        """Tell whether a later definition replaces the test or its class, which then never runs."""
        return any(
            self._last_definitions[outer.parent, self.definitions[outer].name] is not outer
            for outer in (test, *test.ancestors)
            if outer in self.definitions
        )

    @cached_property
    def _last_definitions(self) -> dict[tuple[Statement | None, str], Statement]:
        return {(s.parent, definition.name): s for s, definition in self.definitions.items()}

    def _skips_of(self, definition: Statement) -> list[SkipMarker]:
        """Return the markers in a test or group, apart from those in its inner definitions."""

        def own(statement: Statement) -> Iterator[Statement]:
            yield statement
            for child in statement.children:
                if child not in self.definitions:
                    yield from own(child)

        if definition not in self.skips:
            markers = skips_in(list(own(definition)), self.language, self.skip_pattern)
            self.skips[definition] = list(markers)
        return self.skips[definition]

    def _describe(
        self, test: Statement | None, statements: list[Statement], on_file: list[SkipMarker]
    ) -> Test:
        checks = checks_in(statements, self.language)
        real_checks = [check.statement for check in checks if not check.is_constant]
        counts = Counter(check.code for check in real_checks)
        tokens = [token for statement in statements for token in statement.own_tokens]
        name, body, skips, groups = "", tokens, [], []
        if test:
            name = self.definitions[test].name or "(no title)"
            groups = [outer for outer in test.ancestors[::-1] if outer in self.definitions]
            skips = [skip for outer in (*groups, test) for skip in self._skips_of(outer)]
            skips += bypasses(test, real_checks)
            body = tokens[len(test.own_tokens) :] or tokens
            title = next((token for token in test.own_tokens if token.text == name), None)
            tokens = [token for token in tokens if token is not title]
        return Test(
            path=self.path,
            groups=tuple(self.definitions[group].name for group in groups),
            name=name,
            is_collected=bool(re.search(self.language.collected_path, self.path)),
            code=test.code if test else code_of(tokens),
            checks=frozenset((code, n) for code, count in counts.items() for n in range(count)),
            skips=(*skips, *on_file),
            identifiers=identifiers_in(body) - {name},
            literals=literals_in(tokens),
            repeats=any(t.text in _REPETITION for t in tokens if t.kind != "string"),
            case_count=_count_cases(test) if test else None,
            constant_assertions=len(checks) - len(real_checks),
        )


def _count_cases(test: Statement) -> int | None:
    sizes = []
    for token in test.own_tokens:
        position = _TABLE_ARGUMENT.get(token.text)
        function = None if position is None else token.node.parent
        arguments = function.next_named_sibling if function else None
        if arguments is None or position is None:
            continue
        values = [node for node in arguments.named_children if not node.is_extra]
        if position < len(values) and values[position].type in ("list", "tuple", "array"):
            sizes.append(sum(not row.is_extra for row in values[position].named_children))
    return sum(sizes) if sizes else None
