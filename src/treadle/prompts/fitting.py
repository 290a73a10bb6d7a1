"""This module fits several parts of a prompt into a number of bytes, and marks what it cuts.

A part that needs less than its share leaves the rest to the others, and so does each text within
a part. So no long text can crowd out a short one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from treadle.core.text import printable

CUT = " [… cut]"
_SHORTEST_TEXT = 160
"""A part leaves out its last items before it cuts any text to fewer bytes than this."""


@dataclass(frozen=True)
class Part:
    heading: str
    introduction: str
    items: Sequence[Sequence[str]]
    """The most useful item comes first. Each of its texts starts a line, and is cut on its own."""
    weight: int = 1
    """When the parts do not all fit, their shares are in proportion to their weights."""
    left_out: int = 0
    """So many items did not even reach this part."""


def fit(parts: Sequence[Part], limit: int) -> str:
    """Return the parts that have items, in at most `limit` bytes of UTF-8."""
    parts = [part for part in parts if part.items]
    needs = [_size(_frame(part, len(part.items))) + sum(_needs(part.items)) for part in parts]
    shares = _shares(needs, [part.weight for part in parts], limit)
    return "".join(map(_fit_part, parts, shares))


def _fit_part(part: Part, limit: int) -> str:
    for count in range(len(part.items), 0, -1):
        needs = _needs(part.items[:count])
        room = limit - _size(_frame(part, count))
        if sum(min(need, _SHORTEST_TEXT) for need in needs) <= room or count == 1:
            break
    texts = (text for item in part.items[:count] for text in item)
    shares = _shares(needs, [1] * len(needs), room)
    lines = (f"{_cut(text, share - 1)}\n" for text, share in zip(texts, shares, strict=True))
    return _frame(part, count, "".join(lines))


def _frame(part: Part, count: int, body: str = "") -> str:
    """Return the part with `body`, which holds its first `count` items."""
    introduction = f"{part.introduction}\n\n" if part.introduction else ""
    left_out = part.left_out + len(part.items) - count
    ending = f"\n[{left_out} more left out]\n" if left_out else ""
    return f"## {part.heading}\n\n{introduction}{body}{ending}\n"


def _needs(items: Sequence[Sequence[str]]) -> list[int]:
    return [_size(text) + 1 for item in items for text in item]


def _shares(needs: Sequence[int], weights: Sequence[int], total: int) -> list[int]:
    """Divide `total` by weight, and pass on whatever a share has beyond its need."""
    shares, weight_left = [0] * len(needs), sum(weights)
    for index in sorted(range(len(needs)), key=lambda index: needs[index] / weights[index]):
        shares[index] = min(needs[index], total * weights[index] // weight_left)
        total -= shares[index]
        weight_left -= weights[index]
    return shares


def _cut(text: str, limit: int) -> str:
    text = printable(text)
    if _size(text) <= limit:
        return text
    return text.encode()[: max(limit - _size(CUT), 0)].decode(errors="ignore").rstrip() + CUT


def _size(text: str) -> int:
    return len(printable(text).encode())
