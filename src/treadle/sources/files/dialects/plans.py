"""This module knows folders named plans/, in which a file may be a plan with tasks of its own.

Such a plan has the tasks that it has as a source by itself. Their parent stands for the file, and
has its id, status and blockers.
"""

import dataclasses
import re
from collections.abc import Sequence
from copy import copy
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from treadle.core.model import Task
from treadle.sources.files import folder_file, layout, list_file
from treadle.sources.files.dialects.base import FolderDialect
from treadle.sources.files.dialects.former_keys import former_tasks, with_former_text
from treadle.sources.files.dialects.recognition import most_files, peek
from treadle.sources.files.folder_file import FolderFile
from treadle.sources.files.list_file import ListFile
from treadle.sources.files.listing import FolderTask, Listing, Place
from treadle.sources.files.status_folders import status_folder
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.formats.filenames import MARKDOWN
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.statuses import DEFAULT_RANK, with_status
from treadle.sources.text.document import Document

_TASK_HEADING = re.compile(r"^#{2,4} \W*(?:Task|Iteration) \d", re.M)
# This matches such a heading, a phase, or the key under which Cursor lists a plan's tasks.
_PLAN = re.compile(r"^(?:#{2,4} \W*(?:Task|Iteration|Phase|Stage|Milestone) \d| *todos:)", re.M)
_NOTE = re.compile(r"(?:.*/)?(?:[^/]*-design|review-\d[^/]*)\.md")
# Fewer boxes than this, in a file without a plan's headings, are the criteria of one task.
_FEWEST_BOXES = 3
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


class Plans(FolderDialect):
    bookkeeping = re.compile("")  # No tool keeps files here, so each that is left out is named.
    why_left_out = "no plan or task was found there"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._has_mostly_plans = most_files(folder, _looks_like_plan, _NOTE)

    def parse(self, path: str, document: Document, formats: Sequence[FileFormat]) -> FolderFile:
        file = super().parse(path, document, formats)
        if file.list_file or not file.entries:
            return file
        if _NOTE.fullmatch(path) and not _TASK_HEADING.search(document.text):
            return file
        [whole] = file.entries
        if not (_PLAN.search(document.text) or (self._has_mostly_plans and not _is_issue(file))):
            return file
        parsed = list_file.parse(document, formats)
        if not parsed or parsed.format_name == "text":
            return file
        if not _PLAN.search(document.text) and len(parsed.result.entries) < _FEWEST_BOXES:
            return file
        [parent] = folder_file.from_issue(path, _without_tasks(parsed), self.states).entries
        own = parent.task
        has_fields = own.verify or own.gates is not None or own.allow or own.agent or own.model
        is_issue = _is_numbered(file) and (own.status_text or parent.blockers or parent.parents)
        # A parent is never worked, so its checks would be lost.
        if parsed.format_name != "cursor-plan" and (has_fields or is_issue):
            return file
        if status_folder(path)[1] == "done":
            parsed.result.warnings.clear()
        # The rest of its text reaches the agent as the plan's preamble.
        parent.task = replace(own, title=whole.task.title, body="", acceptance=(), vague=False)
        parent.aliases = whole.aliases
        plan = folder_file.from_list_file(path, parsed)
        plan.whole, plan.parent = whole, parent
        return plan

    def arrange(self, files: Sequence[FolderFile], prefix: str) -> Listing:
        if not any(file.parent for file in files):
            return super().arrange(files, prefix)
        former = former_tasks(f for f in files if f.whole or (f.entries and f.is_single_task))
        kept = [file for file in files if file.entries and not self._is_note(file)]
        tasks: list[FolderTask] = []
        for position, file in enumerate(kept):
            entries = [copy(entry) for entry in file.entries]
            parent_index = len(tasks) if file.parent else None
            if file.parent:
                tasks.append(FolderTask(_join(copy(file.parent), entries, former[file.path])))
            elif not file.list_file:
                # If ids repeat, a note that is left out must not pass its id on.
                entries[0].task = replace(entries[0].task, id=former[file.path].id)
            first_index = len(tasks)
            for index, entry in enumerate(entries):
                above = entry.parent_index
                entry.parent_index = parent_index if above is None else first_index + above
                rank, *rest = entry.task.priority
                if file.parent and rank == DEFAULT_RANK:
                    rank = file.parent.task.priority[0]
                entry.task = replace(entry.task, priority=(rank, position, *rest))
                tasks.append(FolderTask(entry, [Place(file, index)]))
        return super().arrange(kept, prefix)._replace(tasks=tasks)

    def _is_note(self, file: FolderFile) -> bool:
        if file.list_file or file.entries[0].task.status != "open" or not self._has_mostly_plans:
            return False
        is_work = _is_issue(file) or file.entries[0].task.acceptance or ".plan." in file.path
        return bool(_NOTE.fullmatch(file.path)) or not is_work


def find(path: Path) -> FolderDialect | None:
    """Recognise a folder named plans/, one directly in it, or a folder of Cursor's plans."""
    if "plans" not in path.parts[-2:] and not (
        any(path.glob("*.plan.md"))
        and most_files(path, lambda file: file.match("*.plan.md"), _NOTE)
    ):
        return None
    return Plans(path) if any(_looks_like_plan(path / each) for each in layout.walk(path)) else None


def _looks_like_plan(file: Path) -> bool:
    return file.suffix in MARKDOWN and bool(_PLAN.search(peek(file)))


def _is_numbered(file: FolderFile) -> bool:
    return file.entries[0].has_explicit_id and not _DATE.search(PurePosixPath(file.path).name)


def _is_issue(file: FolderFile) -> bool:
    """Tell whether a file without the headings of a plan says that it is one task."""
    entry = file.entries[0]
    return bool(_is_numbered(file) or entry.task.status_text or entry.task.verify or entry.blockers)


def _without_tasks(parsed: ListFile) -> Document:
    """Return the plan without its tasks' lines, because a status there is not the file's."""
    taken = {number for entry in parsed.result.entries for number in entry.line_numbers}
    lines = enumerate(parsed.document.text.split("\n"), 1)
    text = "\n".join(line for number, line in lines if number not in taken)
    if parsed.format_name == "cursor-plan":
        text = text.partition("\n##")[0]  # Its sections describe the todos.
    return dataclasses.replace(parsed.document, text=text if text.strip() else "Plan")


def _join(parent: Entry, entries: Sequence[Entry], former: Task) -> Entry:
    """Let a plan and its tasks agree about what is finished, and return the plan's entry."""
    parent.task = replace(parent.task, id=former.id)
    for entry in entries:
        entry.task = with_former_text(entry.task, former)
        if parent.task.status == "done":
            entry.hold_for(f'the plan has the status "{parent.task.status_text}"')
    if all(entry.task.status == "done" for entry in entries):
        parent.task, parent.warnings = with_status(parent.task, parent.task.status_text, "done"), ()
    return parent
