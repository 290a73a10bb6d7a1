"""What a task can destroy that no snapshot holds: ignored files, nested repositories and refs."""

import os
import stat
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from treadle.workspaces import byproducts, disk, git_settings, moved_files, nested, user_refs
from treadle.workspaces.deleted_files import DeletedFiles
from treadle.workspaces.inventory import OwnFiles, Recorder
from treadle.workspaces.memo import Interruption, Memo
from treadle.workspaces.overwritten_files import OverwrittenFiles
from treadle.workspaces.repository import Repository

_SHORTEST_SECRET = 7
"""A file of fewer bytes may have the same content as another by chance."""


class Surroundings:
    """What is put back or lost is added to `notes`."""

    def __init__(self, repo: Repository, own: OwnFiles, notes: list[str]) -> None:
        self._repo = repo
        self._root = repo.root
        self._own = own
        self._notes = notes
        self.recorder = Recorder(repo, own)
        self._deleted = DeletedFiles(repo, own)
        self._overwritten = OverwrittenFiles(repo, own)

    def _readers_of_objects(self) -> int:
        """Return the mode bits with which other people can read git's objects."""
        return (self._repo.git_dir / "HEAD").stat().st_mode & disk.READABLE_BY_OTHERS

    def private_among(self, paths: Iterable[str]) -> list[str]:
        """Return the files and folders that fewer people can read than can read git's objects."""
        readers, private = self._readers_of_objects(), []
        for path in paths if readers else ():
            statuses = (disk.status(self._root / name) for name in (*disk.folders(path), path))
            hidden = any(status and readers & ~status.st_mode for status in statuses)
            if hidden and not self._own.includes(path):
                private.append(path)
        return private

    def secret_files(self, noted: Memo) -> dict[str, str]:
        """Return the private files and the `.env` files that git ignores, by their blob ids.

        One that has the same content as a file of the baseline is no secret.
        """
        readers, found = self._readers_of_objects(), {}
        for name, state in noted.inventory.copied.items():
            path = os.fsdecode(name)
            is_secret = os.path.basename(path).startswith(".env") or readers & ~state.mode
            has_content = state.copy and state.size >= _SHORTEST_SECRET
            if is_secret and has_content and noted.was_ignored(path):
                found[state.copy] = path
        for state in noted.files.values() if found else ():
            found.pop(state.blob, None)
        return found

    def _free_submodules(self, noted: Memo) -> list[str]:
        """Return the nested repositories that the task may move to another commit or remove.

        It may not remove one that holds edits, or one that the user has not committed.
        """
        repo, free = self._repo, []
        users = repo.git.diff(repo.tree_of(noted.base.head), noted.base.tree)
        for name in noted.gitlinks:
            path = os.fsdecode(name)
            if path not in users or users[path].old:
                removed = not disk.is_folder(self._root / path) and name not in noted.nested_edits
                if removed or nested.is_checked_out(self._root / path):
                    free.append(path)
        return free

    def _may_change(self, noted: Memo) -> Callable[[str], bool]:
        """Return a test for the committed files of the submodules that the task may change."""
        free = set(self._free_submodules(noted)) if noted.gitlinks else set()
        uncommitted = set(map(os.fsdecode, noted.inventory.roots)) - free

        def is_committed_there(path: str) -> bool:
            places = {path, *disk.folders(path)}
            return bool(places & free) and not places & uncommitted

        return is_committed_there

    def missing(self, noted: Memo) -> list[bytes]:
        return self._deleted.find(noted.inventory, self._may_change(noted))

    def restore_files(self, noted: Memo) -> None:
        if missing := self.missing(noted):
            removed = [
                p for p in self._free_submodules(noted) if not disk.is_folder(self._root / p)
            ]
            self._notes += self._deleted.restore(noted, missing, removed)

    def move_back(self, noted: Memo) -> None:
        self._notes += moved_files.move_back(self._root, noted, self.missing(noted))

    def restore(self, noted: Memo, until_ns: int | None = None) -> list[str]:
        """Put back deleted files, and save overwritten ones. Returns the violations."""
        inventory = noted.inventory
        self.restore_files(noted)
        may_change = self._may_change(noted)
        self._notes += self._deleted.thinned_folders(inventory, may_change)
        violations = self._overwritten.restore_private(inventory, until_ns)
        self._notes += self._overwritten.save(inventory, may_change, until_ns)
        self._notes += self._overwritten.restore_private_modes(inventory, until_ns)
        return violations

    def restore_refs(self, noted: Memo) -> None:
        damaged = user_refs.damaged(self._repo, noted.refs)
        notes, lost = user_refs.restore(self._repo, noted.refs, damaged)
        self._notes += notes
        for name in lost:
            del noted.refs[name]

    def keep_later_changes(self, noted: Memo, left: Interruption | None) -> None:
        """Drop from `noted` what the user has deleted or moved since the run was interrupted."""
        if left is None:
            return
        for name in set(self.missing(noted)).difference(left.missing):
            noted.inventory.forget(name)
        for name in list(noted.inventory.entry_counts):
            if disk.changed_after(self._root / os.fsdecode(name), left.at_ns):
                del noted.inventory.entry_counts[name]
        for name, oid in user_refs.damaged(self._repo, noted.refs).items():
            if left.damaged_refs.get(name) != oid:
                del noted.refs[name]

    def record_again(self, noted: Memo) -> Memo:
        """Return `noted` with the surroundings as they are now, after the user has had the tree."""
        old = noted.inventory
        private = [os.fsdecode(name) for name in old.private]
        return replace(
            noted,
            inventory=self.recorder.record(map(os.fsdecode, old.roots), private, old),
            settings=git_settings.read_again(noted.settings),
            refs=user_refs.read(self._repo, noted.base.ref),
        )

    def new_source_files(self, noted: Memo, ignored: Iterable[str]) -> list[str]:
        """Return what is new among the `ignored` files and folders, and looks like work."""
        new = []
        for path in ignored:
            if self._own.includes(path) or self._own.is_state(self._root / path):
                continue
            if not noted.was_ignored(path):
                new.append(path)
            elif path.endswith("/"):
                new += self._new_in(path.rstrip("/"), noted)
        return [path for path in new if self._holds_source(path)]

    def _holds_source(self, path: str) -> bool:
        root = self._root
        if not byproducts.looks_like_source(root, path):
            return False
        files = byproducts.files_worth_keeping(root, [path])
        return any(byproducts.looks_like_source(root, file) for file in files)

    def _new_in(self, folder: str, noted: Memo) -> list[str]:
        """Return what is new in an ignored folder, as far as the inventory lists that whole."""
        inventory = noted.inventory
        was = inventory.copied.get(os.fsencode(folder))
        if not (was and stat.S_ISDIR(was.mode) and disk.is_folder(self._root / folder)):
            return []
        if self._own.includes_folder(folder):
            return []
        new = []
        for path in (f"{folder}/{name}" for name in sorted(os.listdir(self._root / folder))):
            if os.fsencode(path) in inventory.copied:
                new += self._new_in(path, noted)
            elif os.fsencode(path) not in inventory.uncopied:
                new.append(f"{path}/" if disk.is_folder(self._root / path) else path)
        return new
