"""JSON, YAML and tables are parsed into these nodes, which record where each value stands."""

import re
from dataclasses import dataclass

from treadle.core.errors import TreadleError
from treadle.sources.text.document import Edit

MAX_NODES = 5_000_000
_LINE_END = re.compile(r"\r?\n")


@dataclass(slots=True)
class Node:
    """A node is a scalar, a list or a mapping. Asked for another kind, it gives an empty one."""

    value: "str | list[Node] | dict[str, Node]"
    """A scalar stays text, so that the id 1.10 does not become 1.1. Null is the empty string."""
    start: int
    end: int
    key_at: int = -1
    """The node's key begins here. It is -1 if there is no key, or if YAML merged the key in."""
    flow: bool = True
    """A collection in flow style is written in brackets, not laid out by indentation."""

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
        """Return the items of a list. Any other node stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def get(self, key: str) -> "Node":
        return self.members.get(key, NOTHING)

    def as_text(self) -> str:
        """Return all the values that the node holds, joined with commas."""
        if isinstance(self.value, list):
            return ", ".join(filter(None, (item.as_text() for item in self.value)))
        pairs = ((key, node.as_text()) for key, node in self.members.items())
        return self.text or ", ".join(f"{key}: {text}" for key, text in pairs if text)


NOTHING = Node("", 0, 0)
"""This node stands for a member that is missing."""


def too_many_values_error(name: str) -> TreadleError:
    return TreadleError(
        f"{name}: the file expands to over the limit of {MAX_NODES:,} values",
        "Split it, or remove the YAML aliases that repeat one another.",
    )


def insertion_point(key: str, mapping: Node, text: str) -> tuple[int, tuple[str, str]]:
    """Return where in `text` a new member of `mapping` can go, and what goes around its value.

    The new member is written in the style of the others.
    """
    members = _written_members(mapping)
    first_key_at = members[0].key_at if members else mapping.start
    if mapping.flow:
        last = members[-1] if members else mapping
        if text[first_key_at] == '"':
            key = f'"{key}"'
        after_colon = "" if text[last.start - 1] == ":" else " "
        before_last_key = text[max(mapping.start, last.key_at - 200) : last.key_at]
        spacing = before_last_key[len(before_last_key.rstrip()) :].replace("\r", "")
        after_comma = spacing[spacing.rfind("\n") :] if "\n" in spacing else after_colon
        return last.end, (f",{after_comma}{key}:{after_colon}", "")
    indent = " " * (first_key_at - text.rfind("\n", 0, first_key_at) - 1)
    # Only after a member that fits on one line is it certain where a new line may begin.
    for node in reversed(members):
        if node.text and "\n" not in text[node.key_at : node.end]:
            return _line_end(text, node.end), (f"\n{indent}{key}: ", "")
    return first_key_at, (f"{key}: ", f"\n{indent}")


def removal_edit(node: Node, parent: Node, text: str) -> Edit | None:
    """Return the edit that takes `node` out of its list or mapping, unless it is the only one."""
    siblings = parent.items or _written_members(parent)
    index = next((index for index, sibling in enumerate(siblings) if sibling is node), None)
    if index is None or len(siblings) == 1:
        return None

    def start_of(sibling: Node) -> int:
        return sibling.start if parent.items else sibling.key_at

    if index == 0:
        return Edit(start_of(node), start_of(siblings[1]), "")
    if parent.flow:
        return Edit(siblings[index - 1].end, node.end, "")
    previous_line_end = text.rfind("\n", 0, start_of(node))
    if text[previous_line_end - 1] == "\r":
        previous_line_end -= 1
    return Edit(previous_line_end, _line_end(text, node.end), "")


def _written_members(mapping: Node) -> list[Node]:
    """Return the members that are written in the mapping itself, not merged into it."""
    return [node for node in mapping.members.values() if node.key_at >= 0]


def _line_end(text: str, position: int) -> int:
    line_end = _LINE_END.search(text, position)
    return line_end.start() if line_end else len(text)
