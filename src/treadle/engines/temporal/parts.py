"""This module splits data that is over the server's payload limit into several parts.

A worker fetches the parts of an activity's input with queries, and sends those of its result as
signals. The payload itself is then a reference. A batch of events becomes several memos in a row.
"""

import itertools
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity
from temporalio.client import WorkflowHandle

FETCH, DELIVER = "fetch-part", "deliver-part"
"""These are the names of the query and of the signal."""
_INCOMPLETE = b"+"
"""A reference begins with this, as does a memo that another continues. Packed data never does."""


def _split(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def memos(text: bytes, size: int) -> list[bytes]:
    """Return the memos that carry `text`.

    The text is split before it is compressed, so that a replay with another zlib makes the same
    number of memos.
    """
    *first, last = map(zlib.compress, _split(text, size))
    return [*(_INCOMPLETE + part for part in first), last]


class MemoReader:
    """This joins the text that `memos` has split."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def add(self, memo: bytes) -> bytes | None:
        """Return the whole text if `memo` is its last part."""
        self._parts.append(zlib.decompress(memo.removeprefix(_INCOMPLETE)))
        if memo.startswith(_INCOMPLETE):
            return None
        text, self._parts = b"".join(self._parts), []
        return text


class Store:
    """This holds a workflow's parts. A replay fills it again, so any worker can answer a query."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._serial = itertools.count()
        self._inputs: dict[str, list[bytes]] = {}
        self._results: dict[str, dict[int, bytes]] = {}

    @contextmanager
    def offered(self, data: bytes) -> Iterator[bytes]:
        """Yield the payload for an activity's input. Its parts can be fetched during the block."""
        key = str(next(self._serial))
        self._inputs[key] = _split(data, self._size)
        try:
            yield data if len(data) <= self._size else _INCOMPLETE + key.encode()
        finally:
            del self._inputs[key]

    def part(self, key: str, number: int) -> bytes:
        """Return that part of an input, or nothing after the last."""
        return b"".join(self._inputs.get(key, [])[number : number + 1])

    def receive(self, key: str, number: int, part: bytes) -> None:
        self._results.setdefault(key, {})[number] = part

    def result(self, payload: bytes) -> bytes:
        """Return an activity's whole result, given the payload that it returned."""
        if not payload.startswith(_INCOMPLETE):
            return payload
        received = self._results.pop(payload.removeprefix(_INCOMPLETE).decode())
        return b"".join(received[number] for number in sorted(received))


def _workflow() -> WorkflowHandle[object, object]:
    info = activity.info()
    return activity.client().get_workflow_handle(
        info.workflow_id or "", run_id=info.workflow_run_id
    )


async def fetch_input(payload: bytes) -> bytes:
    """Return the running activity's whole input."""
    if not payload.startswith(_INCOMPLETE):
        return payload
    key = payload.removeprefix(_INCOMPLETE).decode()
    fetched: list[bytes] = []
    while part := await _workflow().query(FETCH, args=[key, len(fetched)], result_type=bytes):
        fetched.append(part)
        activity.heartbeat()
    return b"".join(fetched)


async def deliver_result(data: bytes, size: int) -> bytes:
    """Return the payload for the running activity's result."""
    if len(data) <= size:
        return data
    key = f"{activity.info().activity_id}.{activity.info().attempt}"
    for number, part in enumerate(_split(data, size)):
        await _workflow().signal(DELIVER, args=[key, number, part])
        activity.heartbeat()
    return _INCOMPLETE + key.encode()
