"""This module keeps the user's index unchanged through a task, and updates it after the commit.

The user may have staged work of their own, and an agent may run `git add` or `git reset`. So the
index is copied before the task, and put back afterwards. An index's signature is its modification
time and size, which show cheaply whether it has been written.
"""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.system.git import Change, Entry, nul_list, parse_raw_diff, wait_for_lock
from treadle.workspaces.git.index_file import copy_index, signature
from treadle.workspaces.git.merge import Conflict, replay
from treadle.workspaces.git.snapshots import SnapshotStore


class UserIndex:
    """This reads and replaces the working tree's real index, under git's own lock."""

    def __init__(self, snapshots: SnapshotStore) -> None:
        self._snapshots = snapshots
        self._repo = snapshots.repo
        self.path = self._repo.index
        self.saved = self._repo.private / "saved-index"
        """This is a copy of the index as the task found it."""
        self._lock = Path(f"{self.path}.lock")
        self._incoming = self._repo.private / "incoming"
        self._last_seen = signature(self.path)
        self._kept_entries: dict[str, Entry] = {}
        self._kept_tree = ""
        self._staged: dict[str, Entry | None] = {}
        self._staged_for: tuple[str, tuple[int, int]] | None = None
        """This is the commit and the index's signature for which `_staged` is valid."""

    def save(self) -> None:
        """Copy the index, so that `restore` can put it back."""
        copy_index(self.path, self.saved)

    def is_unchanged(self) -> bool:
        """Return whether the index is still the one that `save` copied."""
        return signature(self.path) == signature(self.saved)

    def changed_between_tasks(self) -> bool:
        """Return whether somebody else has written the index since Treadle last saw it."""
        previous, self._last_seen = self._last_seen, signature(self.path)
        return previous != self._last_seen

    def restore(self) -> None:
        """Undo whatever was staged or unstaged since `save`."""
        if self.is_unchanged():
            return
        if self.saved.exists():
            self._install(self.saved)
        else:
            self.path.unlink()

    def _install(self, source: Path, expected: tuple[int, int] | None = None) -> bool:
        """Replace the index with `source` as git does, through index.lock.

        If the index no longer has the `expected` signature, leave it and return False.
        """
        if signature(source) == signature(self.path):
            return True
        self._repo.wait_for_index()
        copy_index(source, self._incoming)
        began = time.monotonic()
        while not self._take_lock():
            wait_for_lock(self._lock, began)
        is_as_expected = expected in (None, signature(self.path))
        if is_as_expected:
            os.replace(self._lock, self.path)
        else:
            self._lock.unlink()
        self._incoming.unlink(missing_ok=True)
        return is_as_expected

    def _take_lock(self) -> bool:
        """Make the incoming index the lock file. Return False if there already is a lock file."""
        try:
            os.link(self._incoming, self._lock)
        except FileExistsError:
            return False
        except OSError:  # This file system has no hard links.
            try:
                os.close(os.open(self._lock, os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                return False
            os.replace(self._incoming, self._lock)
        return True

    def staged(self, head: str) -> dict[str, Entry | None]:
        """Return the entries in which the index differs from the commit `head`."""
        key = (head, signature(self.path))
        if self._staged_for != key:
            self._staged = self.differences(None, head)
            self._staged_for = key
        return self._staged

    def staged_at_start(self, head: str) -> dict[str, Entry | None]:
        """Return the entries in which the saved index differs from the commit `head`."""
        return self.differences(self.saved, head)

    def keep_staged(self, head: str) -> None:
        """Protect the staged versions from `git gc`, as no commit or snapshot may hold them."""
        entries = {path: entry for path, entry in self.staged(head).items() if entry}
        if not entries:
            return
        if entries != self._kept_entries:
            self._kept_tree = self._snapshots.tree_with(self._repo.empty_tree, entries)
            self._kept_entries = entries
        self._snapshots.refs.keep(self._kept_tree)

    def differences(self, index: Path | None, head: str) -> dict[str, Entry | None]:
        """Return the entries in which `index`, or else the real index, differs from `head`."""
        args = ("diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none")
        output = self._repo.git.run(*args, self._repo.tree_of(head), "--", index=index)
        return {path: change.new for path, change in parse_raw_diff(output.fields).items()}

    def set_entries(self, entries: Mapping[str, Entry | None]) -> None:
        """Set or remove paths in one write. If somebody else writes meanwhile, start again."""
        if not entries:
            return
        edited = self._repo.private / "edited-index"
        while True:
            copy_index(self.path, edited)
            before = signature(edited)
            self._write_keeping_flags(edited, entries)
            if self._install(edited, expected=before):
                return

    def _write_keeping_flags(self, index: Path, entries: Mapping[str, Entry | None]) -> None:
        """Write entries to `index`, and then set again the flags that git clears in doing so."""
        rows = self._repo.git.run("ls-files", "-vz", index=index).fields
        # Each row is a tag, a space and a path. The tag shows the file's flags.
        tags = {row[2:]: row[0] for row in rows if entries.get(row[2:])}
        self._snapshots.write_entries(index, entries)
        flagged = {
            "--assume-unchanged": [path for path, tag in tags.items() if tag.islower()],
            "--skip-worktree": [path for path, tag in tags.items() if tag in "Ss"],
        }
        for flag, paths in flagged.items():
            if paths:
                args = ("update-index", "-z", flag, "--stdin")
                self._repo.git.run(*args, index=index, stdin=nul_list(paths))

    def advance(
        self, old: str, new: str, committed: Mapping[str, Change], exact_index: Path | None = None
    ) -> None:
        """Update the index from commit `old` to `new`, or it would show `new` staged in reverse.

        It is safe to call this again. `exact_index` is an index that holds exactly `new`, if the
        caller has one.
        """
        staged = self.staged(old)
        if exact_index and not staged and not self._snapshots.has_flags:
            self._install(exact_index)
        else:
            entries = {}
            for path, change in committed.items():
                with suppress(Conflict):  # In a conflict, what the user staged stays.
                    entries[path] = replay(self._repo, path, change, staged.get(path, change.old))
            self.set_entries(entries)
        self._last_seen = signature(self.path)
        # If the commit touched no staged path, the cached answer of `staged` holds for it too.
        if not staged.keys() & committed.keys():
            self._staged = staged
            self._staged_for = (new, signature(self.path))
