"""This module describes a folder of task files that belongs to no particular tool."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import join_names
from treadle.ports import Mark
from treadle.sources.files import folder_file, layout
from treadle.sources.files.folder_file import FolderFile, status_folder, with_status_folder
from treadle.sources.formats.file_format import FileFormat
from treadle.sources.formats.filenames import MARKDOWN
from treadle.sources.tasks.entries import FLAG_SEPARATOR, Entry
from treadle.sources.tasks.linking import LinkedTasks
from treadle.sources.tasks.statuses import State, state_of_word
from treadle.sources.text.content import read_content
from treadle.sources.text.document import Document, decode


class Place(NamedTuple):
    """A task's status is written in this entry of this file."""

    file: FolderFile
    entry_index: int = 0

    @property
    def entry(self) -> Entry:
        return self.file.entries[self.entry_index]


class Marker(Protocol):
    """A marker writes a status that is no text in a file."""

    def mark(self, mark: Mark) -> None: ...

    def unmark(self, was: Task) -> None: ...


class FolderTask(NamedTuple):
    entry: Entry
    places: Sequence[Place] = ()
    """If there are several, the task's `status_text` joins theirs with `FLAG_SEPARATOR`."""
    marker: Marker | None = None

    def statuses(self, was: Task) -> Iterable[tuple[Place, str]]:
        """Return each place with the status that it had when `was` was read."""
        texts = was.status_text.split(FLAG_SEPARATOR, max(len(self.places) - 1, 0))
        # A place that has appeared since then comes last, and keeps its status.
        return zip(self.places, texts, strict=False)


class Listing(NamedTuple):
    tasks: list[FolderTask]
    format: str
    reading: str
    """This clause says what was taken as a task."""
    warnings: Sequence[str] = ()


class FolderDialect:
    """A dialect says which files hold tasks, how they relate, and how they are marked.

    Its paths are relative to `folder`, and the path of a subfolder ends with a slash.
    """

    format = ""
    """If this is empty, the formats of the files name that of the folder."""
    remedy = (
        "Treadle looked for one Markdown file for each task, such as 01-login.md, and for"
        " lists such as tasks.md or tasks.yaml. READMEs, PRDs and notes do not count."
    )
    """The error for a folder without tasks ends with this."""
    states: Mapping[str, State] = MappingProxyType({})
    """The tool has these statuses besides the usual ones, by their names in lower case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.readme_folder: Path | None = folder
        """The README in this folder is the backlog's preamble."""

    def includes(self, path: str) -> bool:
        """Tell whether to read this file, if it is one that any folder may keep tasks in."""
        return True

    def enters(self, folder: str) -> bool:
        return True

    def contents(self, folder: str) -> tuple[list[str], list[str]]:
        """Return the names of the files to read in a subfolder, and of the folders to enter."""
        files, folders = layout.contents(self.folder / folder)
        return (
            [name for name in files if self.includes(folder + name)],
            [name for name in folders if self.enters(f"{folder}{name}/")],
        )

    def owns(self, path: str, had_tasks: bool) -> bool:
        """Tell whether the file, which need not exist, is a part of the backlog."""
        if not (layout.includes(self.folder, PurePosixPath(path)) and self.includes(path)):
            return False
        if not all(self.enters(f"{folder}/") for folder in PurePosixPath(path).parents[:-1]):
            return False
        return had_tasks or path.lower().endswith(MARKDOWN) or layout.is_named_like_list(path)

    def should_hold_tasks(self, path: str) -> bool:
        """Tell whether it is an error if this file cannot be read."""
        return layout.should_hold_tasks(path)

    def parse(self, path: str, document: Document, formats: Sequence[FileFormat]) -> FolderFile:
        """Read one file. The result is kept until the file changes, so nothing may alter it."""
        return folder_file.parse(path, document, self.states, formats)

    def arrange(self, files: Sequence[FolderFile], prefix: str) -> Listing:
        """Make the backlog's tasks from all its files. Messages put `prefix` before a path."""
        with_tasks = [file for file in files if file.entries]
        names = {
            file.list_file.format_name if file.list_file else "issue-folder" for file in with_tasks
        }
        format_name = self.format or (names.pop() if len(names) == 1 else "mixed-folder")
        reading = "each file is a task"
        if lists := [file.path for file in with_tasks if not file.is_single_task]:
            reading = f"the tasks are listed in {join_names(lists)}"
            if len(lists) < len(with_tasks):
                reading += ", and each other file is a task"
        return Listing(joined_tasks(files), format_name, reading)

    def words(self, path: str, usual: Mapping[Mark, str]) -> Mapping[Mark, str]:
        """Return the statuses to write in a file, given those that most of the files use."""
        return usual

    def destination(self, path: str, mark: Mark, status_folders: Sequence[str]) -> str:
        """Return the path for a file with this mark, judging by the status folders that exist."""
        _, folder_state = status_folder(path)
        if folder_state == mark:
            return path
        names = [os.path.basename(folder) for folder in sorted(status_folders)]
        options = [with_status_folder(path, name) for name in names if state_of_word(name) == mark]
        for option in options:
            if any(option.startswith(f"{folder}/") for folder in status_folders):
                return option
        if mark == "done":
            # If another feature has a done/ folder, this feature gets one too.
            return options[0] if options else path
        if folder_state in (None, "open"):
            return path
        # The file has to leave a folder that contradicts the mark.
        if mark == "started":
            return self.destination(path, "open", status_folders)
        return with_status_folder(path, "")


def joined_tasks(files: Sequence[FolderFile]) -> list[FolderTask]:
    """Join the files' entries into one list. Within a rank, each file's list stays together."""
    tasks: list[FolderTask] = []
    list_number = 0
    for file in files:
        if not file.list_file:
            tasks += [FolderTask(entry, [Place(file)]) for entry in file.entries]
            continue
        first_index = len(tasks)
        if not file.is_single_task:
            list_number += 1
        for index, entry in enumerate(map(copy, file.entries)):
            if entry.parent_index is not None:
                entry.parent_index += first_index
            if not file.is_single_task:
                rank, *position = entry.task.priority
                entry.task = replace(entry.task, priority=(rank, list_number, *position))
            tasks.append(FolderTask(entry, [Place(file, index)]))
    return tasks


def plain_keys(files: Sequence[FolderFile]) -> dict[str, str]:
    """Return the key that each one-task file has in a plain folder. Commits may know it by that."""
    tasks = LinkedTasks([file.entries[0] for file in files]).tasks
    return {file.path: task.key for file, task in zip(files, tasks, strict=True)}


def with_former_key(task: Task, key: str) -> Task:
    return replace(task, equivalent_keys=() if key == task.key else (key,))


def left_out(names: Sequence[str], reason: str) -> list[str]:
    """Return a warning about these files or folders, as a list of one or none."""
    return [f"{join_names(names)}: left out, because {reason}"] if names else []


def peek(path: Path) -> str:
    """Return a file's text, or nothing if it cannot be read."""
    try:
        return decode(read_content(path, path.name).raw, path.name).text
    except TreadleError:
        return ""
