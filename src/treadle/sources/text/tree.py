"""Structured data whose every value knows where it stands, so that one can be edited alone."""

import re
from dataclasses import dataclass

from treadle.core.errors import TreadleError
from treadle.sources.text.document import Edit

MAX_NODES = 5_000_000


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    """A scalar stays text, so that the id 1.10 is not 1.1. Null is empty."""
    start: int
    end: int
    key_at: int = -1
    """Where its key begins, if it has one that is written in its own mapping."""
    flow: bool = True
    """A collection in brackets, not one laid out by indentation."""

    @property
    def text(self) -> str:
        return self.value.strip() if isinstance(self.value, str) else ""

    @property
    def items(self) -> "list[Node]":
        return self.value if isinstance(self.value, list) else []

    @property
    def members(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    @property
    def as_list(self) -> "list[Node]":
        """A list's items; anything else stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def get(self, key: str) -> "Node":
        return self.members.get(key, NOTHING)

    def as_text(self) -> str:
        """All that it holds, on one line unless a value has more."""
        if isinstance(self.value, list):
            return ", ".join(filter(None, (item.as_text() for item in self.value)))
        pairs = ((key, node.as_text()) for key, node in self.members.items())
        return self.text or ", ".join(f"{key}: {text}" for key, text in pairs if text)


NOTHING = Node("", 0, 0)


def too_many_values_error(name: str) -> TreadleError:
    return TreadleError(
        f"{name}: expands to over the limit of {MAX_NODES:,} values",
        "Split it, or remove the YAML aliases that repeat one another.",
    )


def insertion_point(key: str, record: Node, text: str) -> tuple[int, tuple[str, str]]:
    """Where a new member can go, and what goes around its value, in the style of the others."""
    own = [node for node in record.members.values() if node.key_at >= 0]
    first = own[0].key_at if own else record.start
    if record.flow:
        last = own[-1] if own else record
        before = text[max(record.start, last.key_at - 200) : last.key_at]
        gap = before[len(before.rstrip()) :].replace("\r", "")
        tight = text[last.start - 1] == ":"
        key = f'"{key}"' if text[first] == '"' else key
        gap = gap[gap.rfind("\n") :] if "\n" in gap else "" if tight else " "
        return last.end, (f",{gap}{key}:{'' if tight else ' '}", "")
    indent = " " * (first - text.rfind("\n", 0, first) - 1)
    for node in reversed(own):
        if node.text and "\n" not in text[node.key_at : node.end]:
            return _line_end(text, node.end), (f"\n{indent}{key}: ", "")
    return first, (f"{key}: ", f"\n{indent}")


def removal_edit(node: Node, parent: Node, text: str) -> Edit | None:
    """Takes a member out of its mapping, or an item out of its list, unless it is the only one."""
    siblings = parent.items or [each for each in parent.members.values() if each.key_at >= 0]
    at = next((n for n, each in enumerate(siblings) if each is node), None)
    if at is None or len(siblings) == 1:
        return None

    def begins(each: Node) -> int:
        return each.start if parent.items else each.key_at

    if at == 0:
        return Edit(begins(node), begins(siblings[1]), "")
    if parent.flow:
        return Edit(siblings[at - 1].end, node.end, "")
    line = text.rfind("\n", 0, begins(node))
    return Edit(line - (text[line - 1] == "\r"), _line_end(text, node.end), "")


def _line_end(text: str, at: int) -> int:
    end = re.compile(r"\r?\n").search(text, at)
    return end.start() if end else len(text)
