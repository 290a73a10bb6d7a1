"""This module makes a commit that reverts another. It touches no branch, file or index."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from treadle.system.git import Entry, nul_list
from treadle.workspaces.git.merge import Conflict, refuse_clashes, replay
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import index_rows

Resolver = Callable[[str, Entry | None], Entry | None]
"""Given a path that conflicts and its present entry, this returns a new one or raises Conflict."""


def reverted_tree(repo: Repository, commit: str, onto: str, resolve: Resolver) -> str:
    """Return the tree `onto` without the change of `commit`, or raise Conflict."""
    after, before = repo.tree_of(commit), repo.tree_of(repo.git.resolve(f"{commit}^"))
    changes, since = repo.git.diff(after, before), repo.git.diff(after, onto)
    refuse_clashes(changes, since)
    entries = {}
    for path, change in changes.items():
        present = since[path].new if path in since else change.old
        try:
            entries[path] = replay(repo, path, change, present)
        except Conflict:
            entries[path] = resolve(path, present)
    with tempfile.TemporaryDirectory() as folder:
        index, rows = Path(folder, "index"), nul_list(index_rows(repo, entries))
        repo.git.run("read-tree", onto, index=index)
        if entries:
            repo.git.run("update-index", "-z", "--index-info", index=index, stdin=rows)
        return repo.git.run("write-tree", index=index).text


def commit_revert(repo: Repository, commit: str, tree: str, parent: str, trailers: str) -> str:
    """Commit `tree` on top of `parent` with the message that `git revert` would write."""
    subject = repo.message(commit).partition(b"\n")[0]
    body = f"\n\nThis reverts commit {commit}.\n\n{trailers}".encode()
    return repo.commit_as_user(tree, parent, b'Revert "' + subject + b'"' + body)
