"""Submodules and other repositories inside a working tree, whose files no commit of it can hold."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from treadle.system.git import Git
from treadle.workspaces import byproducts, disk
from treadle.workspaces.backups import Backup

Edits = dict[bytes, tuple[int, int]]
"""The size and modification time of each uncommitted file. A deleted one has zeros."""


@dataclass
class Uncommitted:
    """What nested repositories hold apart from their commits."""

    edits: dict[bytes, Edits] = field(default_factory=dict)
    """The edited and untracked files of each repository that has any."""
    paths: list[str] = field(default_factory=list)
    """The edited, untracked and ignored paths of all of them, from the outer tree's root."""


def is_checked_out(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def uncommitted(root: Path, repositories: Iterable[str]) -> Uncommitted:
    found = Uncommitted()
    for path in repositories:
        folder = root / path
        if is_checked_out(folder):
            # With its git folder named, git reads a repository of another owner too.
            asked = ("--git-dir=.git", "status", "--porcelain", "-z", "--no-renames", "-uall")
            rows = Git(folder).run(*asked, "--ignored=matching").fields
            found.paths += (f"{path}/{row[3:]}" for row in rows)
            files = [folder / row[3:] for row in rows if not row.startswith("!!")]
        else:
            files = disk.files_in(folder) if disk.is_folder(folder) else []
        if stamps := _stamps(folder, files):
            found.edits[os.fsencode(path)] = stamps
    return found


def _stamps(folder: Path, files: Iterable[Path]) -> Edits:
    stamps = {}
    for file in files:
        name, status = str(file.relative_to(folder)), disk.status(file)
        if not (byproducts.is_disposable(name) or byproducts.is_compiled(folder, name)):
            stamps[os.fsencode(name)] = (status.st_size, status.st_mtime_ns) if status else (0, 0)
    return stamps


def is_published(folder: Path, commit: str) -> bool:
    """Return whether a remote of the repository in `folder` is known to have the commit."""
    return bool(Git(folder).run("for-each-ref", f"--contains={commit}", "refs/remotes").data)


def save(root: Path, path: str, backup: Backup) -> None:
    """Copy a nested repository into the backup, with its history, wherever git keeps that."""
    target = backup.place(path)
    _copy_folder(root / path, target)
    if (target / ".git").is_file():
        git_dir = Git(root / path).run("rev-parse", "--absolute-git-dir").text
        (target / ".git").unlink()
        _copy_folder(Path(git_dir), target / ".git")
        unset = ("config", "--file", str(target / ".git/config"), "--unset-all", "core.worktree")
        Git(root).run(*unset, check=False)  # It exits with 5 where the key is not set.


def _copy_folder(source: Path, target: Path) -> None:
    def copy_file(file: str, copy: str) -> None:
        if os.path.isfile(file):  # A named pipe or a socket has no content.
            shutil.copy2(file, copy)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)
