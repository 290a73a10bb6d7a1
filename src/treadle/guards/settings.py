"""This module knows where test runners and linters keep their settings, and reads them."""

import json
from fnmatch import fnmatchcase

from treadle.guards.change import Reader, decode
from treadle.guards.languages import JAVASCRIPT, language_of, parse_file
from treadle.guards.syntax import code_of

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
TEST_RUNNERS = ("pytest", "tox", "nox", "jest", "vitest", "mocha", "playwright", "rspec")
# These help pytest to find code and names; they cannot leave a test out.
_HARMLESS_KEYS = ("markers", "pythonpath")


def sections_for(tool: str, path: str) -> list[str]:
    """Return the sections of the file that `tool` reads. An empty one means the whole file."""
    locations = (location.partition("#") for location in TOOLS[tool].split())
    name = path.rpartition("/")[2]
    return [section for glob, _, section in locations if fnmatchcase(name, glob)]


def settings_differ(
    before: Reader,
    after: Reader,
    path: str,
    section: str,
    harmless: tuple[str, ...] = _HARMLESS_KEYS,
) -> bool:
    """Tell whether the settings in `section` of the file changed, apart from `harmless` keys."""
    old, new = (
        _without_keys(_read_settings(read, path, section), harmless) for read in (before, after)
    )
    return bool(old or new) and old != new


def _read_settings(read: Reader, path: str, section: str) -> object:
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
        return value
    if path.endswith((".ini", ".cfg")):
        return _ini_sections(text, section)
    if language_of(path) is JAVASCRIPT:
        return _javascript_settings(path, text, section)
    return text.split()


def parse_data(path: str, text: str) -> object:
    """Return the data in a JSON or TOML file, or None if the file is malformed."""
    import tomllib

    try:
        return tomllib.loads(text) if path.endswith(".toml") else json.loads(text or "{}")
    except (ValueError, RecursionError):
        return None


def _without_keys(value: object, keys: tuple[str, ...], depth: int = 0) -> object:
    """Return `value` without `keys`, and without tables that are then empty."""
    if not isinstance(value, dict) or depth > 3:
        return value
    entries = {
        key: _without_keys(item, keys, depth + 1) for key, item in value.items() if key not in keys
    }
    return {key: item for key, item in entries.items() if item != {}}


def _ini_sections(text: str, section: str) -> object:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return text.split()
    return {
        name: {key: value.split() for key, value in parser.items(name)}
        for name in parser.sections()
        if name.startswith(section)
    }


def _javascript_settings(path: str, text: str, key: str) -> object:
    """Return the code of each property named `key`, or of the whole file if `key` is empty."""
    file = parse_file(path, text)
    if not key:
        return file.code
    parents = [token.node.parent for token in file.tokens if token.text == key]
    return [
        code_of(t for t in file.tokens if pair.start_byte <= t.node.start_byte < pair.end_byte)
        for pair in parents
        if pair and pair.type == "pair"
    ]
