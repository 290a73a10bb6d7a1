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

from treadle.workspaces.dependencies import node_modules, variables, venv
from treadle.workspaces.dependencies.folders import Kind
from treadle.workspaces.dependencies.relocation import Relocation
from treadle.workspaces.files import disk


def provide(
    from_root: Path,
    to_root: Path,
    installed: Mapping[str, Kind],
    spare: Path,
    env: Mapping[str, str],
    gates: Sequence[str],
) -> dict[str, str]:
    """Provide the `installed` folders, and return the changes to `env` that the `gates` need.

    A folder that `to_root` already has stays as it is. If the project is installed as editable in
    an active virtual environment outside it, a second one is made in the folder `spare`.
    """
    new_folders: dict[Kind, dict[Path, Path]] = {"node": {}, "python": {}, "vendor": {}}
    for path, kind in installed.items():
        if not (os.path.lexists(to_root / path) or disk.blocking_parent(to_root, path)):
            new_folders[kind][(from_root / path).resolve()] = to_root / path
    active = variables.active_venvs(from_root, env)
    outside = (path for path in active if not path.is_relative_to(from_root))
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
    changes = variables.for_copy(from_root, to_root, relocation, env, gates)
    if "CARGO_TARGET_DIR" in env:  # Cargo would take one copy's build for the other's.
        changes["CARGO_TARGET_DIR"] = str(to_root / "target")
    return changes
