"""YAML read into a tree that keeps positions, within limits."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import yaml

from treadle.core.errors import TreadleError
from treadle.core.text import valid
from treadle.sources.limits import MAX_BYTES, MAX_DEPTH, MAX_TASKS, check_count, check_depth
from treadle.sources.text.document import Document
from treadle.sources.text.tree import MAX_NODES, Node, too_many_values_error

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# Values that people leave unquoted though YAML forbids it, or would read as a comment. Their
# marks are swapped for private characters while it is parsed, which moves nothing.
_LEAD = r"^( *+(?:- ++)?[\w -]++: ++| *+- ++(?=[@`#]))"
_BARE = re.compile(_LEAD + r"((?:[@`]|[^\s\"'\[{|>#&].*:(?= |\r?$)).*)", re.M)
_HASHES = re.compile(_LEAD + r"((?:\[ *)?#\d.*)", re.M)
_TITLED = re.compile(r"^( *+(?:- ++)?(?:title|name): ++)([^\s\"'].*? #\d+)", re.M)
_HIDE = {ord(mark): 0xF700 + ord(mark) for mark in "@`#:"}
_SHOW = {hidden: mark for mark, hidden in _HIDE.items()}
_NULL = ("", "~", "null", "Null", "NULL")


def load(document: Document, start: int = 0, end: int | None = None) -> list[Node]:
    """The YAML documents in this stretch of the text."""
    text = document.text[start:end].replace("\ufeff", " ")
    if "#" in text:
        text = _TITLED.sub(_hide, _HASHES.sub(_hide, text))
    try:
        return build(yaml.parse(text, LOADER), document, start)
    except yaml.YAMLError as error:
        try:
            return build(yaml.parse(_BARE.sub(_hide, text), LOADER), document, start)
        except yaml.YAMLError:
            mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or "it holds a control character"
            raise TreadleError(
                f"{document.place(start + (mark.index if mark else 0))}: invalid YAML: {problem}",
                "Fix that line; a value with special characters needs quotes.",
            ) from error


def _hide(match: re.Match[str]) -> str:
    return match[1] + match[2].translate(_HIDE)


def build(events: Iterable[Any], document: Document, offset: int) -> list[Node]:
    """Aliases share their anchor's values, and count as if they were written out."""
    roots: list[Node] = []
    anchors: dict[str, tuple[Node, int, int, int]] = {}
    # Each open collection, with its anchor, its children and the counts when it began.
    inside: list[tuple[Node, str, list[Node], int, int]] = []
    depths = [0]
    nodes = size = 0
    for event in events:
        start, end = offset + event.start_mark.index, offset + event.end_mark.index
        anchor, before, depth = getattr(event, "anchor", None), (nodes, size), 0
        if isinstance(event, yaml.ScalarEvent):
            value = "" if not event.style and event.value in _NULL else event.value
            if event.style in ("|", ">"):
                end = start + len(document.text[start:end].rstrip())
            node = Node(value if value.isascii() else valid(value.translate(_SHOW)), start, end)
            nodes, size = nodes + 1, size + len(value)
        elif isinstance(event, yaml.CollectionStartEvent):
            empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            node = Node(empty, start, end, flow=bool(event.flow_style))
            inside.append((node, anchor or "", [], nodes, size))
            depths.append(0)
            if len(inside) > MAX_DEPTH:
                check_depth(len(inside), document.place(start))
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            node, anchor, children, *counts = inside.pop()
            before, depth, nodes = (counts[0], counts[1]), depths.pop() + 1, nodes + 1
            node.end = end if node.flow or not children else children[-1].end
            node.value = children if isinstance(node.value, list) else _mapping(children)
        elif isinstance(event, yaml.AliasEvent):
            if anchor not in anchors:
                mark: Any = event.start_mark
                raise yaml.MarkedYAMLError(None, None, f"*{anchor} is undefined", mark)
            shared, more_nodes, more_size, depth = anchors[anchor]
            node, anchor = replace(shared, start=start, end=end, key_at=-1), None
            nodes, size = nodes + more_nodes, size + more_size
            check_depth(len(inside) + depth, document.name)
        else:
            continue
        if nodes > MAX_NODES or size > MAX_BYTES:
            raise too_many_values_error(document.name)
        if anchor:
            anchors[anchor] = node, nodes - before[0], size - before[1], depth
        depths[-1] = max(depths[-1], depth)
        siblings = inside[-1][2] if inside else roots
        siblings.append(node)
        if len(siblings) > MAX_TASKS:
            paired = bool(inside) and isinstance(inside[-1][0].value, dict)
            check_count(len(siblings) // (1 + paired), document.name)
    return roots


def _mapping(children: list[Node]) -> dict[str, Node]:
    members: dict[str, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if key.value == "<<":
            for merged in node.as_list:
                for name, inherited in merged.members.items():
                    members.setdefault(name, replace(inherited, key_at=-1))
        else:
            node.key_at = key.start
            members.pop(key.text, None)
            members[key.text] = node
    return members
