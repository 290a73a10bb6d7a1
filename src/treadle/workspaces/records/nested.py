"""This module inspects and saves the submodules and other repositories inside a working tree.

A commit or a snapshot of the outer tree holds only the id of such a repository's commit, and none
of its files. So a task's edits there would go unnoticed, and removing the repository would lose
them.
"""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from treadle.system.git import Git
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.records.backups import Backup

Edits = dict[bytes, tuple[int, int]]
"""This gives the size and modification time of each uncommitted file, or zeros if it is deleted."""


@dataclass
class Uncommitted:
    """This lists what nested repositories hold apart from their commits."""

    edits: dict[bytes, Edits] = field(default_factory=dict)
    """This holds the edited and untracked files of each repository that has any."""
    paths: list[str] = field(default_factory=list)
    """These are all the edited, untracked and ignored paths, relative to the outer tree."""


def is_checked_out(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def uncommitted(root: Path, repositories: Iterable[str]) -> Uncommitted:
    """List the uncommitted files of the repositories. If git cannot read one, all its files are."""
    result = Uncommitted()
    for path in repositories:
        folder = root / path
        rows = _status(folder)
        if rows is None:
            files = disk.files_in(folder) if disk.is_folder(folder) else []
            edited = []
            untracked = [str(file.relative_to(folder)) for file in files]
        else:
            # A row is a code of two letters, a space and a path. "??" is untracked, "!!" ignored.
            result.paths += (f"{path}/{row[3:]}" for row in rows)
            edited = [row[3:] for row in rows if not row.startswith(("??", "!!"))]
            untracked = [row[3:] for row in rows if row.startswith("??")]
        edited += (name for name in untracked if not _is_byproduct(folder, name))
        if edited:
            edits = {os.fsencode(name): _size_and_time(folder / name) for name in edited}
            result.edits[os.fsencode(path)] = edits
    return result


def _status(folder: Path) -> list[str] | None:
    """Return git's status of the repository, or None if git cannot or will not read it."""
    if not is_checked_out(folder):
        return None
    args = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
    # If the repository is damaged, git must not fall back on the outer one.
    env = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    output = Git(folder).run(*args, env=env, check=False)
    return None if output.code else output.fields


def _is_byproduct(folder: Path, name: str) -> bool:
    return byproducts.is_disposable(name) or byproducts.is_compiled(folder, name)


def _size_and_time(file: Path) -> tuple[int, int]:
    status = disk.status(file)
    return (status.st_size, status.st_mtime_ns) if status else (0, 0)


def reconnect(folder: Path) -> None:
    """Point a submodule's git folder at `folder` again, after `git mv` has pointed it elsewhere."""
    if not (folder / ".git").is_file():
        return
    pointer = os.fsdecode((folder / ".git").read_bytes()).strip().removeprefix("gitdir: ")
    git_dir = (folder / pointer).resolve()
    if (git_dir / "config").is_file():  # A linked worktree has no configuration of its own.
        setting = ("core.worktree", os.path.relpath(folder, git_dir))
        Git(folder.parent).run("config", "--file", str(git_dir / "config"), *setting)


def is_published(folder: Path, commit: str) -> bool:
    """Return whether a remote of the repository in `folder` is known to have the commit."""
    return bool(Git(folder).run("for-each-ref", f"--contains={commit}", "refs/remotes").data)


def save(root: Path, path: str, backup: Backup) -> None:
    """Copy a nested repository into the backup, with its history, wherever git keeps that."""
    target = backup.reserve(path)
    _copy_folder(root / path, target)
    if (target / ".git").is_file():
        git_dir = Git(root / path).run("rev-parse", "--absolute-git-dir").text
        (target / ".git").unlink()
        _copy_folder(Path(git_dir), target / ".git")
        unset = ("config", "--file", str(target / ".git/config"), "--unset-all", "core.worktree")
        Git(root).run(*unset, check=False)  # git exits with 5 if the key is not set.


def _copy_folder(source: Path, target: Path) -> None:
    def copy_file(file: str, copy: str) -> None:
        if os.path.isfile(file):  # A named pipe or a socket has no content.
            shutil.copy2(file, copy)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)
