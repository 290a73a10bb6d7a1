"""These limits refuse a source that is so large that reading it could exhaust the machine."""

from treadle.core.errors import TreadleError

MAX_BYTES = 50 * 1024 * 1024
MAX_TASKS = 100_000
MAX_DEPTH = 100


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise TreadleError(
            f"{name}: its size is over the limit of 50 MB", "Split it into smaller backlogs."
        )


def check_count(tasks: int, name: str) -> None:
    if tasks > MAX_TASKS:
        raise TreadleError(
            f"{name}: its length is over the limit of {MAX_TASKS:,} tasks",
            "Split it into smaller backlogs.",
        )


def check_depth(depth: int, place: str) -> None:
    if depth > MAX_DEPTH:
        raise TreadleError(
            f"{place}: the content is nested over {MAX_DEPTH} levels deep",
            "Use fewer levels of nesting.",
        )
