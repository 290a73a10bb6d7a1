"""This module works out which files must be put back to run the old tests on the new code."""

from collections.abc import Sequence
from functools import cache

from treadle.guards.change import Reader
from treadle.guards.gates import gate_changes
from treadle.guards.material import (
    is_test_material,
    language_of_tests,
)
from treadle.guards.settings import TEST_RUNNERS, sections_for, settings_differ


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
        if is_test_material(path) or language_of_tests(path):
            # This takes time to import, which a change to the product alone need not spend.
            from treadle.guards.edits import edit_of_tests

            if edit := edit_of_tests(path, before, after):
                files[path] = edit.with_old_tests
                is_needed = is_needed or edit.matters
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
