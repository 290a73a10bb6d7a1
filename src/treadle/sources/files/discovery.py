"""This module takes a quick look for backlogs in the places where people keep them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.sources.files.file import FileSource
from treadle.sources.files.folder import FolderSource
from treadle.sources.formats import file_formats
from treadle.sources.formats.filenames import DATA, MARKDOWN, TEXT

_BACKLOG_FOLDERS = ("issues", "tasks", "tickets", "backlog", "stories", "todo", "todos")
_LIKELY_NAME = re.compile(
    r"todo|task|backlog|plan|prd|roadmap|issues|tickets|stories|feature.list", re.I
)
_EXCLUDED_NAME = re.compile(
    r"template|contributing|changelog|release|^(?:agents|claude|skill)\.", re.I
)
_SKIPPED_FOLDER = re.compile(
    r"node_modules|vendor|venv|env|dist|build|target|site-packages|tests?|fixtures|examples?"
    r"|archive|templates?|__pycache__|\.(?:git.*|hg|v?env|tox|tools|.*cache)"
)
_MAX_DEPTH = 3
_MAX_FOLDERS = 400
_MAX_CANDIDATES = 40
_MAX_FILE_BYTES = 5_000_000


class _Candidate(NamedTuple):
    """Candidates sort with the likeliest first."""

    has_ordinary_name: bool
    depth: int
    name: str


def discover(root: Path) -> list[str]:
    """Return the backlogs that have open tasks, relative to `root`, the likeliest first."""
    candidates = sorted(_candidates(root))[:_MAX_CANDIDATES]
    return [candidate.name for candidate in candidates if _has_open_tasks(root, candidate.name)]


def _has_open_tasks(root: Path, name: str) -> bool:
    path = root / name
    try:
        source = (FolderSource if path.is_dir() else FileSource)(path, name, file_formats())
        if isinstance(source, FileSource) and not source.is_clearly_backlog:
            return False
        return any(task.status == "open" and not task.vague for task in source.read().tasks)
    except TreadleError:
        return False


def _candidates(root: Path) -> Iterator[_Candidate]:
    """Yield the files and folders that are worth reading, in a breadth-first search."""
    queue = [("", 0)]
    for folder, depth in islice(queue, _MAX_FOLDERS):
        with suppress(OSError), os.scandir(root / folder) as items:
            for item in sorted(items, key=lambda item: item.name):
                name = folder + item.name
                if not item.is_dir(follow_symlinks=False):
                    if _is_worth_reading(item, depth):
                        yield _Candidate(not _LIKELY_NAME.search(item.name), depth, name)
                elif _is_backlog_folder(item):
                    yield _Candidate(False, depth, name)
                elif depth < _MAX_DEPTH and not _SKIPPED_FOLDER.fullmatch(item.name):
                    queue.append((f"{name}/", depth + 1))


def _is_backlog_folder(folder: os.DirEntry[str]) -> bool:
    if folder.name.lower().lstrip(".") not in _BACKLOG_FOLDERS:
        return False
    # In Task Master's tasks/, the backlog is tasks.json, and the other files are copies.
    return not os.path.isfile(os.path.join(folder.path, "tasks.json"))


def _is_worth_reading(file: os.DirEntry[str], depth: int) -> bool:
    """Tell whether the file is named like a backlog, or is Markdown in the project's root."""
    if _EXCLUDED_NAME.search(file.name):
        return False
    suffix = os.path.splitext(file.name)[1].lower()
    if _LIKELY_NAME.search(file.name):
        may_be_backlog = suffix in (*MARKDOWN, *DATA, *TEXT)
    else:
        may_be_backlog = depth == 0 and suffix in MARKDOWN
    return may_be_backlog and file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES
