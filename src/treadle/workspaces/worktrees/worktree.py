"""This module implements the workspace in which a task runs in a git worktree of Treadle's own.

It works like the user's own tree, with three differences. Nobody else works there, so the files
are reset for each task. A commit counts only once it has landed on the trunk. And the hooks and
settings are shared with other worktrees, so one guard watches them for all.

The trunk is the branch that tasks start from, and a commit lands when that branch moves to it. The
set-up is the user's command that prepares a new worktree, for example by installing packages.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.results import Baseline
from treadle.core.text import join_names
from treadle.ports import MEMORY, Capture, CommitResult, PathFilter, Rebased
from treadle.system.git import NO_HOOKS, Change, Git
from treadle.system.process import ProcessSpec
from treadle.workspaces.dependencies.copying import FolderCopy
from treadle.workspaces.dependencies.folders import Kind, installed_folders
from treadle.workspaces.files import byproducts, disk, letter_case
from treadle.workspaces.git import task_commits, user_refs
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import GITLINK, Entries, TreeStatus, commit_tree, is_gitlink
from treadle.workspaces.in_place.workspace import InPlace
from treadle.workspaces.records import git_settings
from treadle.workspaces.records.inventory import Inventory
from treadle.workspaces.worktrees import submodules, unversioned_work
from treadle.workspaces.worktrees.shared_setup import SharedSetupGuard
from treadle.workspaces.worktrees.trunk import Trunk
from treadle.workspaces.worktrees.user_dependencies import UserDependencies

_MAX_EXCLUDED_FILES = 200
"""A folder with more files than this is excluded whole, as git is slow with many patterns."""


class Worktree(InPlace):
    """This workspace serves one task at a time. Create it right after the set-up command."""

    def __init__(
        self,
        repo: Repository,
        protected: Callable[[Sequence[str]], list[str]],
        trunk: Trunk,
        guard: SharedSetupGuard,
        user: UserDependencies,
    ) -> None:
        super().__init__(repo, protected)
        self._trunk = trunk
        self._guard = guard
        self._user = user
        self._violations_seen = 0
        """This counts the guard's violations that predate the task, or were already reported."""
        self.on_reset: Callable[[], None] = lambda: None
        """This is called whenever the worktree has moved to another commit."""
        self._kept_out: list[str] = []
        self._setup_folders = self._exclude_setup_files()
        self._setup_submodules = {
            path for path in self._submodules() if submodules.provide(user.root, self.root, path)
        }
        self._ignored_work: list[str] = []
        """These are the ignored files that the agent has written, until its task has landed."""
        self._ignored_before: set[str] = set()
        """These are the ignored files that were here when the task began."""
        self._no_longer_tracked: list[str] = []
        """The task's commit removes these files, although its agent has kept them on the disk."""
        self._has_reported_output = False
        self._held_back: dict[tuple[str, str, str], str] = {}
        """A hook has changed this commit, which waits for the gates by parent, tree and message."""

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
            inside = [path for path in files if path.startswith(folder)]
            excluded += inside if len(inside) <= _MAX_EXCLUDED_FILES else [folder]
        self.keep_out(excluded)
        return folders

    def keep_out(self, paths: Iterable[str]) -> None:
        """Keep these untracked paths out of every snapshot, whatever the project ignores."""
        self._kept_out += paths
        self._snapshots.exclude(self._kept_out)

    def head_tree(self) -> str:
        return self._repo.tree_of(self._repo.head())

    def installed_folders(self) -> dict[str, Kind]:
        return installed_folders(self.root, self._snapshots.status().ignored)

    def installed_folders_at_start(self) -> dict[str, Kind]:
        return installed_folders(self.root, self._checkout.latest_start.ignored_paths())

    @contextmanager
    def installing(self, base: Baseline) -> Iterator[None]:
        """Keep what a `with` block writes out of the task's change, such as a lock file."""
        before, began_ns = self._snapshots.take(), disk.present_time(self._repo.private)
        yield
        self._ignored_changes.exclude_time(began_ns)
        if changes := self._snapshots.diff(before, self._snapshots.take()):
            self._checkout.write(base, {path: change.old for path, change in changes.items()})

    def accept_installed(self, kind: Kind, copies: Mapping[str, FolderCopy]) -> dict[str, int]:
        """Blame no task for one ecosystem's folders as they are. Return their fingerprints."""
        return self._ignored_changes.accept_installed(self.installed_folders(), kind, copies)

    def note(self, text: str) -> None:
        self._checkout.notes.append(text)

    def _read_status(self) -> tuple[TreeStatus, list[str]]:
        """Return the tree's status. The user has no private files here."""
        return self._snapshots.status(), []

    def _record_inventory(self, roots: list[str], private: list[str]) -> Inventory:
        """Record only single files, such as an `.env` that the set-up has made for every task."""
        files = [root for root in roots if not root.endswith("/")]
        return super()._record_inventory(files, private)

    def _watched_hooks(self) -> list[str]:
        """Return the hooks folder only if it is in this worktree. The guard watches any other."""
        if self._checkout.protector.hooks_folder().is_relative_to(self.root):
            return super()._watched_hooks()
        return []

    def _hooks_folder(self) -> Path:
        # A relative core.hooksPath may name an ignored folder that only the user's tree has.
        folder = super()._hooks_folder()
        return folder if folder.exists() else self._guard.hooks_folder()

    def _settings_files(self) -> list[Path]:
        return git_settings.own_files(self._repo)

    def _users_refs(self) -> user_refs.Refs:
        return {}  # The guard watches them.

    def take_notes(self) -> list[str]:
        return self._guard.take_notes() + super().take_notes() + self._user.take_notes()

    def _commit_obstacles(self, base: Baseline, tree: str) -> list[str]:
        unpublished = unversioned_work.unpublished_submodules(self._checkout, base, tree)
        return super()._commit_obstacles(base, tree) + [
            f"a commit was made in the submodule {path}, and none of its remotes has that commit"
            for path in unpublished
        ]

    def save_unversioned(self, base: Baseline) -> None:
        self._ignored_work, build_output = unversioned_work.save(self._checkout, base)
        if build_output and not self._has_reported_output:
            self._has_reported_output = True
            self._checkout.notes.append(
                f"build output in the task's worktree is not kept: {join_names(build_output, 3)}. "
                "The same goes for later tasks."
            )
        changes = self._snapshots.diff(base.tree, self._snapshots.tree)
        self._no_longer_tracked = [
            path
            for path, change in changes.items()
            if change.new is None and self._has_file_with_exact_name(path)
        ]

    def _has_file_with_exact_name(self, path: str) -> bool:
        """Return whether the file exists, and not only under a name in another letter case."""
        if disk.blocking_parent(self.root, path) or not (self.root / path).is_file():
            return False
        return not (self._repo.ignores_case and letter_case.mismatches(self.root, [path]))

    def clear_leftovers(self, base: Baseline) -> None:
        """Only remember the ignored files. They have been saved, and a reset undoes the rest."""
        self._ignored_changes.remember(base, self._ignored_changes.label)

    def ignored_new_files(self, base: Baseline) -> list[str]:
        return self._sources_among(unversioned_work.written_files(self._checkout, base))

    def _sources_among(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if byproducts.looks_like_source(self.root, path)]

    def _restore_protected(self, base: Baseline) -> list[str]:
        all_violations = self._guard.restore()
        shared = [
            f"{violation}; this task or something that ran beside it made the change"
            for violation in all_violations[self._violations_seen :]
        ]
        self._violations_seen = len(all_violations)
        return shared + self._checkout.protector.restore_files(self._checkout.start_of(base))

    def capture(self, base: Baseline, label: str, outside: PathFilter) -> Capture:
        head, branch = self._repo.head(), self._repo.branch()
        agent_committed = head != base.head and self._repo.was_committed_here(head)
        capture = super().capture(base, label, outside)
        if branch and self._repo.branch_made_since(branch, self._checkout.start_of(base).began):
            # The agent made this branch, and its commits are now on a shelf.
            self._repo.git.run("update-ref", "-d", branch)
        if agent_committed and self._repo.contains(self._trunk.tip(), head):
            raise TreadleError(
                f"the agent put its unchecked commit {head[:10]} directly on the branch",
                "Revert or remove that commit, then run the same command again.",
            )
        return capture

    def record_baseline(self) -> Baseline:
        # If the last task did not land, this one must not come to rely on its ignored files.
        for path in self._sources_among(set(self._ignored_work) - self._ignored_before):
            if not disk.blocking_parent(self.root, path) and (self.root / path).is_file():
                (self.root / path).unlink()
        self._ignored_work, self._no_longer_tracked = [], []
        base = self._reset(self._trunk.tip())
        ignored = self._checkout.start_of(base).ignored_paths()
        self._ignored_before = set(byproducts.files_worth_keeping(self.root, ignored))
        return base

    def _submodules(self) -> list[str]:
        if not (self.root / ".gitmodules").exists():
            return []
        rows = self._snapshots.run("ls-files", "-sz").fields
        return [row.partition("\t")[2] for row in rows if row.startswith(GITLINK)]

    def _reset_submodules(self, paths: Iterable[str]) -> None:
        """Reset the submodules that the worktree began with, and empty the others."""
        for path in paths:
            folder = self.root / path
            if path in self._setup_submodules:
                submodules.provide(self._user.root, self.root, path)  # A task may have removed it.
                update = ("submodule", "update", "-q", "--checkout", "--force", "--recursive")
                self._snapshots.run(*NO_HOOKS, *update, "--", path)
                Git(folder).run("clean", "-ffdq")
            elif disk.is_folder(folder):
                disk.remove_folder(folder)
                folder.mkdir()

    def _reset(self, commit: str) -> Baseline:
        """Discard every change, check out `commit`, and record it as the baseline."""
        git, snapshots = self._repo.git, self._snapshots
        git.run(*NO_HOOKS, "checkout", "-q", "--force", "--detach", commit)
        snapshots.copy_real_index(self._repo.tree_of(commit))
        snapshots.run("clean", "-ffdq")
        for folder in self._setup_folders:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        self._reset_submodules(self._submodules())
        self._violations_seen = len(self._guard.restore())
        self.on_reset()
        return super().record_baseline()

    def restore(self, base: Baseline, tree: str) -> None:
        """Set the files to `tree` on top of `base`, as a task's last step left them elsewhere."""
        self._snapshots.refs.keep(tree)
        new_base = self._reset(base.head)
        if changes := self._snapshots.diff(base.tree, tree):
            self._checkout.write(new_base, {path: change.new for path, change in changes.items()})
            self._reset_submodules(_submodules_among(changes))

    def dropped(self, base: Baseline, tip: str, source: str) -> Sequence[str]:
        if tip == base.head:
            return []
        only_in_base = task_commits.read(self._repo, source, f"{tip}..{base.head}")
        if not only_in_base:
            return []
        rewritten = task_commits.read(self._repo, source, f"{base.head}..{tip}")
        return [key.rpartition(" ")[0] for key in only_in_base if key not in rewritten]

    def rebase(self, base: Baseline, tree: str, onto: str, *, is_in_files: bool) -> Rebased:
        snapshots = self._snapshots
        new_base = Baseline(onto, "", self._repo.tree_of(onto))
        incoming = snapshots.diff(base.tree, new_base.tree)
        task_changes = snapshots.diff(base.tree, tree)
        entries: Entries
        if is_in_files and incoming.keys().isdisjoint(task_changes) and self._try_checkout(onto):
            self._move_baseline(base, new_base, incoming)
            entries = {path: change.new for path, change in task_changes.items()}
            conflicts: list[str] = []
        else:
            entries, conflicts = self._cherry_pick(base, tree, onto)
        # The files alone do not show a submodule's commit, or a file that git now ignores.
        snapshots.amend(entries)
        self._reset_submodules(
            path for path in _submodules_among(incoming) if path not in task_changes
        )
        self._reset_submodules(self._setup_submodules.intersection(_submodules_among(task_changes)))
        snapshots.take()
        new_tree, _ = self._checkout.reduce_to_task_change(
            new_base, lambda path: path.startswith(MEMORY)
        )
        return Rebased(new_base, new_tree, conflicts)

    def follow_same_tree(self, base: Baseline, commit: str) -> Baseline | None:
        if self._repo.tree_of(commit) != base.tree:
            return None
        new_base = replace(base, head=commit)
        self._repo.move_head("", commit, "treadle: the tasks ahead have landed")
        self._checkout.save_start(replace(self._checkout.start_of(base), base=new_base))
        return new_base

    def commit_aside(self, base: Baseline, tree: str, subject: str) -> str:
        commit = commit_tree(self._repo.git, tree, base.head, subject)
        self._snapshots.refs.keep(commit)
        return commit

    def arrivals(self, old: Baseline, new: Baseline) -> str:
        return join_names([f'"{subject}"' for subject in self._repo.subjects(old.head, new.head)])

    def _try_checkout(self, commit: str) -> bool:
        """Check out `commit` around the task's uncommitted files, and return whether git could."""
        args = (*NO_HOOKS, "checkout", "-q", "--detach", commit)
        return self._repo.git.run(*args, check=False).code == 0

    def _move_baseline(self, old: Baseline, new: Baseline, incoming: dict[str, Change]) -> None:
        """Bring the records up to date after `_try_checkout` has moved HEAD."""
        self._snapshots.copy_real_index(new.tree)
        self._checkout.user_index.save()
        start = self._checkout.start_of(old)
        gitlinks = {*start.gitlinks, *map(os.fsencode, _submodules_among(incoming))}
        self._checkout.save_start(replace(start, base=new, gitlinks=sorted(gitlinks)))
        self.on_reset()

    def _cherry_pick(self, base: Baseline, tree: str, tip: str) -> tuple[Entries, list[str]]:
        """Reset to `tip` and merge the task's change in. Return the clean entries and conflicts."""
        git = self._repo.git
        work = commit_tree(git, tree, base.head, "this task")
        self._reset(tip)
        self._snapshots.refs.keep(work)
        args = (*NO_HOOKS, "-c", "rerere.enabled=false", "cherry-pick", "-n", work)
        output = git.run(*args, check=False)
        unmerged = git.run("ls-files", "-uz").fields
        conflicts = sorted({row.partition("\t")[2] for row in unmerged})
        if output.code and not conflicts:
            raise git.failure(["cherry-pick"], output)
        merged = self._checkout.user_index.differences(None, tip)
        git.run("reset", "-q")
        return {path: entry for path, entry in merged.items() if path not in conflicts}, conflicts

    def commit(
        self, base: Baseline, tree: str, message: str, spec: ProcessSpec, *, last_try: bool
    ) -> CommitResult:
        self._guard.restore()  # Another task's agent may have changed git's configuration.
        commit = self._held_back.pop((base.head, tree, message), "")
        if not commit:
            result = super().commit(base, tree, message, spec, last_try=last_try)
            if not result.commit:
                return result
            commit, committed_tree = result.commit, self._repo.tree_of(result.commit)
            staged = self.changes(tree, committed_tree)
            if staged and not last_try:
                self._held_back = {(base.head, committed_tree, message): commit}
                self._move_head_back(base)
                return CommitResult("reformatted", staged_by_hook=staged)
            if staged:
                self._checkout.notes.append(
                    f"a commit hook changed {join_names(staged)} again after the gates had run."
                )
        return self._land(base, tree, commit)

    def _land(self, base: Baseline, tree: str, commit: str) -> CommitResult:
        landing = CommitResult("moved")
        try:
            with self._guard.landing(self.changes(base.tree, tree)):
                landing = self._trunk.advance(base.head, commit, self._no_longer_tracked)
        finally:
            if not landing.commit:
                self._move_head_back(base)
        if landing.commit:
            if landing.detail:
                self._checkout.notes.append(landing.detail)
            self._copy_ignored_work_to_user()
        return landing

    def _move_head_back(self, base: Baseline) -> None:
        self._repo.move_head("", base.head, "treadle: it did not land")
        self._checkout.user_index.restore()

    def _copy_ignored_work_to_user(self) -> None:
        """Give the user's tree the ignored source files, as if the task had been worked there."""
        paths = self._sources_among(self._ignored_work)
        self._ignored_work = []
        if copied := self._trunk.copy_ignored_files(self.root, paths):
            self._checkout.notes.append(
                f"Treadle copied the ignored {join_names(copied)} to your tree."
            )

    def uncommitted_user_paths(self, base: Baseline) -> Sequence[str]:
        return self._trunk.uncommitted_user_paths()

    def snapshot_before_wait(self, base: Baseline) -> None:
        """Do nothing, because the user does not edit a worktree during a wait."""

    def close(self) -> None:
        self._repo.git.close()


def _submodules_among(changes: dict[str, Change]) -> list[str]:
    return [path for path, change in changes.items() if is_gitlink(change.new)]
