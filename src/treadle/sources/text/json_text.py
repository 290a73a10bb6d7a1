"""JSON read into a tree that keeps positions. Comments and trailing commas are let through."""

import json
import re

from treadle.core.errors import TreadleError
from treadle.core.text import valid
from treadle.sources.limits import MAX_DEPTH, MAX_TASKS, check_count, check_depth
from treadle.sources.text.document import Document
from treadle.sources.text.tree import MAX_NODES, Node, too_many_values_error

_SPACE = r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+"
_TOKEN = re.compile(
    _SPACE + r'("(?:[^"\\\n]++|\\.)*+"|[\[\]{}:,]|-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity|)',
    re.S,
)


class BadJsonError(TreadleError):
    pass


class Parser:
    def __init__(self, document: Document) -> None:
        self._document, self._text = document, document.text
        self._at = self._start = self._end = self._nodes = 0

    def values(self, start: int = 0, end: int | None = None) -> list[Node]:
        """The values that follow one another in this stretch of the text."""
        self._at, self._end = start, len(self._text) if end is None else end
        found = []
        while (token := self._next()) or self._start < self._end:
            found.append(self._value(token, 1))
            check_count(len(found), self._document.name)
        return found

    def _next(self) -> str:
        token = _TOKEN.match(self._text, self._at, self._end)
        assert token
        self._start, self._at = token.span(1)
        return token[1]

    def _value(self, token: str, depth: int) -> Node:
        start = self._start
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise too_many_values_error(self._document.name)
        if token in ("[", "{"):
            if depth > MAX_DEPTH:
                check_depth(depth, self._document.place(start))
            inside = self._list(depth) if token == "[" else self._mapping(depth)
            return Node(inside, start, self._at)
        if token in ("", "]", "}", ":", ","):
            raise self._expected("a value")
        text = self._string(token) if token[0] == '"' else "" if token == "null" else token
        return Node(text, start, self._at)

    def _list(self, depth: int) -> list[Node]:
        items: list[Node] = []
        while (token := self._next()) != "]":
            items.append(self._value(token, depth + 1))
            if len(items) > MAX_TASKS:
                check_count(len(items), self._document.name)
            if self._closes("]"):
                break
        return items

    def _mapping(self, depth: int) -> dict[str, Node]:
        members: dict[str, Node] = {}
        while (token := self._next()) != "}":
            if token[:1] != '"':
                raise self._expected("a key in double quotes")
            key, key_at = self._string(token), self._start
            if self._next() != ":":
                raise self._expected('":"')
            members.pop(key, None)
            members[key] = node = self._value(self._next(), depth + 1)
            node.key_at = key_at
            if self._closes("}"):
                break
        return members

    def _closes(self, bracket: str) -> bool:
        if (token := self._next()) not in (",", bracket):
            raise self._expected(f'"," or "{bracket}"')
        return token == bracket

    def _string(self, token: str) -> str:
        if "\\" not in token:
            return token[1:-1]
        try:
            return valid(json.loads(token, strict=False))
        except ValueError as error:
            raise self._expected("a doubled backslash") from error

    def _expected(self, what: str) -> TreadleError:
        ended = ", but it ends there" if self._start >= self._end else ""
        return BadJsonError(
            f"{self._document.place(self._start)}: invalid JSON: expected {what}{ended}",
            "Fix that line.",
        )


def load(document: Document) -> tuple[list[Node], list[str]]:
    """One value, or one for each line of JSON Lines, with an error for each broken line."""
    try:
        return Parser(document).values(), []
    except BadJsonError:
        lines = list(re.finditer(r"\S[^\n]*", document.text))
        whole = sum(bool(re.fullmatch(r"\{.*\}\s*", line[0])) for line in lines)
        if whole * 2 < len(lines) or document.text.lstrip()[:1] != "{":
            raise
        check_count(len(lines), document.name)
        values, errors, parser = [], [], Parser(document)
        for line in lines:
            try:
                values += parser.values(*line.span())
            except BadJsonError as error:
                errors.append(f"{error.message}. {error.remedy}")
        if not values:
            raise
        return values, errors
