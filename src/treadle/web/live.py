"""This module streams a record as server-sent events: first all of it, then only its changes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from treadle.core.errors import TreadleError

POLL_SECONDS = 0.25
QUIET_POLLS = 60
"""After this many polls without a change, a comment is sent to keep the connection open."""
ROW_KEYS = {"jobs": "id", "runs": "run_id", "items": "id", "tasks": "id"}
"""These lists are sent row by row. Each is mapped to the field that identifies a row."""
_KEEP_ALIVE = b":\n\n"


def _difference(old: Struct, new: Struct) -> dict[str, Any] | None:
    """Return the data of a "change" event, or None if the records are equal."""
    values, rows = {}, {}
    for name in new.__struct_fields__:
        old_value, new_value = getattr(old, name), getattr(new, name)
        if old_value is new_value or old_value == new_value:
            continue
        if name in ROW_KEYS:
            rows[name] = _row_difference(old_value, new_value, ROW_KEYS[name])
        else:
            values[name] = new_value
    return {"set": values, "rows": rows} if values or rows else None


def _row_difference(old: Sequence[Struct], new: Sequence[Struct], key: str) -> dict[str, Any]:
    """Return the new and changed rows, and the order of all rows if that has changed."""
    old_rows = {getattr(row, key): row for row in old}
    order = [getattr(row, key) for row in new]
    changed = [row for name, row in zip(order, new, strict=True) if old_rows.get(name) != row]
    return {"key": key, "changed": changed, "order": None if order == list(old_rows) else order}


def _event(name: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), msgspec.json.encode(data))


async def stream(
    record: Struct, read: Callable[[], Awaitable[Struct]], is_closing: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """Yield `record`, and then poll `read` and yield each change until the server closes."""
    yield _event("snapshot", record)
    quiet_polls = 0
    while not is_closing():
        await asyncio.sleep(POLL_SECONDS)
        try:
            latest = await read()
        except TreadleError:
            return  # The client connects again, and then gets the error as its response.
        difference = _difference(record, latest)
        record = latest
        quiet_polls += 1
        if difference:
            quiet_polls = 0
            yield _event("change", difference)
        elif quiet_polls == QUIET_POLLS:
            quiet_polls = 0
            yield _KEEP_ALIVE
