"""The user's own index: kept as it is through a task, and brought past the task's commit."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.system.git import Change, Entry, parse_raw_diff, wait_for_lock
from treadle.workspaces.merge import Conflict, replay
from treadle.workspaces.snapshots import Snapshots, copy_index, nul_list, signature


class UserIndex:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._repo = snapshots.repo
        self.path = self._repo.index
        self.saved = self._repo.private / "saved-index"
        self._lock = Path(f"{self.path}.lock")
        self._incoming = self._repo.private / "incoming"
        self._known = signature(self.path)
        self._held: tuple[dict[str, Entry], str] = {}, ""
        self._staged: tuple[object, dict[str, Entry | None]] | None = None

    def save(self) -> None:
        copy_index(self.path, self.saved)

    def changed_between_tasks(self) -> bool:
        """Return whether somebody else has written the index since Treadle last saw it."""
        known, self._known = self._known, signature(self.path)
        return known != self._known

    def restore(self) -> None:
        """Undo whatever was staged or unstaged since `save`."""
        if signature(self.path) == signature(self.saved):
            return
        if self.saved.exists():
            self.install(self.saved)
        else:
            self.path.unlink()

    def install(self, source: Path, expected: tuple[int, int] | None = None) -> bool:
        """Replace the index the way git does: through index.lock.

        If the index no longer has the `expected` signature, it is left, and the result is False.
        """
        if signature(source) == signature(self.path):
            return True
        self._repo.wait_for_index()
        copy_index(source, self._incoming)
        began = time.monotonic()
        while not self._take_lock():
            wait_for_lock(self._lock, began)
        unchanged = expected in (None, signature(self.path))
        if unchanged:
            os.replace(self._lock, self.path)
        else:
            self._lock.unlink()
        self._incoming.unlink(missing_ok=True)
        return unchanged

    def _take_lock(self) -> bool:
        """Make the incoming index the lock file, unless there is one."""
        try:
            try:
                os.link(self._incoming, self._lock)
            except FileExistsError:
                raise
            except OSError:  # This file system has no hard links.
                os.close(os.open(self._lock, os.O_CREAT | os.O_EXCL))
                os.replace(self._incoming, self._lock)
        except FileExistsError:
            return False
        return True

    def staged(self, head: str) -> dict[str, Entry | None]:
        """What the index holds where it differs from the commit `head`."""
        key = (head, signature(self.path))
        if self._staged is None or self._staged[0] != key:
            self._staged = key, self.differences(None, head)
        return self._staged[1]

    def keep_staged(self, head: str) -> None:
        """Keep the staged versions from `git gc`, as they may be in no commit and no snapshot."""
        entries = {path: entry for path, entry in self.staged(head).items() if entry}
        if entries and entries != self._held[0]:
            self._held = entries, self._snapshots.tree_with(self._repo.empty_tree, entries)
        if entries:
            self._snapshots.refs.keep(self._held[1])

    def differences(self, index: Path | None, head: str) -> dict[str, Entry | None]:
        args = ("diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none")
        listed = self._repo.git.run(*args, self._repo.tree_of(head), "--", index=index)
        return {path: change.new for path, change in parse_raw_diff(listed.fields).items()}

    def set(self, entries: Mapping[str, Entry | None]) -> None:
        """Set or remove paths in one write. A path that stays keeps its flags."""
        edited = self._repo.private / "edited-index"
        while entries:
            copy_index(self.path, edited)
            before = signature(edited)
            rows = self._repo.git.run("ls-files", "-vz", index=edited).fields
            tags = {row[2:]: row[0] for row in rows if entries.get(row[2:])}
            self._snapshots.write_entries(edited, entries)
            flagged = {
                "--assume-unchanged": [path for path, tag in tags.items() if tag.islower()],
                "--skip-worktree": [path for path, tag in tags.items() if tag in "Ss"],
            }
            for flag, paths in flagged.items():
                if paths:
                    args = ("update-index", "-z", flag, "--stdin")
                    self._repo.git.run(*args, index=edited, stdin=nul_list(paths))
            if self.install(edited, expected=before):
                return

    def follow(
        self, old: str, new: str, committed: Mapping[str, Change], ready: Path | None = None
    ) -> None:
        """Carry the index from commit `old` to `new`, or it would show `new` staged in reverse.

        Doing it twice changes nothing more. `ready` is an index that is exactly `new`.
        """
        staged = self.staged(old)
        if ready and not staged and not self._snapshots.has_flags:
            self.install(ready)
        else:
            entries = {}
            for path, change in committed.items():
                with suppress(Conflict):  # What the user staged comes first.
                    entries[path] = replay(self._repo, path, change, staged.get(path, change.old))
            self.set(entries)
        self._known = signature(self.path)
        if not staged.keys() & committed.keys():
            self._staged = (new, signature(self.path)), staged
