"""This module parses JSON into nodes that record their positions, which `json` cannot do.

It accepts comments and trailing commas, because people write them in files that they edit by hand.
"""

import json
import re

from treadle.core.errors import TreadleError
from treadle.core.text import replace_undecodable
from treadle.sources.limits import MAX_DEPTH, MAX_TASKS, check_count, check_depth
from treadle.sources.text.document import Document
from treadle.sources.text.tree import MAX_NODES, Node, too_many_values_error

# Comments count as white space.
_SPACE = r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+"
# The last alternative is empty, so this always matches. An empty token is an error or the end.
_TOKEN = re.compile(
    _SPACE + r'("(?:[^"\\\n]++|\\.)*+"|[\[\]{}:,]|-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity|)',
    re.S,
)


class BadJsonError(TreadleError):
    """The text is not JSON, as opposed to JSON that is over a limit."""


def load(document: Document) -> tuple[list[Node], list[str]]:
    """Return the top-level values, and an error for each broken line if the text is JSON Lines."""
    try:
        return _Parser(document).parse(), []
    except BadJsonError:
        lines = list(re.finditer(r"\S[^\n]*", document.text))
        object_count = sum(1 for line in lines if re.fullmatch(r"\{.*\}\s*", line[0]))
        is_json_lines = object_count * 2 >= len(lines) and document.text.lstrip().startswith("{")
        if not is_json_lines:
            raise
        values, errors = _load_each_line(document, lines)
        if not values:
            raise
        return values, errors


def _load_each_line(document: Document, lines: list[re.Match[str]]) -> tuple[list[Node], list[str]]:
    check_count(len(lines), document.name)
    parser = _Parser(document)
    values, errors = [], []
    for line in lines:
        try:
            values += parser.parse(*line.span())
        except BadJsonError as error:
            errors.append(f"{error.message}. {error.remedy}")
    return values, errors


class _Parser:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.text
        self._token_start = 0
        self._token_end = 0
        self._end = 0
        self._node_count = 0

    def parse(self, start: int = 0, end: int | None = None) -> list[Node]:
        """Return the values that follow one another between `start` and `end`."""
        self._token_end = start
        self._end = len(self._text) if end is None else end
        values: list[Node] = []
        while True:
            token = self._next_token()
            if self._is_at_end():
                return values
            values.append(self._parse_value(token, 1))
            check_count(len(values), self._document.name)

    def _next_token(self) -> str:
        token = _TOKEN.match(self._text, self._token_end, self._end)
        assert token
        self._token_start, self._token_end = token.span(1)
        return token[1]

    def _is_at_end(self) -> bool:
        return self._token_start >= self._end

    def _parse_value(self, token: str, depth: int) -> Node:
        start = self._token_start
        self._node_count += 1
        if self._node_count > MAX_NODES:
            raise too_many_values_error(self._document.name)
        if token in ("[", "{"):
            if depth > MAX_DEPTH:
                check_depth(depth, self._document.place(start))
            collection = self._parse_list(depth) if token == "[" else self._parse_mapping(depth)
            return Node(collection, start, self._token_end)
        if token in ("", "]", "}", ":", ","):
            raise self._expected("a value")
        if token[0] == '"':
            return Node(self._unquote(token), start, self._token_end)
        return Node("" if token == "null" else token, start, self._token_end)

    def _parse_list(self, depth: int) -> list[Node]:
        items: list[Node] = []
        while (token := self._next_token()) != "]":
            items.append(self._parse_value(token, depth + 1))
            if len(items) > MAX_TASKS:
                check_count(len(items), self._document.name)
            if self._read_comma_or("]") == "]":
                break
        return items

    def _parse_mapping(self, depth: int) -> dict[str, Node]:
        members: dict[str, Node] = {}
        while (token := self._next_token()) != "}":
            if token[:1] != '"':
                raise self._expected("a key in double quotes")
            key, key_at = self._unquote(token), self._token_start
            if self._next_token() != ":":
                raise self._expected('":"')
            node = self._parse_value(self._next_token(), depth + 1)
            node.key_at = key_at
            # A repeated key moves to the end, so that members stay in the order of the text.
            members.pop(key, None)
            members[key] = node
            if self._read_comma_or("}") == "}":
                break
        return members

    def _read_comma_or(self, bracket: str) -> str:
        token = self._next_token()
        if token not in (",", bracket):
            raise self._expected(f'"," or "{bracket}"')
        return token

    def _unquote(self, token: str) -> str:
        if "\\" not in token:
            return token[1:-1]
        try:
            return replace_undecodable(json.loads(token, strict=False))
        except ValueError as error:
            raise self._expected("a doubled backslash") from error

    def _expected(self, expectation: str) -> BadJsonError:
        message = f"{self._document.place(self._token_start)}: invalid JSON: expected {expectation}"
        if self._is_at_end():
            message += ", but it ends there"
        return BadJsonError(message, "Fix that line.")
