"""These functions work on POSIX paths relative to the project's root, which is itself ""."""

import posixpath
import re

# This matches an absolute path, one that climbs above the root, and a NUL or a newline.
_OUTSIDE_TREE = re.compile(r"^/|^\.\.(?:/|$)|[\0\n]")


def join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def is_in_tree(path: str) -> bool:
    """Tell whether `path` can name a file of the project. A `Reader` may be given no other."""
    return bool(path) and not _OUTSIDE_TREE.search(path)


def folder_and_parents(folder: str) -> list[str]:
    """Return `folder` and then each folder above it, up to the root."""
    parts = folder.split("/") if is_in_tree(folder) else []
    return ["/".join(parts[:size]) for size in range(len(parts), -1, -1)]
