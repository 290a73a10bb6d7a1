"""A run's work on its way between machines, as refs on the remote."""

import os
from pathlib import Path

from treadle.core.events import Baseline
from treadle.workspaces.remote import Remote
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import commit_tree


class RefTransfer:
    """Each ref is named after its content, so a worker that is late overwrites nothing."""

    def __init__(self, repo: Repository, remote: Remote, run_id: str, trunk: str) -> None:
        self._git = repo.git
        self._remote = remote
        self._trunk = trunk
        self._work = f"refs/treadle-work/{run_id}/"
        self._shelves = f"refs/treadle/{run_id}/"
        self._sent: set[str] = set()

    def _push(self, *refspecs: str) -> None:
        # The user's pre-push hook is about what they publish, and runs at the landing.
        self._remote.push(*refspecs, options=("--force", "--no-verify"))

    def send_tree(self, base: Baseline, tree: str) -> None:
        if tree != base.tree:
            self._push(f"{commit_tree(self._git, tree, base.head, 'Work')}:{self._work}{tree}")

    def fetch_tree(self, base: Baseline, tree: str) -> None:
        if tree != base.tree:
            self._remote.fetch(tree, f"{self._work}{tree}")
        self.fetch_commit(base.head)

    def fetch_commit(self, commit: str) -> None:
        self._remote.fetch(commit, self._trunk)

    def send_text(self, text: str) -> str:
        """Returns its name for `fetch_file`."""
        blob = self._git.run("hash-object", "-w", "--stdin", stdin=text.encode()).text
        tree = self._git.run("mktree", stdin=f"100644 blob {blob}\ttext\n".encode()).text
        self._push(f"{commit_tree(self._git, tree, '', 'Hand-over')}:{self._work}{blob}")
        return blob

    def fetch_file(self, name: str, folder: Path) -> None:
        self._remote.fetch(name, f"{self._work}{name}")
        if found := self._git.lookup(name):
            (folder / name).write_bytes(found[1])

    def send_shelves(self) -> None:
        made = self._git.run("for-each-ref", "--format=%(refname)", self._shelves).text.split()
        if new := sorted(set(made) - self._sent):
            self._push(*(f"{ref}:{ref}" for ref in new))
            self._sent.update(new)

    def fetch_shelves(self, also: str = "") -> None:
        """`also` may be an earlier run's."""
        folders = {
            self._shelves,
            *([f"{os.path.dirname(also)}/"] if also.startswith("refs/") else []),
        }
        self._remote.fetch_refs(*(f"+{folder}*:{folder}*" for folder in sorted(folders)))

    def sweep(self) -> None:
        if refs := self._remote.refs(f"{self._work}*"):
            self._push(*(f":{ref}" for ref in refs))
