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
from treadle.sources.files.opening import open_path
from treadle.sources.formats import file_formats
from treadle.sources.formats.filenames import DATA, MARKDOWN, TEXT
from treadle.sources.formats.sprint_status import story_id

_BACKLOG_FOLDERS = ("issues", "tasks", "tickets", "backlog", "stories", "todo", "todos")
_LIKELY_NAME = re.compile(
    r"todo|task|backlog|plan|prd|roadmap|issues|tickets|stories|feature.list|kanban|trello"
    r"|(?<![a-z])board|sprint.status"
    r"|^\w{8} - .*\.json$",  # Trello names an export after the board's link and title.
    re.I,
)
_TOOL_FOLDERS = {".planning": ("phases", "ROADMAP.md"), ".claude/epics": ("",)}
"""In each of these folders only one backlog is offered: the first listed that has open tasks."""
_EXCLUDED_NAME = re.compile(
    r"template|contributing|changelog|release|^(?:agents|claude|skill)\.", re.I
)
_SKIPPED_FOLDER = re.compile(
    r"node_modules|vendor|venv|env|dist|build|target|site-packages|tests?|fixtures|examples?"
    r"|archive|templates?|__pycache__|\.(?:git.*|hg|v?env|tox|tools|.*cache)"
    r"|completed|done|archived|\.?worktrees|[._]bmad(?:-core)?|planning-artifacts|get-shit-done"
)
_MAX_DEPTH = 3
_MAX_FOLDERS = 400
_MAX_CANDIDATES = 40
_MAX_FILE_BYTES = 5_000_000


class _Candidate(NamedTuple):
    """Candidates sort with the likeliest first."""

    has_ordinary_name: bool
    depth: int
    age: int
    """The names of plans open with their dates, so the last by name is the newest."""
    names: tuple[str, ...]
    """These are views of the same work, the best first."""


def discover(root: Path) -> list[str]:
    """Return the backlogs that have open tasks, relative to `root`, the likeliest first."""
    found = []
    offered: set[str] = set()
    for candidate in sorted(_candidates(root))[:_MAX_CANDIDATES]:
        for name in candidate.names:
            if locations := _open_tasks(root, name):
                if not locations <= offered:
                    found.append(name)
                    offered |= locations
                break
    return found


def _open_tasks(root: Path, name: str) -> set[str]:
    """Return the locations of a backlog's open tasks."""
    try:
        source = open_path(root / name, name, file_formats())
        if isinstance(source, FileSource) and not source.is_clearly_backlog:
            return set()
        tasks = source.read().tasks
    except TreadleError:
        return set()
    return {task.location for task in tasks if task.status == "open" and not task.vague}


def _candidates(root: Path) -> Iterator[_Candidate]:
    """Yield the files and folders that are worth reading, in a breadth-first search."""
    queue = [("", 0)]
    for folder, depth in islice(queue, _MAX_FOLDERS):
        with suppress(OSError), os.scandir(root / folder) as items:
            holds_plans = Path(folder).name == "plans"
            has_sprint_status = os.path.exists(root / folder / "sprint-status.yaml")
            for position, item in enumerate(sorted(items, key=lambda item: item.name)):
                name = folder + item.name
                if not item.is_dir(follow_symlinks=False):
                    is_plan = holds_plans and item.name.lower().endswith(MARKDOWN)
                    is_likely = is_plan or bool(_LIKELY_NAME.search(item.name))
                    is_story = has_sprint_status and story_id(item.name)
                    if not is_story and _is_worth_reading(item, depth, is_likely):
                        yield _Candidate(not is_likely, depth, -position if is_plan else 0, (name,))
                elif name in _TOOL_FOLDERS:
                    views = tuple(Path(name, view).as_posix() for view in _TOOL_FOLDERS[name])
                    yield _Candidate(False, depth, 0, views)
                elif _is_backlog_folder(item):
                    yield _Candidate(False, depth, 0, (name,))
                elif depth < _MAX_DEPTH and not _SKIPPED_FOLDER.fullmatch(item.name):
                    queue.append((f"{name}/", depth + 1))


def _is_backlog_folder(folder: os.DirEntry[str]) -> bool:
    if folder.name.lower().lstrip(".") not in _BACKLOG_FOLDERS:
        return False
    # In Task Master's tasks/, the backlog is tasks.json, and the other files are copies.
    return not os.path.isfile(os.path.join(folder.path, "tasks.json"))


def _is_worth_reading(file: os.DirEntry[str], depth: int, is_likely: bool) -> bool:
    """Tell whether the file is named like a backlog, or is an outline in the project's root."""
    if _EXCLUDED_NAME.search(file.name):
        return False
    suffix = os.path.splitext(file.name)[1].lower()
    if is_likely:
        may_be_backlog = suffix in (*MARKDOWN, ".org", *DATA, *TEXT)
    else:
        may_be_backlog = depth == 0 and suffix in (*MARKDOWN, ".org")
    return may_be_backlog and file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES
