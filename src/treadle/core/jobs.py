"""A saved checklist with its runner, and what is reported of it. Both are stored or public."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct

PREFIX = "job:"
"""Of a job's name as a source."""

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
    """As they would stand in treadle.toml."""
    items: tuple[Item, ...]
    since: float = 0
    """Runs opened before then no longer speak for it."""

    @property
    def source(self) -> str:
        return PREFIX + self.name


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


def relisted(
    old: Sequence[Item], lines: Sequence[str], new_id: Callable[[], str]
) -> tuple[Item, ...]:
    """An unchanged line keeps its id, and so its progress, wherever it has moved."""
    from difflib import SequenceMatcher

    known: dict[str, deque[Item]] = defaultdict(deque)
    for item in old:
        known[item.text].append(item)
    # Where a line now stands more or less often, only its neighbours tell which is which.
    counts = Counter(lines)
    twins = {t for t, items in known.items() if counts[t] and counts[t] != len(items)}
    blocks = SequenceMatcher(None, [i.text for i in old], lines, autojunk=False) if twins else None
    aligned = {
        block.b + n: old[block.a + n]
        for block in (blocks.get_matching_blocks() if blocks else ())
        for n in range(block.size)
    }

    def kept(place: int, text: str) -> Item | None:
        if text in twins:
            return aligned.get(place)
        return known[text].popleft() if known[text] else None

    return tuple(kept(n, text) or Item(new_id(), text) for n, text in enumerate(lines))
