"""These helpers read the session files, in which the CLIs record their usage while they work.

These files are the only record of what an interrupted call cost. Their formats are not a stable
interface, so a file that is missing or cannot be read counts as empty.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from treadle.agents.json_object import JsonObject
from treadle.system.process import ProcessSpec


def folder_from_variable(spec: ProcessSpec, variable: str) -> Path | None:
    """Return the folder that `variable` names in the agent's environment, if it is set."""
    value = spec.env.get(variable, os.environ.get(variable))
    return spec.cwd / value if value else None


def home_folder(spec: ProcessSpec) -> Path:
    return folder_from_variable(spec, "HOME") or Path(os.path.expanduser("~"))


def records(path: Path, *words: bytes) -> Iterator[JsonObject]:
    """Yield the records that contain one of `words`. Most others are long, and slow to parse."""
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            if not any(word in line for word in words):
                continue
            if record := JsonObject.parse(line):
                yield record


def is_before(record: JsonObject, since: float) -> bool:
    try:
        return datetime.fromisoformat(record.text("timestamp")).timestamp() < since
    except ValueError:
        return False
