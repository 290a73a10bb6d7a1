"""One file that lists tasks: which format it is in, and how statuses are written to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.ports import Mark
from treadle.sources.formats import FILE_FORMATS, FileFormat
from treadle.sources.limits import check_count
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.statuses import with_status
from treadle.sources.text.content import read_content
from treadle.sources.text.document import Document, Edit, decode
from treadle.system.files import write_atomically


@dataclass
class ListFile:
    document: Document
    form: FileFormat
    reading: ParseResult
    formats: Sequence[FileFormat]
    """Those that it was chosen from: an edit must not turn it into another."""

    @property
    def format(self) -> str:
        return self.reading.format or self.form.name

    def mark(self, path: Path, marks: Mapping[int, Mark]) -> "ListFile":
        """Write marks for the entries at these indexes. Returns the file as it then is."""
        statuses = {}
        for index, mark in marks.items():
            entry = self.reading.entries[index]
            word = (entry.words or {}).get(mark)
            if word is not None and word != entry.task.status_text:
                statuses[index] = word
        return self._write(path, statuses, ())

    def unmark(self, path: Path, index: int, was: Task) -> "ListFile":
        entry = self.reading.entries[index]
        changed = entry.task.status_text != was.status_text
        release = entry.release_edits if was.status == "open" else ()
        after = self._write(path, {index: was.status_text} if changed else {}, release, undo=True)
        now = after.reading.entries[index : index + 1]
        if was.status != "done" and any(each.task.status == "done" for each in now):
            raise TreadleError(
                f"{entry.task.location}: is listed among the finished tasks, so it stays done",
                "Move it back to the open ones.",
            )
        return after

    def _write(
        self, path: Path, statuses: Mapping[int, str], more: Sequence[Edit], *, undo: bool = False
    ) -> "ListFile":
        if not statuses and not more:
            return self
        now = (
            self._after(self.reading.prepare_edits)
            if self.reading.prepare_edits and statuses
            else self
        )
        if update_tool := self.reading.update_tool:
            for index, text in statuses.items():
                update_tool(path, self.reading.entries[index].task.id, text)
            now = now._after_tool(path)
            place = {entry.task.id: index for index, entry in enumerate(now.reading.entries)}
            named = ((self.reading.entries[n].task.id, text) for n, text in statuses.items())
            statuses = {place[name]: text for name, text in named if name in place}
            more = more if now.document.text == self.document.text else ()
        entries, state_of_status = now.reading.entries, now.reading.state_of_status
        edits = [edit for index, text in statuses.items() for edit in entries[index].write(text)]
        edits += more
        if state_of_status and not more and all(len(e.text) == e.end - e.start for e in edits):
            # Nothing moves, so every slot still holds and the file need not be parsed again.
            return now._in_place(path, statuses, edits)
        after = now._after(edits)
        if not undo:
            now._check(after, statuses)
        write_atomically(path, after.document.raw)
        return after

    def _in_place(self, path: Path, statuses: Mapping[int, str], edits: list[Edit]) -> "ListFile":
        assert self.reading.state_of_status
        document = self.document.with_edits(edits)
        write_atomically(path, document.raw)
        entries = list(self.reading.entries)
        for index, text in statuses.items():
            old = entries[index]
            task = with_status(old.task, text, self.reading.state_of_status(text), old.hold)
            entries[index] = replace(old, task=task)
        return replace(self, document=document, reading=replace(self.reading, entries=entries))

    def _after(self, edits: Sequence[Edit]) -> "ListFile":
        document = self.document.with_edits(edits)
        try:
            after = parse(document, self.formats)
        except TreadleError as error:
            raise self._unsafe() from error
        if not after:
            raise self._unsafe()
        return after

    def _after_tool(self, path: Path) -> "ListFile":
        name = self.document.name
        return replace(self, document=decode(read_content(path, name).raw, name, path))._after(())

    def _check(self, after: "ListFile", statuses: Mapping[int, str]) -> None:
        """YAML anchors and the like can carry an edit to tasks that it was not meant for."""

        def seen(listing: ListFile) -> list[tuple[str, str, str]]:
            tasks = enumerate(entry.task for entry in listing.reading.entries)
            return [
                (t.key, t.fingerprint, "" if n in statuses else t.status_text) for n, t in tasks
            ]

        if seen(self) != seen(after) or any(
            after.reading.entries[index].task.status_text != text
            for index, text in statuses.items()
        ):
            raise self._unsafe()

    def _unsafe(self) -> TreadleError:
        return TreadleError(
            f"{self.document.name}: the status cannot be written without changing something else",
            "The file is unchanged. Give the task a plain status of its own, or mark it by hand.",
        )


def parse(document: Document, formats: Sequence[FileFormat] = FILE_FORMATS) -> ListFile | None:
    for form in formats:
        if reading := form.read(document):
            check_count(len(reading.entries), document.name)
            return ListFile(document, form, reading, formats)
    return None
