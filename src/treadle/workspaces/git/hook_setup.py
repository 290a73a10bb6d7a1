"""This module tells a project's own set-up of its git hooks from an agent's tampering with them.

Treadle undoes a task's changes to the hooks, because an agent could use them to get past the
project's checks. But commands such as `npm install` install the hooks that a project declares, and
a task must not fail for that. The declarations are read from the commit at which the task began, so
an agent cannot add to them.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from treadle.workspaces.git.repository import Repository

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_HOOKS = (*COMMIT_HOOKS, "pre-push", "post-checkout", "post-merge")


class _Manager(NamedTuple):
    """This describes a tool that installs hooks."""

    declared_in: str
    """This pattern matches the names of the files in which a project declares the tool."""
    mentioned_as: bytes
    """Such a file must contain this text. It is empty if the file's name is enough."""
    signature: bytes
    """This pattern matches the hooks that the tool writes."""


_MANAGERS = (
    # A hook of husky 9 does not name the tool. It only runs husky's script `h` in the same folder,
    # with the line `. "$(dirname "$0")/h"`, and the second alternative matches that line's end.
    _Manager(r"package\.json", b"husky", rb'husky|\)/h"'),
    _Manager(r"package\.json", b"simple-git-hooks", rb"SIMPLE_GIT_HOOKS"),
    _Manager(r"\.?simple-git-hooks\.\w+", b"", rb"SIMPLE_GIT_HOOKS"),
    # prek is another program that reads pre-commit's configuration.
    _Manager(r"\.pre-commit-config\.ya?ml", b"", rb"pre[-_]commit|prek"),
    _Manager(r"\.?lefthook\.\w+", b"", rb"lefthook"),
    _Manager(r"\.overcommit\.yml", b"", rb"[Oo]vercommit"),
    _Manager(r"\.gitattributes", b"filter=lfs", rb"git[- ]lfs"),
)


# Any `git lfs` command installs such hooks, even before a commit declares that LFS is used.
# With no declaration to go by, the whole script must match: a check that git-lfs is installed,
# whose message cannot run a command, and then a call such as `git lfs pre-push "$@"`.
_LFS_HOOK = re.compile(
    rb"#!/bin/sh\n"
    rb'command -v git-lfs >/dev/null 2>&1 \|\| \{ (?:echo|printf) >&2(?: "[^"`$]*")+; exit 2; \}\n'
    rb'git lfs [a-z-]+ "\$@"\n*'
)


def is_lfs_hook(file: Path) -> bool:
    """Tell whether the hook does nothing but call Git LFS."""
    return bool(_LFS_HOOK.fullmatch(file.read_bytes()))


def active_hooks(folder: Path) -> set[str]:
    """Return the names of the common hooks that git would run from this folder."""
    return {name for name in _HOOKS if os.access(folder / name, os.X_OK)}


class ProjectHooks:
    """This recognises the hooks that a project declares in one commit."""

    def __init__(self, repo: Repository, commit: str) -> None:
        self._repo = repo
        self._blobs: dict[str, str] = {}
        if repo.git.resolve(commit):
            for row in repo.git.run("ls-tree", "-rz", commit).fields:
                header, _, path = row.partition("\t")
                self._blobs[path] = header.split()[2]

    def _signatures(self) -> set[bytes]:
        """Return the signatures of the hook managers that the project uses."""
        return {
            manager.signature
            for manager in _MANAGERS
            for path, oid in self._blobs.items()
            if re.fullmatch(manager.declared_in, os.path.basename(path))
            and manager.mentioned_as in self._repo.read_blob(oid)
        }

    def is_project_hook(self, hook: Path, *, is_new: bool) -> bool:
        """Return whether the project's hook manager wrote the file, or it is a committed hook."""
        if not hook.is_file():
            return False
        content = hook.read_bytes()
        if is_new and _LFS_HOOK.fullmatch(content):
            return True
        # For a new hook, a folder with the manager's name is evidence too.
        evidence = bytes(hook.parent) + content if is_new else content
        if any(re.search(signature, evidence) for signature in self._signatures()):
            return True
        # A set-up may also copy a committed script, such as scripts/pre-commit.sh, into place.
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
        # A .husky folder needs no committed hook if the package.json beside it mentions husky.
        manifest = self._blobs.get(str(folder.parent / "package.json"))
        if folder.name != ".husky" or manifest is None:
            return False
        return b"husky" in self._repo.read_blob(manifest)
