"""The user's branches, tags and stashes, which an agent can delete or move with one command."""

import os
from collections.abc import Mapping

from treadle.core.text import some
from treadle.system.git import NO_HOOKS
from treadle.workspaces.repository import Repository

Refs = dict[bytes, str]
"""The object of each branch and tag by the ref's name, and of each stash by its description."""
_STASH = b"stash "


def read(repo: Repository, current: str) -> Refs:
    """Return them all but the branch `current`, which is looked after together with HEAD."""
    places = ("refs/heads", "refs/tags", "refs/stash")
    rows = repo.git.run("for-each-ref", "--format=%(objectname) %(refname)", *places).data
    refs = {name: oid.decode() for oid, name in map(bytes.split, rows.splitlines())}
    refs.pop(os.fsencode(current), None)
    if refs.pop(b"refs/stash", None):
        stashes = repo.git.run(
            "log", "-g", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"
        )
        for row in reversed(stashes.data.splitlines()):
            refs[_STASH + row] = row.split()[0].decode()
    return refs


def damaged(repo: Repository, before: Refs) -> Refs:
    """Return the refs that no longer hold their commit, each with its present object or nothing."""
    now = read(repo, "") if before else {}
    changed = {name: now.get(name, "") for name in before if now.get(name) != before[name]}
    return {
        name: oid
        for name, oid in changed.items()
        if not (oid and name.startswith(b"refs/heads/") and _may_move(repo, name, before[name]))
    }


def _may_move(repo: Repository, branch: bytes, old: str) -> bool:
    """Return whether the branch has only gained commits, or somebody has it checked out."""
    ref = os.fsdecode(branch)
    if repo.contains(ref, old):
        return True
    return bool(repo.git.run("for-each-ref", "--format=%(worktreepath)", ref).text)


def restore(repo: Repository, before: Refs, now: Refs) -> tuple[list[str], list[bytes]]:
    """Put back the damaged refs in `now`. Returns notes, and the refs for which that failed."""
    failed = []
    for name in now:
        if name.startswith(_STASH):
            args = ("stash", "store", "-q", f"--message={_stash_message(name)}", before[name])
        else:
            args = ("update-ref", "--no-deref", "--", os.fsdecode(name), before[name])
        if repo.git.run(*NO_HOOKS, *args, check=False).code:
            failed.append(name)
    notes = []
    if restored := {name: oid for name, oid in now.items() if name not in failed}:
        notes.append(f"it {_damage(restored)}. Treadle put that back.")
    if failed:
        lost = {name: now[name] for name in failed}
        notes.append(f"it {_damage(lost, before)}. That could not be put back.")
    return notes, failed


def describe(before: Refs, now: Refs) -> str:
    """Return a note on the damaged refs in `now`, where the user may have meant the change."""
    return f"while it ran, its agent or you {_damage(now, before)}."


def _damage(now: Mapping[bytes, str], before: Refs | None = None) -> str:
    """Say what was done to the refs and, with `before`, where they were."""
    deleted, moved = [], []
    for name, oid in now.items():
        was = f" (it was at {before[name][:10]})" if before else ""
        if oid:
            moved.append(f"{_title(name)} to {oid[:10]}{was}")
        else:
            deleted.append(f"{_title(name)}{was}")
    parts = {"deleted": deleted, "moved": moved}
    return ", and ".join(f"{verb} {some(refs)}" for verb, refs in parts.items() if refs)


def _stash_message(name: bytes) -> str:
    return os.fsdecode(name.split(b" ", 2)[-1])


def _title(name: bytes) -> str:
    if name.startswith(_STASH):
        return f'the stash "{_stash_message(name)}"'
    _, kind, short = os.fsdecode(name).split("/", 2)
    return f"the {'branch' if kind == 'heads' else 'tag'} {short}"
