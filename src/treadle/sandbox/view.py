"""This module decides which files a process in the built-in sandbox can read and write."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from treadle.core.policy import Policy
from treadle.sandbox import agent_files, ignored, nested_repositories, places
from treadle.sandbox.git_folders import GitFolders
from treadle.sandbox.grants import Grants
from treadle.sandbox.logins import without_logins
from treadle.sandbox.mounts import Mounts, real
from treadle.system.confinement import Access, AgentAccess


@dataclass(frozen=True)
class View:
    """This is what one process sees."""

    mounts: Mounts
    guarded: Sequence[Path]
    """These paths must stay as they are, even if they are links or do not exist."""
    tree: Path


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
        self._state_folder = state_folder
        self._places = places.Places(os.environ)
        self._caches = self._places.make_caches()
        self._credentials = self._places.credentials()
        self._project_settings = [name for agent in agents for name in agent.project_settings]
        if not policy.managed:  # No guard would put these back.
            self._project_settings += ("treadle.toml", ".loop/config.json")

    @cached_property
    def _nested_repositories(self) -> list[Path]:
        """Return the `.git` of each repository that the user has in the project."""
        return [path / ".git" for path in nested_repositories.find(self.root)] if self.git else []

    def of(
        self, argv: Sequence[str], tree: Path, env: Mapping[str, str], access: Access, scratch: Path
    ) -> View:
        """Return the view for a process. `scratch` is a folder for the files that it is shown."""
        empty_file = scratch / "empty"
        empty_file.touch()
        mounts = Mounts(empty_file)
        mounts.add("private", places.PRIVATE_FOLDERS)
        self._show_what_is_needed(mounts, argv, env)
        mounts.add("writable", self._caches)
        mounts.add("read-only", [self.root])
        mounts.add("read-only" if access.read_only else "writable", [tree])
        guarded = self._protect_project(mounts, tree, access)
        self._hide_secrets(mounts, access.agent)
        if access.agent:
            guarded += self._open_to_agent(mounts, access.agent)
        self._show_programs(mounts, env)
        mounts.reveal(access.readable)
        mounts.add("writable", access.writable)
        self._remove_logins(mounts, scratch)

        writable, readable = self.grants.writable(tree), self.grants.readable(tree)
        if access.read_only:
            writable = [path for path in writable if not path.is_relative_to(tree)]
        mounts.add("read-only", readable)
        mounts.add("writable", writable)
        self._hide_sockets(mounts, (tree, *access.writable), {*writable, *readable})
        is_replaceable = (path for path in guarded if mounts.mode_of(path.parent) == "writable")
        return View(mounts, [path for path in is_replaceable if real(path) not in writable], tree)

    def _show_what_is_needed(
        self, mounts: Mounts, argv: Sequence[str], env: Mapping[str, str]
    ) -> None:
        """Bring back the user's home and programs, if they are in one of the private folders."""
        programs = [*places.scripts_named_in(argv)]
        if program := shutil.which(argv[0], path=env.get("PATH")):
            programs += places.links_to_program(Path(program))
        # A program needs the files around it, as in a virtual environment or in node_modules.
        folders = [*(program.parent for program in programs), *places.program_folders(env)]
        parents = [folder.parent for folder in folders if folder.name in ("bin", ".bin")]
        linked = [parent for path in programs for parent in path.parents if parent.is_symlink()]
        folders += (link.parent for link in linked)
        for path in (self._places.home, *places.NEEDED_IN_PRIVATE_FOLDERS, *parents, *folders):
            place, rule = mounts.rule_for(path)
            if rule.mode == "private" and place != real(path):
                mounts.add("read-only", [path])
        mounts.reveal(programs)

    def _protect_project(self, mounts: Mounts, tree: Path, access: Access) -> list[Path]:
        """Protect git, the agents' settings and the user's files. Return the paths to guard."""
        guarded = [tree / name for name in self._project_settings if os.path.lexists(tree / name)]
        if tree == self.root:  # A worktree or a second folder has only copies.
            mounts.protect(self._nested_repositories)
            writable = self.grants.writable(tree)
            paths = (tree / name for name in self.ignored.of_user()[: ignored.MOST_PROTECTED])
            guarded += (
                path
                for path in paths
                if os.path.lexists(path) and not any(map(path.is_relative_to, writable))
            )
        mounts.protect(guarded)
        if self.git:
            self.git.protect(mounts, self.root, tree)
            if access.is_commit_hook:
                guarded += self.git.open_to_hook(mounts, tree)
        return guarded

    def _hide_secrets(self, mounts: Mounts, own: AgentAccess | None) -> None:
        own_paths = set(agent_files.private_paths(own)) if own else set()
        secrets = [self._state_folder, *self._credentials, *self._logins - own_paths]
        # A variable such as XDG_RUNTIME_DIR may name a folder that holds everything else.
        needed = {self.root, *(home := real(self._places.home)).parents, home}
        existing = filter(os.path.exists, secrets)
        mounts.add("hidden", (path for path in existing if real(path) not in needed))
        mounts.reveal(filter(os.path.exists, self._shared))

    def _open_to_agent(self, mounts: Mounts, agent: AgentAccess) -> list[Path]:
        agent_files.create_missing(agent)
        settings = agent_files.settings_of(agent)
        mounts.add("writable", agent.state)
        mounts.add("read-only", settings)
        mounts.add("private", agent.temporary)
        return [path for path in settings if path.is_symlink() or not path.exists()]

    def _show_programs(self, mounts: Mounts, env: Mapping[str, str]) -> None:
        """Bring back the folders on PATH that are inside a hidden one, such as ~/.docker/bin."""
        for folder in places.program_folders(env):
            place, rule = mounts.rule_for(folder)
            if rule.mode == "hidden" and place != real(folder):
                mounts.add("read-only", [folder])

    def _remove_logins(self, mounts: Mounts, scratch: Path) -> None:
        files = self._places.settings_with_logins()
        if self.git:
            files.append(self.git.common / "config")
        for number, file in enumerate(files):
            if (cleaned := without_logins(file)) is not None and mounts.is_visible(file):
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
