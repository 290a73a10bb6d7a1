"""Python runs this at start-up, and it makes editable installs lead to a copy of the project.

It serves the environments that Treadle does not copy, such as Conda's, and those that a gate names
by a full path. The copy is also first on PYTHONPATH, but a module that the copy lacks would still
be found in the original.

TREADLE_COPIES has a line for the original folder, and a line for its copy. More such pairs follow
if the copy has been copied in turn.

This runs in the project's own Python, which may be as old as 3.7 and does not have Treadle. The
pragmas keep it out of the project's coverage.
"""

import os
import sys


def _is_within(path: str, folder: str) -> bool:  # pragma: no cover
    return f"{path}/".startswith(f"{folder}/")


def _is_in_environment(path: str, project: str) -> bool:  # pragma: no cover
    """Return whether the path belongs to a Python environment that is inside the project."""
    prefixes = {os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix)} - {project}
    return "/site-packages/" in f"{path}/" or any(
        _is_within(prefix, project) and _is_within(path, prefix) for prefix in prefixes
    )


def _moved(path: str) -> str:  # pragma: no cover
    """Return the path's place in the newest copy, or the path itself if it does not move."""
    folders = os.environ.get("TREADLE_COPIES", "").split("\n")
    real = os.path.realpath(path)
    if not os.path.isabs(path) or _is_within(real, folders[-1]):
        return path
    while len(folders) > 1:
        old, new, *folders = folders
        is_original = _is_within(real, old) and not _is_within(real, new)  # They may be nested.
        if is_original and not _is_in_environment(real, old):
            path = real = new + real[len(old) :]
    return path


def _move_imports() -> None:  # pragma: no cover
    sys.path[:] = map(_moved, sys.path)
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable___") and name.endswith("_finder"):  # setuptools writes it.
            finder.MAPPING.update({key: _moved(path) for key, path in finder.MAPPING.items()})
            for paths in finder.NAMESPACES.values():
                paths[:] = map(_moved, paths)


if __name__ == "sitecustomize":  # pragma: no cover
    sys.path.remove(os.path.dirname(__file__))
    _move_imports()
    # The environment may have a module of this name too. Python ignores the error if it has none.
    del sys.modules[__name__]
    __import__(__name__)
