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
        folder, rows = root / path, _status(root / path)
        if rows is None:
            files = disk.files_in(folder) if disk.is_folder(folder) else []
            edited, untracked = [], [str(file.relative_to(folder)) for file in files]
        else:
            found.paths += (f"{path}/{row[3:]}" for row in rows)
            edited = [row[3:] for row in rows if not row.startswith(("??", "!!"))]
            untracked = [row[3:] for row in rows if row.startswith("??")]
        edited += (name for name in untracked if not _is_byproduct(folder, name))
        if edited:
            found.edits[os.fsencode(path)] = {os.fsencode(n): _stamp(folder / n) for n in edited}
    return found


def _status(folder: Path) -> list[str] | None:
    """Return git's status of the repository, or None if git cannot or will not read it."""
    if not is_checked_out(folder):
        return None
    asked = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
    alone = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    answer = Git(folder).run(*asked, env=alone, check=False)
    return None if answer.code else answer.fields


def _is_byproduct(folder: Path, name: str) -> bool:
    return byproducts.is_disposable(name) or byproducts.is_compiled(folder, name)


def _stamp(file: Path) -> tuple[int, int]:
    status = disk.status(file)
    return (status.st_size, status.st_mtime_ns) if status else (0, 0)


def reconnect(folder: Path) -> None:
    """Point a submodule's git folder at its files again, as `git mv` has pointed it elsewhere."""
    if not (folder / ".git").is_file():
        return
    named = os.fsdecode((folder / ".git").read_bytes()).strip().removeprefix("gitdir: ")
    git_dir = (folder / named).resolve()
    if (git_dir / "config").is_file():  # A linked worktree has none of its own.
        setting = ("core.worktree", os.path.relpath(folder, git_dir))
        Git(folder.parent).run("config", "--file", str(git_dir / "config"), *setting)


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
