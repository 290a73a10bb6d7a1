"""Working in the user's own tree, around their uncommitted work."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.ports import BranchPush, Capture, CommitResult, PathFilter
from treadle.system.git import Entry
from treadle.system.process import ProcessSpec
from treadle.workspaces import (
    exposure,
    git_settings,
    leftovers,
    nested,
    recovery,
    staging,
    task_state,
    user_refs,
)
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.inventory import Inventory, OwnFiles
from treadle.workspaces.landing import CommitAttempt
from treadle.workspaces.merge import Conflict, replay_all
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import GITLINK, TreeStatus, nul_list, signature
from treadle.workspaces.task_state import Interruption, Memo

# Ignored as a whole, these folders may still hold protected files.
_CONFIG_FOLDERS = {".loop/": (".loop/config.json", ".loop/rubrics")}


class InPlace:
    def __init__(
        self,
        repo: Repository,
        protected: Callable[[Sequence[str]], list[str]],
        own: OwnFiles | None = None,
    ) -> None:
        self.root = repo.root
        self._repo = repo
        self._protected = protected
        self._checkout = Checkout(repo, own)
        self._snapshots = self._checkout.snapshots
        self._rested: Interruption | None = None

    def record_baseline(self) -> Baseline:
        # git lists the refs while another git looks at the files.
        with ThreadPoolExecutor(1) as pool:
            refs = pool.submit(self._users_refs)
            noted = self._record_tree()
            noted.refs = refs.result()
        self._checkout.save_start(noted)
        self._rested = None  # The last task may have had the same baseline.
        return noted.base

    def _record_tree(self) -> Memo:
        repo, checkout, snapshots = self._repo, self._checkout, self._snapshots
        if checkout.user_index.changed_between_tasks():
            snapshots.load_index(repo.index)
        head = repo.head()
        snapshots.refs.start_task(head)
        snapshots.exclude_temporarily(())
        survey, private = self._survey()
        if not snapshots.tree or survey.has_edits or survey.untracked:
            snapshots.take()
        base = Baseline(head, repo.branch(), snapshots.tree)
        checkout.user_index.save()
        snapshots.refs.keep(base.tree)
        checkout.user_index.keep_staged(base.head)
        return self._note(base, survey, private)

    def _survey(self) -> tuple[TreeStatus, list[str]]:
        """Look at the files. Also returns the private ones, which now stay out of snapshots."""
        self._snapshots.exclude(())
        survey = self._snapshots.survey()
        accepted = {
            os.fsdecode(row.partition(b" ")[2]) for row in self._accepted_rows(survey.untracked)
        }
        untracked = [path for path in survey.untracked if path not in accepted and path[-1] != "/"]
        private = self._checkout.unversioned.private_among(untracked)
        # An ignored file is named too, in case the task removes the rule that hides it.
        self._snapshots.exclude(
            [*private, *self._checkout.unversioned.private_among(survey.ignored)]
        )
        return survey, private

    def _note(self, base: Baseline, survey: TreeStatus, private: list[str]) -> Memo:
        checkout, earlier = self._checkout, self._checkout.latest_start
        inner = [path for folder in survey.ignored for path in _CONFIG_FOLDERS.get(folder, ())]
        watched = [str(self.root / path) for path in (*self._protected(survey.ignored), *inner)]
        watched += self._own_hooks()
        files = checkout.originals.record_files(base.tree, earlier.files)
        gitlinks, left_out = sorted(checkout.originals.gitlinks), self._snapshots.left_out()
        inside = nested.uncommitted(self.root, [*gitlinks, *left_out])
        unversioned = [*survey.ignored, *inside.paths, *left_out, *gitlinks]
        noted = Memo(
            base,
            ignored=nul_list([*survey.ignored, *private]),
            files=files,
            inventory=self._inventory(unversioned, private),
            watched=watched,
            seals=checkout.protector.backups.seal(watched),
            hooks_path=checkout.protector.hooks_path(),
            hooks_folder=str(checkout.protector.hooks_folder()),
            settings=git_settings.read(self._settings_files()),
            gitlinks=[os.fsencode(path) for path in gitlinks],
            left_out=[os.fsencode(path) for path in left_out],
            unaddable=self._snapshots.unaddable,
            nested_edits=inside.edits,
            misspelled=[os.fsencode(path) for path in checkout.misspelled()],
            began=time.time(),
            began_ns=_file_system_time(self._repo.private),
        )
        noted.folders = checkout.originals.record_folders(noted.was_ignored)
        return noted

    def _inventory(self, roots: list[str], private: list[str]) -> Inventory:
        return self._checkout.unversioned.recorder.record(
            roots, private, self._checkout.latest_start.inventory
        )

    def _own_hooks(self) -> list[str]:
        return self._checkout.protector.hooks()

    def _hooks_folder(self) -> Path:
        return self._checkout.protector.hooks_folder()

    def _settings_files(self) -> list[Path]:
        return [*git_settings.shared_files(self._repo), *git_settings.own_files(self._repo)]

    def _users_refs(self) -> user_refs.Refs:
        return user_refs.read(self._repo, self._repo.branch())

    def _restore_protected(self, base: Baseline) -> list[str]:
        return self._checkout.protector.restore(self._checkout.start_of(base))

    def capture(self, base: Baseline, label: str, aside: PathFilter) -> Capture:
        checkout, noted = self._checkout, self._checkout.start_of(base)
        violations = self._restore_protected(base) + exposure.undo(checkout, noted)
        violations += checkout.unversioned.restore(noted)
        exposure.take_snapshot(checkout, noted)
        staging.add_to_snapshot(checkout, base)
        tip = self._repo.head()
        notes = checkout.restore_head(base, label)
        checkout.user_index.restore()
        checkout.unversioned.restore_refs(noted)
        if stale := checkout.drop_other_history(base, tip):
            violations.append(
                f"it edited another commit's version of {some(stale)}; that was undone"
            )
        notes += self._rescue(base)
        tree, unignored = checkout.reduce_to_task_change(base, aside)
        if unignored:
            notes.append(f"git ignored {some(unignored)} before, so it was left alone.")
        return Capture(tree, (*violations, *self._commit_obstacles(base, tree)), tuple(notes))

    def take_notes(self) -> list[str]:
        notes = list(dict.fromkeys(self._checkout.notes))
        self._checkout.notes.clear()
        return notes

    def _rescue(self, base: Baseline) -> list[str]:
        """Bring back uncommitted work that `git stash`, `reset` or `clean` swept away."""
        checkout, users = self._checkout, self._checkout.users(base)
        changes = self._snapshots.diff(base.tree, self._snapshots.tree)
        swept = {
            path: users[path].new
            for path in sorted(users.keys() & changes.keys())
            if changes[path].new == users[path].old
        }
        swept = self._not_accepted(swept)
        if swept:
            checkout.write(base, swept)
        # `git stash pop` brings a file back, but without its mode or what a filter strips.
        unchanged = (os.fsencode(path) for path in users if path not in changes)
        checkout.restore_exact_files(
            base, checkout.originals.altered(checkout.start_of(base).files, unchanged)
        )
        # An empty folder stands in for a repository, and the surroundings tell what became of it.
        files = [path for path, entry in swept.items() if not entry or entry.mode != GITLINK]
        if not files:
            return []
        return [f"your uncommitted work in {some(files)} was discarded; Treadle put it back."]

    def _commit_obstacles(self, base: Baseline, tree: str) -> list[str]:
        return leftovers.commit_obstacles(self._checkout, base, tree)

    def undo_moves(self, base: Baseline) -> None:
        self._checkout.unversioned.move_back(self._checkout.start_of(base))

    def clear_leftovers(self, base: Baseline) -> None:
        leftovers.restore_folders(self._checkout, base)
        leftovers.clear(self._checkout, base)

    def save_unversioned(self, base: Baseline) -> None:
        """The files stay in the user's tree, so they need no saving."""

    @property
    def _accepted(self) -> Path:
        return self._repo.private / "accepted"

    def _accepted_rows(self, paths: Collection[str]) -> set[bytes]:
        """Return the record of what earlier tasks left, unless there are no `paths` to look up."""
        if not paths or not self._accepted.exists():
            return set()
        return set(self._accepted.read_bytes().split(b"\0"))

    def _not_accepted(self, entries: dict[str, Entry | None]) -> dict[str, Entry | None]:
        """Without those that an earlier task left in the tree."""
        accepted = self._accepted_rows(entries)
        return {p: e for p, e in entries.items() if _fingerprint(p, e) not in accepted}

    def leave_uncommitted(self, base: Baseline, tree: str) -> list[str]:
        changes, users = self._snapshots.diff(base.tree, tree), self._checkout.users(base)
        touched = self._not_accepted({path: users[path].new for path in changes.keys() & users})
        with self._accepted.open("ab") as file:
            for path in changes.keys() - touched.keys():
                file.write(_fingerprint(path, changes[path].new) + b"\0")
        return sorted(touched)

    def ignored_new_files(self, base: Baseline) -> list[str]:
        checkout, noted = self._checkout, self._checkout.start_of(base)
        changes = self._snapshots.diff(base.tree, self._snapshots.tree)
        ignored = os.fsdecode(noted.ignored).split("\0")[:-1]
        if checkout.originals.has_new_names(
            noted.folders, lambda p: p in changes or noted.was_ignored(p)
        ):
            ignored = self._snapshots.survey().ignored
        return checkout.unversioned.new_source_files(noted, ignored)

    def follow_head(self, base: Baseline, *, restamp: bool) -> Baseline:
        return self._checkout.follow_head(base, restamp=restamp)

    def has_snapshot(self, tree: str) -> bool:
        return bool(self._repo.git.resolve(tree))

    def head_has_moved(self, base: Baseline) -> bool:
        return (self._repo.head(), self._repo.branch()) != (base.head, base.ref)

    def snapshot_before_wait(self, base: Baseline) -> None:
        tree, index = self._snapshots.take(), signature(self._repo.index)
        noted = self._checkout.start_of(base)
        displaced = self._checkout.unversioned.displaced(noted)
        settings = git_settings.read_again(noted.settings)
        left = Interruption(base, tree, index, time.time_ns(), displaced, settings=settings)
        task_state.save(self._repo.private, left)
        self._rested = left

    def changed_during_wait(self, base: Baseline) -> bool:
        left, self._rested = self._rested, None
        if left is None or left.base != base:
            return False
        now = (self._snapshots.take(), signature(self._repo.index))
        if now != (left.tree, left.index) or self.head_has_moved(base):
            return True
        checkout = self._checkout
        checkout.save_start(
            checkout.unversioned.record_again(checkout.start_of(base), left.missing)
        )
        return False

    def changes(self, old: str, new: str) -> list[str]:
        return list(self._snapshots.diff(old, new))

    def read(self, tree: str, path: str) -> bytes | None:
        found = None if "\n" in path else self._repo.git.lookup(f"{tree}:{path}")
        return found[1] if found else None

    def patch(self, old: str, new: str) -> str:
        return self._repo.patch(old, new)

    def publish(self, offer: BranchPush, spec: ProcessSpec) -> tuple[str, str]:
        from treadle.workspaces.publishing import publish

        return publish(self._snapshots, offer, spec)

    def uncommitted_user_paths(self, base: Baseline) -> Sequence[str]:
        return [*self._checkout.users(base), *self._checkout.user_index.staged(base.head)]

    def shelve(self, base: Baseline, tree: str, label: str) -> str:
        return self._snapshots.shelve(label, base.head, base.tree, tree)

    def put_back(self, base: Baseline, old: str, new: str, paths: Sequence[str], label: str) -> str:
        changes = self._snapshots.diff(old, new)
        entries = {path: changes[path].old for path in paths}
        kept = new if len(entries) == len(changes) else None
        only = kept or self._snapshots.tree_with(old, {path: changes[path].new for path in paths})
        shelf = self._snapshots.shelve(label, base.head, old, only)
        self._checkout.write(base, entries)
        return shelf

    def apply_change(self, base: Baseline, old: str, new: str) -> bool:
        trees = [self._repo.git.resolve(f"{name}^{{tree}}") for name in (old, new)]
        if not all(trees):
            return False
        moved = {path: c.new for path, c in self._snapshots.diff(trees[0], base.tree).items()}
        try:
            entries = replay_all(self._repo, self._snapshots.diff(*trees), moved)
        except Conflict:
            return False
        if any(map(self._checkout.start_of(base).was_ignored, entries)):
            return False
        self._checkout.write(base, entries)
        return True

    def commit(
        self, base: Baseline, tree: str, message: str, spec: ProcessSpec, *, last_try: bool
    ) -> CommitResult:
        self._repo.hooks = self._hooks_folder()
        differing = self._snapshots.diff(self._snapshots.tree, tree)
        self._snapshots.amend({path: change.new for path, change in differing.items()})
        return CommitAttempt(self._checkout, base, tree).land(message, spec, last_try=last_try)

    def find_commit(self, base: Baseline, trailers: str) -> str:
        return recovery.complete_commit(self._checkout, base, trailers)

    def edited_since_interruption(self, base: Baseline) -> Sequence[str]:
        left = task_state.load(self._repo.private, Interruption)
        if left is None or left.base != base:
            return []
        exposure.take_snapshot(self._checkout, self._checkout.start_of(base))
        later = self._snapshots.diff(left.tree, self._snapshots.tree)
        return list(later.keys() - self._snapshots.diff(base.tree, left.tree).keys())

    def recover(self, base: Baseline, label: str, aside: PathFilter) -> Sequence[str]:
        return recovery.take_out(self._checkout, base, label, aside)


def _file_system_time(folder: Path) -> int:
    (marker := folder / "began").touch()
    return marker.stat().st_ctime_ns


def _fingerprint(path: str, entry: Entry | None) -> bytes:
    return os.fsencode(f"{entry.oid if entry else ''} {path}")
