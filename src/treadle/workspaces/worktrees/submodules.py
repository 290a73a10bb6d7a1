"""This module gives a worktree the submodules that the user has checked out, without a network.

Each becomes a repository of its own, which borrows the objects of the user's and has its remotes.
"""

from pathlib import Path

from treadle.system.git import Git
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import GITLINK
from treadle.workspaces.records import nested
from treadle.workspaces.second_folder.repository import BorrowingRepository


def paths_in(root: Path) -> list[str]:
    """Return the paths of the working tree's own submodules."""
    if not (root / ".gitmodules").exists():
        return []
    rows = Git(root).run("ls-files", "-sz").fields
    return [row.partition("\t")[2] for row in rows if row.startswith(GITLINK)]


def checked_out(root: Path) -> list[str]:
    return [path for path in paths_in(root) if nested.is_checked_out(root / path)]


def provide(user_root: Path, root: Path, path: str) -> bool:
    """Check a submodule out at the user's commit, unless it is there. Return whether it is now."""
    original, folder = user_root / path, root / path
    if disk.blocking_parent(root, f"{path}/"):
        return False
    if nested.is_checked_out(folder):
        for inner in paths_in(folder):
            provide(original, folder, inner)
    elif nested.is_checked_out(original):
        head = Git(original).run("rev-parse", "-q", "--verify", "HEAD", check=False).text
        if head:
            disk.remove_folder(folder)
            folder.mkdir(parents=True)
            repository = BorrowingRepository(original / ".git", folder, with_remotes=True)
            repository.check_out(head, head, {}, original)
    return nested.is_checked_out(folder)
