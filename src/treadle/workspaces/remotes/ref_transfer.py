"""This module passes a run's work between machines, as refs on the git remote.

The steps of a task may run on different workers. So snapshots and long texts are pushed under
refs/treadle-work/, which is deleted when the run ends, and shelves under refs/treadle/.

A snapshot is a git tree of a task's files, and its baseline is the state in which the task began. A
shelf keeps a change that was undone. The trunk is the branch on which tasks land.
"""

import os
from pathlib import Path

from treadle.core.results import Baseline
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import commit_tree
from treadle.workspaces.remotes.remote import Remote


class RefTransfer:
    """Each ref is named after its content, so a worker that is late overwrites nothing."""

    def __init__(self, repo: Repository, remote: Remote, run_id: str, trunk: str) -> None:
        self._git = repo.git
        self._remote = remote
        self._trunk = trunk
        self._work_prefix = f"refs/treadle-work/{run_id}/"
        self._shelf_prefix = f"refs/treadle/{run_id}/"
        self._sent_shelves: set[str] = set()

    def _push(self, *refspecs: str) -> None:
        # The user's pre-push hook checks what they publish, so it runs only when a task lands.
        self._remote.push(*refspecs, options=("--force", "--no-verify"))

    def send_tree(self, base: Baseline, tree: str) -> None:
        """Push a task's snapshot, unless it equals the baseline."""
        if tree != base.tree:
            commit = commit_tree(self._git, tree, base.head, "Work")
            self._push(f"{commit}:{self._work_prefix}{tree}")

    def fetch_tree(self, base: Baseline, tree: str) -> None:
        """Fetch a snapshot that `send_tree` pushed, and the baseline's commit."""
        if tree != base.tree:
            self._remote.fetch(tree, f"{self._work_prefix}{tree}")
        self.fetch_commit(base.head)
        self.fetch_unlanded(base.head)  # This does nothing if the trunk had the commit.

    def fetch_commit(self, commit: str) -> None:
        """Fetch a commit of the trunk."""
        self._remote.fetch(commit, self._trunk)

    def send_unlanded(self, commit: str) -> None:
        """Push a commit of the landing queue that is on no branch."""
        self._push(f"{commit}:{self._work_prefix}{commit}")

    def fetch_unlanded(self, commit: str) -> None:
        self._remote.fetch(commit, f"{self._work_prefix}{commit}")

    def send_text(self, text: str) -> str:
        """Push a text, and return the name by which `fetch_file` finds it."""
        blob = self._git.run("hash-object", "-w", "--stdin", stdin=text.encode()).text
        tree = self._git.run("mktree", stdin=f"100644 blob {blob}\ttext\n".encode()).text
        commit = commit_tree(self._git, tree, "", "Hand-over")
        self._push(f"{commit}:{self._work_prefix}{blob}")
        return blob

    def fetch_file(self, name: str, folder: Path) -> None:
        """Fetch a text that `send_text` pushed, and write it to the file `name` in `folder`."""
        self._remote.fetch(name, f"{self._work_prefix}{name}")
        if stored := self._git.lookup(name):
            (folder / name).write_bytes(stored[1])

    def send_shelves(self) -> None:
        """Push the run's shelves that have not been pushed yet."""
        output = self._git.run("for-each-ref", "--format=%(refname)", self._shelf_prefix)
        if new := sorted(set(output.text.split()) - self._sent_shelves):
            self._push(*(f"{ref}:{ref}" for ref in new))
            self._sent_shelves.update(new)

    def fetch_shelves(self, also: str = "") -> None:
        """Fetch the run's shelves, and those beside `also`, which may be an earlier run's shelf."""
        prefixes = {self._shelf_prefix}
        if also.startswith("refs/"):
            prefixes.add(f"{os.path.dirname(also)}/")
        self._remote.fetch_refs(*(f"+{prefix}*:{prefix}*" for prefix in sorted(prefixes)))

    def delete_work_refs(self) -> None:
        """Delete the run's snapshots and texts from the remote. Its shelves stay."""
        if refs := self._remote.refs(f"{self._work_prefix}*"):
            self._push(*(f":{ref}" for ref in refs))
