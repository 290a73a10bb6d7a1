"""The user's tree, index, HEAD and hooks, and how each is returned to a baseline."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.ports import Aside
from treadle.system.git import Change, Entry
from treadle.workspaces import memo
from treadle.workspaces.memo import Intent, Interruption, Memo
from treadle.workspaces.merge import Conflict, replay, replay_all
from treadle.workspaces.protection import Protector
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import Snapshots
from treadle.workspaces.user_index import UserIndex


class Site:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.snapshots = Snapshots(repo)
        self.user_index = UserIndex(self.snapshots)
        self.protector = Protector(repo)
        self._memo = memo.load(repo.private, Memo)

    def remember(self, noted: Memo) -> None:
        memo.discard(self.repo.private, Interruption)
        memo.discard(self.repo.private, Intent)
        memo.save(self.repo.private, noted)
        self._memo = noted

    def recall(self, base: Baseline) -> Memo:
        if self._memo is None or self._memo.base != base:
            self._memo = Memo(base, hooks_path=self.protector.hooks_path())
        return self._memo

    def users(self, base: Baseline) -> dict[str, Change]:
        """The uncommitted work that the task found."""
        return self.snapshots.diff(self.repo.tree_of(base.head), base.tree)

    def leaks(self, intent: Intent, committed: Mapping[str, Change]) -> list[str]:
        """Where a commit holds more than was intended, and that is the user's."""
        base = intent.base
        users, staged = (
            self.users(base),
            self.user_index.differences(self.user_index.saved, base.head),
        )
        return [
            path
            for path, (_, new) in committed.items()
            if intent.wanted.get(os.fsencode(path)) != (new.oid if new else "")
            and (path in users or path in staged or self.recall(base).was_ignored(path))
        ]

    def rewind(self, base: Baseline, label: str) -> list[str]:
        """Return HEAD to the baseline, after saving where it was. The files stay as they are."""
        repo = self.repo
        for verb in repo.operations():
            repo.git.run(verb, "--quit")
        head, ref = repo.head(), repo.branch()
        if (head, ref) == (base.head, base.ref):
            return []
        tips = {head, repo.git.resolve(base.ref) if base.ref else head} - {base.head, ""}
        tree = self.snapshots.tree
        shelves = [
            self.snapshots.shelve(f"{label}/head-{tip[:7]}", tip, repo.tree_of(tip), tree)
            for tip in sorted(tips)
        ]
        repo.move_head(base.ref, base.head, "treadle: back to the start of the task")
        saved = f" The commits are saved on {some(shelves)}." if shelves else ""
        return [f"HEAD moved while the task ran, and was put back.{saved}"]

    def catch_up(self, base: Baseline, *, reseal: bool) -> Baseline:
        repo, noted = self.repo, self.recall(base)
        head = repo.head()
        if head and base.head:
            head = repo.foundation(head, base.head, noted.began, "--remotes")
            if repo.branch() == base.ref and repo.contains(base.head, head):
                head = base.head  # An amend or a reset, which is part of the work.
        moved = Baseline(head if base.head else "", repo.branch(), base.tree)
        if moved.head != base.head:
            arrived = self.snapshots.diff(repo.tree_of(base.head), repo.tree_of(moved.head))
            users = {path: change.new for path, change in self.users(base).items()}
            staged = self.user_index.differences(self.user_index.saved, base.head)
            try:
                files, index = replay_all(repo, arrived, users), replay_all(repo, arrived, staged)
            except Conflict as conflict:
                raise TreadleError(
                    f"HEAD has moved, and {conflict.path} also held work from before the cycle",
                    "Go back to where you were, or close the cycle: treadle grade abandon",
                ) from None
            moved = replace(moved, tree=self.snapshots.derive(base.tree, files))
            self.snapshots.write_entries(self.user_index.saved, index)
        seals = self.protector.vault.seal(noted.watched) if reseal else noted.seals
        raw = noted.raw if moved.head == base.head else {}
        self.remember(replace(noted, base=moved, seals=seals, raw=raw))
        return moved

    def transplant(self, base: Baseline, tip: str) -> list[str]:
        """HEAD was at `tip`. If that is another line of history, keep only what was done on it.

        Otherwise the task's commit would revert, or bring in, other people's commits. Returns
        the paths whose change does not fit the baseline; `rewind` has saved them.
        """
        repo, snapshots = self.repo, self.snapshots
        if not tip or not base.head or tip == base.head:
            return []
        under = repo.tree_of(repo.foundation(tip, base.head, self.recall(base).began))
        now = snapshots.diff(base.tree, snapshots.tree)
        entries, stale = {}, []
        for path, missed in snapshots.diff(under, repo.tree_of(base.head)).items():
            if path in now:
                try:
                    entries[path] = replay(repo, path, missed, now[path].new)
                except Conflict:
                    entries[path] = now[path].old
                    stale.append(path)
        if entries:
            self.write(base, entries)
        return stale

    def isolate(self, base: Baseline, aside: Aside) -> tuple[str, list[str]]:
        """Reduce the latest snapshot to the task's change. Also returns what it un-ignored."""
        snapshots, noted = self.snapshots, self.recall(base)
        changes = snapshots.diff(base.tree, snapshots.tree)
        added = {path for path, change in changes.items() if change.old is None}
        unignored = sorted(path for path in added if noted.was_ignored(path))
        dropped = {*unignored, *filter(aside, changes)}
        if added and any(os.path.basename(path) == ".gitignore" for path in changes):
            dropped |= added.intersection(
                snapshots.run("ls-files", "-ciz", "--exclude-standard").fields
            )
        return snapshots.amend({path: changes[path].old for path in dropped}), unignored

    def write(self, base: Baseline, entries: Mapping[str, Entry | None]) -> None:
        """Set files. One that returns to the user's version does so byte for byte."""
        self.snapshots.check_out(entries)
        users = self.users(base)
        for name, oid in self.recall(base).raw.items():
            path = os.fsdecode(name)
            if path in entries and entries[path] == users[path].new:
                found = self.repo.git.lookup(oid)
                if found:
                    (self.repo.root / path).write_bytes(found[1])
