"""A flow's file as typed values, each of which can be blamed by its line."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from treadle.core.errors import TreadleError
from treadle.core.plan import nearest
from treadle.core.text import one_line
from treadle.sources.text import yaml_text
from treadle.sources.text.document import decode
from treadle.sources.text.tree import NOTHING, Node

MAX_BYTES = 1 << 20
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "y"), True) | dict.fromkeys(
    ("false", "no", "off", "n", ""), False
)


class YamlReader:
    def __init__(self, path: Path, name: str) -> None:
        self.stem = path.stem
        self._document = decode(_content(path, name), name)
        self._warnings: dict[tuple[int, str], None] = {}
        self.top = self._parse()

    def _parse(self) -> Node:
        document = self._document
        try:
            events = self._without_repeats(yaml.parse(document.text, yaml_text.LOADER))
            return next(iter(yaml_text.build(events, document, 0)), NOTHING)
        except yaml.MarkedYAMLError as error:
            # The parser only notices at the end of the file that something was left open.
            mark = error.problem_mark
            if error.context_mark and (not mark or not document.text[mark.index :].strip()):
                mark = error.context_mark
            at, problem = mark.index if mark else 0, error.problem
        except yaml.YAMLError:
            control = re.search("[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", document.text)
            at, problem = control.start() if control else 0, "it holds a control character"
        raise TreadleError(
            f"{document.place(at)}: invalid YAML: {problem}",
            "Fix that line; a value with special characters needs quotes.",
        )

    def _without_repeats(self, events: Iterable[Any]) -> Iterator[Any]:
        """Stops after the first document, which is all that skill-loop reads."""
        # For each open collection: its keys with their places, if it has keys, and its length.
        keys: list[dict[str, int] | None] = [None]
        lengths = [0]
        for event in events:
            if isinstance(event, yaml.DocumentEndEvent):
                return
            if isinstance(event, yaml.NodeEvent):
                seen, at = keys[-1], event.start_mark.index if event.start_mark else 0
                if seen is not None and lengths[-1] % 2 == 0:
                    key = getattr(event, "value", "").strip()
                    if key and seen.setdefault(key, at) != at:
                        raise TreadleError(
                            f'{self._document.place(at)}: "{one_line(key, 80)}" is given twice',
                            f"Remove this one, or the one at {self._document.place(seen[key])}.",
                        )
                lengths[-1] += 1
            if isinstance(event, yaml.CollectionStartEvent):
                keys.append({} if isinstance(event, yaml.MappingStartEvent) else None)
                lengths.append(0)
            elif isinstance(event, yaml.CollectionEndEvent):
                del keys[-1], lengths[-1]
            yield event

    def error(self, node: Node, problem: str, remedy: str) -> TreadleError:
        return TreadleError(f"{self._document.place(_start(node))}: {problem}", remedy)

    def warn(self, node: Node, text: str) -> None:
        self._warnings[_start(node), one_line(text, 500)] = None

    def warnings(self) -> list[str]:
        return [f"{self._document.place(at)}: {text}" for at, text in sorted(self._warnings)]

    def mapping(self, node: Node, what: str, example: str) -> dict[str, Node]:
        if node.value != "" and not isinstance(node.value, dict):
            raise self.error(node, f"{what} must be a mapping", f"For example: {example}")
        return node.members

    def check_keys(self, node: Node, what: str, example: str, keys: Collection[str]) -> None:
        """A mapping whose other keys are ignored, as skills may read them."""
        for key, value in self.mapping(node, what, example).items():
            if key not in keys and not key.startswith("x-"):
                hint = nearest(key, keys) or f"Its keys are {', '.join(keys)}."
                self.warn(value, f'"{key}" is not a key of {what}, and is ignored. {hint}')

    def items(self, parent: Node, key: str, example: str) -> list[Node]:
        node = parent.get(key)
        if node.value != "" and not isinstance(node.value, list):
            raise self.error(node, f"{key} must be a list", f"For example: {key}: {example}")
        return node.items

    def scalar(self, node: Node, what: str) -> str:
        """As it is spelt, with its spaces."""
        if not isinstance(node.value, str):
            raise self.error(node, f"{what} must be text", "Put it in quotes.")
        if "\0" in node.value:
            raise self.error(node, f"{what} holds a null character", "Remove it.")
        return node.value

    def text(self, parent: Node, key: str) -> str:
        return self.scalar(parent.get(key), key).strip()

    def number(self, parent: Node, key: str) -> int | None:
        if not (text := parent.get(key).value) and isinstance(text, str):
            return None
        if not (whole := re.fullmatch(r"([-+]?\d[\d_]{0,12})(?:\.0*)?", parent.get(key).text)):
            raise self.error(parent.get(key), f"{key} must be a whole number", "For example: 10")
        return int(whole[1].replace("_", ""))

    def boolean(self, parent: Node, key: str) -> bool:
        if (on := _BOOLEANS.get(self.text(parent, key).lower())) is None:
            raise self.error(parent.get(key), f"{key} must be true or false", f"Write {key}: true")
        return on


def _start(node: Node) -> int:
    return node.key_at if node.key_at >= 0 else node.start


def _content(path: Path, name: str) -> bytes:
    try:
        if not path.is_file():
            how = "is not a file" if path.exists() else "does not exist"
            raise TreadleError(f"{name}: {how}", "Write the flow there, or name its file.")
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
