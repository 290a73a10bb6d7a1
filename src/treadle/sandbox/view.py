"""This module decides which files a process in the built-in sandbox can read and write."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from treadle.core.policy import Policy
from treadle.sandbox import agent_files, ignored, places, programs
from treadle.sandbox.git_folders import GitFolders
from treadle.sandbox.grants import Grants
from treadle.sandbox.logins import without_logins
from treadle.sandbox.mounts import Mode, Mounts, real
from treadle.system.confinement import Access, AgentAccess
from treadle.system.secrets import ENV_FILE


@dataclass(frozen=True)
class View:
    """This is what one process sees."""

    mounts: Mounts
    guarded: Sequence[Path]
    """These paths must stay as they are, even if they are links or do not exist."""
    programs: Sequence[Path]
    """No new program may appear at these paths."""
    tree: Path
    git_rules: dict[Path, Mode]


class Views:
    """This makes a view for each process of one run. A later rule replaces an earlier one."""

    def __init__(
        self, policy: Policy, root: Path, state_folder: Path, agents: Sequence[AgentAccess]
    ) -> None:
        """`agents` are all that Treadle knows, because each one's login is hidden from the rest."""
        self.root = real(root)
        self.grants = Grants(policy)
        self.git = GitFolders.find(root)
        record = self.git.private / "sandbox-ignored" if self.git else None
        self.ignored = ignored.IgnoredFiles(self.root, record)
        self._logins = {path for agent in agents for path in agent_files.private_paths(agent)}
        self._shared = {path for agent in agents for path in agent.shared}
        self.state_folder = state_folder
        self._places = places.Places(os.environ)
        self.caches = list(map(real, self._places.make_caches()))
        self._folders_on_path = programs.folders_on_path(os.environ)
        """These are resolved before any confined process can change the links on the way."""
        self._credentials = self._places.credentials()
        self._project_settings = [name for agent in agents for name in agent.project_settings]
        if not policy.managed:  # No guard would put these back.
            self._project_settings += ("treadle.toml", ".loop/config.json")

    def of(
        self, argv: Sequence[str], tree: Path, env: Mapping[str, str], access: Access, scratch: Path
    ) -> View:
        """Return the view for a process. `scratch` is a folder for the files that it is shown."""
        empty_file = scratch / "empty"
        empty_file.touch()
        mounts = Mounts(empty_file, (self.root, tree, *self.caches))
        mounts.add("private", places.PRIVATE_FOLDERS)
        # With systemd, resolv.conf is a link into /run.
        mounts.show_within("private", (self._places.home, Path("/etc/resolv.conf")))
        # With this rule first, a program in the tree gets no read-only rule of its own.
        mounts.add("read-only", [self.root, tree])
        programs.show_in_private_folders(mounts, argv, env)
        mounts.add("writable", self.caches)
        mounts.protect(programs.TREADLE_ITSELF)  # uvx installs into a cache.
        mounts.add("read-only", [self.root])
        mounts.add("read-only" if access.read_only else "writable", [tree])
        mounts.show_within("private", self._folders_on_path)
        self._hide_secrets(mounts, tree, access.agent)
        guarded = self._protect_project(mounts, tree)
        git_rules = self.git.rules(tree, access) if self.git else {}
        for path, mode in git_rules.items():
            # A submodule that is hidden, as a folder of keys may be, keeps its .git hidden too.
            if not (tree in path.parents and mounts.mode_of(path) == "hidden"):
                mounts.add(mode, [path])
        guarded += self.git.watched(tree, access) if self.git else ()
        if access.agent:
            guarded += self._open_to_agent(mounts, access.agent)
        programs.show_in_hidden_folders(mounts, env)
        mounts.reveal(access.readable)
        mounts.add("writable", access.writable)
        self._remove_logins(mounts, tree, scratch)

        writable, readable = self.grants.writable(tree), self.grants.readable(tree)
        if access.read_only:
            writable = [path for path in writable if not path.is_relative_to(tree)]
        mounts.add("read-only", readable)
        mounts.grant(writable)
        # Git LFS writes here even for `git status`. It cannot move files out of a separate mount.
        if self.git and mounts.mode_of(self.git.common / "lfs/tmp") == "read-only":
            mounts.add("writable", [self.git.common / "lfs/tmp"])
        self._hide_sockets(mounts, (tree, *access.writable), {*writable, *readable})
        own_programs = programs.run_outside(mounts)
        mounts.protect(filter(os.path.isfile, own_programs))
        guarded = [
            path
            for path in guarded
            if mounts.mode_of(path.parent) == "writable" and real(path) not in writable
        ]
        return View(mounts, guarded, own_programs, tree, git_rules)

    def _is_tracked(self, path: Path, tree: Path) -> bool:
        """A hook could stage a tracked file as the process sees it, so it must see the real one."""
        return self.git is not None and tree == self.root and self.git.tracks(real(path))

    def _protect_project(self, mounts: Mounts, tree: Path) -> list[Path]:
        """Protect the agents' settings and the user's ignored files. Return the paths to guard."""
        settings = [tree / name for name in self._project_settings if os.path.lexists(tree / name)]
        mounts.protect(settings)
        if tree != self.root:  # A worktree or a second folder has only copies of ignored files.
            return settings
        writable = self.grants.writable(tree)
        paths = (tree / name for name in self.ignored.of_user()[: ignored.MOST_PROTECTED])
        users = [
            path
            for path in paths
            if os.path.lexists(path) and not any(map(path.is_relative_to, writable))
        ]
        mounts.protect(path for path in users if self._protects_target(path, tree))
        return [*settings, *users]

    def _protects_target(self, ignored_path: Path, tree: Path) -> bool:
        """A link within the project may lead to source or to build output, which stay writable."""
        if not ignored_path.is_symlink():
            return True
        is_env_file = ENV_FILE.fullmatch(ignored_path.name)
        if is_env_file and not self._is_tracked(ignored_path, tree):
            return ignored_path.is_file()
        return ignored_path.is_file() and tree not in real(ignored_path).parents

    def _hide_secrets(self, mounts: Mounts, tree: Path, own: AgentAccess | None) -> None:
        own_paths = set(agent_files.private_paths(own)) if own else set()
        secrets = [self.state_folder, *self._credentials, *self._logins - own_paths]
        # A variable such as XDG_RUNTIME_DIR may name a folder that holds everything else.
        needed = {self.root, *(home := real(self._places.home)).parents, home}
        for path in places.with_linked_files(secrets):
            if real(path) not in needed:
                self._hide_untracked(mounts, path, tree)
        mounts.reveal(filter(os.path.exists, self._shared))

    def _hide_untracked(self, mounts: Mounts, path: Path, tree: Path) -> None:
        if not self._is_tracked(path, tree):
            mounts.add("hidden", [path])
        elif path.is_dir():
            mounts.add("read-only", [path])
            for entry in real(path).iterdir():
                if not entry.is_symlink():
                    self._hide_untracked(mounts, entry, tree)

    def _open_to_agent(self, mounts: Mounts, agent: AgentAccess) -> list[Path]:
        agent_files.create_missing(agent)
        settings = agent_files.settings_of(agent)
        mounts.add("writable", agent.state)
        mounts.add("read-only", settings)
        mounts.add("private", agent.temporary)
        return [path for path in settings if path.is_symlink() or not path.exists()]

    def _remove_logins(self, mounts: Mounts, tree: Path, scratch: Path) -> None:
        files = self._places.settings_with_logins()
        if self.git:
            files.append(self.git.common / "config")
        for number, file in enumerate(files):
            cleaned = without_logins(file)
            if cleaned is not None and mounts.is_visible(file) and not self._is_tracked(file, tree):
                copy = scratch / f"settings-{number}"
                copy.write_bytes(cleaned)
                mounts.substitute(file, copy)

    def _hide_sockets(self, mounts: Mounts, own: Iterable[Path], granted: set[Path]) -> None:
        """Hide every socket, unless it is in one of the process's `own` folders or is granted."""
        folders = [real(folder) for folder in own]
        mounts.hide(
            socket
            for socket in map(real, places.sockets())
            if granted.isdisjoint((socket, socket.parent))
            and not any(map(socket.is_relative_to, folders))
        )
