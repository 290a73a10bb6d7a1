"""This module gives a second copy of a project the dependencies that are installed in the first.

That must be quick, imports must lead to the second copy, and its use must leave the first alone.
A full copy is slow, and reflinks are missing from ext4. Hard links fail across file systems, still
take one call for each file, and change the ctime by which Treadle finds edits to installed files.
So each kind of folder gets the cheapest treatment that its tools allow:

    node_modules  A real folder holds a link to each package. Caches, `.bin` and the links to the
                  project's own workspaces belong to the second copy.
    a venv        Real folders hold a link to each file of code, because pip and uv would uninstall
                  through a link to a package. Scripts and editable installs are rewritten.
    vendor        The files are copied, because PHP finds the project's own classes from the real
                  path of its autoloader, and Go does not embed links.

The price is that a program which writes into an installed package's existing files reaches the
first copy. And a linked Node package that imports a workspace without declaring it, as a loader
of plugins may, gets the first copy's. So a worktree, where agents work, uses `copying` instead.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from treadle.workspaces.dependencies import editable, node_modules, venv
from treadle.workspaces.dependencies.folders import Kind
from treadle.workspaces.dependencies.relocation import Relocation
from treadle.workspaces.files import disk

_VENV_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_PATH_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "GEM_HOME", "BUNDLE_GEMFILE", "GOWORK")


def provide(
    from_root: Path,
    to_root: Path,
    installed: Mapping[str, Kind],
    spare: Path,
    env: Mapping[str, str],
) -> dict[str, str]:
    """Provide the `installed` folders, and return the changes to `env` with which to use them.

    A folder that `to_root` already has stays as it is. If the project is installed as editable in
    an active virtual environment outside it, a second one is made in the folder `spare`.
    """
    new_folders: dict[Kind, dict[Path, Path]] = {"node": {}, "python": {}, "vendor": {}}
    for path, kind in installed.items():
        if not (os.path.lexists(to_root / path) or disk.blocking_parent(to_root, path)):
            new_folders[kind][(from_root / path).resolve()] = to_root / path
    outside = (path for path in active_venvs(from_root, env) if not path.is_relative_to(from_root))
    for number, prefix in enumerate(outside):
        new_folders["python"].setdefault(prefix, spare / f"venv-{number}")
    moves = {old: new for folders in new_folders.values() for old, new in folders.items()}
    relocation = Relocation({from_root: to_root, **moves})

    for target in moves.values():
        target.parent.mkdir(parents=True, exist_ok=True)
    node_modules.mirror(
        {str(old): str(new) for old, new in new_folders["node"].items()}, relocation
    )
    for source, target in new_folders["python"].items():
        venv.mirror(str(source), str(target), relocation)
    for source, target in new_folders["vendor"].items():
        relocation.copy_folder(str(source), str(target))
    changes = variables(to_root, editable.import_folders(from_root, env), relocation, env)
    if "CARGO_TARGET_DIR" in env:  # Cargo would take one copy's build for the other's.
        changes["CARGO_TARGET_DIR"] = str(to_root / "target")
    return changes


def active_venvs(root: Path, env: Mapping[str, str], all_named: bool = False) -> list[Path]:
    """Return the active virtual environments that are inside `root`, or import from there.

    With `all_named`, one that a variable names counts whatever it imports.
    """
    named = {(root / path).resolve() for path in map(env.get, _VENV_VARIABLES) if path}
    return [
        prefix
        for prefix in sorted(named | {prefix.resolve() for prefix in editable.active_prefixes(env)})
        if (prefix / "pyvenv.cfg").exists()
        and (
            prefix.is_relative_to(root)
            or (all_named and prefix in named)
            or any(path.resolve().is_relative_to(root) for path in editable.folders_of(prefix))
        )
    ]


def variables(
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
