"""Putting back git's configuration after a task has changed it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.core.text import some
from treadle.system.files import write_atomically
from treadle.system.git import Git, config_folder
from treadle.workspaces.backups import Backup
from treadle.workspaces.repository import Repository

Contents = dict[bytes, bytes | None]
"""The content of each file by its path, or None where there is no such file."""
Values = dict[str, list[str]]

# Everyday commands add these, and they do not affect how a commit is made.
_MAY_BE_ADDED = re.compile(r"(?:remote|filter\.lfs)\.|extensions\.worktreeconfig$")
_MAY_CHANGE = re.compile(r"(?:submodule|lfs|branch)\.")
# The user's other work changes the global file too, so only these keys are watched there.
_MAKES_COMMITS = re.compile(
    r"(?:user|author|committer|commit|gpg|include|includeif)\.|core\.hookspath$"
)


class _Repair(NamedTuple):
    content: bytes | None
    """What the file is to hold, or None if it is to go."""
    keys: Sequence[str] = ()
    """The keys that this puts back, if the file has keys that can be compared."""


def shared_files(repo: Repository) -> list[Path]:
    """Return the files of settings that hold for every worktree of the repository."""
    info = repo.common_dir / "info"
    return [repo.config, info / "exclude", info / "attributes", *_global_files()]


def own_files(repo: Repository) -> list[Path]:
    """Return the files of settings that hold for this working tree alone."""
    return [repo.git_dir / "config.worktree", repo.git_dir / "info/sparse-checkout"]


def _global_files() -> list[Path]:
    if named := os.environ.get("GIT_CONFIG_GLOBAL"):
        return [Path(named)]
    return [Path(os.path.expanduser("~/.gitconfig")), config_folder() / "config"]


def read(files: Iterable[Path]) -> Contents:
    return {bytes(file): _read(file) for file in files}


def read_again(before: Contents) -> Contents:
    return read(Path(os.fsdecode(name)) for name in before)


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if os.path.isfile(file) and os.access(file, os.R_OK) else None


def restore(repo: Repository, before: Contents, left: Contents) -> list[str]:
    """Undo the changes since `before`, and return notes.

    If the run was interrupted, it `left` these contents, and any later change is the user's.
    """
    backup, undone = Backup(repo), []
    for name, old in before.items():
        file = Path(os.fsdecode(name))
        new = _read(file)
        by_task = left.get(name, new)
        if old in (new, by_task) or (repair := _repair(repo, file, old, by_task, new)) is None:
            continue
        if new is not None:
            backup.place(file.name.lstrip(".") + f".{len(backup.paths)}").write_bytes(new)
        if repair.content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, repair.content)
        undone.append(f"{some(repair.keys)} in {file}" if repair.keys else str(file))
    if not undone:
        return []
    saved = f" The changed version is in {backup.folder}." if backup.paths else ""
    return [f"git's configuration was changed ({'; '.join(undone)}), and was put back.{saved}"]


def _repair(
    repo: Repository, file: Path, old: bytes | None, by_task: bytes | None, new: bytes | None
) -> _Repair | None:
    """Return how to undo a task's change to a file that holds `new` now, or None if it may stay."""
    whole = _Repair(old) if new == by_task else None
    if file.name == "exclude":  # A new rule destroys nothing, and a file that it hides is named.
        lost = set((old or b"").splitlines()) - set((new or b"").splitlines())
        return whole if lost else None
    if file.parent.name == "info":
        return whole
    was, now = _values(old), _values(new)
    left = now if new == by_task else _values(by_task)
    if was is None or now is None or left is None or new is None:
        return whole
    differing = [key for key in {**was, **now} if was.get(key) != now.get(key)]
    changed = [key for key in differing if left.get(key) == now.get(key)]
    if file in _global_files():
        keys = [key for key in changed if _MAKES_COMMITS.match(key)]
    else:
        keys = _forbidden(changed, was, now, is_main=file == repo.config)
    if not keys:
        return None
    if keys == differing:
        return _Repair(old, keys)
    return _Repair(_with_values(repo, new, {key: was.get(key, []) for key in keys}), keys)


def _forbidden(changed: list[str], was: Values, now: Values, *, is_main: bool) -> list[str]:
    keys = []
    for key in changed:
        added = key not in was and _MAY_BE_ADDED.match(key)
        # The repository's core.hooksPath is judged together with the hooks themselves.
        if not (added or _MAY_CHANGE.match(key) or (is_main and key == "core.hookspath")):
            keys.append(key)
    if any(key.startswith("remote.") for key in keys):  # Its branches lose their upstream too.
        keys += [key for key in changed if key.startswith("branch.") and key not in now]
    return keys


def _outside_git() -> Git:
    """Return a git that reads no configuration, and so works while that is damaged."""
    git = Git(Path("/"))
    git.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return git


def _values(content: bytes | None) -> Values | None:
    """Return the values of each key, or None if git cannot read the content."""
    listed = _outside_git().run(
        "config", "-z", "--list", "--file=-", stdin=content or b"", check=False
    )
    if listed.code:
        return None
    values: Values = {}
    for row in listed.fields:
        key, has_value, value = row.partition("\n")
        values.setdefault(key, []).append(value if has_value else "true")
    return values


def _with_values(repo: Repository, content: bytes, values: Mapping[str, list[str]]) -> bytes:
    scratch, git = repo.private / "scratch-config", _outside_git()
    scratch.write_bytes(content)
    for key, wanted in values.items():
        git.run("config", "--file", str(scratch), "--replace-all", key, "")
        git.run("config", "--file", str(scratch), "--unset-all", key)
        for value in wanted:
            git.run("config", "--file", str(scratch), "--add", "--", key, value)
    edited = scratch.read_bytes()
    scratch.unlink()
    return edited
