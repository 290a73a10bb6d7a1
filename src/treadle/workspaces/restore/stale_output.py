"""This module finds the deleted, ignored files that were built from a source file that is now gone.

Treadle normally puts back the ignored files that a task deletes. But if the task removed `a.ts`
together with its output `a.js`, putting `a.js` back would let the gates (the project's checks) pass
although the source is gone.

`start` is the record of the task's beginning. There, `start.files` lists the files that git did not
ignore, and `start.inventory.copied` lists the others that Treadle can put back.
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
    user's own, whatever its name. A file is private if fewer people can read it than can read
    git's objects.
    """
    removed = _removed_files(repo, start) if deleted else []
    if not removed:
        return
    folders_by_stem: dict[str, set[str]] = defaultdict(set)
    for path in removed:
        folders_by_stem[os.path.basename(path).partition(".")[0]].add(os.path.dirname(path))
    parents = {folder for path in removed for folder in disk.folders(path)}
    removed_folders = {folder for folder in parents if not os.path.lexists(repo.root / folder)}
    # These are the permission bits by which the group and other users can read git's objects.
    git_read_bits = repo.readers_of_objects()
    for path in deleted:
        folder, name = os.path.split(path)
        mode = start.inventory.copied[os.fsencode(path)].mode
        is_private = bool(git_read_bits & ~mode)  # The file lacks one of those bits.
        is_users = name.startswith(".") or stat.S_ISDIR(mode) or is_private
        if is_users or not start.was_ignored(path):
            continue
        source_folders = {
            parent for stem in _stems(name) for parent in folders_by_stem.get(stem, ())
        }
        # Output lies beside its source, or in an ignored folder.
        is_beside_source = folder in source_folders
        is_in_output_folder = bool(source_folders) and start.was_ignored(f"{folder}/")
        went_with_folder = not removed_folders.isdisjoint(disk.folders(path))
        if is_beside_source or is_in_output_folder or went_with_folder:
            yield path


def _stems(name: str) -> list[str]:
    """Return each start of the name that a dot or an underscore follows.

    For `a_pb2.py`, these are `a` and `a_pb2`.
    """
    return [name[: match.start()] for match in re.finditer("[._]", name) if match.start() > 0]


def _removed_files(repo: Repository, start: TaskStart) -> list[str]:
    """Return the committed files that the task has removed."""
    user_changes = repo.git.diff(repo.tree_of(start.base.head), start.base.tree)
    # A file with the mode 0 was not on the disk to begin with, as in a sparse checkout.
    paths = (os.fsdecode(name) for name, state in start.files.items() if state.mode)
    return [
        path for path in paths if path not in user_changes and not os.path.lexists(repo.root / path)
    ]
