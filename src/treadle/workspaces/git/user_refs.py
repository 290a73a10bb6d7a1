"""This module records the user's branches, tags and stashes, and restores the damaged ones.

An agent can delete or move any of them with one command, and no snapshot would show it.

A ref is damaged if it was deleted or moved. A branch may still gain commits, and one that is
checked out somewhere may move freely.
"""

import os
from collections.abc import Mapping

from treadle.core.text import join_names
from treadle.system.git import NO_HOOKS
from treadle.workspaces.git.repository import Repository

Refs = dict[bytes, str]
"""This gives the object of each branch and tag by its name, and of each stash by a description."""
_STASH = b"stash "
"""A stash has no lasting name, so its key in `Refs` is "stash <commit> <message>"."""


def read(repo: Repository, current_branch: str) -> Refs:
    """Return every branch, tag and stash except `current_branch`, which is restored with HEAD."""
    prefixes = ("refs/heads", "refs/tags", "refs/stash")
    rows = repo.git.run("for-each-ref", "--format=%(objectname) %(refname)", *prefixes).data
    refs = {name: oid.decode() for oid, name in map(bytes.split, rows.splitlines())}
    refs.pop(os.fsencode(current_branch), None)
    if refs.pop(b"refs/stash", None):
        # Another task's hook may drop the last stash at this moment.
        options = ("--ignore-missing", "--no-show-signature", "--format=%H %gs")
        stashes = repo.git.run("log", "-g", *options, "refs/stash", "--")
        for row in reversed(stashes.data.splitlines()):
            refs[_STASH + row] = row.split()[0].decode()
    return refs


def damaged(repo: Repository, before: Refs) -> Refs:
    """Return the refs that have lost their commit, each with its present object or ""."""
    if not before:
        return {}
    current = read(repo, "")
    refs = {}
    for name, old in before.items():
        oid = current.get(name, "")
        if oid == old:
            continue
        if oid and name.startswith(b"refs/heads/") and _may_move(repo, name, old):
            continue
        refs[name] = oid
    return refs


def _may_move(repo: Repository, branch: bytes, old: str) -> bool:
    """Return whether the branch has only gained commits, or somebody has it checked out."""
    ref = os.fsdecode(branch)
    if repo.contains(ref, old):
        return True
    return bool(repo.git.run("for-each-ref", "--format=%(worktreepath)", ref).text)


def restore(repo: Repository, before: Refs, damaged_refs: Refs) -> tuple[list[str], list[bytes]]:
    """Put back the damaged refs. Return notes, and the refs that could not be put back."""
    restored, lost = {}, {}
    for name, oid in damaged_refs.items():
        if name.startswith(_STASH):
            args = ("stash", "store", "-q", f"--message={_stash_message(name)}", before[name])
        else:
            args = ("update-ref", "--no-deref", "--", os.fsdecode(name), before[name])
        if repo.git.run(*NO_HOOKS, *args, check=False).code:
            lost[name] = oid
        else:
            restored[name] = oid
    notes = []
    if restored:
        notes.append(f"a git command {_describe_damage(restored)}. Treadle put that back.")
    if lost:
        notes.append(
            f"a git command {_describe_damage(lost, before)}. Treadle could not put that back."
        )
    return notes, list(lost)


def describe(before: Refs, damaged_refs: Refs) -> str:
    """Return a note on damaged refs that are left alone, as the user may have changed them."""
    return f"while the task ran, an agent or you {_describe_damage(damaged_refs, before)}."


def _describe_damage(damaged_refs: Mapping[bytes, str], before: Refs | None = None) -> str:
    """Say what was done to the refs and, with `before`, where they were."""
    deleted, moved = [], []
    for name, oid in damaged_refs.items():
        former = f" (it was at {before[name][:10]})" if before else ""
        if oid:
            moved.append(f"{_title(name)} to {oid[:10]}{former}")
        else:
            deleted.append(f"{_title(name)}{former}")
    phrases = []
    if deleted:
        phrases.append(f"deleted {join_names(deleted)}")
    if moved:
        phrases.append(f"moved {join_names(moved)}")
    return ", and ".join(phrases)


def _stash_message(name: bytes) -> str:
    return os.fsdecode(name.split(b" ", 2)[-1])


def _title(name: bytes) -> str:
    """Return the words by which a note refers to this ref."""
    if name.startswith(_STASH):
        return f'the stash "{_stash_message(name)}"'
    _, kind, short_name = os.fsdecode(name).split("/", 2)
    return f"the branch {short_name}" if kind == "heads" else f"the tag {short_name}"
