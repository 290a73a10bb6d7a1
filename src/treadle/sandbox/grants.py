"""This module reads the paths that the user grants with --sandbox-write and --sandbox-read."""

import os
from collections.abc import Sequence
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.sandbox.mounts import follows_link_in, real


class Grants:
    """A relative path is one in the working tree of each process.

    No link that a confined process makes is followed. So an absolute path is resolved only once.
    """

    def __init__(self, policy: Policy) -> None:
        self._written = [Path(os.path.expanduser(name)) for name in policy.sandbox_write]
        self._read = [Path(os.path.expanduser(name)) for name in policy.sandbox_read]
        self._resolved = {
            path: real(path) for path in (*self._written, *self._read) if path.is_absolute()
        }

    def writable(self, tree: Path) -> list[Path]:
        return self._real_paths(self._written, tree)

    def readable(self, tree: Path) -> list[Path]:
        return self._real_paths(self._read, tree)

    def _real_paths(self, paths: Sequence[Path], tree: Path) -> list[Path]:
        return [real(tree / path) for path in paths if not self._has_new_link(path, tree)]

    def _has_new_link(self, path: Path, tree: Path) -> bool:
        if path.is_absolute():
            return real(path) != self._resolved[path]
        return follows_link_in([real(tree)], tree / path)

    def require_usable(self, root: Path, caches: Sequence[Path] = ()) -> None:
        """Refuse a path that cannot be mounted. One in the project may be created later."""
        for option, paths in (("--sandbox-write", self._written), ("--sandbox-read", self._read)):
            for given in paths:
                path = real(root / given)
                if follows_link_in([real(root), *caches], root / given):
                    raise TreadleError(
                        f"{option} names {given}, which leads to {path} through a link that an "
                        "agent could have made",
                        "If the link is yours, name its target instead.",
                    )
                if path == path.parent:
                    raise TreadleError(
                        f"{option} names the whole machine", "Name a folder, or pass --no-sandbox."
                    )
                if not (os.path.exists(path) or path.is_relative_to(real(root))):
                    raise TreadleError(
                        f"{option} names {path}, which does not exist",
                        "Create it first, or name the folder in which it will be created.",
                    )
