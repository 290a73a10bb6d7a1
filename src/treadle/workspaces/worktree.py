"""A git worktree of Treadle's own, in which one task at a time is worked."""

import re
import shutil
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.ports import MEMORY, Aside, Capture, Landing, Rebased
from treadle.system.git import NO_HOOKS
from treadle.system.process import Scope
from treadle.workspaces.inplace import InPlace
from treadle.workspaces.protection import HookWatch
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import GITLINK, commit_tree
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
        hooks: HookWatch,
    ) -> None:
        """`repo` is as the set-up command has left it."""
        super().__init__(repo, protected)
        self._trunk = trunk
        self._hooks = hooks
        self._incidents = 0
        self.on_reset: Callable[[], None] = lambda: None
        self._folders = self._hide_untracked()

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
        self._snapshots.exclude([re.sub(r"[^\w/]", r"\\\g<0>", f"/{path}") for path in hidden])
        return folders

    def _own_hooks(self) -> list[str]:
        return super()._own_hooks() if self._repo.hooks.is_relative_to(self.root) else []

    def _restore_protected(self, base: Baseline) -> list[str]:
        known, incidents = self._incidents, self._hooks.incidents()
        self._incidents = len(incidents)
        shared = [f"{found}, or something else did meanwhile" for found in incidents[known:]]
        return shared + self._site.protector.restore_files(self._site.recall(base))

    def capture(self, base: Baseline, label: str, aside: Aside) -> Capture:
        head, branch = self._repo.head(), self._repo.branch()
        committed = head != base.head and self._repo.was_committed_here(head)
        found = super().capture(base, label, aside)
        if branch and self._repo.branch_made_since(branch, self._site.recall(base).began):
            self._repo.git.run("update-ref", "-d", branch)  # Its commits are on a shelf.
        if committed and self._repo.contains(self._trunk.tip(), head):
            raise TreadleError(
                f"the agent put its unchecked commit {head[:10]} on the branch itself",
                "Revert or remove it, then run the same command again.",
            )
        return found

    def begin(self) -> Baseline:
        return self._reset(self._trunk.tip())

    def _reset(self, commit: str) -> Baseline:
        git, snapshots = self._repo.git, self._snapshots
        git.run(*NO_HOOKS, "checkout", "-q", "--force", "--detach", commit)
        snapshots.mirror(self._repo.tree_of(commit))
        snapshots.run("clean", "-ffdq")
        for folder in self._folders:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        for submodule in self._filled_submodules():
            if snapshots.run("ls-files", "-s", "--", submodule).text.startswith(GITLINK):
                shutil.rmtree(self.root / submodule)
                (self.root / submodule).mkdir()
        self._incidents = len(self._hooks.incidents())
        self.on_reset()
        return super().begin()

    def restore(self, base: Baseline, tree: str) -> None:
        """Become the worktree in which a task's last step ended."""
        self._reset(base.head)
        if changes := self._snapshots.diff(base.tree, tree):
            self._snapshots.check_out({path: change.new for path, change in changes.items()})

    def rebase(self, base: Baseline, tree: str, tip: str) -> Rebased:
        git, snapshots = self._repo.git, self._snapshots
        moved = Baseline(tip, "", self._repo.tree_of(tip))
        arrived, own = snapshots.diff(base.tree, moved.tree), snapshots.diff(base.tree, tree)
        conflicts: list[str] = []
        plain = (*NO_HOOKS, "checkout", "-q", "--detach", tip)
        if arrived.keys() & own.keys() or git.run(*plain, check=False).code:
            work = commit_tree(git, tree, base.head, "this task")
            self._reset(tip)
            merged = git.run(
                *NO_HOOKS, "-c", "rerere.enabled=false", "cherry-pick", "-n", work, check=False
            )
            unmerged = git.run("ls-files", "-uz").fields
            conflicts = sorted({row.partition("\t")[2] for row in unmerged})
            if merged.code and not conflicts:
                raise git.failure(["cherry-pick"], merged)
            git.run("reset", "-q")
        else:
            snapshots.mirror(moved.tree)
            self._site.user_index.save()
            self._site.remember(replace(self._site.recall(base), base=moved))
            self.on_reset()
        snapshots.take()
        tree, _ = self._site.isolate(moved, lambda path: path.startswith(MEMORY))
        arrivals = some([f'"{subject}"' for subject in self._repo.subjects(base.head, tip)])
        return Rebased(moved, tree, conflicts, arrivals)

    def commit(
        self, base: Baseline, tree: str, message: str, scope: Scope, *, last_try: bool
    ) -> Landing:
        made = super().commit(base, tree, message, scope, last_try=last_try)
        if not made.commit:
            return made
        landing = Landing("moved")
        try:
            landing = self._trunk.advance(base.head, made.commit)
        finally:
            if not landing.commit:
                self._repo.move_head("", base.head, "treadle: it did not land")
                self._site.user_index.restore()
        return landing

    def users_paths(self, base: Baseline) -> Sequence[str]:
        return self._trunk.users_paths()

    def rest(self, base: Baseline) -> None:
        pass

    def close(self) -> None:
        self._repo.git.close()
