"""This module makes the links, scripts and paths that name one folder name another instead."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

_MAX_SCRIPT_BYTES = 1 << 20
# This finds the path in a `#!` line, and an absolute path that starts a line of a .pth or RECORD.
_PATH_LINE = re.compile(rb"\A#!(/\S+)|^(/[^\r\n]*?)(?=,sha256=|,,|\r?$)", re.M)


class Relocation:
    """This maps each old folder to a new one. The old ones are real paths, with no link in them."""

    def __init__(self, folders: Mapping[Path, Path]) -> None:
        # The longest comes first, because one folder may lie inside another.
        ordered = sorted(folders, key=lambda folder: -len(str(folder)))
        self._folders = {str(old): str(folders[old]) for old in ordered}
        self._spellings = {
            spelling: os.fsencode(new)
            for old, new in self._folders.items()
            for spelling in (os.fsencode(old), quote(os.fsencode(old)).encode())
        }
        any_folder = b"|".join(map(re.escape, self._spellings))
        self._mention = re.compile(rb"(?<![\w.-])(?:%b)(?![^/\s'\":;])" % any_folder)

    def path(self, path: str) -> str:
        """Return the new place of an absolute path, or the path itself if it does not move."""
        if not os.path.isabs(path):
            return path
        if moved := self._moved(os.path.normpath(path)):
            return moved
        # The last name is not resolved at first, because `bin/python` is a link that leads out.
        parent, name = os.path.split(path)
        in_real_parent = os.path.join(os.path.realpath(parent), name)
        return self._moved(in_real_parent) or self._moved(os.path.realpath(path)) or path

    def _moved(self, path: str) -> str:
        for old, new in self._folders.items():
            if f"{path}/".startswith(f"{old}/"):
                return new + path[len(old) :]
        return ""

    def copy_link(self, source: str, target: str, *, keep_relative: bool = False) -> None:
        """Make a link that leads to the new place of whatever the link `source` leads to."""
        text = os.readlink(source)
        old, new = (os.path.join(os.path.dirname(link), text) for link in (source, target))
        destination = self.path(os.path.normpath(old))
        is_right = keep_relative and os.path.normpath(new) == destination
        os.symlink(text if is_right else destination, target)

    def copy_script(
        self, source: str, target: str, otherwise: Callable[[str, str], None] = os.symlink
    ) -> None:
        """Copy a text file with the new paths in it. A compiled program goes to `otherwise`."""
        status = os.stat(source)
        text = Path(source).read_bytes() if status.st_size <= _MAX_SCRIPT_BYTES else None
        if text is None or b"\0" in text:
            otherwise(source, target)
            return
        text = self._mention.sub(lambda match: self._spellings[match[0]], text)
        Path(target).write_bytes(_PATH_LINE.sub(self._path_line, text))
        os.chmod(target, stat.S_IMODE(status.st_mode))

    def _path_line(self, match: re.Match[bytes]) -> bytes:
        """Move a path that reaches an old folder by way of a link."""
        path = match[1] or match[2]
        if not os.path.lexists(path) or path.startswith(tuple(self._spellings.values())):
            return match[0]
        return match[0].replace(path, os.fsencode(self.path(os.fsdecode(path))))

    def copy_folder(self, source: str, target: str) -> None:
        """Copy a folder, with the links in it relocated."""
        os.mkdir(target)
        for entry in entries_in(source):
            copy = f"{target}/{entry.name}"
            if entry.is_symlink():
                self.copy_link(entry.path, copy)
            elif entry.is_dir():
                self.copy_folder(entry.path, copy)
            elif entry.is_file():
                with suppress(PermissionError):  # The gate could not read it either.
                    shutil.copy2(entry.path, copy)


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """Return the folder's entries. A folder that cannot be read has none."""
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []
