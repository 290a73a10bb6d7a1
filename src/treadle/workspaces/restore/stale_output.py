"""Recognises deleted, ignored files that were built from a source file that the task has removed.

Such a file must not be put back, or the gates would not notice that its source is gone.
"""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence

from treadle.workspaces.files import disk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records.task_state import TaskStart


def find_stale(repo: Repository, start: TaskStart, deleted: Sequence[str]) -> Iterator[str]:
    """Yield the `deleted` files that are named after a removed file, or went with its folder.

    `a.js` and `a_pb2.py` are named after `a.ts` and `a.proto`. A hidden or private file is the
    user's own, whatever its name.
    """
    removed = _removed_files(repo, start) if deleted else []
    if not removed:
        return
    folders_by_stem: dict[str, set[str]] = defaultdict(set)
    for path in removed:
        folders_by_stem[os.path.basename(path).partition(".")[0]].add(os.path.dirname(path))
    parents = {folder for path in removed for folder in disk.folders(path)}
    removed_folders = {folder for folder in parents if not os.path.lexists(repo.root / folder)}
    readers = repo.readers_of_objects()
    for path in deleted:
        folder, name = os.path.split(path)
        mode = start.inventory.copied[os.fsencode(path)].mode
        is_users = name.startswith(".") or stat.S_ISDIR(mode) or readers & ~mode
        if is_users or not start.was_ignored(path):
            continue
        sources = {source for stem in _stems(name) for source in folders_by_stem.get(stem, ())}
        # Output lies beside its source, or in an ignored folder.
        is_named_after = folder in sources or (sources and start.was_ignored(f"{folder}/"))
        if is_named_after or removed_folders.intersection(disk.folders(path)):
            yield path


def _stems(name: str) -> list[str]:
    """Return each start of the name that a dot or an underscore follows."""
    return [name[: match.start()] for match in re.finditer("[._]", name) if match.start() > 0]


def _removed_files(repo: Repository, start: TaskStart) -> list[str]:
    """Return the committed files that the task has removed."""
    user_changes = repo.git.diff(repo.tree_of(start.base.head), start.base.tree)
    paths = (os.fsdecode(name) for name, state in start.files.items() if state.mode)
    return [
        path for path in paths if path not in user_changes and not os.path.lexists(repo.root / path)
    ]
