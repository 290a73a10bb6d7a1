"""This module keeps a nested repository from running commands outside the sandbox.

When Treadle takes a snapshot, git looks into each nested repository and obeys its settings, which
can name commands. So the user's own nested repositories are read-only in the sandbox, and one that
a confined process has given such a setting loses its `.git` as soon as that process ends.
"""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from treadle.core.records import Refusal
from treadle.sandbox.mounts import real
from treadle.sandbox.watched_paths import set_aside
from treadle.system.git import Git

_RUNS_COMMANDS = re.compile(
    r"(?:local|worktree)\t(filter\..*|core\.fsmonitor|extensions\.partialclone"
    r"|remote\..*\.promisor)"
)
_SUBMODULE_PATH = re.compile(rb'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$')


def submodules(tree: Path) -> Iterator[Path]:
    """Yield the folder of each submodule that is checked out, at any depth."""
    file = tree / ".gitmodules"
    for name in _SUBMODULE_PATH.findall(file.read_bytes() if file.is_file() else b""):
        folder = real(tree / os.fsdecode(name))
        if tree in folder.parents and (folder / ".git").exists():
            yield folder
            yield from submodules(folder)


def find(tree: Path, *, with_ignored: bool = False) -> list[Path]:
    """Return the repositories in the tree's folders, without looking into any of them."""
    # Against an index that does not exist, git lists every file, and a repository as a folder.
    args = ("-c", "core.fsmonitor=false", "ls-files", "-oz")
    options = () if with_ignored else ("--exclude-standard",)
    output = Git(tree).run(*args, *options, index=Path("/proc/no-index"), check=False)
    return [tree / path for path in output.fields if path.endswith("/")]


def move_unsafe(tree: Path, read_only: Collection[Path], kept_in: Path) -> Iterator[Refusal]:
    """Move away the `.git` of each repository that could run a command, unless it was read-only."""
    pending = find(tree)
    while pending:
        folder = pending.pop()
        if folder / ".git" in read_only:
            continue
        settings = Git(folder).run("config", "--list", "--show-scope", "--name-only", check=False)
        match = _RUNS_COMMANDS.search(settings.text)
        setting = match[1] if match else "core.worktree" if _works_elsewhere(folder) else ""
        if setting:
            kept = set_aside(folder / ".git", kept_in)
            name = folder.relative_to(tree)
            explanation = (
                f"A confined process made a repository in {name} with the setting {setting}, by "
                f"which git could run a command outside the sandbox. Its .git was moved to {kept}."
            )
            yield Refusal("git", str(name), explanation)
            pending = find(tree)
        else:
            pending += find(folder, with_ignored=True)


def _works_elsewhere(folder: Path) -> bool:
    """Tell whether git would look into another folder, which may hold further repositories."""
    return Git(folder).run("rev-parse", "--show-toplevel", check=False).text not in (
        "",
        str(folder),
    )
