"""Submodules and other repositories inside a working tree, whose files no commit of it can hold."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from treadle.system.git import Git
from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import Backup

Edits = dict[bytes, tuple[int, int]]
"""The size and modification time of each uncommitted file. A deleted one has zeros."""


def is_checked_out(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def edits(root: Path, repositories: Iterable[str], edited: Iterable[str]) -> dict[bytes, Edits]:
    """Return the uncommitted files of each nested repository that has any.

    git has seen some in those that are `edited`. It does not look into one with no `.git`.
    """
    found = {path: _uncommitted(root / path) for path in edited if is_checked_out(root / path)}
    for path in repositories:
        if disk.is_folder(root / path) and not is_checked_out(root / path):
            found[path] = _stamps(root / path, disk.files_in(root / path))
    return {os.fsencode(path): files for path, files in found.items() if files}


def _uncommitted(folder: Path) -> Edits:
    rows = Git(folder).run("status", "--porcelain", "-z", "--no-renames", "-uall").fields
    return _stamps(folder, [folder / row[3:] for row in rows])


def _stamps(folder: Path, files: Iterable[Path]) -> Edits:
    stamps = {}
    for file in files:
        name, status = file.relative_to(folder), disk.status(file)
        if not byproducts.is_disposable(str(name)):
            stamps[bytes(name)] = (status.st_size, status.st_mtime_ns) if status else (0, 0)
    return stamps


def is_published(folder: Path, commit: str) -> bool:
    """Return whether a remote of the repository in `folder` is known to have the commit."""
    return bool(Git(folder).run("for-each-ref", f"--contains={commit}", "refs/remotes").data)


def save(root: Path, path: str, backup: Backup) -> None:
    """Copy a nested repository into the backup, with its history, wherever git keeps that."""
    target = backup.place(path)
    shutil.copytree(root / path, target, symlinks=True, dirs_exist_ok=True)
    if (target / ".git").is_file():
        git_dir = Git(root / path).run("rev-parse", "--absolute-git-dir").text
        (target / ".git").unlink()
        shutil.copytree(git_dir, target / ".git", symlinks=True)
        unset = ("config", "--file", str(target / ".git/config"), "--unset-all", "core.worktree")
        Git(root).run(*unset, check=False)  # It exits with 5 where the key is not set.
