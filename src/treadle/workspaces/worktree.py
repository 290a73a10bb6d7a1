"""A git worktree of Treadle's own, in which one task at a time is worked."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.ports import MEMORY, Capture, CommitResult, PathFilter, Rebased
from treadle.system.git import NO_HOOKS, Change, Git
from treadle.system.process import ProcessSpec
from treadle.workspaces import (
    byproducts,
    disk,
    git_settings,
    letter_case,
    nested,
    unversioned_work,
    user_refs,
)
from treadle.workspaces.inplace import InPlace
from treadle.workspaces.inventory import Inventory
from treadle.workspaces.protection import SharedSetupGuard
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import GITLINK, TreeStatus, commit_tree
from treadle.workspaces.trunk import Trunk

_MOST_HIDDEN = 200
"""A folder with more files than this is hidden whole, as git is slow with many patterns."""


class Worktree(InPlace):
    """Nobody else works here, so its files may be reset; and a commit counts only on the trunk."""

    def __init__(
        self,
        repo: Repository,
        protected: Callable[[Sequence[str]], list[str]],
        trunk: Trunk,
        hooks: SharedSetupGuard,
    ) -> None:
        """`repo` is as the set-up command has left it."""
        super().__init__(repo, protected)
        self._trunk = trunk
        self._hooks = hooks
        self._incidents = 0
        self.on_reset: Callable[[], None] = lambda: None
        self._folders = self._hide_untracked()
        self._set_up_submodules = {
            path for path in self._submodules() if nested.is_checked_out(self.root / path)
        }
        self._ignored_work: list[str] = []
        """The ignored files that the task's agent has written, until the task has landed."""
        self._ignored_before: set[str] = set()
        self._no_longer_tracked: list[str] = []
        """The files that the task's commit removes, although its agent has kept them."""
        self._has_dropped_output = False

    def _hide_untracked(self) -> list[str]:
        """What the set-up made is no task's work. Returns its folders, to which tasks may add."""
        listed = ("ls-files", "-oz", "--exclude-standard")
        if not (made := self._snapshots.run(*listed, "--directory").fields):
            return []
        files = self._snapshots.run(*listed).fields
        hidden = [name for name in made if not name.endswith("/")]
        for folder in (folders := [name for name in made if name.endswith("/")]):
            inside = [name for name in files if name.startswith(folder)]
            hidden += inside if len(inside) <= _MOST_HIDDEN else [folder]
        self._snapshots.exclude(hidden)
        return folders

    def _survey(self) -> tuple[TreeStatus, list[str]]:
        return self._snapshots.survey(), []

    def _inventory(self, roots: list[str], private: list[str]) -> Inventory:
        """Record single files alone, such as an `.env` that the set-up has made for every task."""
        return super()._inventory([root for root in roots if not root.endswith("/")], private)

    def _own_hooks(self) -> list[str]:
        is_own = self._checkout.protector.hooks_folder().is_relative_to(self.root)
        return super()._own_hooks() if is_own else []

    def _hooks_folder(self) -> Path:
        """A relative core.hooksPath may name an ignored folder that only the user's tree has."""
        own = super()._hooks_folder()
        return own if own.exists() else self._hooks.hooks_folder()

    def _settings_files(self) -> list[Path]:
        return git_settings.own_files(self._repo)

    def _users_refs(self) -> user_refs.Refs:
        return {}

    def take_notes(self) -> list[str]:
        return self._hooks.take_notes() + super().take_notes()

    def _commit_obstacles(self, base: Baseline, tree: str) -> list[str]:
        unpublished = unversioned_work.unpublished(self._checkout, base, tree)
        return super()._commit_obstacles(base, tree) + [
            f"it committed in the submodule {path}, and no remote of that has the commit"
            for path in unpublished
        ]

    def save_unversioned(self, base: Baseline) -> None:
        self._ignored_work, dropped = unversioned_work.save(self._checkout, base)
        if dropped and not self._has_dropped_output:
            self._has_dropped_output = True
            self._checkout.notes.append(
                f"build output in its worktree is not kept: {some(dropped, 3)}. "
                "This holds for later tasks too."
            )
        changes = self._snapshots.diff(base.tree, self._snapshots.tree)
        self._no_longer_tracked = [
            path
            for path, change in changes.items()
            if change.new is None and self._has_file_spelled_exactly(path)
        ]

    def _has_file_spelled_exactly(self, path: str) -> bool:
        """Return whether the file is there, and not only one that differs from it in case."""
        if disk.blocking_parent(self.root, path) or not (self.root / path).is_file():
            return False
        return not (self._repo.ignores_case and letter_case.mismatches(self.root, [path]))

    def clear_leftovers(self, base: Baseline) -> None:
        """What the agent left has been saved, and the next task resets the worktree."""

    def ignored_new_files(self, base: Baseline) -> list[str]:
        return self._sources_among(unversioned_work.written_files(self._checkout, base))

    def _sources_among(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if byproducts.looks_like_source(self.root, path)]

    def _restore_protected(self, base: Baseline) -> list[str]:
        known, incidents = self._incidents, self._hooks.incidents()
        self._incidents = len(incidents)
        shared = [f"{found}, or something else did meanwhile" for found in incidents[known:]]
        return shared + self._checkout.protector.restore_files(self._checkout.start_of(base))

    def capture(self, base: Baseline, label: str, aside: PathFilter) -> Capture:
        head, branch = self._repo.head(), self._repo.branch()
        committed = head != base.head and self._repo.was_committed_here(head)
        found = super().capture(base, label, aside)
        if branch and self._repo.branch_made_since(branch, self._checkout.start_of(base).began):
            self._repo.git.run("update-ref", "-d", branch)  # Its commits are on a shelf.
        if committed and self._repo.contains(self._trunk.tip(), head):
            raise TreadleError(
                f"the agent put its unchecked commit {head[:10]} on the branch itself",
                "Revert or remove it, then run the same command again.",
            )
        return found

    def record_baseline(self) -> Baseline:
        # The last task did not land, so this one must not come to rely on its files.
        for path in self._sources_among(set(self._ignored_work) - self._ignored_before):
            if not disk.blocking_parent(self.root, path) and (self.root / path).is_file():
                (self.root / path).unlink()
        self._ignored_work, self._no_longer_tracked = [], []
        base = self._reset(self._trunk.tip())
        ignored = os.fsdecode(self._checkout.start_of(base).ignored).split("\0")[:-1]
        self._ignored_before = set(byproducts.files_worth_keeping(self.root, ignored))
        return base

    def _submodules(self) -> list[str]:
        if not (self.root / ".gitmodules").exists():
            return []
        rows = self._snapshots.run("ls-files", "-sz").fields
        return [row.partition("\t")[2] for row in rows if row.startswith(GITLINK)]

    def _reset_submodules(self, paths: Iterable[str]) -> None:
        """Bring those that the set-up checked out to their recorded commits, and empty the rest."""
        for path in paths:
            folder = self.root / path
            if path in self._set_up_submodules:
                update = ("submodule", "update", "-q", "--checkout", "--force", "--recursive")
                self._snapshots.run(*NO_HOOKS, *update, "--", path)
                Git(folder).run("clean", "-ffdq")
            elif disk.is_folder(folder):
                disk.remove_folder(folder)
                folder.mkdir()

    def _apply(self, base: Baseline, changes: dict[str, Change]) -> None:
        if changes:
            self._checkout.write(base, {path: change.new for path, change in changes.items()})
            self._reset_submodules(_submodules_among(changes))

    def _reset(self, commit: str) -> Baseline:
        git, snapshots = self._repo.git, self._snapshots
        git.run(*NO_HOOKS, "checkout", "-q", "--force", "--detach", commit)
        snapshots.copy_real_index(self._repo.tree_of(commit))
        snapshots.run("clean", "-ffdq")
        for folder in self._folders:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        self._reset_submodules(self._submodules())
        self._incidents = len(self._hooks.incidents())
        self.on_reset()
        return super().record_baseline()

    def restore(self, base: Baseline, tree: str) -> None:
        """Become the worktree in which a task's last step ended."""
        self._snapshots.refs.keep(tree)
        self._apply(self._reset(base.head), self._snapshots.diff(base.tree, tree))

    def rebase(self, base: Baseline, tree: str, tip: str) -> Rebased:
        git, snapshots = self._repo.git, self._snapshots
        moved = Baseline(tip, "", self._repo.tree_of(tip))
        arrived, own = snapshots.diff(base.tree, moved.tree), snapshots.diff(base.tree, tree)
        conflicts: list[str] = []
        plain = (*NO_HOOKS, "checkout", "-q", "--detach", tip)
        if arrived.keys() & own.keys() or git.run(*plain, check=False).code:
            work = commit_tree(git, tree, base.head, "this task")
            self._reset(tip)
            snapshots.refs.keep(work)
            merged = git.run(
                *NO_HOOKS, "-c", "rerere.enabled=false", "cherry-pick", "-n", work, check=False
            )
            unmerged = git.run("ls-files", "-uz").fields
            conflicts = sorted({row.partition("\t")[2] for row in unmerged})
            if merged.code and not conflicts:
                raise git.failure(["cherry-pick"], merged)
            merged_entries = self._checkout.user_index.differences(None, tip)
            git.run("reset", "-q")
            wanted = {p: entry for p, entry in merged_entries.items() if p not in conflicts}
        else:
            snapshots.copy_real_index(moved.tree)
            self._checkout.user_index.save()
            noted = self._checkout.start_of(base)
            gitlinks = {*noted.gitlinks, *map(os.fsencode, _submodules_among(arrived))}
            self._checkout.save_start(replace(noted, base=moved, gitlinks=sorted(gitlinks)))
            self.on_reset()
            wanted = {path: change.new for path, change in own.items()}
        # The files alone do not show a submodule's commit, or a file that git now ignores.
        snapshots.amend(wanted)
        self._reset_submodules(
            _submodules_among({p: c for p, c in arrived.items() if p not in own})
        )
        self._reset_submodules(self._set_up_submodules.intersection(_submodules_among(own)))
        snapshots.take()
        tree, _ = self._checkout.reduce_to_task_change(moved, lambda path: path.startswith(MEMORY))
        arrivals = some([f'"{subject}"' for subject in self._repo.subjects(base.head, tip)])
        return Rebased(moved, tree, conflicts, arrivals)

    def commit(
        self, base: Baseline, tree: str, message: str, spec: ProcessSpec, *, last_try: bool
    ) -> CommitResult:
        self._hooks.incidents()  # Another task's agent may have changed git's configuration.
        made = super().commit(base, tree, message, spec, last_try=last_try)
        if not made.commit:
            return made
        landing = CommitResult("moved")
        try:
            landing = self._trunk.advance(base.head, made.commit, self._no_longer_tracked)
        finally:
            if not landing.commit:
                self._repo.move_head("", base.head, "treadle: it did not land")
                self._checkout.user_index.restore()
        if landing.commit:
            self._checkout.notes += filter(None, [landing.detail])
            self._hand_over_ignored_work()
        return landing

    def _hand_over_ignored_work(self) -> None:
        """Leave the user's tree as it would be if the task had been worked there."""
        paths, self._ignored_work = self._sources_among(self._ignored_work), []
        if copied := self._trunk.copy_ignored_files(self.root, paths):
            self._checkout.notes.append(f"Treadle copied the ignored {some(copied)} to your tree.")

    def uncommitted_user_paths(self, base: Baseline) -> Sequence[str]:
        return self._trunk.uncommitted_user_paths()

    def snapshot_before_wait(self, base: Baseline) -> None:
        pass

    def close(self) -> None:
        self._repo.git.close()


def _submodules_among(changes: dict[str, Change]) -> list[str]:
    return [path for path, (_, new) in changes.items() if new and new.mode == GITLINK]
