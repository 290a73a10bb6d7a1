"""Reading JSON lines that promise nothing: a missing or mistyped field reads as empty."""

import json

from treadle.core.text import valid


class JsonObject:
    """A JSON object. Paths are dotted, as in `event.text("part.state.error")`."""

    def __init__(self, data: object) -> None:
        self._data = data

    @classmethod
    def parse(cls, line: bytes) -> "JsonObject | None":
        # Unlike msgspec, json accepts the half of a surrogate pair that cut text can end in.
        try:
            return cls(json.loads(line.decode(errors="replace")))
        except (ValueError, RecursionError):
            return None

    def get(self, path: str) -> object:
        value = self._data
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def at(self, path: str) -> "JsonObject":
        return JsonObject(self.get(path))

    def text(self, path: str) -> str:
        value = self.get(path)
        return valid(value) if isinstance(value, str) else ""

    def number(self, path: str) -> float | None:
        value = self.get(path)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if 0 <= value < 1e15 else None

    def total(self, *paths: str) -> int:
        return sum(int(self.number(path) or 0) for path in paths)

    def each(self, path: str) -> list["JsonObject"]:
        return [JsonObject(item) for item in self._list(path) if isinstance(item, dict)]

    def members(self, path: str) -> dict[str, "JsonObject"]:
        value = self.get(path)
        items = value.items() if isinstance(value, dict) else ()
        return {valid(key): JsonObject(item) for key, item in items}

    def texts(self, path: str) -> list[str]:
        return [valid(item) for item in self._list(path) if isinstance(item, str)]

    def _list(self, path: str) -> list[object]:
        value = self.get(path)
        return value if isinstance(value, list) else []
