"""The guards read the files on each side of a change through these definitions."""

from collections.abc import Callable

Reader = Callable[[str], bytes | None]
"""A reader takes a POSIX path from the root, and returns the file's content or None if missing."""

MAX_BYTES = 2_000_000


def decode(content: bytes | None) -> str | None:
    """Return `content` as text with LF line ends, or None if it is missing or too large."""
    if content is None or len(content) > MAX_BYTES:
        return None
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
