"""Which of a folder's files may hold tasks, judged by their names and their neighbours'."""

import os
import re
from collections.abc import Collection
from pathlib import Path, PurePath

from treadle.sources.formats.filenames import DATA, LIST_NAME, MARKDOWN

CONTAINERS = ("issues", "tasks", "tickets", "stories", "epics")
_IGNORED = ("node_modules", "templates", "assets", "attachments")
_COMPANION = re.compile(
    r"(?:readme|index|notes?|prd|spec|plan|roadmap|overview|context|changelog|contributing|license"
    r"|agents|claude|progress|(?:(?:issue|task|ticket|story|0+)?[-_])?template)(?:\.\w+)?"
    r"|_.*|prd[-_ ].*",
    re.I,
)
_TOOLS_OWN = re.compile(r"_.*|.*(?:template|schema|config|lock|package).*", re.I)
_SPEC = {"spec.md", "plan.md", "requirements.md", "design.md", "proposal.md", "tasks.md"}
_SPEC_PARTS = {"research.md", "data-model.md", "quickstart.md", "contracts", "checklists", "specs"}
_NUMBERED = re.compile(r"(?:[A-Za-z]{1,12}[-_]?)?\d")
# Folders in which a tool keeps much else beside its one list.
_ONLY = {".beads": ("issues.jsonl",), ".taskmaster": ("tasks",), "openspec": ("changes",)}


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """The names of the files worth reading, and of the folders worth entering."""
    with os.scandir(folder) as listing:
        items = {item.name: item.is_dir(follow_symlinks=False) for item in listing}
    near = {name.lower() for name in items}
    kept = [name for name, is_dir in items.items() if _counts(name, is_dir, folder.name, near)]
    return [name for name in kept if not items[name]], [name for name in kept if items[name]]


def includes(folder: Path, path: PurePath) -> bool:
    """Whether `contents` would lead to `path` below `folder`, if it were there."""
    for depth, name in enumerate(path.parts, 1):
        near = {each for each in (*_SPEC, "tasks.json") if os.path.exists(folder / each)}
        if not _counts(name, depth < len(path.parts), folder.name, near | {name.lower()}):
            return False
        folder /= name
    return bool(path.parts)


def is_list(path: str) -> bool:
    stem = PurePath(path).stem
    return bool(LIST_NAME.fullmatch(stem)) or stem.lower() in ("prd", *CONTAINERS)


def looks_like_work(path: str) -> bool:
    """A data file that is named like this and cannot be read is an error, not a stray."""
    return is_list(path) or bool(_NUMBERED.match(PurePath(path).name))


def _counts(name: str, is_dir: bool, folder: str, near: Collection[str]) -> bool:
    name = name.lower()
    if name.startswith(".") or name in _IGNORED or name not in _ONLY.get(folder, (name,)):
        return False
    if sum(each in near for each in _SPEC) > 1 and name != "tasks.md":
        beside_list = "tasks.md" in near and not is_dir and not looks_like_work(name)
        if name in _SPEC or name in _SPEC_PARTS or beside_list:
            return False
    stem, suffix = os.path.splitext(name)
    if is_dir:
        return True
    if "tasks.json" in near and re.match(r"task_\d", name):
        return False  # Task Master's generated copies.
    if suffix in DATA:
        return not _TOOLS_OWN.fullmatch(stem) or bool(_NUMBERED.match(stem))
    if suffix == ".txt":
        return looks_like_work(name) and not _COMPANION.fullmatch(stem)
    return suffix in MARKDOWN and not _COMPANION.fullmatch(stem)
