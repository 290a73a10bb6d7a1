"""This module works out what tokens cost, from the list prices bundled with genai-prices."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

SHORT_REQUEST = 100_000
"""No model charges its higher rate for long prompts on a request of this many tokens."""
_GATEWAY_PARTS = re.compile(r"^.*/|^.*anthropic\.|\[\w+\]$")
_MINOR_VERSION = re.compile(r"(\D+\d+)([.-])(\d)(\D.*|)")


@dataclass(frozen=True)
class Tokens:
    """These are the tokens that one request to a model used."""

    model: str
    input: int
    """The count includes cached tokens."""
    output: int
    """The count includes reasoning tokens."""
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """This part of `cache_write` is kept for an hour, at a higher price."""
    summed: bool = False
    """These are the totals of several requests."""


@lru_cache(maxsize=4096)  # Under a budget, a running call's requests are priced again and again.
def price(tokens: Tokens) -> float | None:
    """Return the cost in dollars, or None if the model has no known price."""
    from genai_prices import Usage, calc_price  # The import takes a quarter of a second.

    # Totals are priced as several short requests, to avoid the higher rate for long prompts.
    requests = max(1, math.ceil(tokens.input / SHORT_REQUEST)) if tokens.summed else 1
    # The library refuses parts that add up to more than their whole.
    read = min(tokens.cache_read, tokens.input)
    written = min(tokens.cache_write, tokens.input - read)
    usage = Usage(
        input_tokens=tokens.input // requests,
        output_tokens=tokens.output / requests,
        cache_read_tokens=read // requests,
        cache_write_tokens=written // requests,
        cache_write_1h_tokens=min(tokens.cache_write_1h, written) // requests,
    )
    for model in _price_list_names(tokens.model):
        try:
            return float(calc_price(usage, model).total_price) * requests
        except LookupError:
            continue
    return None


def has_price(model: str) -> bool:
    return price(Tokens(model, 1, 1)) is not None


def _price_list_names(model: str) -> Iterator[str]:
    """Yield the model's name without a gateway's additions, then its earlier minor versions.

    A CLI's default model is often newer than the price list.
    """
    name = _GATEWAY_PARTS.sub("", _GATEWAY_PARTS.sub("", model))
    yield name
    if match := _MINOR_VERSION.fullmatch(name):
        major, separator, minor, variant = match.groups()
        for earlier in reversed(range(int(minor))):
            yield f"{major}{separator}{earlier}{variant}"
        yield major + variant
