"""This module decides what a confined process may do to git's own files."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.records import Refusal
from treadle.sandbox import nested_repositories
from treadle.sandbox.mounts import Mode, real
from treadle.system.confinement import Access
from treadle.system.git import Git
from treadle.workspaces.git.repository import Repository

_SETTINGS = ("config", "hooks", "info", "modules", "worktrees")
_POINTERS = ("commondir", "gitdir", "config.worktree")
"""These files tell git where the rest of its settings are."""


class GitFolders:
    def __init__(self, repo: Repository) -> None:
        self.root = real(repo.root)
        self.common = real(repo.common_dir)
        """All of the repository's worktrees share this folder."""
        self.private = repo.private
        """Treadle keeps its own records of the project's working tree here."""
        self._git_dir = real(repo.git_dir)
        self._hooks = real(repo.hooks)
        self._records = list(self.common.glob("worktrees/*/treadle"))
        """Like `private`, these hold copies of settings and ignored files, which may be secret."""
        self._tracked: dict[Path, bool] = {}

    @classmethod
    def find(cls, root: Path) -> "GitFolders | None":
        """Return None outside git, where a job or a flow may work."""
        try:
            return cls(Repository.find(root))
        except TreadleError:
            return None

    def rules(self, tree: Path, access: Access) -> dict[Path, Mode]:
        """Return what a process in the working tree `tree` may do to each of git's paths."""
        own = self._own_folders(tree)
        read_only = (*own, self._git_dir, *self._entries(tree), *self._hooks_in(tree))
        rules: dict[Path, Mode] = dict.fromkeys(read_only, "read-only")
        if access.is_commit_hook:  # A hook may stage and stash, but not change what git runs.
            rules |= dict.fromkeys(own, "writable")
            names = (*_SETTINGS, *_POINTERS)
            rules |= {folder / name: "read-only" for folder in own for name in names}
        records = (*self._records, *(folder / "treadle" for folder in own))
        return rules | dict.fromkeys(records, "hidden")

    def tracks(self, path: Path) -> bool:
        """Tell whether the project has a tracked file at or below this real path."""
        if self.root not in path.parents or path.is_relative_to(self.common):
            return False
        if path not in self._tracked:
            listing = Git(self.root).run(
                "--literal-pathspecs", "ls-files", "--", str(path), check=False
            )
            self._tracked[path] = bool(listing.data)
        return self._tracked[path]

    def watched(self, tree: Path, access: Access) -> list[Path]:
        """Return the paths that the process could create, but must not."""
        folders = self._own_folders(tree) if access.is_commit_hook else ()
        return [folder / name for folder in folders for name in _POINTERS]

    def move_unsafe_repositories(self, tree: Path, rules: dict[Path, Mode]) -> Iterator[Refusal]:
        """Call this once a process has ended, with the rules that it was given."""
        return nested_repositories.move_unsafe(tree, rules.keys(), self.private / "refused")

    def _own_folders(self, tree: Path) -> set[Path]:
        entry = tree / ".git"
        if entry.is_file():
            entry = tree / os.fsdecode(entry.read_bytes()).strip().removeprefix("gitdir: ")
        return {self.common, real(entry)}

    def _entries(self, tree: Path) -> list[Path]:
        """Return the `.git` of the tree, and of the user's repositories in it."""
        folders = [tree, *nested_repositories.submodules(tree)]
        folders += self._nested_in_project if tree == self.root else ()
        return [folder / ".git" for folder in folders if os.path.lexists(folder / ".git")]

    @cached_property
    def _nested_in_project(self) -> list[Path]:
        return nested_repositories.find(self.root)

    def _hooks_in(self, tree: Path) -> list[Path]:
        """Return the folder of the hooks, which a relative core.hooksPath puts in each tree."""
        hooks = self._hooks
        if hooks.is_relative_to(self.root) and not hooks.is_relative_to(self.common):
            hooks = tree / hooks.relative_to(self.root)
        return [hooks] if hooks.is_dir() and hooks != tree else []
