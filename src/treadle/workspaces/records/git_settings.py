"""This module records git's configuration files, and puts them back after a task has changed them.

An agent's `git config user.email ...` would outlast its task, and affect the user's later commits.
But changes that everyday commands make, such as adding a remote, may stay. So a file is compared
key by key where git can parse it.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.core.text import join_names
from treadle.system.files import write_atomically
from treadle.system.git import Git, config_folder
from treadle.workspaces.files import disk
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.records.backups import Backup

Contents = dict[bytes, bytes | None]
"""This gives the content of each file by its path, or None where there is no such file."""
Values = dict[str, list[str]]
"""This gives the values of each key in one file."""

# Everyday commands add or change these keys, and they do not affect how a commit is made.
_MAY_BE_ADDED = re.compile(r"(?:remote|filter\.lfs)\.|extensions\.worktreeconfig$")
_MAY_CHANGE = re.compile(r"(?:submodule|lfs|branch)\.")
# The user's other work changes the global file too, so only these keys are watched there.
_AFFECTS_COMMITS = re.compile(
    r"(?:user|author|committer|commit|gpg|include|includeif)\.|core\.hookspath$"
)


class _Repair(NamedTuple):
    content: bytes | None
    """This is what the file must hold, or None if it must be deleted."""
    keys: Sequence[str] = ()
    """These are the keys that the repair puts back, if the file could be compared by key."""


def shared_files(repo: Repository) -> list[Path]:
    """Return the configuration files that apply to every worktree of the repository."""
    info = repo.common_dir / "info"
    return [repo.config, info / "exclude", info / "attributes", *_global_files()]


def own_files(repo: Repository) -> list[Path]:
    """Return the configuration files that apply to this working tree alone."""
    return [repo.git_dir / "config.worktree", repo.git_dir / "info/sparse-checkout"]


def _global_files() -> list[Path]:
    if override := os.environ.get("GIT_CONFIG_GLOBAL"):
        return [Path(override)]
    return [Path(os.path.expanduser("~/.gitconfig")), config_folder() / "config"]


def read(files: Iterable[Path]) -> Contents:
    return {bytes(file): _read(file) for file in files}


def read_again(before: Contents) -> Contents:
    """Return the present contents of the same files."""
    return read(Path(os.fsdecode(name)) for name in before)


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if disk.is_readable_file(file) else None


def restore(repo: Repository, before: Contents, at_interruption: Contents) -> list[str]:
    """Undo the task's changes since `before`, and return notes.

    If the run was interrupted, any change since `at_interruption` is the user's, and stays.
    """
    backup = Backup(repo)
    undone = []
    for name, original in before.items():
        file = Path(os.fsdecode(name))
        current = _read(file)
        by_task = at_interruption.get(name, current)
        # There is nothing to undo if the file is as it was, or if only the user has changed it.
        if original in (current, by_task):
            continue
        repair = _plan_repair(repo, file, original, by_task, current)
        if repair is None:
            continue
        if current is not None:
            backup.reserve(file.name.lstrip(".") + f".{len(backup.paths)}").write_bytes(current)
        if repair.content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, repair.content)
        undone.append(f"{join_names(repair.keys)} in {file}" if repair.keys else str(file))
    if not undone:
        return []
    note = f"git's configuration was changed ({'; '.join(undone)}), and was put back."
    if backup.paths:
        note += f" The changed version is in {backup.folder}."
    return [note]


def _plan_repair(
    repo: Repository,
    file: Path,
    original: bytes | None,
    by_task: bytes | None,
    current: bytes | None,
) -> _Repair | None:
    """Return how to undo the task's change to a file, or None if the file may stay as it is."""
    # The whole file can be put back only if the user has not changed it after the task.
    whole_file = _Repair(original) if current == by_task else None
    if file.name == "exclude":  # A new rule destroys nothing, and a file that it hides is reported.
        lost_rules = set((original or b"").splitlines()) - set((current or b"").splitlines())
        return whole_file if lost_rules else None
    if file.parent.name == "info":  # These files have no keys.
        return whole_file
    old_values, new_values = _parse(original), _parse(current)
    task_values = new_values if current == by_task else _parse(by_task)
    if old_values is None or new_values is None or task_values is None or current is None:
        return whole_file
    all_keys = old_values | new_values
    differing = [key for key in all_keys if old_values.get(key) != new_values.get(key)]
    changed_by_task = [key for key in differing if task_values.get(key) == new_values.get(key)]
    if file in _global_files():
        keys = [key for key in changed_by_task if _AFFECTS_COMMITS.match(key)]
    else:
        keys = _forbidden_keys(changed_by_task, old_values, new_values, is_main=file == repo.config)
    if not keys:
        return None
    # If every difference is to be undone, the original bytes will do.
    if keys == differing:
        return _Repair(original, keys)
    restored = {key: old_values.get(key, []) for key in keys}
    return _Repair(_with_values(repo, current, restored), keys)


def _forbidden_keys(changed: list[str], old: Values, new: Values, *, is_main: bool) -> list[str]:
    """Return those of the `changed` keys of a repository's file that must be put back."""
    keys = []
    for key in changed:
        if _MAY_CHANGE.match(key) or (key not in old and _MAY_BE_ADDED.match(key)):
            continue
        if is_main and key == "core.hookspath":  # `Protector` checks this along with the hooks.
            continue
        keys.append(key)
    if any(key.startswith("remote.") for key in keys):
        # Removing a remote also removes the upstream settings of its branches.
        keys += [key for key in changed if key.startswith("branch.") and key not in new]
    return keys


def _unconfigured_git() -> Git:
    """Return a git that reads no configuration, and so works while that is damaged."""
    git = Git(Path("/"))
    git.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return git


def _parse(content: bytes | None) -> Values | None:
    """Return the values of each key, or None if git cannot read the content."""
    args = ("config", "-z", "--list", "--file=-")
    output = _unconfigured_git().run(*args, stdin=content or b"", check=False)
    if output.code:
        return None
    values: Values = {}
    for row in output.fields:
        key, has_value, value = row.partition("\n")
        values.setdefault(key, []).append(value if has_value else "true")
    return values


def _with_values(repo: Repository, content: bytes, values: Mapping[str, list[str]]) -> bytes:
    """Return the content of a configuration file with these keys set to these values."""
    git = _unconfigured_git()
    scratch = repo.private / "scratch-config"
    scratch.write_bytes(content)
    for key, wanted in values.items():
        # The key is set first, because git fails to unset a key that is missing.
        git.run("config", "--file", str(scratch), "--replace-all", key, "")
        git.run("config", "--file", str(scratch), "--unset-all", key)
        for value in wanted:
            git.run("config", "--file", str(scratch), "--add", "--", key, value)
    edited = scratch.read_bytes()
    scratch.unlink()
    return edited
