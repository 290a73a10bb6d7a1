"""This module reads one file of a folder, which may hold one task or a list of them.

The file's path adds to what its text says. A folder such as done/ gives its tasks a status, and
any other folder is a feature whose name qualifies their ids, as in `billing/01`.
"""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.sources.files import list_file
from treadle.sources.files.layout import CONTAINERS, is_named_like_tasks
from treadle.sources.files.list_file import ListFile
from treadle.sources.files.status_folders import status_folder
from treadle.sources.formats import issue
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.formats.filenames import DATA, LIST_NAME, MARKDOWN
from treadle.sources.tasks.entries import Entry
from treadle.sources.tasks.slots import unknown_status_warning
from treadle.sources.tasks.statuses import (
    State,
    state_of_status,
    state_of_word,
    task_state,
    with_status,
)
from treadle.sources.text.content import Content
from treadle.sources.text.document import Document
from treadle.sources.text.tree import NOTHING, Node

_LIST_NAMES = ("todo", "tasks", "backlog")
_TASK_FRONTMATTER = re.compile(r"\A\s*---\s(?:(?!---).*\n)*?(?:id|status):", re.I)
# A field or criteria before any list tell the issue add-recurring-tasks.md from a list of tasks.
_ONE_TASK = re.compile(
    r"(?:(?!##|[-*] \[).*\n)*?\W{0,4}(?:status\W{0,3}:|blocked by|what to build"
    r"|acceptance criteria)",
    re.I,
)


@dataclass
class FolderFile:
    path: str
    """The path is relative to the source's folder."""
    entries: list[Entry] = field(default_factory=list)
    list_file: ListFile | None = None
    """This is set for every file with tasks, except for one task in Markdown."""
    error: str = ""
    content: Content | None = None
    header: Node = field(default_factory=lambda: NOTHING)
    """A dialect keeps the frontmatter here if it needs that to relate the file to others."""
    whole: Entry | None = None
    """If a dialect divides a plan into tasks, this is the file read as one task."""
    parent: Entry | None = None
    """This has what such a plan says outside its tasks, such as its status and its blockers."""

    @property
    def is_single_task(self) -> bool:
        return not self.list_file or self.list_file.result.is_single_task


def parse(
    path: str, document: Document, custom_states: Mapping[str, State], formats: Sequence[FileFormat]
) -> FolderFile:
    """Read the file at `path`.

    `custom_states` has the statuses that the folder's settings define, by their lower-case names.
    """
    if parsed := _parse_as_list(document, formats):
        return from_list_file(path, parsed)
    return from_issue(path, document, custom_states) if _is_issue(document) else FolderFile(path)


def _parse_as_list(document: Document, formats: Sequence[FileFormat]) -> ListFile | None:
    """Parse a data file, or a text that lists tasks. The boxes of an issue are only criteria."""
    if document.suffix in DATA:
        parsed = list_file.parse(document, formats)
        if parsed and (parsed.result.is_clearly_backlog or is_named_like_tasks(document.name)):
            return parsed
        return None
    if document.stem.lower() in _LIST_NAMES or document.suffix == ".org":
        return list_file.parse(document, formats)
    if issue.FILE_ID.match(document.stem) or _TASK_FRONTMATTER.match(document.text):
        return None
    if LIST_NAME.fullmatch(document.stem) and not _ONE_TASK.match(document.text):
        parsed = list_file.parse(document, formats)
        return parsed if parsed and parsed.result.is_clearly_backlog else None
    if re.search(r"^(?:#+ \[.\]|- \[.\] T\d{3}) ", document.text, re.M):
        parsed = list_file.parse(document, formats)
        if parsed and parsed.format_name in ("headings", "spec-kit"):
            return parsed
    return None


def _is_issue(document: Document) -> bool:
    """Tell whether a file that lists no tasks is one task itself."""
    if document.stem.lower() in _LIST_NAMES or document.suffix in (*DATA, ".org"):
        return False
    return document.suffix in MARKDOWN or bool(issue.FILE_ID.match(document.stem))


def from_issue(path: str, document: Document, custom_states: Mapping[str, State]) -> FolderFile:
    entry = issue.read(document)
    status = entry.task.status_text
    state: State | None = "open"
    if status:
        state = state_of_status(status) or custom_states.get(status.lower())
    if not state:
        entry.warnings = (unknown_status_warning(entry.task.location, status),)
    _apply_path(entry, path, state or "held")
    return FolderFile(path, [entry])


def from_list_file(path: str, parsed: ListFile) -> FolderFile:
    stem = PurePosixPath(path).stem
    entries = [copy(entry) for entry in parsed.result.entries]
    list_name = stem
    if parsed.result.is_single_task:
        list_name = ""
        _name_after_file(entries[0], stem)
    for entry in entries:
        _apply_path(entry, path, task_state(entry.task), list_name)
    return FolderFile(path, entries, parsed)


def from_error(path: str, error: TreadleError) -> FolderFile:
    return FolderFile(path, error=f"{error.message}. {error.remedy}")


def _name_after_file(entry: Entry, stem: str) -> None:
    """Let a file's only record be known by the file's name, and be ordered by it too."""
    if not entry.has_explicit_id:
        file_id = issue.FILE_ID.match(stem)
        entry.task = replace(entry.task, id=file_id[0] if file_id else stem)
        entry.has_explicit_id = bool(file_id)
    entry.aliases += (stem, entry.task.id)
    entry.task = replace(entry.task, priority=entry.task.priority[:1])


def _apply_path(entry: Entry, path: str, state: State, list_name: str = "") -> None:
    """Give the entry the scope and the status that follow from its file's path.

    `state` is what the file itself says. `list_name` is the file's stem if it lists tasks.
    """
    task = entry.task
    *folders, _ = path.split("/")
    features = [name for name in folders if not state_of_word(name)] + [list_name]
    entry.scope = "/".join(name for name in features if name and name.lower() not in CONTAINERS)
    # The id is always qualified, so that it does not change on the day a second feature reuses it.
    if entry.scope and (list_name or task.id[0].isdigit() or not entry.has_explicit_id):
        entry.aliases += (task.id,)
        keys = tuple(f"{entry.scope}/{key}" for key in task.equivalent_keys)
        task = replace(task, id=f"{entry.scope}/{task.id}", equivalent_keys=keys)
    folder, folder_state = status_folder(path)
    hold = task.hold_reason or entry.hold
    if folder_state == "held":
        hold = entry.hold = f"filed under {folder}/"
    elif folder_state == "done":
        state = "done"
    elif folder_state == "started" and state == "open" and not list_name:
        state = "started"
    if state == "done":
        entry.warnings = ()
    entry.task = with_status(task, task.status_text, state, hold)


def sort_key(file: FolderFile) -> tuple[str, str, str]:
    """Sort by feature and name, so that moving a file to done/ changes neither order nor ids."""
    scope = (file.whole or file.entries[0]).scope if file.entries else ""
    name = file.path.rpartition("/")[2]
    padded_name = re.sub(r"\d+", lambda number: number[0].zfill(12), name)
    return scope, padded_name, file.path
