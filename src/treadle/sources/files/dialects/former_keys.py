"""This module keeps work done that was finished while its folder was read without a dialect.

Each Markdown file was then one task, and commits and the journal know it by that task's key.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.sources.files import folder_file
from treadle.sources.files.folder_file import FolderFile
from treadle.sources.tasks.linking import LinkedTasks
from treadle.sources.text.content import read_content
from treadle.sources.text.document import decode


def former_tasks(files: Iterable[FolderFile]) -> dict[str, Task]:
    """Return the task that each of these files is in a plain folder, by the file's path."""
    entries = {file.path: file.whole or file.entries[0] for file in files}
    return dict(zip(entries, LinkedTasks(list(entries.values())).tasks, strict=True))


def read_former_tasks(folder: Path, paths: Iterable[str]) -> dict[str, Task]:
    """Do the same for files that the dialect reads in another way, or not at all."""
    files = []
    for path in paths:
        with suppress(TreadleError):
            document = decode(read_content(folder / path, path).raw, path)
            files.append(folder_file.from_issue(path, document, {}))
    return former_tasks(sorted(files, key=folder_file.sort_key))


def with_former_key(task: Task, former: Task) -> Task:
    return replace(task, equivalent_keys=() if former.key == task.key else (former.key,))


def with_former_text(task: Task, former: Task) -> Task:
    """Let `task` count as done with `former`, but only while the file's text is unchanged."""
    return replace(task, equivalent_keys=(former.key,), equivalent_fingerprint=former.fingerprint)
