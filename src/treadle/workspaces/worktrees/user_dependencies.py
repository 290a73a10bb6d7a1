"""This module knows the dependencies that are installed in the user's own tree. It only reads them.

They are taken to match the manifests that the tree had when Treadle first saw them. That is stored,
because tasks land new manifests in the tree, and a later run must know that the install is behind.
"""

import os
import stat
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from treadle.core.text import join_names
from treadle.workspaces.dependencies import declared, editable, installers, variables
from treadle.workspaces.dependencies.declared import Declared, Manifest, TreeReader
from treadle.workspaces.dependencies.folders import KINDS, Kind, installed_folders
from treadle.workspaces.dependencies.node_edits import INSTALL_RECORDS
from treadle.workspaces.files import disk
from treadle.workspaces.git.ignored_paths import ignored_in
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.worktrees import submodules

# An installer changes one of these paths in its folder, and a test run does not.
_WRITTEN_BY_INSTALLERS = {
    "node": INSTALL_RECORDS,
    "python": ("pyvenv.cfg", "lib/*/site-packages/*.dist-info"),
    "vendor": ("modules.txt", "composer/installed.json", "*/*/specifications", "*/.cargo-*"),
}


def ignored_paths(root: Path) -> list[str]:
    """Return the ignored paths of a working tree and of its submodules."""
    paths = ignored_in(root)
    for path in submodules.checked_out(root):
        paths += (f"{path}/{inner}" for inner in ignored_paths(root / path))
    return paths


class _Install(msgspec.Struct):
    changed_ns: int
    manifests: dict[bytes, Manifest]


class UserDependencies:
    """One of these serves all of a run's worktrees, from their threads."""

    def __init__(self, repo: Repository, gates: Sequence[str]) -> None:
        self.root = repo.root
        self.gates = gates
        """These may name Python environments in which the user's tree is installed."""
        self.trees = TreeReader(repo)
        self._repo = repo
        self._lock = threading.Lock()
        self._file = repo.private / "installed-for"
        self._installs: dict[Kind, _Install] = {}
        with suppress(OSError, msgspec.DecodeError):
            content = self._file.read_bytes()
            self._installs = msgspec.msgpack.decode(content, type=dict[Kind, _Install])
        self._last_head = self._head_tree()
        self._at_first_head = self.trees.read(self._last_head)
        self._has_files = repo.index.exists()
        """A clone that a Temporal worker has made for itself has none."""
        self.installer_env = installers.without_hard_links(self._at_first_head)
        self._reported: set[Kind] = set()

    def _head_tree(self) -> str:
        return self._repo.git.resolve("HEAD^{tree}") or self._repo.empty_tree

    @cached_property
    def ignored(self) -> list[str]:
        return ignored_paths(self.root)

    @cached_property
    def folders(self) -> dict[str, tuple[Path, Kind]]:
        """This maps the place of each folder in a worktree to the real path of its original."""
        if not self._has_files:
            return {}
        venvs = (str(file.relative_to(self.root)) for file in self.root.glob("*/pyvenv.cfg"))
        found = installed_folders(self.root, [*self.ignored, *venvs])
        folders = {path: ((self.root / path).resolve(), kind) for path, kind in found.items()}
        is_python = bool(self._at_first_head["python"])
        active = variables.active_venvs(self.root, os.environ, is_python)
        others = [prefix for prefix in active if (prefix, "python") not in folders.values()]
        for number, prefix in enumerate(others):
            folders[f".treadle-venv-{number}"] = (prefix, "python")
        return folders

    def installed_for(self) -> Mapping[Kind, Declared] | None:
        """Return the manifests that the folders match, or None for a clone without files."""
        if not self._has_files:
            return None
        with self._lock:
            times = {kind: self._installed_ns(kind) for kind in KINDS}
            known = self._installs
            if new := [k for k in KINDS if k not in known or known[k].changed_ns != times[k]]:
                present = declared.in_working_tree(self._repo)
                for kind in new:
                    manifests = {os.fsencode(path): each for path, each in present[kind].items()}
                    known[kind] = _Install(times[kind], manifests)
                disk.install(self._file, msgspec.msgpack.encode(known), stat.S_IFREG | 0o600)
            return {
                kind: {os.fsdecode(name): each for name, each in install.manifests.items()}
                for kind, install in known.items()
            }

    def _installed_ns(self, kind: Kind) -> int:
        folders = [folder for folder, its_kind in self.folders.values() if its_kind == kind]
        patterns = _WRITTEN_BY_INSTALLERS[kind]
        paths = [path for folder in folders for glob in patterns for path in folder.glob(glob)]
        return max(map(disk.changed_ns, paths or folders), default=0)

    def importing_from(self, worktree: Path) -> list[str]:
        """Return the user's environments that have an editable install of this worktree."""
        own = (folder for folder, kind in self.folders.values() if kind == "python")
        return sorted(
            str(prefix)
            for prefix in {*own, *map(Path.resolve, editable.other_prefixes(os.environ))}
            if not prefix.is_relative_to(worktree)  # Conda also lists the worktree's own ones.
            and editable.imports_from(prefix, worktree)
        )

    def take_notes(self) -> list[str]:
        """Say, once for each ecosystem, that new commits have left the user's install behind."""
        head = self._head_tree()
        if head == self._last_head:
            return []
        self._last_head = head
        now, notes = self.trees.read(head), []
        for kind in KINDS:
            paths = declared.changed(self._at_first_head[kind], now[kind])
            if paths and self._is_newly_behind(kind, now[kind]):
                notes.append(
                    f"{join_names(paths)} changed during the run, and Treadle installs nothing in "
                    "your own tree. Install the project's dependencies there again."
                )
        return notes

    def _is_newly_behind(self, kind: Kind, manifests: Declared) -> bool:
        is_fetched_by_builds = kind == "vendor" and not self._installed_ns(kind)
        if kind in self._reported or is_fetched_by_builds:
            return False
        installed = self.installed_for()
        with self._lock:
            if kind in self._reported or installed is None or installed[kind] == manifests:
                return False
            self._reported.add(kind)
            return True
