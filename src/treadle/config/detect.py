"""This module guesses a project's settings from its files, without running anything."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from treadle.system.secrets import ENV_FILE

# In each of the next four tables, the first file that exists decides.
_PYTHON_LAUNCHERS = {
    "uv.lock": "uv run ",
    "poetry.lock": "poetry run ",
    "pdm.lock": "pdm run ",
    ".venv/bin/python": ".venv/bin/",
    "venv/bin/python": "venv/bin/",
}
_PARENT_FOLDER_LAUNCHERS = {
    "../.venv/bin/python": "../.venv/bin/",
    "../venv/bin/python": "../venv/bin/",
}
_NODE_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_JVM_COMMANDS = {
    "gradlew": "./gradlew test",
    "mvnw": "./mvnw -q test",
    "pom.xml": "mvn -q test",
    "build.gradle": "gradle test",
    "build.gradle.kts": "gradle test",
}
_OTHER_COMMANDS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mix.exs": "mix test",
    "Package.swift": "swift test",
    ".rspec": "bundle exec rspec",
    "deno.json": "deno test",
}
_RECIPE_RUNNERS = {
    "GNUmakefile": "make",
    "Makefile": "make",
    "makefile": "make",
    "justfile": "just",
}
_PROJECT_FILES = {
    *("pyproject.toml", "setup.py", "requirements.txt", "package.json"),
    *_JVM_COMMANDS,
    *_OTHER_COMMANDS,
}
_NOT_PROJECTS = re.compile(r"[.-].*|docs?|examples?")
# `npm init` writes a test script that only fails, and a watcher never ends.
_UNUSABLE_SCRIPT = r"no test specified|--watch(All)?( |$)"
# These tools keep an environment outside the project, which they find by the project's path.
_INSTALLED_ELSEWHERE = {"poetry.lock": "poetry install", "Pipfile.lock": "pipenv sync --dev"}
# They install into an activated environment if there is one. The user's environment would then
# import from the worktree.
_DEACTIVATED = "env -u VIRTUAL_ENV -u CONDA_PREFIX"
# These are local settings, files that an editable install generates, and compiled extensions.
_NEEDED_FILE = re.compile(r"\.npmrc|local_settings\.py|_version\.py|.+\.(?:cpython-[^.]+|abi3)\.so")
_NOT_FOR_TESTS = re.compile(r"^\.envrc$|\.(?:prod|production|staging|bak|backup|old)\b")


def gates(root: Path, files: Iterable[str] = (), ignored: Sequence[str] = ()) -> list[str]:
    """Return the commands that most likely test and lint the project, which has these `files`.

    If its top folder gives none, the projects directly below it are used, such as `backend`.
    """
    paths = (path.partition("/") for path in files)
    folders = sorted({folder for folder, _, name in paths if name in _PROJECT_FILES})
    commands = _gates_in(root, _PYTHON_LAUNCHERS) or [
        f"cd {shlex.quote(folder)} && {command}"
        for folder in folders
        if not _NOT_PROJECTS.fullmatch(folder)
        for command in _gates_in(root / folder, _PYTHON_LAUNCHERS | _PARENT_FOLDER_LAUNCHERS)
    ]
    # Without a new build, the tests would import a package as it was before the task.
    build = _workspace_build(root, ignored)
    return [build, *commands] if build and commands else commands


def _gates_in(root: Path, launchers: dict[str, str]) -> list[str]:
    # A recipe is how the project wants its tests run, and most likely wraps all the others.
    for name, program in _RECIPE_RUNNERS.items():
        text = _read(root / name)
        for target in ("test", "check"):
            rule = rf"^{target}[ \t]*:(?!:?=)"  # `test := x` sets a variable, and is no rule.
            if re.search(rule, text, re.M):
                return [f"{program} {target}"]
    commands = [*_python_gates(root, _first_existing(root, launchers)), *_node_gates(root)]
    if jvm_command := _first_existing(root, _JVM_COMMANDS):
        commands.append(jvm_command)
    commands += [command for name, command in _OTHER_COMMANDS.items() if (root / name).exists()]
    return commands


def _python_gates(root: Path, launcher: str) -> Iterator[str]:
    files = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
    settings = "\n".join(_read(root / name) for name in files)
    tests = [path for start in ("", "tests/", "test/") for path in root.glob(f"{start}test_*.py")]
    pytest_files = ("pytest.ini", "conftest.py", "tests/conftest.py")
    if "pytest" in settings or any((root / name).exists() for name in pytest_files):
        yield f"{launcher}pytest -q"
    elif tests and all("TestCase" in _read(path) for path in tests[:20]):
        folder = tests[0].parent.relative_to(root)
        yield f"{launcher}python3 -m unittest discover -s {folder}"
    elif tests:
        yield f"{launcher}pytest -q"
    # Many projects have settings for ruff, but leave it to pre-commit to install.
    lacks_ruff = launcher.endswith("/") and not (root / launcher / "ruff").exists()
    if ("[tool.ruff" in settings or (root / "ruff.toml").exists()) and not lacks_ruff:
        yield f"{launcher}ruff check"


def _node_manager(root: Path) -> str:
    return _first_existing(root, _NODE_MANAGERS) or "npm"


def _node_gates(root: Path) -> Iterator[str]:
    scripts = _manifest(root).get("scripts", {})
    manager = _node_manager(root)
    for name in ("test", "lint", "typecheck"):
        if name in scripts and not re.search(_UNUSABLE_SCRIPT, str(scripts[name])):
            yield "npm test" if (manager, name) == ("npm", "test") else f"{manager} run {name}"


def setup(root: Path, ignored: Sequence[str]) -> str:
    """Return the command that a worktree needs beyond a copy of the installed dependencies."""
    commands = []
    has_venv = any(root.glob("*/pyvenv.cfg"))
    if not has_venv and (command := _first_existing(root, _INSTALLED_ELSEWHERE)):
        commands.append(f"{_DEACTIVATED} {command}")
    manager = _node_manager(root)
    # `npm ci` would fail once a task has changed a package.json and not the lock file.
    install = "npm install --no-save" if manager == "npm" else f"{manager} install"
    if build := _workspace_build(root, ignored):
        commands += (install, build)
    elif ".pnp.cjs" in ignored:
        commands.append("yarn install")
    if "deps/" in ignored and (root / "mix.exs").exists():
        commands.append("mix deps.get")
    return " && ".join(commands)


def _workspace_build(root: Path, ignored: Sequence[str]) -> str:
    """Return the command that builds the workspace packages, if they need that to be imported."""
    if "build" in _manifest(root).get("scripts", ()) and _imports_built_workspace(root, ignored):
        return f"{_node_manager(root)} run build"
    return ""


def _imports_built_workspace(root: Path, ignored: Sequence[str]) -> bool:
    """Return whether the entry point of a workspace package is in a folder that git ignores."""
    for folder in (root / path for path in ignored if path.endswith("/")):
        manifest = _manifest(folder.parent) if folder.parent != root else {}
        entry_points = json.dumps([manifest.get("main"), manifest.get("exports")])
        if re.search(rf'"(?:\./)?{re.escape(folder.name)}/', entry_points):
            return True
    return False


def carry(ignored: Sequence[str]) -> list[str]:
    """Return a glob for each ignored file that tests are likely to need."""
    names = ((path, path.rpartition("/")[2]) for path in ignored)
    paths = [
        path
        for path, name in names
        if (ENV_FILE.fullmatch(name) and not _NOT_FOR_TESTS.search(name))
        or _NEEDED_FILE.fullmatch(name)
    ]
    return ["/" + re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in sorted(paths)]


def _manifest(folder: Path) -> dict[str, Any]:
    """Return the folder's package.json, or nothing if it has none that can be used."""
    try:
        manifest = dict(json.loads(_read(folder / "package.json")))
        return manifest | {"scripts": dict(manifest.get("scripts", ()))}
    except (ValueError, TypeError, RecursionError):
        return {}


def _first_existing(root: Path, table: dict[str, str]) -> str:
    """Return the value for the first file in `table` that exists, or an empty string."""
    return next((value for name, value in table.items() if (root / name).exists()), "")


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""
