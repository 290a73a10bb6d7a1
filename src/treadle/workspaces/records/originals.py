"""This module records the exact bytes and modes of the files in a snapshot.

A snapshot is a git tree, so it holds a file as git stores it: after clean filters and the
conversion of line ends, and with no permission but the executable bit. That is not enough to put
the user's file back when a task is undone. So each file's mode is recorded, and its bytes are
copied where they differ from its blob.
"""

import os
import stat
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from treadle.system.git import nul_list
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import GITLINK, SnapshotStore
from treadle.workspaces.records.backups import Copies, FileState

FROM_GIT = "git"
"""As the name of a copy, this means that git must produce the bytes, as it does for Git LFS."""
_LARGE_BYTES = 1 << 20

Files = Mapping[bytes, FileState]


def beyond_git(files: Files) -> list[bytes]:
    """Return the files that are private, or whose bytes git would not write again as they are."""
    return [
        name
        for name, state in files.items()
        if state.copy or (state.mode and not state.mode & stat.S_IROTH)
    ]


class Originals:
    """This records files and folders. It reads only those that are new or have been touched."""

    def __init__(self, snapshots: SnapshotStore, copies: Copies) -> None:
        self._snapshots = snapshots
        self._repo = snapshots.repo
        self._copies = copies
        self._tree = ""
        self._blobs: dict[bytes, str] = {}
        self._subfolders: dict[str, tuple[int, list[str]]] = {}
        """This caches the subfolders of each folder, with the time at which it last changed."""
        self.gitlinks: set[str] = set()
        """These are the nested repositories in the snapshot that was last recorded."""

    def record_files(self, tree: str, earlier: Files) -> dict[bytes, FileState]:
        """Return the state of each file of `tree`. A file that is not on disk has the mode 0."""
        self._load_tree(tree)
        root = bytes(self._repo.root) + b"/"
        files = {}
        may_differ: dict[str, FileState] = {}
        for name, blob in self._blobs.items():
            status, known = disk.status(root + name), earlier.get(name)
            if status is None:
                files[name] = FileState(0, 0, 0, 0, 0, blob=blob)
            elif known and known.blob == blob and known.matches(status):
                files[name] = known
            else:
                files[name] = FileState.of(status, blob=blob)
                # A large file is not read yet, because it may be in LFS and need no copy.
                if status.st_size > _LARGE_BYTES or not self._has_bytes(os.fsdecode(name), blob):
                    may_differ[os.fsdecode(name)] = files[name]
        in_lfs = self._in_lfs(list(may_differ))
        for path, state in may_differ.items():
            if path in in_lfs:
                files[os.fsencode(path)] = replace(state, copy=FROM_GIT)
            elif not self._has_bytes(path, state.blob):
                copy = self._copies.add(self._repo.root / path)
                files[os.fsencode(path)] = replace(state, copy=copy or FROM_GIT)
        return files

    def _load_tree(self, tree: str) -> None:
        """Update the lists of blobs and gitlinks by what has changed since the last tree."""
        changes = self._snapshots.diff(self._tree or self._repo.empty_tree, tree)
        self._tree = tree
        for path, (_, new) in changes.items():
            self._blobs.pop(os.fsencode(path), None)
            self.gitlinks.discard(path)
            if new and new.mode == GITLINK:
                self.gitlinks.add(path)
            elif new:
                self._blobs[os.fsencode(path)] = new.oid

    def _has_bytes(self, path: str, blob: str) -> bool:
        """Return whether the file's bytes are exactly those with this blob id."""
        return self._copies.name_of(self._repo.root / path) == blob

    def _in_lfs(self, paths: list[str]) -> set[str]:
        if not paths:
            return set()
        args = ("check-attr", "-z", "--stdin", "filter")
        rows = self._snapshots.run(*args, stdin=nul_list(paths)).fields
        # git prints three fields for each path: the path, the attribute and its value.
        return {path for path, value in zip(rows[::3], rows[2::3], strict=True) if value == "lfs"}

    def record_folders(self, is_ignored: Callable[[str], bool]) -> dict[bytes, int]:
        """Return the mode of each folder, empty ones too. Ignored folders are not entered."""
        modes = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            status = disk.status(os.fsencode(f"{self._repo.root}/{folder}"))
            if status is None:
                continue
            modes[os.fsencode(folder)] = stat.S_IMODE(status.st_mode)
            if folder not in self.gitlinks and not is_ignored(f"{folder}/"):
                pending += self._folders_in(folder, status.st_ctime_ns)
        return modes

    def _folders_in(self, folder: str, changed_ns: int) -> list[str]:
        cached = self._subfolders.get(folder)
        if cached and cached[0] == changed_ns:
            return cached[1]
        names = []
        with suppress(OSError), os.scandir(self._repo.root / folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        subfolders = [os.path.join(folder, name) for name in names if name != ".git"]
        self._subfolders[folder] = changed_ns, subfolders
        return subfolders

    def has_new_names(self, old_folders: Container[bytes], is_known: Callable[[str], bool]) -> bool:
        """Return whether a recorded folder may have gained an entry that is not known.

        This is much cheaper than asking git what it ignores, and the answer is usually no.
        """
        if not self._subfolders:  # Another process recorded the task's start.
            return True
        for folder, (changed_ns, _) in self._subfolders.items():
            on_disk = os.fsencode(f"{self._repo.root}/{folder}")
            status = disk.status(on_disk)
            if not (status and stat.S_ISDIR(status.st_mode)) or status.st_ctime_ns == changed_ns:
                continue
            prefix = os.fsencode(os.path.join(folder, ""))
            paths = {prefix + name for name in os.listdir(on_disk)}
            for path in paths.difference(self._blobs):
                if not (path in old_folders or path == b".git" or is_known(os.fsdecode(path))):
                    return True
        return False

    def altered(self, files: Files, names: Iterable[bytes]) -> list[str]:
        """Return the regular files among `names` whose mode or bytes differ from `files`."""
        root = bytes(self._repo.root) + b"/"
        paths = []
        for name in names:
            original, status = files.get(name), disk.status(root + name)
            if original is None or status is None:
                continue
            if not stat.S_ISREG(original.mode) or original.matches(status):
                continue
            path = os.fsdecode(name)
            content_id = original.copy or original.blob
            same_bytes = content_id == FROM_GIT or self._has_bytes(path, content_id)
            if status.st_mode != original.mode or not same_bytes:
                paths.append(path)
        return paths
