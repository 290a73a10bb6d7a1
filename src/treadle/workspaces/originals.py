"""The exact bytes and modes of the files in a snapshot.

A snapshot holds a file as git stores it: after clean filters and the conversion of line ends, and
with no permission but the executable bit. That is not enough to put the file back.
"""

import os
import stat
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from treadle.workspaces import disk
from treadle.workspaces.backups import Copies, FileState
from treadle.workspaces.snapshots import GITLINK, Snapshots, nul_list

FROM_GIT = "git"
"""This stands for a copy where git alone gives the bytes back, as it does for Git LFS."""
_LARGE_BYTES = 1 << 20

Files = Mapping[bytes, FileState]


class Originals:
    """A file is read only when it is new or has been touched since the last record."""

    def __init__(self, snapshots: Snapshots, copies: Copies) -> None:
        self._snapshots = snapshots
        self._repo = snapshots.repo
        self._copies = copies
        self._tree = ""
        self._blobs: dict[bytes, str] = {}
        self._subfolders: dict[str, tuple[int, list[str]]] = {}
        self.gitlinks: set[str] = set()
        """The submodules and other nested repositories in the snapshot that was last recorded."""

    def record_files(self, tree: str, earlier: Files) -> dict[bytes, FileState]:
        """Return the state of each file of `tree`. One that is not on disk has the mode 0."""
        self._follow(tree)
        root, files = bytes(self._repo.root) + b"/", {}
        unsure: dict[str, FileState] = {}
        for name, blob in self._blobs.items():
            found, known = disk.status(root + name), earlier.get(name)
            if found is None:
                files[name] = FileState(0, 0, 0, 0, 0, blob=blob)
            elif known and known.blob == blob and known.matches(found):
                files[name] = known
            else:
                files[name] = FileState.of(found, blob=blob)
                if found.st_size > _LARGE_BYTES or not self._holds(os.fsdecode(name), blob):
                    unsure[os.fsdecode(name)] = files[name]
        in_lfs = self._in_lfs(list(unsure))
        for path, state in unsure.items():
            if path in in_lfs or not self._holds(path, state.blob):
                copy = "" if path in in_lfs else self._copies.add(self._repo.root / path)
                files[os.fsencode(path)] = replace(state, copy=copy or FROM_GIT)
        return files

    def _follow(self, tree: str) -> None:
        changes = self._snapshots.diff(self._tree or self._repo.empty_tree, tree)
        self._tree = tree
        for path, (_, new) in changes.items():
            self._blobs.pop(os.fsencode(path), None)
            self.gitlinks.discard(path)
            if new and new.mode == GITLINK:
                self.gitlinks.add(path)
            elif new:
                self._blobs[os.fsencode(path)] = new.oid

    def _holds(self, path: str, name: str) -> bool:
        """Return whether the file's bytes are exactly those with this blob id."""
        return self._copies.name_of(self._repo.root / path) == name

    def _in_lfs(self, paths: list[str]) -> set[str]:
        if not paths:
            return set()
        args = ("check-attr", "-z", "--stdin", "filter")
        rows = self._snapshots.run(*args, stdin=nul_list(paths)).fields
        return {path for path, value in zip(rows[::3], rows[2::3], strict=True) if value == "lfs"}

    def record_folders(self, is_ignored: Callable[[str], bool]) -> dict[bytes, int]:
        """Return the mode of each folder, empty ones too. Ignored folders are not entered."""
        modes, left = {}, [""]
        while left:
            folder = left.pop()
            found = disk.status(os.fsencode(f"{self._repo.root}/{folder}"))
            if found is None:
                continue
            modes[os.fsencode(folder)] = stat.S_IMODE(found.st_mode)
            if folder not in self.gitlinks and not is_ignored(f"{folder}/"):
                left += self._folders_in(folder, found.st_ctime_ns)
        return modes

    def _folders_in(self, folder: str, changed_ns: int) -> list[str]:
        known = self._subfolders.get(folder)
        if known is None or known[0] != changed_ns:
            names = []
            with suppress(OSError), os.scandir(self._repo.root / folder) as entries:
                names = [e.name for e in entries if e.is_dir(follow_symlinks=False)]
            known = changed_ns, [os.path.join(folder, name) for name in names if name != ".git"]
            self._subfolders[folder] = known
        return known[1]

    def has_new_names(self, noted: Container[bytes], is_known: Callable[[str], bool]) -> bool:
        """Return whether any of the `noted` folders has gained a name that is not known.

        This is much cheaper than asking git what it ignores, and the answer is mostly no.
        """
        for folder, (changed_ns, _) in self._subfolders.items():
            place = self._repo.root / folder
            if not disk.is_folder(place) or disk.changed_ns(place) == changed_ns:
                continue
            for name in os.listdir(place):
                path = os.path.join(folder, name)
                recorded = os.fsencode(path) in self._blobs or os.fsencode(path) in noted
                if not (recorded or path == ".git" or is_known(path)):
                    return True
        return not self._subfolders

    def altered(self, files: Files, names: Iterable[bytes]) -> list[str]:
        """Return those of `names` that are files whose mode or exact bytes are no longer these."""
        root, paths = bytes(self._repo.root) + b"/", []
        for name in names:
            was, found = files.get(name), disk.status(root + name)
            if not (was and found and stat.S_ISREG(was.mode)) or was.matches(found):
                continue
            path = os.fsdecode(name)
            same_bytes = was.copy == FROM_GIT or self._holds(path, was.copy or was.blob)
            if found.st_mode != was.mode or not same_bytes:
                paths.append(path)
        return paths
