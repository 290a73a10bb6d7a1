"""This module makes a commit that reverts another. It touches no branch, file or index."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from treadle.system.git import nul_list
from treadle.workspaces.git.merge import refuse_clashes, replay_all
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import Entries, index_rows


def reverted_tree(
    repo: Repository, commit: str, onto: str, keep: Callable[[str], bool] = lambda path: False
) -> str:
    """Return the tree `onto` without the change of `commit`, apart from the paths to `keep`.

    Raise Conflict if later work is in the way.
    """
    after, before = repo.tree_of(commit), repo.tree_of(repo.git.resolve(f"{commit}^"))
    changes = {path: each for path, each in repo.git.diff(after, before).items() if not keep(path)}
    since = {path: change.new for path, change in repo.git.diff(after, onto).items()}
    refuse_clashes(changes, since)
    return tree_with(repo, onto, replay_all(repo, changes, since))


def tree_with(repo: Repository, tree: str, entries: Entries) -> str:
    """Return `tree` with these entries set. Unlike a snapshot, this needs no lock on the tree."""
    if not entries:
        return tree
    with tempfile.TemporaryDirectory() as folder:
        index, rows = Path(folder, "index"), nul_list(index_rows(repo, entries))
        repo.git.run("read-tree", tree, index=index)
        repo.git.run("update-index", "-z", "--index-info", index=index, stdin=rows)
        return repo.git.run("write-tree", index=index).text


def commit_revert(repo: Repository, commit: str, tree: str, parent: str, trailers: str) -> str:
    """Commit `tree` on top of `parent` with the message that `git revert` would write."""
    subject = repo.message(commit).partition(b"\n")[0]
    body = f"\n\nThis reverts commit {commit}.\n\n{trailers}".encode()
    return repo.commit_as_user(tree, parent, b'Revert "' + subject + b'"' + body)
