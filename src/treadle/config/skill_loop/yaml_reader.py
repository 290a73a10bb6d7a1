"""This module reads typed values from a flow's YAML file, and names the line of any mistake."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from treadle.core.errors import TreadleError
from treadle.core.plan import closest_hint
from treadle.core.text import one_line
from treadle.sources.text import yaml_text
from treadle.sources.text.document import decode
from treadle.sources.text.tree import NOTHING, Node

MAX_BYTES = 1 << 20
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y"), True),
    **dict.fromkeys(("false", "no", "off", "n", ""), False),
}


@dataclass
class _OpenCollection:
    """The parser has begun this mapping or list, and has not yet reached its end."""

    is_mapping: bool
    children: int = 0
    key_offsets: dict[str, int] = field(default_factory=dict)


class YamlReader:
    """A reader parses one file, checks the types of its values and collects warnings about it.

    A missing or null value reads as empty. In the methods, `what` is a noun phrase that names the
    value in an error, and `example` shows how to write the value.
    """

    def __init__(self, path: Path, name: str) -> None:
        """Read and parse the file at `path`, which messages refer to as `name`."""
        self.stem = path.stem
        self._document = decode(_read_bytes(path, name), name)
        self._warnings: set[tuple[int, str]] = set()
        self.top = self._parse()

    def _parse(self) -> Node:
        document = self._document
        try:
            events = self._refuse_duplicate_keys(yaml.parse(document.text, yaml_text.LOADER))
            return next(iter(yaml_text.build(events, document, 0)), NOTHING)
        except yaml.MarkedYAMLError as error:
            # The parser only notices at the end of the file that something was left open.
            # In that case, the error names the line where it was opened.
            mark = error.problem_mark
            if error.context_mark and (not mark or not document.text[mark.index :].strip()):
                mark = error.context_mark
            offset = mark.index if mark else 0
            problem = error.problem
        except yaml.YAMLError:
            control = re.search("[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", document.text)
            offset = control.start() if control else 0
            problem = "the line holds a control character"
        raise TreadleError(
            f"{document.place(offset)}: invalid YAML: {problem}",
            "Fix that line; a value with special characters needs quotes.",
        )

    def _refuse_duplicate_keys(self, events: Iterable[Any]) -> Iterator[Any]:
        """Yield the parser's events for the first document, and raise an error at a duplicate key.

        Later documents are ignored, as they are by skill-loop, the tool whose format this is.
        """
        open_collections = [_OpenCollection(is_mapping=False)]
        for event in events:
            if isinstance(event, yaml.DocumentEndEvent):
                return
            if isinstance(event, yaml.NodeEvent):
                parent = open_collections[-1]
                # The children of a mapping alternate between keys and values.
                if parent.is_mapping and parent.children % 2 == 0:
                    self._add_key(parent, event)
                parent.children += 1
            if isinstance(event, yaml.CollectionStartEvent):
                open_collections.append(_OpenCollection(isinstance(event, yaml.MappingStartEvent)))
            elif isinstance(event, yaml.CollectionEndEvent):
                open_collections.pop()
            yield event

    def _add_key(self, mapping: _OpenCollection, event: yaml.NodeEvent) -> None:
        key = getattr(event, "value", "").strip()
        offset = event.start_mark.index if event.start_mark else 0
        first_offset = mapping.key_offsets.setdefault(key, offset)
        if key and first_offset != offset:
            raise TreadleError(
                f'{self._document.place(offset)}: "{one_line(key, 80)}" is given twice',
                f"Remove this one, or the one at {self._document.place(first_offset)}.",
            )

    def error(self, node: Node, problem: str, remedy: str) -> TreadleError:
        """Return an error that starts with the file and the line of `node`."""
        return TreadleError(f"{self._document.place(_start(node))}: {problem}", remedy)

    def warn(self, node: Node, text: str) -> None:
        self._warnings.add((_start(node), one_line(text, 500)))

    def warnings(self) -> list[str]:
        """Return the warnings in the order of their lines, each with its place."""
        return [f"{self._document.place(at)}: {text}" for at, text in sorted(self._warnings)]

    def mapping(self, node: Node, what: str, example: str) -> dict[str, Node]:
        if node.value != "" and not isinstance(node.value, dict):
            raise self.error(node, f"{what} must be a mapping", f"For example: {example}")
        return node.members

    def check_keys(self, node: Node, what: str, example: str, keys: Collection[str]) -> None:
        """Require a mapping, and warn of each key that is not in `keys` and has no `x-` prefix.

        An unknown key is no error, because a skill may read it from the file itself.
        """
        for key, value in self.mapping(node, what, example).items():
            if key not in keys and not key.startswith("x-"):
                hint = closest_hint(key, keys) or f"Its keys are {', '.join(keys)}."
                self.warn(value, f'"{key}" is not a key of {what}, and is ignored. {hint}')

    def items(self, parent: Node, key: str, example: str) -> list[Node]:
        node = parent.get(key)
        if node.value != "" and not isinstance(node.value, list):
            raise self.error(node, f"{key} must be a list", f"For example: {key}: {example}")
        return node.items

    def scalar(self, node: Node, what: str) -> str:
        """Return a single value as the file spells it, including any spaces around it."""
        if not isinstance(node.value, str):
            raise self.error(node, f"{what} must be text", "Put it in quotes.")
        if "\0" in node.value:
            raise self.error(node, f"{what} holds a null character", "Remove it.")
        return node.value

    def text(self, parent: Node, key: str) -> str:
        return self.scalar(parent.get(key), key).strip()

    def number(self, parent: Node, key: str) -> int | None:
        """Return the whole number under `key`, or None if there is no value."""
        node = parent.get(key)
        if node.value == "":
            return None
        match = re.fullmatch(r"([-+]?\d[\d_]{0,12})(?:\.0*)?", node.text)
        if not match:
            raise self.error(node, f"{key} must be a whole number", "For example: 10")
        return int(match[1].replace("_", ""))

    def boolean(self, parent: Node, key: str) -> bool:
        word = self.text(parent, key).lower()
        if word not in _BOOLEANS:
            raise self.error(parent.get(key), f"{key} must be true or false", f"Write {key}: true")
        return _BOOLEANS[word]


def _start(node: Node) -> int:
    """Return the offset of the node's key if it has one, or else of its value."""
    return node.key_at if node.key_at >= 0 else node.start


def _read_bytes(path: Path, name: str) -> bytes:
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise TreadleError(f"{name}: {problem}", "Give the path of a flow's YAML file.")
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TreadleError(
            f"{name}: cannot be read: {error.strerror}", "Check that you may read it."
        ) from error
    if len(raw) > MAX_BYTES:
        raise TreadleError(
            f"{name}: is over the limit of 1 MB", "Check that it is the flow's file."
        )
    return raw
