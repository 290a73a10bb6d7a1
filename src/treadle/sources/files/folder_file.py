"""One file of a folder: its tasks, and what its place in the folder adds."""

import re
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.sources.files import list_file
from treadle.sources.files.layout import CONTAINERS, looks_like_work
from treadle.sources.files.list_file import ListFile
from treadle.sources.formats import issue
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
from treadle.sources.text.document import Document, decode

_LIST_NAMES = ("todo", "tasks", "backlog")
_OWN_STATUS = re.compile(r"\A\s*---\s(?:(?!---).*\n)*?(?:id|status):", re.I)
# What tells the issue add-recurring-tasks.md from a list: a field or criteria before any list.
_ONE_TASK = re.compile(
    r"(?:(?!##|[-*] \[).*\n)*?\W{0,4}(?:status\W{0,3}:|blocked by|what to build"
    r"|acceptance criteria)",
    re.I,
)


@dataclass
class FolderFile:
    path: str
    """Relative to the source's folder."""
    content: Content | None = None
    entries: list[Entry] = field(default_factory=list)
    listing: ListFile | None = None
    """Unless it is one task in Markdown."""
    error: str = ""

    @property
    def is_single_task(self) -> bool:
        return not self.listing or self.listing.reading.is_single_task


def parse(
    path: str, name: str, file: Path, content: Content, own: Mapping[str, State]
) -> FolderFile:
    """`own` has the statuses that the folder's settings define."""
    try:
        document = decode(content.raw, name, file)
        if found := _listing(document):
            return listed(path, content, found)
        numbered = issue.FILE_ID.match(document.stem)
        if document.stem.lower() in _LIST_NAMES:
            return FolderFile(path, content)  # An empty list.
        if document.suffix in MARKDOWN or (numbered and document.suffix not in DATA):
            entry = issue.read(document)
            text = entry.task.status_text
            state = (state_of_status(text) or own.get(text.lower())) if text else "open"
            entry.warnings = () if state else (unknown_status_warning(entry.task.location, text),)
            return FolderFile(path, content, [_placed(entry, path, state or "held")])
    except TreadleError as error:
        if path.lower().endswith(MARKDOWN) or looks_like_work(path):
            return broken(path, error, content)
    return FolderFile(path, content)


def _listing(document: Document) -> ListFile | None:
    """A numbered file's boxes are its criteria; a file named as a list holds tasks."""
    numbered = issue.FILE_ID.match(document.stem)
    if document.suffix in DATA:
        found = list_file.parse(document)
        return (
            found
            if found and (found.reading.is_clearly_backlog or looks_like_work(document.name))
            else None
        )
    if document.stem.lower() in _LIST_NAMES:
        return list_file.parse(document)
    if numbered or _OWN_STATUS.match(document.text):
        return None
    if LIST_NAME.fullmatch(document.stem) and not _ONE_TASK.match(document.text):
        return list_file.parse(document)
    if re.search(r"^(?:#+ \[.\]|- \[.\] T\d{3}) ", document.text, re.M):
        found = list_file.parse(document)
        return found if found and found.format in ("headings", "spec-kit") else None
    return None


def listed(path: str, content: Content, found: ListFile) -> FolderFile:
    stem = PurePosixPath(path).stem
    entries = [copy(entry) for entry in found.reading.entries]
    if found.reading.is_single_task:
        number, entry = issue.FILE_ID.match(stem), entries[0]
        if not entry.has_explicit_id:
            entry.task = replace(entry.task, id=number[0] if number else stem)
            entry.has_explicit_id = bool(number)
        entry.aliases += (stem, entry.task.id)
        entry.task = replace(entry.task, priority=entry.task.priority[:1])
    for entry in entries:
        _placed(entry, path, task_state(entry.task), "" if found.reading.is_single_task else stem)
    return FolderFile(path, content, entries, found)


def broken(path: str, error: TreadleError, content: Content | None = None) -> FolderFile:
    return FolderFile(path, content, error=f"{error.message}. {error.remedy}")


def status_folder(path: str) -> tuple[str, State | None]:
    """The folder on `path` that is named for a status, such as done/, and that status."""
    states = [(folder, state_of_word(folder)) for folder in path.split("/")[:-1]]
    closed = [pair for pair in states if pair[1] in ("done", "held")]
    return next(iter(closed or [pair for pair in states if pair[1]]), ("", None))


def with_status_folder(path: str, folder: str) -> str:
    """`path` with `folder`, or none, in place of the one that is named for a status."""
    *folders, name = path.split("/")
    old, _ = status_folder(path)
    at = folders.index(old) if old else len(folders)
    folders[at : at + 1] = [folder] if folder else []
    return "/".join([*folders, name])


def _placed(entry: Entry, path: str, state: State, list_name: str = "") -> Entry:
    task = entry.task
    *folders, _ = path.split("/")
    features = [name for name in folders if not state_of_word(name)] + [list_name]
    entry.scope = "/".join(name for name in features if name and name.lower() not in CONTAINERS)
    # Always qualified, so that an id does not change on the day a second feature reuses it.
    if entry.scope and (list_name or task.id[0].isdigit() or not entry.has_explicit_id):
        entry.aliases += (task.id,)
        task = replace(task, id=f"{entry.scope}/{task.id}")
    folder, filed = status_folder(path)
    hold = task.hold_reason or entry.hold
    if filed == "held":
        hold = entry.hold = f"filed under {folder}/"
    if filed == "done" or (filed == "started" and state == "open" and not list_name):
        state = filed
    if state == "done":
        entry.warnings = ()
    entry.task = with_status(task, task.status_text, state, hold)
    return entry
