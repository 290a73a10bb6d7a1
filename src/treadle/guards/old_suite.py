"""This module works out which files must be put back to run the old tests on the new code."""

import re
from collections.abc import Sequence
from functools import cache

from treadle.guards import rust
from treadle.guards.additions import affects_old_tests
from treadle.guards.change import Reader, decode
from treadle.guards.gates import gate_changes
from treadle.guards.languages import JVM, PYTHON, RUBY, RUST, parse_file
from treadle.guards.material import (
    is_in_test_folder,
    is_setup_file,
    is_test_material,
    language_of_tests,
)
from treadle.guards.settings import TEST_RUNNERS, sections_for, settings_differ
from treadle.guards.suite import read_suite

_README = r"(?:^|/)(?:tests?|__tests__)/README[^/]*$"


def old_tests(
    paths: Sequence[str], before: Reader, after: Reader, commands: Sequence[str], folder: str = ""
) -> dict[str, bytes | None]:
    """Return the files that give a copy of the new tree the old tests and their configuration.

    None means that the file is to be removed. The result is empty if the change cannot have altered
    what an existing test says. `commands` are the gates, and they start in `folder`.
    """
    before, after = cache(before), cache(after)
    files = {
        path: before(path) for path in _changed_settings(paths, before, after, commands, folder)
    }
    is_needed = bool(files)
    for path in paths:
        if is_test_material(path):
            old, new = before(path), after(path)
            if old != new and not _only_resembles_tests(path, old, new):
                files[path] = old
                is_needed = is_needed or _matters(path, old, new, before)
        elif language_of_tests(path) is RUST:
            old_text, new_text = decode(before(path)) or "", decode(after(path))
            if new_text is None or "test" not in old_text + new_text:
                continue
            suites = [read_suite(path, text, RUST) for text in (old_text, new_text)]
            old_code, new_code = ([item.code for item in suite.statements] for suite in suites)
            if old_code != new_code:
                files[path] = rust.with_old_tests(old_text, new_text)
                old_suite = suites[0] if old_code else None
                is_needed = is_needed or affects_old_tests(old_suite, suites[1], RUST)
    return files if is_needed else {}


def _changed_settings(
    paths: Sequence[str], before: Reader, after: Reader, commands: Sequence[str], folder: str
) -> list[str]:
    """Return the changed files that decide how the tests are run."""
    changed = [
        path
        for _, change in gate_changes(paths, before, after, commands, folder)
        if not change.tool or change.tool in TEST_RUNNERS
        for path in change.paths
    ]
    # A gate may also start a runner in a way that cannot be followed, such as from Python code.
    return changed + [
        path
        for path in paths
        for runner in TEST_RUNNERS
        for section in sections_for(runner, path)
        if settings_differ(before, after, path, section, harmless=("markers",))
    ]


def _only_resembles_tests(path: str, old: bytes | None, new: bytes | None) -> bool:
    """Tell whether a file with a name like src/ab_test.py is part of the product."""
    language = language_of_tests(path)
    texts = [text for text in (decode(old), decode(new)) if text is not None]
    if language is None or language not in (PYTHON, JVM, RUBY) or not texts:
        return False
    if is_in_test_folder(path) or is_setup_file(path):
        return False
    suites = [read_suite(path, text, language) for text in texts]
    is_script = "/" not in path and any(suite.tests[-1].checks for suite in suites)
    return not is_script and not any(test.name for suite in suites for test in suite.tests)


def _matters(path: str, old: bytes | None, new: bytes | None, before: Reader) -> bool:
    """Tell whether the change to one file of the tests can alter what an existing test says."""
    if re.search(_README, path):
        return False
    language = language_of_tests(path)
    old_text, new_text = decode(old), decode(new)
    if old is None and (
        is_setup_file(path) or (language is PYTHON and _hides_module(path, before))
    ):
        return True
    if language is None:
        return old is not None
    if new_text is None or (old is not None and old_text is None):
        return True
    if old_text is not None and is_setup_file(path):
        return parse_file(path, old_text).code != parse_file(path, new_text).code
    old_suite = None if old_text is None else read_suite(path, old_text, language)
    return affects_old_tests(old_suite, read_suite(path, new_text, language), language)


def _hides_module(path: str, before: Reader) -> bool:
    """Tell whether tests could import a new Python file in place of a module of the product."""
    name = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    places = (f"{root}{name}{end}" for root in ("", "src/") for end in (".py", "/__init__.py"))
    return not name.startswith("test") and any(before(place) is not None for place in places)
