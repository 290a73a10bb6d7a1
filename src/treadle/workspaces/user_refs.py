"""The user's branches, tags and stashes, which an agent can delete with one command."""

import os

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


def deleted(repo: Repository, before: Refs) -> list[bytes]:
    now = read(repo, "") if before else {}
    return [name for name in before if name not in now]


def restore(repo: Repository, before: Refs, names: list[bytes]) -> list[str]:
    """Bring back the deleted `names`, and return notes. They leave `before` if they are lost."""
    restored, lost = [], []
    for name in names:
        oid, shown = before[name], _describe(name)
        if name.startswith(_STASH):
            message = os.fsdecode(name.split(b" ", 2)[-1])
            args = ("stash", "store", "-q", f"--message={message}", oid)
        else:
            args = ("update-ref", "--no-deref", "--", os.fsdecode(name), oid)
        if repo.git.run(*NO_HOOKS, *args, check=False).code:
            lost.append(f"{shown} (it was at {oid[:10]})")
            del before[name]
        else:
            restored.append(shown)
    notes = [f"it deleted {some(restored)}. Treadle put that back."] if restored else []
    return notes + ([f"it deleted {some(lost)}, which could not be put back."] if lost else [])


def report(before: Refs, names: list[bytes]) -> list[str]:
    """Return a note on deleted `names` that the user may have meant to go. They leave `before`."""
    gone = [f"{_describe(name)} (it was at {before.pop(name)[:10]})" for name in names]
    return [f"{some(gone)} was deleted while it ran, by its agent or by you."] if gone else []


def _describe(name: bytes) -> str:
    if name.startswith(_STASH):
        return f'the stash "{os.fsdecode(name.split(b" ", 2)[-1])}"'
    _, kind, short = os.fsdecode(name).split("/", 2)
    return f"the {'branch' if kind == 'heads' else 'tag'} {short}"
