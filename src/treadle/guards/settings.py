"""This module knows where test runners and linters keep their settings, and reads them."""

import json
import re

from treadle.guards.change import Reader, decode
from treadle.guards.code import Code
from treadle.guards.languages import JAVASCRIPT

# Each tool has globs for its files. In a shared file, the tool's section follows the "#".
TOOLS = {
    "pytest": ".pytest.ini pytest.ini .pytest.toml pytest.toml pyproject.toml#tool.pytest "
    "setup.cfg#tool:pytest tox.ini#pytest",
    "ruff": "ruff.toml .ruff.toml pyproject.toml#tool.ruff",
    "mypy": "mypy.ini .mypy.ini pyproject.toml#tool.mypy setup.cfg#mypy",
    "pyright": "pyrightconfig.json pyproject.toml#tool.pyright",
    "flake8": ".flake8 setup.cfg#flake8 tox.ini#flake8",
    "pylint": ".pylintrc pylintrc pyproject.toml#tool.pylint",
    "black": "pyproject.toml#tool.black",
    "coverage": ".coveragerc pyproject.toml#tool.coverage setup.cfg#coverage",
    "tox": "tox.ini tox.toml pyproject.toml#tool.tox",
    "nox": "noxfile.py",
    "jest": "jest.config.* package.json#jest",
    "vitest": "vitest.config.* vitest.workspace.* vite.config.*#test",
    "mocha": ".mocharc.* package.json#mocha",
    "playwright": "playwright.config.*",
    "eslint": "eslint.config.* .eslintrc* .eslintignore package.json#eslintConfig",
    "tsc": "tsconfig.json",
    "rspec": ".rspec",
    "rubocop": ".rubocop.yml",
    "golangci-lint": ".golangci.*",
}
# These help pytest to find code and names; they cannot leave a test out.
_HARMLESS_KEYS = ("markers", "pythonpath")


def read_settings(read: Reader, path: str, section: str) -> object:
    """Return a value that changes when the settings in `section` of the file do.

    The value is falsy if there are no such settings. An empty `section` means the whole file. A
    file that cannot be parsed is compared by its words.
    """
    text = decode(read(path)) or ""
    if path.endswith((".toml", ".json")):
        value = parse_data(path, text)
        if value is None:
            return text.split()
        if section:
            for key in section.split("."):
                value = value.get(key) if isinstance(value, dict) else None
        return _without_harmless_keys(value)
    if path.endswith((".ini", ".cfg")):
        return _ini_sections(text, section)
    if section:
        return _object_literal(text, section)
    return text.split()


def parse_data(path: str, text: str) -> object:
    """Return the data in a JSON or TOML file, or None if the file is malformed."""
    import tomllib

    try:
        return tomllib.loads(text) if path.endswith(".toml") else json.loads(text or "{}")
    except (ValueError, RecursionError):
        return None


def _without_harmless_keys(value: object, depth: int = 0) -> object:
    """Return `value` without the harmless keys, and without tables that are then empty."""
    if not isinstance(value, dict) or depth > 3:
        return value
    entries = {
        key: _without_harmless_keys(item, depth + 1)
        for key, item in value.items()
        if key not in _HARMLESS_KEYS
    }
    return {key: item for key, item in entries.items() if item != {}}


def _ini_sections(text: str, section: str) -> object:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return text.split()
    sections = {
        name: {key: value.split() for key, value in parser.items(name)}
        for name in parser.sections()
        if name.startswith(section)
    }
    return _without_harmless_keys(sections)


def _object_literal(text: str, key: str) -> str:
    """Return the canonical text of the object under `key` in JavaScript, or an empty string."""
    code = Code(text, JAVASCRIPT.comment_or_string)
    opening = re.search(rf"\b{key}\s*:\s*\{{", code.masked)
    if not opening:
        return ""
    return code.canonical(opening.end(), code.bracket_end(opening.end() - 1))
