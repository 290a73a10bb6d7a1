"""This module guesses a project's gates from its files, without running anything."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

# In each of the next three tables, the first file that exists decides.
_PYTHON_LAUNCHERS = {
    "uv.lock": "uv run ",
    "poetry.lock": "poetry run ",
    "pdm.lock": "pdm run ",
    ".venv/bin/python": ".venv/bin/",
    "venv/bin/python": "venv/bin/",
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
# `npm init` writes a test script that only fails, and a watcher never ends.
_UNUSABLE_SCRIPT = r"no test specified|--watch(All)?( |$)"


def gates(root: Path) -> list[str]:
    """Return the commands that most likely test and lint the project."""
    # A recipe is how the project wants its tests run, and most likely wraps all the others.
    for name, program in _RECIPE_RUNNERS.items():
        text = _read(root / name)
        for target in ("test", "check"):
            rule = rf"^{target}[ \t]*:(?!:?=)"  # `test := x` sets a variable, and is no rule.
            if re.search(rule, text, re.M):
                return [f"{program} {target}"]
    commands = [*_python_gates(root), *_node_gates(root)]
    if jvm_command := _first_existing(root, _JVM_COMMANDS):
        commands.append(jvm_command)
    commands += [command for name, command in _OTHER_COMMANDS.items() if (root / name).exists()]
    return commands


def _python_gates(root: Path) -> Iterator[str]:
    files = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
    settings = "\n".join(_read(root / name) for name in files)
    launcher = _first_existing(root, _PYTHON_LAUNCHERS)
    tests = [path for start in ("", "tests/", "test/") for path in root.glob(f"{start}test_*.py")]
    pytest_files = ("pytest.ini", "conftest.py", "tests/conftest.py")
    if "pytest" in settings or any((root / name).exists() for name in pytest_files):
        yield f"{launcher}pytest -q"
    elif tests and all("TestCase" in _read(path) for path in tests[:20]):
        folder = tests[0].parent.relative_to(root)
        yield f"{launcher}python3 -m unittest discover -s {folder}"
    elif tests:
        yield f"{launcher}pytest -q"
    if "[tool.ruff" in settings or (root / "ruff.toml").exists():
        yield f"{launcher}ruff check"


def _node_gates(root: Path) -> Iterator[str]:
    try:
        scripts = dict(json.loads(_read(root / "package.json"))["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return
    manager = _first_existing(root, _NODE_MANAGERS) or "npm"
    for name in ("test", "lint", "typecheck"):
        if name in scripts and not re.search(_UNUSABLE_SCRIPT, str(scripts[name])):
            yield "npm test" if (manager, name) == ("npm", "test") else f"{manager} run {name}"


def _first_existing(root: Path, table: dict[str, str]) -> str:
    """Return the value for the first file in `table` that exists, or an empty string."""
    return next((value for name, value in table.items() if (root / name).exists()), "")


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""
