"""Reading the usage that the CLIs write to their session files while they work.

These files are all that is left of a call that was cut off. They are no stable interface, so one
that is missing or cannot be read counts as empty.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from treadle.agents.json_object import JsonObject
from treadle.system.process import ProcessSpec


def folder_from_variable(spec: ProcessSpec, variable: str) -> Path | None:
    value = spec.env.get(variable, os.environ.get(variable))
    return spec.cwd / value if value else None


def home_folder(spec: ProcessSpec) -> Path:
    return folder_from_variable(spec, "HOME") or Path(os.path.expanduser("~"))


def records(path: Path, *words: bytes) -> Iterator[JsonObject]:
    """The lines that hold one of `words`. Most lines are long, and not worth parsing."""
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            if any(word in line for word in words) and (record := JsonObject.parse(line)):
                yield record


def is_before(record: JsonObject, since: float) -> bool:
    try:
        return datetime.fromisoformat(record.text("timestamp")).timestamp() < since
    except ValueError:
        return False
