"""This module gives a worktree the submodules that the user has checked out, without a network.

Each becomes a repository of its own, which borrows the objects of the user's and has its remotes.
"""

from collections.abc import Iterator
from pathlib import Path

from treadle.system.git import Git
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import GITLINK
from treadle.workspaces.records import nested
from treadle.workspaces.second_folder.repository import BorrowingRepository


def checked_out(root: Path) -> Iterator[str]:
    """Yield the paths of the working tree's own submodules that are checked out."""
    if (root / ".gitmodules").exists():
        for row in Git(root).run("ls-files", "-sz").fields:
            path = row.partition("\t")[2]
            if row.startswith(GITLINK) and nested.is_checked_out(root / path):
                yield path


def provide(user_root: Path, root: Path, path: str) -> bool:
    """Check a submodule out at the user's commit, unless it is there. Return whether it is now."""
    original, folder = user_root / path, root / path
    if disk.blocking_parent(root, path) or not disk.is_folder(folder):
        return False
    if not nested.is_checked_out(folder) and nested.is_checked_out(original):
        head = Git(original).run("rev-parse", "-q", "--verify", "HEAD", check=False).text
        if head:
            disk.remove_folder(folder)
            folder.mkdir()
            repository = BorrowingRepository(original / ".git", folder, with_remotes=True)
            repository.check_out(head, head, {}, original)
    return nested.is_checked_out(folder)
