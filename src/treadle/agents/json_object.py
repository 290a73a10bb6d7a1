"""This module reads JSON whose shape cannot be relied on, such as an agent's events.

The CLIs change their formats between releases, so a field that is missing or has the wrong type
reads as empty and raises no error.
"""

import json

from treadle.core.text import replace_undecodable


class JsonObject:
    """This class looks up fields by dotted paths, as in `event.text("part.state.error")`."""

    def __init__(self, data: object) -> None:
        self._data = data

    @classmethod
    def parse(cls, line: bytes) -> "JsonObject | None":
        """Parse one line, or return None if it is not JSON."""
        # Truncated text can end in half of a surrogate pair, which msgspec would refuse.
        try:
            return cls(json.loads(line.decode(errors="replace")))
        except (ValueError, RecursionError):
            return None

    def get(self, path: str) -> object:
        value = self._data
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def as_dict(self) -> dict[str, object]:
        return self._data if isinstance(self._data, dict) else {}

    def at(self, path: str) -> "JsonObject":
        return JsonObject(self.get(path))

    def text(self, path: str) -> str:
        value = self.get(path)
        return replace_undecodable(value) if isinstance(value, str) else ""

    def number(self, path: str) -> float | None:
        """Return the number at `path`, or None unless it is plausible as a count or a time."""
        value = self.get(path)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if 0 <= value < 1e15 else None

    def total(self, *paths: str) -> int:
        """Return the sum of the counts at `paths`."""
        return sum(int(self.number(path) or 0) for path in paths)

    def each(self, path: str) -> list["JsonObject"]:
        """Return the objects in the list at `path`."""
        return [JsonObject(item) for item in self._list(path) if isinstance(item, dict)]

    def members(self, path: str) -> dict[str, "JsonObject"]:
        """Return the members of the object at `path`, by key."""
        value = self.get(path)
        if not isinstance(value, dict):
            return {}
        return {replace_undecodable(key): JsonObject(item) for key, item in value.items()}

    def texts(self, path: str) -> list[str]:
        """Return the strings in the list at `path`."""
        return [replace_undecodable(item) for item in self._list(path) if isinstance(item, str)]

    def _list(self, path: str) -> list[object]:
        value = self.get(path)
        return value if isinstance(value, list) else []
