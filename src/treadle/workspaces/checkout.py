"""The user's tree, index, HEAD and hooks, and how each is returned to a baseline."""

import os
import stat
from collections.abc import Mapping

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.ports import PathFilter
from treadle.system.git import Change, Entry
from treadle.workspaces import disk, letter_case, links, nested, task_state
from treadle.workspaces.backups import Backup, Copies
from treadle.workspaces.inventory import OwnFiles
from treadle.workspaces.merge import Conflict, replay, replay_all
from treadle.workspaces.originals import Originals
from treadle.workspaces.protection import Protector
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import GITLINK, Snapshots
from treadle.workspaces.task_state import CommitIntent, Interruption, Memo
from treadle.workspaces.unversioned_state import UnversionedState
from treadle.workspaces.user_index import UserIndex
from treadle.workspaces.writing import Writer


class Checkout:
    def __init__(self, repo: Repository, own: OwnFiles | None = None) -> None:
        self.repo = repo
        self.notes: list[str] = []
        """What was saved, put back or lost, until a step takes it into the report."""
        self.snapshots = Snapshots(repo)
        self.user_index = UserIndex(self.snapshots)
        self.protector = Protector(repo, self.notes)
        self.copies = Copies(repo)
        self.originals = Originals(self.snapshots, self.copies)
        self.unversioned = UnversionedState(repo, own or OwnFiles(), self.notes)
        self._memo = task_state.load(repo.private, Memo)

    @property
    def latest_start(self) -> Memo:
        """What was noted for the latest task, whose copies of unchanged files serve the next."""
        return self._memo or Memo(Baseline("", "", ""))

    def save_start(self, noted: Memo) -> None:
        task_state.discard(self.repo.private, Interruption)
        task_state.discard(self.repo.private, CommitIntent)
        task_state.save(self.repo.private, noted)
        self._memo = noted
        states = (*noted.files.values(), *noted.inventory.copied.values())
        self.copies.keep_only({state.copy for state in states})

    def start_of(self, base: Baseline) -> Memo:
        if self._memo is None or self._memo.base != base:
            self._memo = Memo(base, hooks_path=self.protector.hooks_path())
        return self._memo

    def users(self, base: Baseline) -> dict[str, Change]:
        """The uncommitted work that the task found."""
        return self.snapshots.diff(self.repo.tree_of(base.head), base.tree)

    def leaked_paths(self, intent: CommitIntent, committed: Mapping[str, Change]) -> list[str]:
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
            and (path in users or path in staged or self.start_of(base).was_ignored(path))
        ]

    def restore_head(self, base: Baseline, label: str) -> list[str]:
        """Return HEAD to the baseline, after saving where it was. The files stay as they are."""
        repo = self.repo
        for verb in repo.unfinished_operations():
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

    def follow_head(self, base: Baseline, *, restamp: bool) -> Baseline:
        repo, noted = self.repo, self.start_of(base)
        head = repo.head()
        if head and base.head:
            head = repo.base_of_new_commits(head, base.head, noted.began, "--remotes")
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
            moved = replace(moved, tree=self.snapshots.tree_with(base.tree, files))
            self.snapshots.write_entries(self.user_index.saved, index)
        seals = self.protector.backups.seal(noted.watched) if restamp else noted.seals
        self.snapshots.refs.keep(moved.tree)
        raw = noted.raw if moved.head == base.head else {}
        # A person has been at work, so what they did to the surroundings stays.
        noted = self.unversioned.record_again(replace(noted, base=moved, seals=seals, raw=raw))
        self.save_start(noted)
        return moved

    def drop_other_history(self, base: Baseline, tip: str) -> list[str]:
        """HEAD was at `tip`. If that is another line of history, keep only what was done on it.

        Otherwise the task's commit would revert, or bring in, other people's commits. Returns
        the paths whose change does not fit the baseline; `restore_head` has saved them.
        """
        repo, snapshots = self.repo, self.snapshots
        if not tip or not base.head or tip == base.head:
            return []
        under = repo.tree_of(repo.base_of_new_commits(tip, base.head, self.start_of(base).began))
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

    def reduce_to_task_change(self, base: Baseline, aside: PathFilter) -> tuple[str, list[str]]:
        """Reduce the latest snapshot to the task's change. Also returns what it un-ignored."""
        snapshots, noted = self.snapshots, self.start_of(base)
        self._see_case_renames(noted)
        changes = snapshots.diff(base.tree, snapshots.tree)
        added = {path for path, change in changes.items() if change.old is None}
        unignored = sorted(path for path in added if noted.was_ignored(path))
        dropped = {*unignored, *filter(aside, changes)}
        new_links = (
            p for p, (old, new) in changes.items() if not old and new and new.mode == "120000"
        )
        dropped.update(links.to_ignored_folders(snapshots, new_links))
        if added and any(os.path.basename(path) == ".gitignore" for path in changes):
            dropped |= added.intersection(
                snapshots.run("ls-files", "-ciz", "--exclude-standard").fields
            )
        return snapshots.amend({path: changes[path].old for path in dropped}), unignored

    def misspelled(self) -> dict[str, str]:
        """Return the latest snapshot's paths that the disk spells otherwise, with that spelling."""
        if not self.repo.ignores_case:
            return {}
        return letter_case.mismatches(self.repo.root, self.snapshots.entries())

    def _see_case_renames(self, noted: Memo) -> None:
        entries: dict[str, Entry | None] = {}
        known = set(noted.misspelled)
        for old, new in self.misspelled().items():
            # A file that the sparse checkout leaves out was not renamed with its folder.
            if os.fsencode(old) not in known and os.path.lexists(self.repo.root / new):
                entries |= {old: None, new: self.snapshots.entries()[old]}
        self.snapshots.amend(entries)

    def write(self, base: Baseline, entries: Mapping[str, Entry | None]) -> None:
        """Set files, whose present entries the caller has saved.

        One that returns to its version in the baseline gets its former bytes and mode.
        """
        snapshots, noted = self.snapshots, self.start_of(base)
        snapshots.take()
        self._see_case_renames(noted)
        now = snapshots.tree
        changes = dict(snapshots.diff(now, snapshots.amend(entries)))
        absent = [path for path, (_, new) in changes.items() if _was_absent(noted, path, new)]
        changes |= {path: Change(changes[path].old, None) for path in absent}
        repositories = [p for p, change in changes.items() if _is_new_repository(noted, p, *change)]
        self.move_to_backup(noted, repositories)
        self._write(noted, changes)
        snapshots.leave_absent(absent)
        self._write_raw(noted, entries)
        self.unversioned.restore_files(noted)

    def _write(self, noted: Memo, changes: Mapping[str, Change]) -> None:
        writer = Writer(self.snapshots, noted.files, noted.folders)
        try:
            writer.write(changes)
        finally:
            self.notes += writer.notes()

    def _write_raw(self, noted: Memo, entries: Mapping[str, Entry | None]) -> None:
        for name, oid in noted.raw.items():
            path = os.fsdecode(name)
            found = self.repo.git.lookup(oid)
            if found and path in entries and entries[path] == self.users(noted.base)[path].new:
                (self.repo.root / path).write_bytes(found[1])

    def restore_exact_files(self, base: Baseline, paths: list[str]) -> None:
        """Give these files their former bytes and modes, where git sees no change in them."""
        noted = self.start_of(base)
        changed = self.snapshots.diff(base.tree, self.snapshots.take()) if paths else {}
        changes = {}
        for path in paths:
            was = noted.files[os.fsencode(path)]
            if path not in changed and not disk.blocking_parent(self.repo.root, path):
                entry = Entry("100755" if was.mode & stat.S_IXUSR else "100644", was.blob)
                changes[path] = Change(entry, entry)
        self._write(noted, changes)

    def move_to_backup(self, noted: Memo, paths: list[str]) -> None:
        """Move what no shelf can hold, such as a nested repository, into a backup."""
        backup = Backup(self.repo)
        for path in paths:
            if disk.is_folder(self.repo.root / path):
                nested.save(self.repo.root, path, backup)
                disk.remove_folder(self.repo.root / path)
            elif os.path.lexists(self.repo.root / path):
                backup.move(path)
            disk.remove_empty_folders(self.repo.root, path, noted.folders)
        if backup.paths:
            self.notes.append(
                f"no shelf can hold {some(backup.paths)}, so that was moved to {backup.folder}."
            )


def _was_absent(noted: Memo, path: str, entry: Entry | None) -> bool:
    """Return whether the baseline has this entry, but its sparse checkout had no such file."""
    was = noted.files.get(os.fsencode(path))
    return bool(entry and was and not was.mode and was.blob == entry.oid)


def _is_new_repository(noted: Memo, path: str, now: Entry | None, wanted: Entry | None) -> bool:
    leaves = now and now.mode == GITLINK and not (wanted and wanted.mode == GITLINK)
    return bool(leaves) and os.fsencode(path) not in (*noted.gitlinks, *noted.left_out)
