"""A job is a saved checklist together with the options for running it.

The field names here are stored in the journal or printed as JSON, so they must not change.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct

from treadle.core.model import digest

PREFIX = "job:"
"""A source that starts with this prefix names a job."""

JobStatus = Literal["idle", "running", "paused", "done"]
ItemStatus = Literal["pending", "running", "done", "blocked", "skipped"]


class Item(Struct, frozen=True):
    id: str
    text: str


class Job(Struct, frozen=True):
    id: str
    name: str
    directory: str
    options: dict[str, Any]
    """The keys and values are the same as in treadle.toml."""
    items: tuple[Item, ...]
    since: float = 0
    """Runs that were opened before this time, in epoch seconds, no longer set the job's status."""

    @property
    def source(self) -> str:
        return PREFIX + self.name

    @property
    def version(self) -> str:
        """Return a digest that changes whenever the job is edited."""
        return digest(repr((self.name, self.directory, sorted(self.options.items()), self.items)))


class ItemReport(Struct, frozen=True):
    id: str
    text: str
    status: ItemStatus
    attempts: int
    last_error: str | None


class JobReport(Struct, frozen=True):
    name: str
    id: str
    status: JobStatus
    last_error: str | None
    next_retry_at: float | None
    directory: str
    options: dict[str, Any]
    run_id: str | None
    cost_usd: float | None
    cost_estimated: bool
    cost_incomplete: bool
    items: tuple[ItemReport, ...]


def split_items(text: str, old: Sequence[Item]) -> list[str]:
    """Return the items of a text that has one on each line.

    The lines of an `old` item that has several stay one item, as long as they are unchanged.
    """
    multi_line: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
    for item in sorted(old, key=lambda item: -len(item.text)):
        if len(own := _lines(item.text)) > 1:
            multi_line[own[0]].append((own, item.text))
    lines, texts, start = _lines(text), [], 0
    while start < len(lines):
        candidates = (*multi_line.get(lines[start], ()), ([lines[start]], lines[start]))
        own, whole = next(each for each in candidates if _starts_at(lines, start, each[0]))
        texts.append(whole)
        start += len(own)
    return texts


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.replace("\r", "\n").split("\n")) if line]


def _starts_at(lines: list[str], start: int, wanted: list[str]) -> bool:
    return lines[start : start + len(wanted)] == wanted


def update_items(
    old: Sequence[Item], lines: Sequence[str], new_id: Callable[[], str]
) -> tuple[Item, ...]:
    """Return the items of an edited checklist.

    An unchanged line keeps its id, and so its progress, wherever it has moved.
    """
    old_by_text: dict[str, deque[Item]] = defaultdict(deque)
    for item in old:
        old_by_text[item.text].append(item)
    # If a repeated line has gained or lost a copy, only its neighbours tell which copy is which.
    counts = Counter(lines)
    ambiguous = {text for text, items in old_by_text.items() if counts[text] not in (0, len(items))}
    aligned = _align(old, lines) if ambiguous else {}

    def existing_item(index: int, text: str) -> Item | None:
        if text in ambiguous:
            return aligned.get(index)
        return old_by_text[text].popleft() if old_by_text[text] else None

    return tuple(
        existing_item(index, text) or Item(new_id(), text) for index, text in enumerate(lines)
    )


def _align(old: Sequence[Item], lines: Sequence[str]) -> dict[int, Item]:
    """Map the index of each line that a diff shows as unchanged to its old item."""
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(None, [item.text for item in old], lines, autojunk=False)
    return {
        new_start + offset: old[old_start + offset]
        for old_start, new_start, size in matcher.get_matching_blocks()
        for offset in range(size)
    }
