"""What a task can destroy that no snapshot holds: ignored files, nested repositories and refs."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from treadle.workspaces import byproducts, disk, git_settings, nested, user_refs
from treadle.workspaces.backups import Copies
from treadle.workspaces.ignored import IgnoredFiles, OwnFiles
from treadle.workspaces.memo import Interruption, Memo
from treadle.workspaces.repository import Repository

_READABLE_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH


class Surroundings:
    """What is put back or lost is added to `notes`."""

    def __init__(self, repo: Repository, own: OwnFiles, notes: list[str]) -> None:
        self._repo = repo
        self._root = repo.root
        self._own = own
        self._notes = notes
        self.ignored = IgnoredFiles(repo, Copies(repo), own)

    def private_among(self, paths: Iterable[str]) -> list[str]:
        """Return the files and folders that fewer people can read than can read git's objects."""
        readers = (self._repo.git_dir / "HEAD").stat().st_mode & _READABLE_BY_OTHERS
        private = []
        for path in paths if readers else ():
            statuses = (disk.status(self._root / name) for name in (*disk.folders(path), path))
            hidden = any(status and readers & ~status.st_mode for status in statuses)
            if hidden and not self._own.includes(path):
                private.append(path)
        return private

    def secret_files(self, noted: Memo) -> dict[str, str]:
        """Return the private and the hidden ones among the ignored files, by their blob ids."""
        found = {}
        for name, state in noted.inventory.copied.items():
            path = os.fsdecode(name)
            is_secret = os.path.basename(path).startswith(".env") or not state.mode & stat.S_IROTH
            if is_secret and state.copy and state.size and noted.was_ignored(path):
                found[state.copy] = path
        return found

    def _submodules_left_alone(self, noted: Memo) -> set[str]:
        """A task may move a submodule to another commit, or remove one that holds no edits."""
        spared = set()
        uncommitted = (
            self._repo.git.diff(self._repo.tree_of(noted.base.head), noted.base.tree)
            if noted.gitlinks
            else {}
        )
        for name in noted.gitlinks:
            path = os.fsdecode(name)
            if path not in uncommitted or uncommitted[path].old:
                removed = not disk.is_folder(self._root / path) and name not in noted.nested_edits
                if removed or nested.is_checked_out(self._root / path):
                    spared.add(path)
        return spared

    def missing(self, noted: Memo) -> list[bytes]:
        return self.ignored.missing(noted.inventory, self._submodules_left_alone(noted))

    def restore_files(self, noted: Memo) -> None:
        if missing := self.missing(noted):
            self._notes += self.ignored.restore(noted.inventory, missing, noted.folders)

    def restore(self, noted: Memo, until_ns: int | None = None) -> list[str]:
        """Put back deleted files, and save overwritten ones. Returns the violations."""
        self.restore_files(noted)
        violations = self.ignored.restore_private(noted.inventory, until_ns)
        spared = self._submodules_left_alone(noted)
        self._notes += self.ignored.save_overwritten(noted.inventory, spared, until_ns)
        return violations

    def restore_refs(self, noted: Memo) -> None:
        deleted = user_refs.deleted(self._repo, noted.refs)
        self._notes += user_refs.restore(self._repo, noted.refs, deleted)

    def keep_later_changes(self, noted: Memo, left: Interruption | None) -> None:
        """Drop from `noted` what the user has deleted since the run was interrupted."""
        if left is None:
            return
        for name in set(self.missing(noted)).difference(left.missing):
            noted.inventory.forget(name)
        for name in set(user_refs.deleted(self._repo, noted.refs)).difference(left.deleted_refs):
            del noted.refs[name]

    def record_again(self, noted: Memo) -> Memo:
        """Return `noted` with the surroundings as they are now, after the user has had the tree."""
        old = noted.inventory
        private = [os.fsdecode(name) for name in old.private]
        return replace(
            noted,
            inventory=self.ignored.record(map(os.fsdecode, old.roots), private, old),
            settings=git_settings.read(map(Path, map(os.fsdecode, noted.settings))),
            refs=user_refs.read(self._repo, noted.base.ref),
        )

    def new_source_files(self, noted: Memo, ignored: Iterable[str]) -> list[str]:
        """Return what is new among the `ignored` files and folders, and looks like work."""
        inventory, new = noted.inventory, []
        known = {*inventory.copied, *inventory.uncopied}
        for root in ignored:
            if not byproducts.looks_like_source(root) or byproducts.is_disposable(root):
                continue
            if byproducts.is_installed(self._root, root) or self._own.includes(root):
                continue
            if self._own.is_state(self._root / root):
                continue
            if not noted.was_ignored(root):
                new.append(root)
            elif root.endswith("/"):
                new += self._new_in(root.rstrip("/"), noted, known)
        return [
            p for p in new if byproducts.looks_like_source(p) and not byproducts.is_disposable(p)
        ]

    def _new_in(self, folder: str, noted: Memo, known: set[bytes]) -> list[str]:
        """Only a folder that was listed whole can tell what is new in it."""
        was, now = noted.inventory.copied.get(os.fsencode(folder)), disk.status(self._root / folder)
        if not (was and now and stat.S_ISDIR(now.st_mode)) or self._own.includes_folder(folder):
            return []
        new = []
        for path in (f"{folder}/{name}" for name in sorted(os.listdir(self._root / folder))):
            if os.fsencode(path) in known:
                new += self._new_in(path, noted, known)
            else:
                new.append(path)
        return new
