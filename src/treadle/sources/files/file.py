"""A backlog in one file, in any format."""

import os
from collections.abc import Sequence
from pathlib import Path
from threading import RLock
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.core.model import Backlog, Task
from treadle.ports import Mark
from treadle.sources.files.list_file import ListFile, parse
from treadle.sources.formats import FILE_FORMATS, FileFormat
from treadle.sources.tasks.linking import LinkedTasks
from treadle.sources.text.content import Content, read_content
from treadle.sources.text.document import decode


class FileSource:
    local = True
    marks: Literal["always", "committed", "never"] = "always"

    def __init__(
        self, path: Path, name: str, formats: Sequence[FileFormat] = FILE_FORMATS, part: str = ""
    ) -> None:
        self.name = name + part
        self._path, self._file, self._formats = path, name, formats
        self._content: Content | None = None
        self._known: tuple[ListFile, Backlog] | None = None
        self._linked = LinkedTasks([])
        self._lock = RLock()

    def read(self) -> Backlog:
        with self._lock:
            return self._current()[1]

    @property
    def is_clearly_backlog(self) -> bool:
        """Whether it would pass for a backlog if nobody had named it as one."""
        with self._lock:
            return self._current()[0].reading.is_clearly_backlog

    def mark(self, task_id: str, mark: Mark) -> None:
        with self._lock:
            listing, _ = self._current()
            self._keep(listing.mark(self._path, self._linked.marks(task_id, mark, self.name)))

    def unmark(self, was: Task) -> None:
        with self._lock:
            listing, _ = self._current()
            self._keep(listing.unmark(self._path, self._linked.index(was.id, self.name), was))

    def owns(self, path: Path) -> bool:
        return os.path.realpath(path) == os.path.realpath(self._path)

    def _current(self) -> tuple[ListFile, Backlog]:
        content = read_content(self._path, self._file, self._content)
        if not (self._content and self._content.raw == content.raw):
            document = decode(content.raw, self._file, self._path)
            if not (listing := parse(document, self._formats)):
                sought = (f.looks_for for f in self._formats if f.suits(document.suffix))
                raise TreadleError(
                    f"{self.name}: no tasks found",
                    f"Looked for {'; '.join(dict.fromkeys(filter(None, sought)))}.",
                )
            self._keep(listing)
        self._content = content
        assert self._known
        return self._known

    def _keep(self, listing: ListFile) -> None:
        if self._known and self._known[0] is listing:
            return
        reading = listing.reading
        self._linked = self._linked.updated(reading.entries)
        warnings = (*reading.warnings, *self._linked.warnings)
        tasks = tuple(self._linked.tasks)
        self._known = listing, Backlog(listing.format, tasks, warnings, tuple(reading.errors))
        self._content = Content(listing.document.raw)
