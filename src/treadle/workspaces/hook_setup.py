"""Telling a project's own set-up of its git hooks from an agent's tampering with them.

`npm install` and its like install the hooks that a project declares. What the project declares is
read from the commit at which the task began, so an agent cannot add to it.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from treadle.workspaces.repository import Repository

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_HOOKS = (*COMMIT_HOOKS, "pre-push", "post-checkout", "post-merge")


class _Manager(NamedTuple):
    declared_in: str
    """A pattern for the names of the files that declare it."""
    mentioned_as: bytes
    """What such a file must hold."""
    signature: bytes
    """A pattern for the hooks that it writes."""


_MANAGERS = (
    _Manager(r"package\.json", b"husky", rb'husky|\)/h"'),
    _Manager(r"package\.json", b"simple-git-hooks", rb"SIMPLE_GIT_HOOKS"),
    _Manager(r"\.?simple-git-hooks\.\w+", b"", rb"SIMPLE_GIT_HOOKS"),
    _Manager(r"\.pre-commit-config\.ya?ml", b"", rb"pre[-_]commit|prek"),
    _Manager(r"\.?lefthook\.\w+", b"", rb"lefthook"),
    _Manager(r"\.overcommit\.yml", b"", rb"[Oo]vercommit"),
    _Manager(r"\.gitattributes", b"filter=lfs", rb"git[- ]lfs"),
)


# Any `git lfs` command installs these, before a commit has declared the first pattern for it.
_LFS_HOOK = re.compile(
    rb"#!/bin/sh\n"
    rb'command -v git-lfs >/dev/null 2>&1 \|\| \{ (?:echo|printf) >&2(?: "[^"`$]*")+; exit 2; \}\n'
    rb'git lfs [a-z-]+ "\$@"\n*'
)


def active_hooks(folder: Path) -> set[str]:
    return {name for name in _HOOKS if os.access(folder / name, os.X_OK)}


class ProjectHooks:
    def __init__(self, repo: Repository, commit: str) -> None:
        self._repo = repo
        listed = repo.git.run("ls-tree", "-rz", commit).fields if repo.git.resolve(commit) else []
        rows = (row.partition("\t") for row in listed)
        self._blobs = {path: header.split()[2] for header, _, path in rows}

    def _signatures(self) -> set[bytes]:
        return {
            manager.signature
            for manager in _MANAGERS
            for path, oid in self._blobs.items()
            if re.fullmatch(manager.declared_in, os.path.basename(path))
            and manager.mentioned_as in self._repo.read_blob(oid)
        }

    def wrote(self, hook: Path, *, is_new: bool) -> bool:
        """Return whether the file comes from the project's hook manager, or is one of its files."""
        if not hook.is_file():
            return False
        content = hook.read_bytes()
        if is_new and _LFS_HOOK.fullmatch(content):
            return True
        evidence = bytes(hook.parent) + content if is_new else content
        if any(re.search(signature, evidence) for signature in self._signatures()):
            return True
        committed = (
            oid for path, oid in self._blobs.items() if PurePosixPath(path).stem == hook.name
        )
        return any(self._repo.read_blob(oid) == content for oid in committed)

    def has_folder(self, hooks_path: str) -> bool:
        """Return whether this value of core.hooksPath names the project's own hooks."""
        folder = PurePosixPath(os.path.relpath(self._repo.root / hooks_path, self._repo.root))
        if folder.name == "_":  # husky generates this folder inside the committed one.
            folder = folder.parent
        if any(str(folder / name) in self._blobs for name in _HOOKS):
            return True
        manifest = self._blobs.get(str(folder.parent / "package.json"))
        return folder.name == ".husky" and bool(
            manifest and b"husky" in self._repo.read_blob(manifest)
        )
