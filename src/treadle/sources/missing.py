"""A source that has gone missing since its run began."""

from pathlib import Path
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.core.model import Backlog, Task
from treadle.ports import Mark


class MissingSource:
    """Lets recovery go on, which may well be what brings the source back."""

    local = False
    marks: Literal["always", "committed", "never"] = "never"

    def __init__(self, name: str, why: TreadleError) -> None:
        self.name = name
        self._why = why

    def read(self) -> Backlog:
        raise self._why

    def mark(self, task_id: str, mark: Mark) -> None:
        raise self._why

    def unmark(self, was: Task) -> None:
        raise self._why

    def owns(self, path: Path) -> bool:
        return False
