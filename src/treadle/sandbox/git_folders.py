"""This module decides what a confined process may do to git's own files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.sandbox.mounts import Mounts, real
from treadle.workspaces.git.repository import Repository

_SUBMODULE_PATH = re.compile(rb'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$')
_SETTINGS = ("config", "hooks", "info", "modules", "worktrees")
_POINTERS = ("commondir", "gitdir", "config.worktree")
"""These files tell git where the rest of its settings are."""


@dataclass(frozen=True)
class GitFolders:
    common: Path
    """All of the repository's worktrees share this folder."""
    hooks: Path
    private: Path
    """Treadle keeps its own records of the project's working tree here."""

    @classmethod
    def find(cls, root: Path) -> "GitFolders | None":
        """Return None outside git, where a job or a flow may work."""
        try:
            repo = Repository.find(root)
        except TreadleError:
            return None
        return cls(real(repo.common_dir), real(repo.hooks), repo.private)

    def protect(self, mounts: Mounts, root: Path, tree: Path) -> None:
        """Make the repository at `root` read-only, as it is seen from the working tree `tree`."""
        mounts.add("read-only", (self.common, *_git_entries(tree)))
        mounts.protect(self.hooks_in(root, tree))

    def hooks_in(self, root: Path, tree: Path) -> list[Path]:
        """Return the folder of the hooks, which a relative core.hooksPath puts in each tree."""
        if self.hooks.is_relative_to(root) and not self.hooks.is_relative_to(self.common):
            return [tree / self.hooks.relative_to(root)]
        return [self.hooks]

    def open_to_hook(self, mounts: Mounts, tree: Path) -> list[Path]:
        """Let a hook stage and stash, but not change what git runs. Return the protected paths."""
        folders = {self.common, _git_dir_of(tree)}
        names = (*_SETTINGS, *_POINTERS, "treadle")
        mounts.add("writable", folders)
        mounts.add("read-only", (folder / name for folder in folders for name in names))
        return [folder / name for folder in folders for name in _POINTERS]


def _git_entries(tree: Path) -> Iterator[Path]:
    """Yield the `.git` of the tree and of each of its submodules. It is a folder or a file."""
    yield tree / ".git"
    declarations = tree / ".gitmodules"
    for name in _SUBMODULE_PATH.findall(
        declarations.read_bytes() if declarations.is_file() else b""
    ):
        submodule = real(tree / os.fsdecode(name))
        if real(tree) in submodule.parents:
            yield from _git_entries(submodule)


def _git_dir_of(tree: Path) -> Path:
    entry = tree / ".git"
    if entry.is_dir():
        return entry
    return tree / os.fsdecode(entry.read_bytes()).strip().removeprefix("gitdir: ")
