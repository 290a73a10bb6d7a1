"""This module holds the rules for what a process sees, and turns them into bubblewrap's mounts.

The whole file system starts out read-only. A rule holds for its path and all that is below it,
unless a rule for a deeper path says otherwise.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

Mode = Literal[
    "writable",
    "read-only",
    "hidden",  # The process sees an empty file or folder, which it cannot change.
    "private",  # The process gets an empty folder of its own, which is gone when it ends.
]
_RIGHTS = {"hidden": 0, "private": 0, "read-only": 1, "writable": 2}


class Rule(NamedTuple):
    mode: Mode
    substitute: Path | None = None
    """The process sees this file in place of the real one."""


def real(path: Path | str) -> Path:
    """Return the path without symbolic links, because a mount follows them."""
    return Path(os.path.realpath(path))


def follows_link_in(folders: Collection[Path], path: Path) -> bool:
    """Tell whether the way to `path` goes through a symbolic link inside one of the folders."""
    links = filter(os.path.islink, (path, *path.parents))
    return any(real(link.parent).is_relative_to(folder) for link in links for folder in folders)


class Mounts:
    """A later rule for a path replaces an earlier one. A path that does not exist gets none."""

    def __init__(self, empty_file: Path, changeable: Collection[Path]) -> None:
        """A process can make links in the `changeable` folders, so such a link gains no access."""
        self._changeable = changeable
        self._empty_file = empty_file
        self._rules: dict[Path, Rule] = {Path("/"): Rule("read-only")}
        self._real = cache(real)

    def add(self, mode: Mode, paths: Iterable[Path | str]) -> None:
        for path in map(Path, filter(os.path.exists, paths)):
            target = self._real(path)
            may_be_planted = target != path and follows_link_in(self._changeable, path)
            if not (may_be_planted and _RIGHTS[mode] > _RIGHTS[self.mode_of(target)]):
                self._rules[target] = Rule(mode)

    def grant(self, paths: Iterable[Path]) -> None:
        """Make the paths writable, without a mount where possible, as one cannot be replaced."""
        for path in map(self._real, paths):
            if path != path.parent:  # Every path falls back on the rule for the root.
                self._rules.pop(path, None)
            if self.mode_of(path) != "writable" or path.is_relative_to("/dev"):
                self.add("writable", [path])

    def substitute(self, path: Path, substitute: Path) -> None:
        self._rules[self._real(path)] = Rule("read-only", substitute)

    def substituted(self) -> list[Path]:
        return [path for path, rule in self._rules.items() if rule.substitute]

    def protect(self, paths: Iterable[Path]) -> None:
        """Make those of the paths read-only that would be writable. A hidden one stays hidden."""
        self.add("read-only", [path for path in paths if self.mode_of(path) == "writable"])

    def reveal(self, paths: Iterable[Path]) -> None:
        """Make those of the paths read-only that would be out of sight."""
        self.add("read-only", [path for path in paths if not self.is_visible(path)])

    def show_within(self, mode: Mode, paths: Iterable[Path]) -> None:
        """Make those of the paths read-only that are strictly inside a folder with this mode."""
        for path in paths:
            place, rule = self.rule_for(path)
            if rule.mode == mode and place != self._real(path):
                self.add("read-only", [path])

    def hide(self, paths: Iterable[Path]) -> None:
        """Hide those of the paths that would be visible."""
        self.add(
            "hidden", [path for path in filter(os.path.exists, paths) if self.is_visible(path)]
        )

    def rule_for(self, path: Path) -> tuple[Path, Rule]:
        """Return the rule that holds for the path, and the path for which it was made."""
        path = self._real(path)
        place = next(place for place in (path, *path.parents) if place in self._rules)
        return place, self._rules[place]

    def is_writable_file(self, path: Path) -> bool:
        """Tell whether the path is a single file that is mounted, and so cannot be replaced."""
        return self._rules.get(path) == Rule("writable") and path.is_file()

    def mode_of(self, path: Path) -> Mode:
        return self.rule_for(path)[1].mode

    def is_visible(self, path: Path) -> bool:
        return self.mode_of(path) in ("writable", "read-only")

    def arguments(self) -> list[str]:
        """Return bubblewrap's options. A later mount covers an earlier one, so parents go first."""
        arguments = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        hidden_folders = []
        pins = self._pins()
        for path in sorted(self._rules, key=lambda path: path.parts)[1:]:
            mode, substitute = self._rules[path]
            name = str(path)
            if mode == "private":
                arguments += ("--perms", "1777", "--tmpfs", name)
            elif mode == "hidden" and path.is_dir():
                arguments += ("--tmpfs", name)
                hidden_folders.append(name)
            elif mode == "hidden" or substitute:
                arguments += ("--ro-bind", str(substitute or self._empty_file), name)
            elif mode == "read-only":
                arguments += ("--ro-bind-try", name, name)
            else:
                arguments += _writable(path, pins.get(path, set()))
        for name in hidden_folders:
            arguments += ("--remount-ro", name)
        return arguments

    def _pins(self) -> dict[Path, set[Path]]:
        """Return, for each writable folder, the folders in it that hold a protected path."""
        pins: dict[Path, set[Path]] = {}
        for path, rule in self._rules.items():
            between: list[Path] = []
            for folder in path.parents if rule.mode != "writable" else ():
                if folder in self._rules:
                    if between and self._rules[folder].mode == "writable":
                        pins.setdefault(folder, set()).update(between)
                    break
                between.append(folder)
        return pins


def _writable(path: Path, pinned: set[Path]) -> Iterator[str]:
    """Yield the options that make `path` writable, while the `pinned` folders keep their names.

    Renaming a folder would move a protected file out of the way. Linux refuses to rename a folder
    that is a mount point, even if that mount is covered. So each one is mounted and then covered,
    which leaves one file system within which other files can be renamed.
    """
    if pinned:
        for name in map(str, (path, *sorted(pinned))):
            yield from ("--bind-try", name, name)
    option = "--dev-bind" if path.is_relative_to("/dev") else "--bind"
    yield from (option, str(path), str(path))
