"""This module finds the names that a statement declares or imports."""

import re
from itertools import takewhile
from typing import NamedTuple

from treadle.guards.syntax import Statement

_DECLARATION = r"(?:declaration|definition|_item|^class|^module|method|^variable_assignment)$"
_ASSIGNMENT_TO_NAMES = r"\w+(?:, \w+)*(?:: [^=]+)? ?=(?!=)"
_IMPORT = r'(?:import|from|(?:pub )?use) |(?:const|let|var) [^=]*= ?require\(""\)[\w.]*$'
# This matches the part of an import that says where the names come from.
_ORIGIN = r'^from .*? import | from ".*| = .*|^(?:pub )?use [^{]*::'
_KEYWORDS = r"^(?:import|use|const|let|var)\b(?: type\b| static\b)?"


class Import(NamedTuple):
    origin: str
    item: str
    """This is one imported name, with its alias if it has one."""

    @property
    def name(self) -> str:
        return self.item.rpartition(" ")[2]


def declared_names(statement: Statement) -> list[str]:
    """Return the names of the function, class, type or variables that the statement defines."""
    if re.search(_DECLARATION, statement.node.type):
        if name := statement.field("name"):
            return [name]
    elif not re.match(_ASSIGNMENT_TO_NAMES, statement.outline):
        return []
    target = list(takewhile(lambda token: token.text != "=", statement.own_tokens))
    if all(token.text != "{" for token in target):  # A colon outside a pattern starts a type.
        target = list(takewhile(lambda token: token.text != ":", target))
    return [t.text for t in target if t.kind == "name" and t.node.type != "type_identifier"]


def is_declaration(statement: Statement) -> bool:
    return bool(re.search(_DECLARATION, statement.node.type) or declared_names(statement))


def imports_in(statement: Statement) -> set[Import]:
    """Return what the statement imports. The set is empty if it is not an import."""
    if not re.match(_IMPORT, statement.outline):
        return set()
    words = [f'"{t.text}" ,' if t.kind == "string" else t.text for t in statement.tokens]
    text = " ".join(word for word in words if word != ";")
    match = re.search(_ORIGIN, text)
    origin = match[0] if match else ""
    items = re.split(r"[,{}()]", re.sub(_KEYWORDS, "", text.replace(origin, "", 1)))
    return {Import(origin, item.strip()) for item in items if item.strip()}
