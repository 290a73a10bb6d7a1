"""This module builds nodes that record their positions from the events of PyYAML's parser.

People leave values unquoted that YAML forbids, or would read as a comment. While the text is
parsed, the special characters in such values are swapped for private-use characters. That moves
no position, and the nodes get the original characters back.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import yaml

from treadle.core.errors import TreadleError
from treadle.core.text import replace_undecodable
from treadle.sources.limits import MAX_BYTES, MAX_DEPTH, MAX_TASKS, check_count, check_depth
from treadle.sources.text.document import Document
from treadle.sources.text.tree import MAX_NODES, Node, too_many_values_error

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# In these patterns, group 1 is what precedes a value, and group 2 is the value to protect.
_KEY_OR_DASH = r"^( *+(?:- ++)?[\w -]++: ++| *+- ++(?=[@`#]))"
# The value starts with @, a backtick or a placeholder such as `{root}/`, or has a colon inside:
# `title: Fix: the login`.
_FORBIDDEN_VALUE = re.compile(
    _KEY_OR_DASH + r"((?:[@`]|\{[\w-]+\}/|[^\s\"'\[{|>#&].*:(?= |\r?$)).*)", re.M
)
# An example is `blocked_by: #12`.
_ISSUE_NUMBERS = re.compile(_KEY_OR_DASH + r"((?:\[ *)?#\d.*)", re.M)
# An example is `title: Follow up on #12`.
_TITLE_WITH_NUMBER = re.compile(r"^( *+(?:- ++)?(?:title|name): ++)([^\s\"'].*? #\d+)", re.M)
_HIDE = {ord(character): 0xF700 + ord(character) for character in "@`#:{"}
_RESTORE = {hidden: character for character, hidden in _HIDE.items()}
_NULL = ("", "~", "null", "Null", "NULL")


def load(document: Document, start: int = 0, end: int | None = None) -> list[Node]:
    """Return a node for each YAML document between `start` and `end`."""
    text = document.text[start:end].replace("\ufeff", " ")
    if "#" in text:
        text = _TITLE_WITH_NUMBER.sub(_hide, _ISSUE_NUMBERS.sub(_hide, text))
    try:
        return build(yaml.parse(text, LOADER), document, start)
    except yaml.YAMLError as error:
        try:
            return build(yaml.parse(_FORBIDDEN_VALUE.sub(_hide, text), LOADER), document, start)
        except yaml.YAMLError:
            raise _syntax_error(error, document, start) from error


def _hide(match: re.Match[str]) -> str:
    return match[1] + match[2].translate(_HIDE)


def _syntax_error(error: yaml.YAMLError, document: Document, offset: int) -> TreadleError:
    mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
    position = offset + mark.index if mark else offset
    problem = getattr(error, "problem", None) or "it holds a control character"
    return TreadleError(
        f"{document.place(position)}: invalid YAML: {problem}",
        "Fix that line; a value with special characters needs quotes.",
    )


def build(events: Iterable[Any], document: Document, offset: int) -> list[Node]:
    """Return a node for each YAML document. The parsed text begins at `offset` in `document`."""
    builder = _TreeBuilder(document)
    for event in events:
        start, end = offset + event.start_mark.index, offset + event.end_mark.index
        if isinstance(event, yaml.ScalarEvent):
            builder.add_scalar(event, start, end)
        elif isinstance(event, yaml.CollectionStartEvent):
            builder.open_collection(event, start, end)
        elif isinstance(event, yaml.CollectionEndEvent):
            builder.close_collection(end)
        elif isinstance(event, yaml.AliasEvent):
            builder.add_alias(event, start, end)
    return builder.roots


class _Anchored(NamedTuple):
    """This is a node that aliases may repeat, with what each repetition adds to the totals."""

    node: Node
    node_count: int
    size: int
    depth: int


@dataclass(slots=True)
class _OpenCollection:
    node: Node
    anchor: str | None
    node_count_before: int
    size_before: int
    children: list[Node] = field(default_factory=list)
    """The children of a mapping are its keys and values in turn."""
    deepest_child: int = 0


class _TreeBuilder:
    """The builder counts each alias as if it were written out, so the limits hold for it too."""

    def __init__(self, document: Document) -> None:
        self.roots: list[Node] = []
        self._document = document
        self._anchors: dict[str, _Anchored] = {}
        self._stack = [_OpenCollection(Node([], 0, 0), None, 0, 0, self.roots)]
        self._node_count = 0
        self._size = 0

    def add_scalar(self, event: Any, start: int, end: int) -> None:
        value = "" if not event.style and event.value in _NULL else event.value
        if event.style in ("|", ">"):
            end = start + len(self._document.text[start:end].rstrip())
        node = Node(
            value if value.isascii() else replace_undecodable(value.translate(_RESTORE)), start, end
        )
        self._node_count += 1
        self._size += len(value)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(node, 1, len(value), 0)
        self._append(node, 0)

    def open_collection(self, event: Any, start: int, end: int) -> None:
        depth = len(self._stack)
        if depth > MAX_DEPTH:
            check_depth(depth, self._document.place(start))
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        node = Node({} if is_mapping else [], start, end, flow=bool(event.flow_style))
        self._stack.append(_OpenCollection(node, event.anchor, self._node_count, self._size))

    def close_collection(self, end: int) -> None:
        collection = self._stack.pop()
        node, children = collection.node, collection.children
        node.end = end if node.flow or not children else children[-1].end
        node.value = children if isinstance(node.value, list) else _members(children)
        self._node_count += 1
        depth = collection.deepest_child + 1
        if collection.anchor:
            node_count = self._node_count - collection.node_count_before
            size = self._size - collection.size_before
            self._anchors[collection.anchor] = _Anchored(node, node_count, size, depth)
        self._append(node, depth)

    def add_alias(self, event: Any, start: int, end: int) -> None:
        if event.anchor not in self._anchors:
            problem = f"*{event.anchor} is undefined"
            raise yaml.MarkedYAMLError(None, None, problem, event.start_mark)
        anchored = self._anchors[event.anchor]
        self._node_count += anchored.node_count
        self._size += anchored.size
        check_depth(len(self._stack) - 1 + anchored.depth, self._document.name)
        self._append(replace(anchored.node, start=start, end=end, key_at=-1), anchored.depth)

    def _append(self, node: Node, depth: int) -> None:
        if self._node_count > MAX_NODES or self._size > MAX_BYTES:
            raise too_many_values_error(self._document.name)
        parent = self._stack[-1]
        parent.deepest_child = max(parent.deepest_child, depth)
        parent.children.append(node)
        if len(parent.children) > MAX_TASKS:
            nodes_per_child = 2 if isinstance(parent.node.value, dict) else 1
            check_count(len(parent.children) // nodes_per_child, self._document.name)


def _members(keys_and_values: list[Node]) -> dict[str, Node]:
    """Pair the keys of a mapping with their values, and follow the merge key `<<`."""
    members: dict[str, Node] = {}
    for key, node in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if key.value == "<<":
            for merged in node.as_list:
                for name, inherited in merged.members.items():
                    members.setdefault(name, replace(inherited, key_at=-1))
        else:
            node.key_at = key.start
            # A repeated key moves to the end, so that members stay in the order of the text.
            members.pop(key.text, None)
            members[key.text] = node
    return members
