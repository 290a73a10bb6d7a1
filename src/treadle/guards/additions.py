"""This module tells whether an edit of a test file only adds code that no existing test notices."""

import re
from collections.abc import Iterator

from treadle.guards.languages import GO, JAVASCRIPT, PYTHON, RUST, Language
from treadle.guards.names import Import, declared_names, imports_in, is_declaration
from treadle.guards.suite import Suite
from treadle.guards.syntax import Statement, code_of

# These match a statement that changes other code, or that ends the process.
_PATCH = (
    r"^(?!(?:module\.)?exports\b)[\w$]+(?:\(\"\"\))?(?:\.[\w$]+|\[[^\]]*\])+ ?=(?!=)|^del(?:ete)? "
    r"|\b(?:setattr|delattr|exec|eval|patch(?:\.\w+)?|MonkeyPatch|_?exit|stub|spyOn|globals|vars"
    r"|mock\.(?:method|module)|Object\.(?:assign|defineProperty))\(|\bsys\.modules\b"
)
# This patch is started without a name, so nothing can stop it.
_LASTING_PATCH = r"\bpatch(?:\.\w+)?\(.*\)\.start\(\)"
# This matches `shop.total = 1` and `setattr(shop, ...)`, with `shop` in its group.
_MEMBER_ASSIGNMENT = (
    r"(?!\w+\.env)"
    r"(?:(?:setattr|Object\.assign)\(|(?=\w+(?:\(\"\"\))?(?:\.\w+|\[[^\]]*\])+ ?=(?!=)))(\w+)"
)
# These statements only prepare the file itself to be loaded or run.
_PREAMBLE = r'if __name__ ==|sys\.path\.(?:insert|append)\(|package |require(?:_relative)? |""$'


def affects_old_tests(old: Suite | None, new: Suite, language: Language) -> bool:
    """Tell whether an existing test could give another result. `old` is None for a new file."""
    comparison = _Comparison(old, new, language)
    if old is None:
        return any(map(comparison.reaches_other_files, new.statements))
    return comparison.differs(old.statements, new.statements)


class _Comparison:
    def __init__(self, old: Suite | None, new: Suite, language: Language) -> None:
        self.new, self.language = new, language
        statements = [part for outer in (old.statements if old else []) for part in outer.walk()]
        self.old_names = {name for statement in statements for name in _free_names(statement)}
        self.old_members = {t.text for s in statements for t in s.own_tokens if t.kind == "name"}
        imports = _imports([part for outer in new.statements for part in outer.walk()])
        self.modules = {"require", *(item.name for item in imports)}

    def differs(self, old: list[Statement], new: list[Statement]) -> bool:
        """Compare the statements of a file or group. The old ones must remain, in their order."""
        old_imports, new_imports = _imports(old), _imports(new)
        if old_imports - new_imports or any(map(self._is_risky, new_imports - old_imports)):
            return True
        remaining = [statement for statement in reversed(old) if not imports_in(statement)]
        for statement in new:
            if imports_in(statement):
                continue
            if remaining and statement.code == remaining[-1].code:
                remaining.pop()
            elif remaining and self._is_same_group(remaining[-1], statement):
                if self.differs(remaining.pop().children, statement.children):
                    return True
            elif self._reaches_neighbours(statement):
                return True
        return bool(remaining)

    def _is_risky(self, added: Import) -> bool:
        """Tell whether a new import rebinds a name, or is there for its side effects."""
        if added.name.startswith('"'):
            return self.language is not GO or added.item.startswith(("_", "."))
        return added.name == "*" or added.name in self.old_names

    def _is_same_group(self, old: Statement, new: Statement) -> bool:
        definition = self.new.definitions.get(new)
        is_group = definition is not None and definition.kind == "group"
        return is_group and code_of(old.own_tokens) == code_of(new.own_tokens)

    def _reaches_neighbours(self, added: Statement) -> bool:
        """Tell whether a statement can affect the old tests of the file or group that gains it."""
        in_class = "class" in added.ancestors[0].node.type
        used = self.old_members if in_class else self.old_names
        if used.intersection(declared_names(added)) or self.reaches_other_files(added):
            return True
        if re.search(self.language.hook, added.outline):
            return True
        is_assertion = re.match(self.language.assertion, added.outline)
        return not (is_assertion or self._only_defines(added))

    def reaches_other_files(self, added: Statement) -> bool:
        for statement in added.walk():
            if re.search(f"{self.language.global_hook}|{_LASTING_PATCH}", statement.outline):
                return True
            # Nothing undoes a plain assignment to a member of a module when the test ends.
            target = re.match(_MEMBER_ASSIGNMENT, statement.outline)
            if target and target[1] in self.modules:
                return True
        if any(re.search(_PATCH, statement.outline) for statement in self._run_on_load(added)):
            return True
        # Python's runners import all test files into one process before they run any test.
        return self.language is PYTHON and not self._only_defines(added)

    def _only_defines(self, statement: Statement) -> bool:
        # In Rust, nothing runs outside a function.
        if self.language is RUST or is_declaration(statement) or imports_in(statement):
            return True
        if statement in self.new.definitions or re.match(_PREAMBLE, statement.outline):
            return True
        # A loop or a condition may define tests, or import what is available.
        is_compound = re.match(r"(?:if|for|try)\b|.*\.(?:forEach|each)\b", statement.outline)
        children = [child for child in statement.children if child.outline != "pass"]
        return bool(is_compound and children) and all(map(self._only_defines, children))

    def _run_on_load(self, statement: Statement) -> Iterator[Statement]:
        """Yield the statements that run when the file is loaded, and not only within a test."""
        definition = self.new.definitions.get(statement)
        if definition and definition.kind != "group" and "class" not in statement.node.type:
            return
        if re.match(_PREAMBLE, statement.outline):
            return
        if not definition:
            yield statement
        is_function = self.language is JAVASCRIPT and (
            is_declaration(statement) or re.search(self.language.hook, statement.outline)
        )
        for child in [] if is_function else statement.children:
            yield from self._run_on_load(child)


def _imports(statements: list[Statement]) -> set[Import]:
    return {item for statement in statements for item in imports_in(statement)}


def _free_names(statement: Statement) -> Iterator[str]:
    """Yield the names that a statement uses or binds, other than those of members."""
    if imports := imports_in(statement):
        yield from (item.name for item in imports)
        return
    names_fixtures = re.search(r"usefixtures|getfixturevalue", statement.outline)
    previous = ""
    for token in statement.own_tokens:
        if (token.kind == "name" and previous != ".") or (
            token.kind == "string" and names_fixtures
        ):
            yield token.text
        previous = token.text
