"""This module reads and writes the YAML fields at the top of a note."""

import json
import re
from collections.abc import Iterable, Sequence

_KEY = re.compile(r"([A-Za-z_][\w-]*)[ \t]*:")
# This matches a word that starts with a letter and may have one colon inside, as in commit:abc123.
_NEEDS_NO_QUOTES = re.compile(r"[^\W\d_][\w./-]*(?::[\w./-]+)?")
_YAML_KEYWORDS = {"true", "false", "yes", "no", "on", "off", "null", "y", "n"}


class Frontmatter:
    """This reads one field at a time, so that a model's malformed line does not hide the others."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self.closing_line = _closing_line(lines)
        """This is the index of the second `---`, or 0 if there is no frontmatter."""
        self.body_start = self.closing_line + 1 if self.closing_line else 0
        self.spans: dict[str, tuple[int, int]] = {}
        """This maps each key to the range of lines that its field takes up."""
        key = ""
        for index in range(1, self.closing_line):
            line = lines[index]
            if match := _KEY.match(line):
                key = match[1].lower()
                self.spans[key] = (index, index + 1)
            elif key and line.strip() and not line.lstrip().startswith("#"):
                self.spans[key] = (self.spans[key][0], index + 1)

    def get(self, key: str) -> object:
        """Return a field's value, its raw text if it is malformed, or "" if it is missing."""
        if key not in self.spans:
            return ""
        import yaml

        start, stop = self.spans[key]
        text = "".join(self._lines[start:stop]).partition(":")[2]
        try:
            return yaml.load(f"key: {text}", yaml.BaseLoader)["key"]
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
            return text.strip()


def _closing_line(lines: Sequence[str]) -> int:
    if not lines or lines[0].rstrip() != "---":
        return 0
    return next((index for index in range(1, len(lines)) if lines[index].rstrip() == "---"), 0)


def yaml_string(text: str) -> str:
    """Return the printable characters of `text` as a YAML string, in quotes if it needs them."""
    text = "".join(filter(str.isprintable, text))
    if _NEEDS_NO_QUOTES.fullmatch(text) and text.lower() not in _YAML_KEYWORDS:
        return text
    return json.dumps(text, ensure_ascii=False)  # A printable JSON string is also valid YAML.


def yaml_list(items: Iterable[str]) -> str:
    return f"[{', '.join(map(yaml_string, items))}]"


def as_strings(value: object) -> list[str]:
    """Return the non-empty strings in a value, which is a list or has commas between items."""
    items = value.strip("[] ").split(",") if isinstance(value, str) else value
    if not isinstance(items, list):
        return []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def is_true(value: object) -> bool:
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))
