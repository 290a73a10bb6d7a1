"""This module moves a worktree's files to another commit, and keeps what it was prepared with.

The set-up is the user's command that prepares a new worktree, for example by installing packages.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from treadle.system.git import NO_HOOKS, Change, Git
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.snapshots import GITLINK, is_gitlink
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.worktrees import submodules

_MAX_EXCLUDED_FILES = 200
"""A folder with more files than this is excluded whole, as git is slow with many patterns."""


class WorktreeFiles:
    """Create this right after the set-up command."""

    def __init__(self, checkout: Checkout, users_root: Path) -> None:
        self._checkout = checkout
        self._repo = checkout.repo
        self._root = checkout.repo.root
        self._snapshots = checkout.snapshots
        self._users_root = users_root
        self._kept_out: list[str] = []
        self._kept_out_for_task: list[str] = []
        self._setup_folders = self._exclude_setup_files()
        self.provided_submodules = {
            path for path in self._submodules() if submodules.provide(users_root, self._root, path)
        }
        self.on_new_commit: Callable[[], None] = lambda: None
        """This is called whenever the worktree has moved to another commit."""
        self.ignored_at_start: set[str] = set()
        """These ignored files were here when the task began."""
        self._speculating_since_ns: int | None = None

    def _exclude_setup_files(self) -> list[str]:
        """Keep the untracked files that the set-up made out of snapshots, and return its folders.

        A task may add to such a folder, so its files are excluded one by one where possible.
        """
        list_untracked = ("ls-files", "-oz", "--exclude-standard")
        outermost = self._snapshots.run(*list_untracked, "--directory").fields
        if not outermost:
            return []
        files = self._snapshots.run(*list_untracked).fields
        folders = [path for path in outermost if path.endswith("/")]
        excluded = [path for path in outermost if not path.endswith("/")]
        for folder in folders:
            excluded += _paths_to_exclude(folder, files)
        self.keep_out(excluded)
        return folders

    def keep_out(self, paths: Iterable[str]) -> None:
        """Keep these untracked paths out of every snapshot, whatever the project ignores."""
        self._kept_out += paths
        self._write_exclusions()

    def keep_ignored_for_task(self, tree: str) -> None:
        """Keep the ignored files ignored in `tree`, whose rules may never land."""
        head_tree = self._repo.tree_of(self._repo.head())
        changed = (
            path
            for present in (head_tree, self._snapshots.tree or head_tree)
            for path in self._snapshots.diff(present, tree)
        )
        if any(os.path.basename(path) == ".gitignore" for path in changed):
            earlier = self._checkout.latest_start.ignored_paths()
            self._kept_out_for_task = sorted({*earlier, *self._snapshots.status().ignored})
            self._write_exclusions()

    def allow_new_files_in_unignored_folders(self) -> dict[str, list[str]]:
        """Let the task add files to the folders that HEAD no longer ignores.

        The result maps each such folder to the paths in it that snapshots still leave out.
        """
        folders = {
            path
            for path in self._kept_out_for_task
            if path.endswith("/") and not byproducts.is_installed(self._root, path)
        }
        if not folders:
            return {}
        folders -= set(self._repo.ignored_among(sorted(folders)))
        untracked = self._repo.git.run("ls-files", "-oz", "--exclude-standard").fields
        replacements = {folder: _paths_to_exclude(folder, untracked) for folder in folders}
        self._kept_out_for_task = [
            path for kept in self._kept_out_for_task for path in replacements.get(kept, [kept])
        ]
        self._write_exclusions()
        return replacements

    def forget_task(self) -> None:
        if self._kept_out_for_task:
            self._kept_out_for_task = []
            self._write_exclusions()

    def _write_exclusions(self) -> None:
        self._snapshots.exclude([*self._kept_out, *self._kept_out_for_task])

    def check_out(self, commit: str) -> None:
        """Discard every change, and check out `commit`."""
        self._remove_speculative_output()
        self._repo.git.run(*NO_HOOKS, "checkout", "-q", "--force", "--detach", commit)
        self._snapshots.copy_real_index(self._repo.tree_of(commit))
        self._snapshots.run("clean", "-ffdq")
        for folder in self._setup_folders:
            (self._root / folder).mkdir(parents=True, exist_ok=True)
        self.reset_submodules(self._submodules())

    def begin_speculation(self) -> None:
        """Note that what is built from now on may come from work that never lands."""
        if self._speculating_since_ns is None:
            self._speculating_since_ns = disk.present_time(self._repo.private)

    def end_speculation(self) -> None:
        self._speculating_since_ns = None

    def _remove_speculative_output(self) -> None:
        """Remove what such gates have built or made, so that later gates do not find it."""
        since_ns, self._speculating_since_ns = self._speculating_since_ns, None
        if since_ns is None:
            return
        ignored = self._snapshots.status().ignored
        for path in list(byproducts.files_worth_keeping(self._root, ignored)):
            status = disk.status(self._root / path)
            if status and status.st_ctime_ns >= since_ns and self._can_be_made_again(path):
                (self._root / path).unlink()
        # TypeScript would not build the removed files again while it has its record of them.
        for path in ignored:
            if path.endswith(".tsbuildinfo"):
                (self._root / path).unlink(missing_ok=True)

    def _can_be_made_again(self, path: str) -> bool:
        return path not in self.ignored_at_start or byproducts.is_built(self._root, path)

    def _submodules(self) -> list[str]:
        if not (self._root / ".gitmodules").exists():
            return []
        rows = self._snapshots.run("ls-files", "-sz").fields
        return [row.partition("\t")[2] for row in rows if row.startswith(GITLINK)]

    def reset_submodules(self, paths: Iterable[str]) -> None:
        """Reset the submodules that the worktree began with, and empty the others."""
        for path in paths:
            folder = self._root / path
            if path in self.provided_submodules:
                submodules.provide(self._users_root, self._root, path)  # It may have been removed.
                update = ("submodule", "update", "-q", "--checkout", "--force", "--recursive")
                self._snapshots.run(*NO_HOOKS, *update, "--", path)
                Git(folder).run("clean", "-ffdq")
            elif disk.is_folder(folder):
                disk.remove_folder(folder)
                folder.mkdir()


def _paths_to_exclude(folder: str, untracked: Iterable[str]) -> list[str]:
    """Return the folder's untracked files, or the folder itself if it has too many."""
    inside = [path for path in untracked if path.startswith(folder)]
    return inside if len(inside) <= _MAX_EXCLUDED_FILES else [folder]


def submodules_among(changes: Mapping[str, Change]) -> list[str]:
    return [path for path, change in changes.items() if is_gitlink(change.new)]
