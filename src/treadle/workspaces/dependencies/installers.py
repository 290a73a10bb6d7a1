"""This module chooses the commands that bring installed dependencies up to changed manifests.

Each adds to what is installed, so the extras that the user has chosen stay. None installs into an
environment outside the project's folder.
"""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from treadle.workspaces.dependencies import editable
from treadle.workspaces.dependencies.declared import Declared, Manifest, Requirement, changed
from treadle.workspaces.dependencies.folders import Kind
from treadle.workspaces.files import disk

_NPM = "npm install --no-audit --no-fund"
_PNPM = "pnpm install --no-frozen-lockfile --config.confirmModulesPurge=false"
# The first of an ecosystem's lock files that a folder has decides.
_BY_LOCK_FILE: dict[Kind, dict[str, str]] = {
    "node": {
        "pnpm-lock.yaml": _PNPM,
        "pnpm-workspace.yaml": _PNPM,
        "yarn.lock": "yarn install",
        "bun.lock": "bun install --backend=copyfile",
        "bun.lockb": "bun install --backend=copyfile",
        "package-lock.json": _NPM,
        "npm-shrinkwrap.json": _NPM,
    },
    "python": {
        "uv.lock": "uv sync --inexact --all-packages",
        "poetry.lock": "poetry install --no-interaction",
        "pdm.lock": "pdm sync",
        "Pipfile.lock": "pipenv sync --dev",
    },
    "vendor": {
        "go.mod": "go mod vendor",
        "composer.json": "composer install --no-interaction",
        "Gemfile": "bundle install",
        "Cargo.lock": "cargo vendor",
    },
}
_REQUIREMENTS_FILE = re.compile(r"requirements[^/]*(?:/[^/]+)?\.txt$")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_ABSENT = Manifest("")


@dataclass(frozen=True)
class Install:
    folder: Path
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)


def without_hard_links(declared: Mapping[Kind, Declared]) -> dict[str, str]:
    """Return the variables that keep uv and pnpm from linking files to their shared caches.

    An edit of such a file would reach every other environment that has the package.
    """
    env = {"UV_LINK_MODE": "copy"}
    if any("pnpm-" in path for path in declared["node"]):  # npm warns about these.
        names = ("npm_config_package_import_method", "pnpm_config_package_import_method")
        env |= dict.fromkeys(names, "clone-or-copy")
    return env


def installs(
    root: Path, kind: Kind, old: Declared, new: Declared, folders: Sequence[str]
) -> Iterator[Install]:
    """Yield what takes the installed `folders` from `old` to `new`. The active venv comes first."""
    by_project = defaultdict(list)
    for path in changed(old, new):
        by_project[_project_of(path, kind, new, folders)].append(path)
    for project, paths in sorted(by_project.items()):
        locks = _BY_LOCK_FILE[kind].items()
        argv = next((command.split() for name, command in locks if project + name in new), [])
        if kind == "python":
            beside = (path for path in folders if _parent(path) == project)
            venv = next((root / path for path in (*beside, *folders)), None)
            changes = {path: (old.get(path, _ABSENT), new[path]) for path in paths if path in new}
            yield from _python_installs(root, project, argv, venv, changes)
        elif kind == "node" and f"{project}package.json" in new:
            yield Install(root / project, argv or _NPM.split())
        elif argv and any(path.startswith(f"{project}vendor") for path in folders):
            yield Install(root / project, argv)


def _parent(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _project_of(manifest: str, kind: Kind, declared: Declared, folders: Sequence[str]) -> str:
    """Return the folder in which the manifest is installed. It is empty, or ends in a slash."""
    above = ["", *(f"{folder}/" for folder in disk.folders(manifest))]
    for folder in reversed(above):
        has_venv = kind == "python" and folder in map(_parent, folders)
        if has_venv or any(folder + name in declared for name in _BY_LOCK_FILE[kind]):
            return folder
    if kind == "node":  # Workspaces are installed from the outermost package.
        return next((folder for folder in above if f"{folder}package.json" in declared), "")
    return ""


def _python_installs(
    root: Path,
    project: str,
    argv: Sequence[str],
    venv: Path | None,
    changes: Mapping[str, tuple[Manifest, Manifest]],
) -> Iterator[Install]:
    added = sorted(
        {r for old, new in changes.values() for r in new.requirements - old.requirements}
    )
    folder = root / project
    if argv and argv[0] == "uv":
        env = {"UV_PROJECT_ENVIRONMENT": str(venv or folder / ".venv")}
        yield Install(folder, [*argv, *_selecting(added)], env)
    elif argv and venv:
        yield Install(folder, argv, {"VIRTUAL_ENV": str(venv)})
    elif argv and not {"VIRTUAL_ENV", "CONDA_PREFIX"} & os.environ.keys():
        yield Install(folder, argv)  # The tool keeps an environment for each folder.
    elif venv and (arguments := [*_pip_options(root, venv, changes), *(r.text for r in added)]):
        yield Install(folder, [*_pip_install(venv), *arguments])


def _selecting(requirements: Iterable[Requirement]) -> list[str]:
    """Return the options with which uv also installs the extras and groups of these."""
    pairs = (pair for r in requirements for pair in (("extra", r.extra), ("group", r.group)))
    return sorted({f"--{option}={name}" for option, name in pairs if name})


def _pip_options(
    root: Path, venv: Path, changes: Mapping[str, tuple[Manifest, Manifest]]
) -> Iterator[str]:
    """Name each changed requirements file, and each editable project that must be built again."""
    projects = {path for folder in editable.folders_of(venv) for path in (folder, folder.parent)}
    for path, (old, new) in changes.items():
        file = root / path
        if _REQUIREMENTS_FILE.search(path):
            yield from ("-r", str(file))
        elif file.name in _PROJECT_FILES and old.digest != new.digest and file.parent in projects:
            yield from ("-e", str(file.parent))


def _pip_install(venv: Path) -> list[str]:
    python = str(venv / "bin/python")
    if any(venv.glob("lib/python*/site-packages/pip")):
        return [python, "-m", "pip", "install"]
    if shutil.which("uv"):
        return ["uv", "pip", "install", "--python", python]
    return ["pip", "--python", python, "install"]
