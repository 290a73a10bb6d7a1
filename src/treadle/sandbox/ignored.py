"""This module finds the user's own ignored files, which a confined process must not change.

A file that a confined process has made, such as a test's database, is not the user's. It stays
writable, in later runs too, until somebody changes it outside the sandbox.
"""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.sandbox.nested_repositories import submodules
from treadle.system.secrets import ENV_FILE
from treadle.workspaces.dependencies.folders import installed_folders
from treadle.workspaces.files import byproducts, disk
from treadle.workspaces.git.ignored_paths import ignored_in

MOST_PROTECTED = 400
"""Each path needs a mount, and bubblewrap's start takes longer with the square of their number."""
PAUSE_SECONDS = 5.0
"""The files are listed again only if no confined process has started or ended for this long."""
_SETTINGS_FOLDER = re.compile(r"(?:^|/)\.(?:claude|idea|loop)/")
# Where git ignores a folder of this name, a build or a test run fills it.
_WORKING_FOLDER = re.compile(
    r"""(?:^|/)(?: build | dist | target | out | coverage | bin | obj | te?mp | logs? | deps | _site
        | \.build | \.output | \.svelte-kit | \.astro | \.angular | \.yarn | \.dart_tool | \.eggs
        | generated | \.stack-work | dist-newstyle | zig-out | (?:cmake-)?build-[^/]+ )/""",
    re.VERBOSE,
)
# A build or an installer rewrites these files.
_GENERATED_FILE = re.compile(
    r"(?:(?:^|/)(?:_version\.py|go\.work\.sum)|\.lockb?|-lock\.(?:json|yaml)|\.d\.ts)$"
)


class _Listing(msgspec.Struct):
    """This is stored. The file's modification time says when a confined process last ended."""

    at_ns: int = 0
    users: set[bytes] = set()
    made_inside: dict[bytes, int] = {}
    """Each path has the time of its last change."""


class IgnoredFiles:
    def __init__(self, root: Path, record: Path | None) -> None:
        """`record` is the file that keeps the listing, or None if `root` is not in git."""
        self._root = root
        self._record = record
        self._lock = threading.Lock()
        self._paths: list[str] = []
        self._last_used: float | None = None

    def of_user(self) -> list[str]:
        """Return the paths from the root. The .env files come first, and then the shallowest."""
        with self._lock:
            if self._last_used is None or time.monotonic() - self._last_used > PAUSE_SECONDS:
                self._paths = sorted(self._list(), key=_importance)
            self._last_used = time.monotonic()
            return self._paths

    def note_end_of_process(self) -> None:
        self._last_used = time.monotonic()
        if self._record:
            now = time.time_ns()
            with suppress(FileNotFoundError):
                os.utime(self._record, ns=(now, now))

    def _list(self) -> list[str]:
        if self._record is None:
            return list(filter(ENV_FILE.fullmatch, os.listdir(self._root)))
        before, ended_ns = _Listing(), 0
        with suppress(FileNotFoundError, msgspec.DecodeError):
            before = msgspec.msgpack.decode(self._record.read_bytes(), type=_Listing)
            ended_ns = self._record.stat().st_mtime_ns
        # A file's times come from a coarser clock than time.time_ns, so the file sets the start.
        self._record.touch()
        now = _Listing(self._record.stat().st_ctime_ns)
        for path in self._candidates():
            name, status = os.fsencode(path), disk.status(self._root / path)
            changed_ns = status.st_ctime_ns if status else 0
            is_new = name not in before.users and before.at_ns <= changed_ns <= ended_ns
            if is_new or before.made_inside.get(name) == changed_ns:
                now.made_inside[name] = changed_ns
            else:
                now.users.add(name)
        self._record.write_bytes(msgspec.msgpack.encode(now))
        return list(map(os.fsdecode, now.users))

    def _candidates(self) -> list[str]:
        """Return the ignored paths, except for dependencies, build output, caches and logs."""
        ignored = ignored_in(self._root)
        for folder in submodules(self._root):
            ignored += (f"{folder.relative_to(self._root)}/{path}" for path in ignored_in(folder))
        installed = installed_folders(self._root, ignored).keys()
        return [
            path.rstrip("/")
            for path in ignored
            if installed.isdisjoint(disk.folders(f"{path.rstrip('/')}/"))
            and not _is_made_by_tools(self._root, path)
        ]


def _is_made_by_tools(root: Path, path: str) -> bool:
    if _SETTINGS_FOLDER.search(path) or ENV_FILE.fullmatch(os.path.basename(path)):
        return byproducts.is_disposable(path)
    tests = (byproducts.is_left_by_tools, byproducts.is_installed, byproducts.is_built)
    return (
        any(test(root, path) for test in tests)
        or byproducts.is_compiled(root, path)
        or bool(_GENERATED_FILE.search(path))
        or bool(path.endswith("/") and _WORKING_FOLDER.search(f"{os.path.basename(path[:-1])}/"))
    )


def _importance(path: str) -> tuple[bool, int, str]:
    return not ENV_FILE.fullmatch(os.path.basename(path)), path.count("/"), path
