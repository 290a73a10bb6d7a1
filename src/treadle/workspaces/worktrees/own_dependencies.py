"""This module keeps the dependencies that are installed in one worktree right for its task.

They start as a copy of the user's. When the manifests call for others, or an earlier task has
touched them, the copy is repaired and the project's installer adds the difference. So the result
never depends on the commits that the worktree has been at before.

A folder that the set-up command has made has no original. The installer works on top of it, and
once it has changed, the whole worktree is made again for the next task.
"""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from treadle.core.results import Baseline
from treadle.core.text import join_names, one_line, tail
from treadle.system.process import CannotStart, ProcessSpec, supervise
from treadle.workspaces.dependencies import declared, index, installers, variables
from treadle.workspaces.dependencies.copying import FolderCopy
from treadle.workspaces.dependencies.declared import Declared
from treadle.workspaces.dependencies.folders import KINDS, Kind
from treadle.workspaces.dependencies.installers import Install
from treadle.workspaces.dependencies.relocation import Relocation
from treadle.workspaces.files import disk
from treadle.workspaces.worktrees.user_dependencies import UserDependencies
from treadle.workspaces.worktrees.worktree import Worktree


class OwnDependencies:
    def __init__(self, worktree: Worktree, user: UserDependencies, *, has_setup: bool) -> None:
        """Copy the user's folders, except for the ecosystems that the set-up has installed."""
        self._worktree = worktree
        self._user = user
        self._root = root = worktree.root
        self._by_setup = worktree.installed_folders() if has_setup else {}
        self._own_by_setup = set(self._by_setup.values()) - self._linked_kinds()
        self._has_added_to_setup = False
        missing = {
            path: (source, kind)
            for path, (source, kind) in user.folders.items()
            if kind not in self._by_setup.values() and not os.path.lexists(root / path)
        }
        moves = {source: root / path for path, (source, _) in missing.items()}
        relocation = Relocation({user.root: root, **moves})
        self._copies = {
            path: FolderCopy(source, root / path, kind, relocation)
            for path, (source, kind) in missing.items()
        }
        self._at_creation = user.trees.read(worktree.head_tree())
        users = user.installed_for() or self._at_creation
        self._installed_for = {
            kind: (self._at_creation if kind in self._own_by_setup else users)[kind]
            for kind in KINDS
        }
        self._of_baseline: dict[Kind, Declared] = {}
        self._checked: tuple[str, str] | None = None
        """The folders are right for these trees of the baseline and of the task."""
        self._is_new_task = False
        self._failed: set[Kind] = set()
        self._fingerprints: dict[Kind, dict[str, int]] = {kind: {} for kind in KINDS}
        worktree.files.keep_out(f"{path}/" for path in self._copies)
        for kind in {*self._own_by_setup, *(copy.kind for copy in self._copies.values())}:
            self._copy(kind)
            self._fingerprints[kind] = worktree.accept_installed(kind, self._copies)
        self.env = variables.for_copy(user.root, root, relocation, os.environ, user.gates)
        """With these variables, programs and imports come from the worktree."""
        self.env |= user.installer_env

    def _linked_kinds(self) -> set[Kind]:
        """Return the ecosystems of which a folder of the set-up's leads out of the worktree."""
        return {
            kind
            for path, kind in self._by_setup.items()
            if not (self._root / path).resolve().is_relative_to(self._root)
        }

    def has_spoiled_setup(self) -> bool:
        """Return whether a folder has changed that only the set-up command can make again."""
        return self._has_added_to_setup or any(map(self._was_touched, self._own_by_setup))

    def begin_task(self) -> None:
        self._is_new_task, self._checked = True, None

    def catch_up(self, base: Baseline, tree: str, spec: ProcessSpec) -> None:
        """Make the folders match the manifests in `tree`, which the worktree's files now are."""
        if self._checked == (base.tree, tree):
            return
        of_baseline, wanted = self._user.trees.read(base.tree), self._user.trees.read(tree)
        linked = self._linked_kinds()
        for kind in (kind for kind in KINDS if kind not in linked):
            if not declared.has_new_conflict(of_baseline[kind], wanted[kind]):
                if self._needs_install(kind, of_baseline[kind], wanted[kind]):
                    self._install(kind, base, wanted[kind], spec)
                self._of_baseline[kind], self._installed_for[kind] = of_baseline[kind], wanted[kind]
            elif self._is_new_task:  # No installer can read a conflict, so this only repairs.
                self._install(kind, base, None, spec)
                self._of_baseline.pop(kind, None)
        self._is_new_task, self._checked = False, (base.tree, tree)

    def _needs_install(self, kind: Kind, of_baseline: Declared, wanted: Declared) -> bool:
        differs = wanted != self._installed_for[kind]
        if self._is_new_task:
            return differs or kind in self._failed or self._was_touched(kind)
        # An agent that has changed both the manifests and the folders has done its own install.
        has_moved = of_baseline != self._of_baseline.get(kind)
        return differs and (has_moved or not self._was_touched(kind))

    def _was_touched(self, kind: Kind) -> bool:
        """Return whether anyone but Treadle has written to the folders of this ecosystem."""
        known, at_start = self._fingerprints[kind], self._worktree.installed_folders_at_start()
        if any(each == kind and path not in known for path, each in at_start.items()):
            return True
        return any(index.fingerprint(self._root / path, kind) != known[path] for path in known)

    def _install(
        self, kind: Kind, base: Baseline, wanted: Declared | None, spec: ProcessSpec
    ) -> None:
        self._failed.discard(kind)
        with self._worktree.installing(base):
            if kind not in self._own_by_setup:
                self._installed_for[kind] = (self._user.installed_for() or self._at_creation)[kind]
                self._remove_added_folders(kind)
                self._copy(kind)
            if wanted is not None:
                self._run_installers(kind, wanted, spec)
        self._fingerprints[kind] = self._worktree.accept_installed(kind, self._copies)

    def _run_installers(self, kind: Kind, wanted: Declared, spec: ProcessSpec) -> None:
        """A failure is only noted. If it matters, the gates fail and tell the agent."""
        old = self._installed_for[kind]
        for install in installers.installs(self._root, kind, old, wanted, self._folders(kind)):
            self._has_added_to_setup |= kind in self._own_by_setup
            if failure := self._run(install, spec):
                self._failed.add(kind)
                if not spec.stop_flag:
                    paths = join_names(declared.changed(old, wanted))
                    self._worktree.note(f"the worktree could not catch up with {paths}: {failure}")

    def _folders(self, kind: Kind) -> list[str]:
        """Return the worktree's own folders of one ecosystem, with the active venv first."""
        active = Path(self.env.get("VIRTUAL_ENV", ""))
        paths = (path for path, each in self._worktree.installed_folders().items() if each == kind)
        own = (path for path in paths if disk.is_folder(self._root / path))
        return sorted(own, key=lambda path: self._root / path != active)

    def _remove_added_folders(self, kind: Kind) -> None:
        if kind != "node" and all(copy.kind != kind for copy in self._copies.values()):
            return  # A task has made the project's first one, and pip could not make it again.
        for path, its_kind in self._worktree.installed_folders().items():
            if its_kind == kind and path not in self._copies:
                if (self._root / path).is_symlink():
                    (self._root / path).unlink()
                else:
                    disk.remove_folder(self._root / path)

    def _copy(self, kind: Kind) -> None:
        for path, copy in self._copies.items():
            if copy.kind != kind or disk.blocking_parent(self._root, path):
                continue
            if kind == "vendor":
                copy.target.parent.mkdir(parents=True, exist_ok=True)
            if copy.target.parent.is_dir():  # Otherwise this commit lacks the package.
                copy.update()

    def _run(self, install: Install, spec: ProcessSpec) -> str:
        """Run an installer, and return a sentence that says how it failed, if it did."""
        command = one_line(shlex.join(install.argv).replace(f"{self._root}/", ""), 200)
        env = {**spec.env, **self.env, **install.env}
        try:
            ended = supervise(install.argv, replace(spec, cwd=install.folder, env=env))
        except CannotStart as error:
            return f"{error.message}."
        if not (ended.code or ended.end_reason):
            return ""
        output = one_line(tail(ended.output, 6), 400)
        return f'`{command}` ended with {ended.end_reason or ended.code}, and printed "{output}".'
