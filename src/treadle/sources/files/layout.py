"""This module decides from names alone which of a folder's files may hold tasks."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from treadle.sources.formats.filenames import DATA, LIST_NAME, MARKDOWN
from treadle.sources.limits import check_depth

CONTAINERS = ("issues", "tasks", "tickets", "stories", "epics")
"""A folder or a list with one of these names holds tasks, but does not name a feature."""
_IGNORED = ("node_modules", "templates", "assets", "attachments")
_DOCUMENTATION = re.compile(
    r"(?:readme|index|notes?|prd|spec|plan|roadmap|overview|context|changelog|contributing|license"
    r"|agents|claude|progress|(?:(?:issue|task|ticket|story|0+)?[-_])?template)(?:\.\w+)?"
    r"|_.*|prd[-_ ].*",
    re.I,
)
_TOOL_FILE = re.compile(r"_.*|.*(?:template|schema|config|lock|package).*", re.I)
_SPEC_FILES = {"spec.md", "plan.md", "requirements.md", "design.md", "proposal.md", "tasks.md"}
_SPEC_EXTRAS = {"research.md", "data-model.md", "quickstart.md", "contracts", "checklists", "specs"}
_NUMBERED = re.compile(r"(?:[A-Za-z]{1,12}[-_]?)?\d")
# In these folders a tool keeps much else, so only the entries named here are read.
_ONLY_ENTRIES = {".beads": ("issues.jsonl",), ".taskmaster": ("tasks",), "openspec": ("changes",)}


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """Return the names of the files that are worth reading, and of the folders worth entering."""
    with os.scandir(folder) as items:
        is_dir_by_name = {item.name: item.is_dir(follow_symlinks=False) for item in items}
    siblings = {name.lower() for name in is_dir_by_name}
    files, folders = [], []
    for name, is_dir in is_dir_by_name.items():
        if not _may_hold_tasks(name, is_dir, folder.name, siblings):
            continue
        if is_dir:
            folders.append(name)
        else:
            files.append(name)
    return files, folders


def walk(root: Path, folder: str = "") -> Iterator[str]:
    """Yield the paths of all files below `root` that are worth reading."""
    with suppress(OSError):
        files, folders = contents(root / folder)
        yield from (folder + name for name in sorted(files))
        for name in sorted(folders):
            check_depth(folder.count("/"), root.name)
            yield from walk(root, f"{folder}{name}/")


def includes(folder: Path, path: PurePath) -> bool:
    """Tell whether `contents` would lead to the file `path` below `folder`, if it existed."""
    for depth, name in enumerate(path.parts, 1):
        # These are the only siblings that affect the answer.
        siblings = {each for each in (*_SPEC_FILES, "tasks.json") if os.path.exists(folder / each)}
        is_dir = depth < len(path.parts)
        if not _may_hold_tasks(name, is_dir, folder.name, siblings | {name.lower()}):
            return False
        folder /= name
    return bool(path.parts)


def is_named_like_list(path: str) -> bool:
    stem = PurePath(path).stem
    return bool(LIST_NAME.fullmatch(stem)) or stem.lower() in ("prd", *CONTAINERS)


def is_named_like_tasks(path: str) -> bool:
    """Tell whether the file is named like a list of tasks, or is numbered like one task."""
    return is_named_like_list(path) or bool(_NUMBERED.match(PurePath(path).name))


def should_hold_tasks(path: str) -> bool:
    """Tell whether it is an error if this file cannot be read. Other files are just skipped."""
    return path.lower().endswith(MARKDOWN) or is_named_like_tasks(path)


def _may_hold_tasks(name: str, is_dir: bool, folder_name: str, siblings: Collection[str]) -> bool:
    name = name.lower()
    if name.startswith(".") or name in _IGNORED or _is_part_of_spec(name, is_dir, siblings):
        return False
    if folder_name in _ONLY_ENTRIES and name not in _ONLY_ENTRIES[folder_name]:
        return False
    if is_dir:
        return True
    if "tasks.json" in siblings and re.match(r"task_\d", name):
        return False  # Task Master generates these copies of its tasks.
    stem, suffix = os.path.splitext(name)
    if suffix in DATA:
        return not _TOOL_FILE.fullmatch(stem) or bool(_NUMBERED.match(stem))
    if suffix in (".txt", ".org"):
        return is_named_like_tasks(name) and not _DOCUMENTATION.fullmatch(stem)
    return suffix in MARKDOWN and not _DOCUMENTATION.fullmatch(stem)


def _is_part_of_spec(name: str, is_dir: bool, siblings: Collection[str]) -> bool:
    """Tell whether the folder is a feature's specification, and `name` only describes the work."""
    if name == "tasks.md" or sum(1 for each in _SPEC_FILES if each in siblings) < 2:
        return False
    if name in _SPEC_FILES or name in _SPEC_EXTRAS:
        return True
    return "tasks.md" in siblings and not is_dir and not is_named_like_tasks(name)
