"""The dashboard shows a task's id before its title, unless the id was made from that title."""

import re
from functools import lru_cache

from treadle.sources.tasks.ids import slug

# This matches what is added to a generated id to tell it from others: digests, and a copy's number.
_SUFFIX = re.compile(r"(?:-[0-9a-f]{4})*(?:-\d+of\d+|-\d+)?")
_DIGEST = re.compile(r"-[0-9a-f]{4}")


@lru_cache(maxsize=1 << 14)  # A run's page needs every task's label after each event.
def label(task_id: str, title: str) -> str:
    """Return the id, or an empty text if it only repeats the title."""
    own, as_subtask = slug(title), slug(title, "any parent")
    # A subtask's id ends with a digest of its parent's title, which is not known here.
    stem = as_subtask.rpartition("-")[0]
    if task_id.startswith(own):
        rest = task_id.removeprefix(own)
    elif task_id.startswith(stem) and _DIGEST.match(task_id, len(stem)):
        rest = task_id.removeprefix(stem)
    else:
        return task_id

    return "" if _SUFFIX.fullmatch(rest) else task_id
