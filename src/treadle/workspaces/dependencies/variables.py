"""This module reads and moves the environment variables that lead to installed dependencies."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from treadle.workspaces.dependencies import editable, gate_paths
from treadle.workspaces.dependencies.relocation import Relocation

_VENV_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_PATH_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "GEM_HOME", "BUNDLE_GEMFILE", "GOWORK")
_STARTUP_FOLDER = Path(__file__).with_name("python_startup")
_COPIES_VARIABLE = "TREADLE_COPIES"
"""This names the original and the copy. The start-up script describes its format."""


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
            or editable.imports_from(prefix, root)
        )
    ]


def for_copy(
    from_root: Path,
    to_root: Path,
    relocation: Relocation,
    env: Mapping[str, str],
    gates: Iterable[str],
) -> dict[str, str]:
    """Return the changes to `env` that make programs and imports come from the second copy."""
    changes = _relocated(relocation, env)
    named = gate_paths.named_in(gates)
    # The copy's folders come first for every Python, even where the start-up script does not run.
    added = [str(to_root / folder) for folder in editable.import_folders(from_root, env, named)]
    if _needs_startup_script(from_root, {**env, **changes}, named):
        added.insert(0, str(_STARTUP_FOLDER))
        copies = (env.get(_COPIES_VARIABLE), str(from_root), str(to_root))
        changes[_COPIES_VARIABLE] = "\n".join(filter(None, copies))
    if added:
        inherited = changes.get("PYTHONPATH", env.get("PYTHONPATH"))
        changes["PYTHONPATH"] = os.pathsep.join(filter(None, (*added, inherited)))
    return changes


def _needs_startup_script(from_root: Path, env: Mapping[str, str], named: Iterable[Path]) -> bool:
    """Return whether a gate with the copy's variables could still import from an original."""
    is_copy_of_copy = _COPIES_VARIABLE in env
    prefixes = editable.other_prefixes(env, named)
    return is_copy_of_copy or any(editable.imports_from(prefix, from_root) for prefix in prefixes)


def _relocated(relocation: Relocation, env: Mapping[str, str]) -> dict[str, str]:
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
    return changes
