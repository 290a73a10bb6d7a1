"""This module finds the documents that describe a backlog's work, such as a spec or a plan.

It tries known names and lists no folder, so its cost does not depend on the number of tasks.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from treadle.steps.context import StepContext

_BESIDE = (
    *("spec.md", "plan.md", "requirements.md", "design.md", "proposal.md", "prd.md", "epic.md"),
    *("data-model.md", "research.md", "quickstart.md", "contracts/", "specs/"),
)
# A tool whose backlog is in such a folder keeps the project's rules at these paths beside it.
_BY_FOLDER = {
    "specs": (".specify/memory/constitution.md",),
    ".kiro": (".kiro/steering/",),
    "openspec": ("openspec/project.md",),
    ".taskmaster": (".taskmaster/docs/",),
}
_TASK_FOLDERS = re.compile(r"issues|tasks|tickets|stories|epics|todo|open|doing|in.progress", re.I)


def related_files(context: StepContext) -> list[str]:
    """Return the documents' paths as the agent must write them in the folder where it works."""
    file, _, line = context.task.location.rpartition(":")
    if not (file and line.isdecimal()) or "://" in file:
        return []
    found: dict[str, str] = {}
    for name in _candidates(file):
        # Where the file system ignores case, several spellings name one file.
        if name.casefold() not in (file.casefold(), *found) and (path := _path_of(context, name)):
            found[name.casefold()] = path
    return list(found.values())


@lru_cache(maxsize=16)
def _candidates(file: str) -> tuple[str, ...]:
    return tuple(_names_around(PurePosixPath(file)))


def _names_around(file: PurePosixPath) -> Iterator[str]:
    folders = [file.parent]
    while _TASK_FOLDERS.fullmatch(folders[-1].name):
        folders.append(folders[-1].parent)
    if feature := re.fullmatch(r"tasks[-_](?:prd[-_])?(.+)", file.stem):
        yield str(file.with_name(f"prd-{feature[1]}.md"))
    for folder in folders:
        for name in _BESIDE:
            yield _joined(folder, name)
            if name.endswith(".md"):
                yield _joined(folder, f"{name.removesuffix('.md').upper()}.md")
    for folder in file.parents:
        yield from (_joined(folder.parent, name) for name in _BY_FOLDER.get(folder.name, ()))


def _joined(folder: PurePosixPath, name: str) -> str:
    return f"{folder / name}{'/' if name.endswith('/') else ''}"


def _path_of(context: StepContext, name: str) -> str:
    """Return the path of the project's file `name`, or the empty string if there is none."""
    # Most names do not exist, and this test of them is much quicker than pathlib's.
    roots = {context.root, context.services.root}
    if not any(os.path.exists(os.path.join(root, name)) for root in roots):
        return ""
    slash = "/" if name.endswith("/") else ""
    in_tree, in_project = context.root / name, context.services.root / name
    if in_tree.is_relative_to(context.root) and os.path.exists(f"{in_tree}{slash}"):
        return os.path.relpath(in_tree, context.root / context.policy.folder) + slash
    # A worktree lacks what is not committed, and the backlog may be outside the project.
    return f"{in_project}{slash}" if os.path.exists(f"{in_project}{slash}") else ""
