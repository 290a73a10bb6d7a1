"""This module reads the paths that the user grants with --sandbox-write and --sandbox-read."""

import os
from collections.abc import Sequence
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.sandbox.mounts import follows_link_in, real


class Grants:
    """A relative path is one in the working tree of each process."""

    def __init__(self, policy: Policy) -> None:
        self._written = policy.sandbox_write
        self._read = policy.sandbox_read

    def writable(self, tree: Path) -> list[Path]:
        return _paths(self._written, tree)

    def readable(self, tree: Path) -> list[Path]:
        return _paths(self._read, tree)

    def require_existing(self, root: Path) -> None:
        """Refuse a path that cannot be mounted. One in the project may be created later."""
        for option, names in (("--sandbox-write", self._written), ("--sandbox-read", self._read)):
            for path in _paths(names, root):
                if path == path.parent:
                    raise TreadleError(
                        f"{option} names the whole machine", "Name a folder, or pass --no-sandbox."
                    )
                if not (os.path.exists(path) or path.is_relative_to(real(root))):
                    raise TreadleError(
                        f"{option} names {path}, which does not exist",
                        "Create it first, or name the folder in which it will be created.",
                    )


def _paths(names: Sequence[str], tree: Path) -> list[Path]:
    """Return the real paths. A link in the tree is not followed, since an agent can make one."""
    paths = (tree / os.path.expanduser(name) for name in names)
    return [real(path) for path in paths if not follows_link_in([real(tree)], path)]
