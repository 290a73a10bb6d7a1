"""This module lists the paths that one process needs, for a --sandbox-command to mount."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from treadle.core.policy import Policy
from treadle.sandbox import agent_files
from treadle.sandbox.git_folders import GitFolders
from treadle.sandbox.grants import Grants
from treadle.sandbox.mounts import Mode, real
from treadle.system.confinement import Access, SandboxFailed
from treadle.test_reports.runners.hooked import HOOKS


class NeededPaths:
    def __init__(self, policy: Policy, root: Path, own_files: Sequence[Path]) -> None:
        """`own_files` are the command's files in the project, which no process may change."""
        self.grants = Grants(policy)
        self._root = root
        self.git = GitFolders.find(root)
        self._own_files = own_files

    def git_rules(self, tree: Path, access: Access) -> dict[Path, Mode]:
        return self.git.rules(tree, access) if self.git else {}

    def lines(self, cwd: Path, access: Access, scratch: Path) -> str:
        """Return a line `rw PATH` or `ro PATH` for each path. A folder precedes what is in it."""
        tree = access.tree or cwd
        modes: dict[Path, str] = {}

        def add(mode: str, paths: Iterable[Path]) -> None:
            """A later mode for a path replaces an earlier one."""
            modes.update(dict.fromkeys(filter(os.path.exists, paths), mode))

        # A worktree and a second folder have links to the dependencies in the project.
        add("ro", (HOOKS, self._root, *access.readable, *self._own_files, tree / ".git"))
        folders = [tree] if real(cwd).is_relative_to(real(tree)) else [tree, cwd]
        add("ro" if access.read_only else "rw", folders)
        for path, mode in self.git_rules(real(tree), access).items():
            add("rw" if mode == "writable" else "ro", [path])
        if agent := access.agent:
            agent_files.create_missing(agent)
            add("rw", agent.state)
            add("ro", (*agent_files.settings_of(agent), *agent.shared))
            add("ro", (tree / name for name in agent.project_settings))
        add("rw", (scratch, *access.writable))
        add("ro", self.grants.readable(tree))
        for path in self.grants.writable(tree):
            add("ro" if access.read_only and path.is_relative_to(real(tree)) else "rw", [path])
        return "\n".join(_line(modes[path], path) for path in sorted(modes))


def _line(mode: str, path: Path) -> str:
    if "\n" in str(path):
        raise SandboxFailed(
            f"--sandbox-command cannot be told about {str(path)!r}, which has a line break",
            "Rename it.",
        )
    return f"{mode} {path}"
