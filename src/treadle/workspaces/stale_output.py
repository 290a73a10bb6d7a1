"""Recognising the deleted, ignored files that belong to a source that the task has removed.

With such a file back in the tree, the gates would not see that its source is gone.
"""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence

from treadle.workspaces import disk
from treadle.workspaces.repository import Repository
from treadle.workspaces.task_state import Memo


def among(repo: Repository, noted: Memo, deleted: Sequence[str]) -> Iterator[str]:
    """Yield those that are named after a removed file, or were in a folder that is gone with one.

    `a.js` and `a_pb2.py` are named after `a.ts` and `a.proto`. A hidden or private file is the
    user's own, whatever its name.
    """
    removed = _removed_files(repo, noted) if deleted else []
    folders_by_stem: dict[str, set[str]] = defaultdict(set)
    for path in removed:
        folders_by_stem[os.path.basename(path).partition(".")[0]].add(os.path.dirname(path))
    emptied = {folder for path in removed for folder in disk.folders(path)}
    gone = {folder for folder in emptied if not os.path.lexists(repo.root / folder)}
    readers = repo.readers_of_objects()
    for path in deleted if removed else ():
        folder, name = os.path.split(path)
        mode = noted.inventory.copied[os.fsencode(path)].mode
        is_users = name.startswith(".") or stat.S_ISDIR(mode) or readers & ~mode
        if is_users or not noted.was_ignored(path):
            continue
        stems = [name[: found.start()] for found in re.finditer("[._]", name)]
        sources = {place for stem in filter(None, stems) for place in folders_by_stem.get(stem, ())}
        # Output lies beside its source, or in an ignored folder.
        is_named_after = folder in sources or (sources and noted.was_ignored(f"{folder}/"))
        if is_named_after or gone.intersection(disk.folders(path)):
            yield path


def _removed_files(repo: Repository, noted: Memo) -> list[str]:
    """Return the committed files that the task has removed."""
    users = repo.git.diff(repo.tree_of(noted.base.head), noted.base.tree)
    paths = (os.fsdecode(name) for name, was in noted.files.items() if was.mode)
    return [path for path in paths if path not in users and not os.path.lexists(repo.root / path)]
