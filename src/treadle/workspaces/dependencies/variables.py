"""This module reads and moves the environment variables that lead to installed dependencies."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from treadle.workspaces.dependencies import editable
from treadle.workspaces.dependencies.relocation import Relocation

_VENV_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_PATH_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "GEM_HOME", "BUNDLE_GEMFILE", "GOWORK")


def active_venvs(root: Path, env: Mapping[str, str], all_named: bool = False) -> list[Path]:
    """Return the active virtual environments that are inside `root`, or import from there.

    With `all_named`, one that a variable names counts whatever it imports.
    """
    named = {(root / path).resolve() for path in map(env.get, _VENV_VARIABLES) if path}
    return [
        prefix
        for prefix in sorted(named | {prefix.resolve() for prefix in editable.active_prefixes(env)})
        if (prefix / "pyvenv.cfg").exists()
        and prefix != root  # After `python -m venv .`, its copy would hold the whole project.
        and (
            prefix.is_relative_to(root)
            or (all_named and prefix in named)
            or any(path.resolve().is_relative_to(root) for path in editable.folders_of(prefix))
        )
    ]


def relocated(
    to_root: Path, import_folders: Sequence[Path], relocation: Relocation, env: Mapping[str, str]
) -> dict[str, str]:
    """Return the changes to `env` that make programs and imports come from the second copy."""

    def moved(path: str) -> str:
        # A folder of programs that the second copy lacks is still used where it is.
        new = relocation.path(path)
        return new if os.path.exists(new) else path

    changes = {}
    for name in (*_PATH_VARIABLES, *_VENV_VARIABLES):
        old = env.get(name, "")
        move = moved if name == "PATH" else relocation.path
        if (new := os.pathsep.join(map(move, old.split(os.pathsep)))) != old:
            changes[name] = new
    # This serves a gate that names the first copy's Python by its full path, and a Conda one.
    if import_folders:
        inherited = changes.get("PYTHONPATH", env.get("PYTHONPATH"))
        changes["PYTHONPATH"] = editable.python_path(to_root, import_folders, inherited)
    return changes
