"""A quick look for backlogs in the places where people keep them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.sources.files.file import FileSource
from treadle.sources.files.folder import FolderSource
from treadle.sources.formats.filenames import DATA, MARKDOWN, TEXT

_FOLDERS = ("issues", "tasks", "tickets", "backlog", "stories", "todo", "todos")
_LIKELY = re.compile(
    r"todo|task|backlog|plan|prd|roadmap|issues|tickets|stories|feature.list", re.I
)
_UNLIKELY = re.compile(r"template|contributing|changelog|release|^(?:agents|claude|skill)\.", re.I)
_SKIPPED = re.compile(
    r"node_modules|vendor|venv|env|dist|build|target|site-packages|tests?|fixtures|examples?"
    r"|archive|templates?|__pycache__|\.(?:git.*|hg|v?env|tox|tools|.*cache)"
)
_MAX_DEPTH = 3
_MAX_FOLDERS = 400
_MAX_CANDIDATES = 40
_MAX_FILE_BYTES = 5_000_000


def discover(root: Path) -> list[str]:
    found = []
    for *_, name in sorted(_candidates(root))[:_MAX_CANDIDATES]:
        path = root / name
        with suppress(TreadleError):
            source = FolderSource(path, name) if path.is_dir() else FileSource(path, name)
            if isinstance(source, FileSource) and not source.is_clearly_backlog:
                continue
            if any(task.status == "open" and not task.vague for task in source.read().tasks):
                found.append(name)
    return found


def _candidates(root: Path) -> Iterator[tuple[bool, int, str]]:
    """Paths worth reading, each after whether it is a long shot and how deep it lies."""
    queue = [("", 0)]
    for folder, depth in islice(queue, _MAX_FOLDERS):
        with suppress(OSError), os.scandir(root / folder) as listing:
            for item in sorted(listing, key=lambda item: item.name):
                name = folder + item.name
                if item.is_dir(follow_symlinks=False):
                    if item.name.lower().lstrip(".") in _FOLDERS and not _has_list(item.path):
                        yield False, depth, name
                    elif depth < _MAX_DEPTH and not _SKIPPED.fullmatch(item.name):
                        queue.append((f"{name}/", depth + 1))
                elif not _UNLIKELY.search(item.name):
                    likely = bool(_LIKELY.search(item.name))
                    suffix = os.path.splitext(item.name)[1].lower()
                    if suffix not in MARKDOWN and not (likely and suffix in (*DATA, *TEXT)):
                        continue
                    small = item.is_file() and item.stat().st_size <= _MAX_FILE_BYTES
                    if small and (likely or not depth):
                        yield not likely, depth, name


def _has_list(folder: str) -> bool:
    """Task Master's tasks/ is one list, and copies of its tasks."""
    return os.path.isfile(os.path.join(folder, "tasks.json"))
