"""This module gives a worktree its own copies of the ignored files that --carry names."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from treadle.core.text import join_names
from treadle.system.git import Git
from treadle.workspaces.dependencies.folders import installed_folders
from treadle.workspaces.dependencies.relocation import entries_in
from treadle.workspaces.files import byproducts, disk

Matcher = Callable[[Sequence[str], Sequence[str]], Collection[str]]
"""This takes paths and globs, and returns the paths that match."""


def ignored_files(root: Path, ignored: Iterable[str]) -> list[str]:
    """List the files at and below the `ignored` paths, except for installed dependencies."""
    tops = [path.rstrip("/") for path in ignored]
    installed = installed_folders(root, tops).keys()
    pending = [top for top in tops if installed.isdisjoint(disk.folders(f"{top}/"))]
    files = []
    while pending:
        path = pending.pop()
        if os.path.isfile(f"{root}/{path}"):
            files.append(path)
        elif not (installed_folders(root, [path]) or os.path.exists(f"{root}/{path}/.git")):
            entries = entries_in(f"{root}/{path}")
            inner = (e for e in entries if e.is_file() or e.is_dir(follow_symlinks=False))
            pending += (f"{path}/{entry.name}" for entry in inner)
    return sorted(files)


def warnings(
    root: Path, ignored: Iterable[str], globs: Sequence[str], matching: Matcher
) -> Iterator[str]:
    """Yield a warning for each glob that carries nothing, and for the files that cannot be read."""
    files, git = ignored_files(root, ignored), Git(root)
    for glob in globs:
        if glob.startswith("!") or matching(files, [glob]):
            continue
        if tracked := matching(git.run("ls-files", "-z").fields, [glob]):
            reason = (
                f"git tracks {join_names(sorted(tracked))}, so worktrees get the committed version"
            )
        elif new := matching(git.run("ls-files", "-oz", "--exclude-standard").fields, [glob]):
            reason = f"git does not ignore {join_names(sorted(new))}. Ignore or commit that"
        else:
            reason = (
                "no ignored file matches, apart from installed dependencies. Write it as a line "
                "of the project's top .gitignore"
            )
        yield f"--carry {glob} has no effect, because {reason}."
    if unreadable := [p for p in matching(files, globs) if not disk.is_readable_file(root / p)]:
        yield f"--carry leaves out {join_names(sorted(unreadable))}, which cannot be read."


class CarriedFiles:
    """This keeps one worktree's copies of the `paths` equal to the user's files."""

    def __init__(self, user_root: Path, root: Path, paths: Collection[str]) -> None:
        self.paths = paths
        self._user_root = user_root
        self._root = root
        self._stamps: dict[str, tuple[int, int]] = {}
        self._by_setup: set[str] = set()

    def _stamp(self, path: str) -> tuple[int, int]:
        """Return when the original and the copy last changed."""
        copy = disk.status(self._root / path)
        original = Path(os.path.realpath(self._user_root / path))
        return disk.changed_ns(original), copy.st_ctime_ns if copy else 0

    def _outdated(self) -> list[str]:
        return [path for path in self.paths if self._stamps.get(path) != self._stamp(path)]

    def refresh(self) -> None:
        """Copy each file that is new, or that has changed on either side."""
        for path in self._outdated():
            original, copy = self._user_root / path, self._root / path
            if not disk.is_readable_file(original):
                continue
            if blocking := disk.blocking_parent(self._root, path):
                (self._root / blocking).unlink()
            if disk.is_folder(copy):
                disk.remove_folder(copy)
            # SQLite would apply the log of a task's version of a database to the fresh one.
            for log in set(byproducts.logs_of_database(path)).difference(self.paths):
                (self._root / log).unlink(missing_ok=True)
            modes = {
                os.fsencode(f): (self._user_root / f).stat().st_mode for f in disk.folders(path)
            }
            disk.make_folders(self._root, path, modes)
            status = original.stat()
            disk.install(copy, original, status.st_mode)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            self._stamps[path] = self._stamp(path)

    def accept_setup(self) -> None:
        """Keep what the set-up command has done to the files, such as adding a port to .env."""
        self._by_setup = {path for path in self._outdated() if path in self._stamps}
        self._stamps |= {path: self._stamp(path) for path in self._by_setup}

    def has_spoiled_setup(self) -> bool:
        """Return whether a file is outdated that only the set-up command can make again."""
        return bool(self._by_setup and self._by_setup.intersection(self._outdated()))
