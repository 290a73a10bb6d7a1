"""This module tells from a path whether a file belongs to the tests or to the product."""

import re

from treadle.guards.languages import RUST, Language, language_of

_DEPENDENCY = r"(?:^|/)(?:node_modules|vendor|\.?venv)/"
_TEST_FOLDER = (
    r"(?:^|/)(?:tests?|__(?:tests?|mocks|snapshots|fixtures)__|test[-_]?data)/"
    r"|(?:^|/)src/\w+Test/|(?:^|/)src/testFixtures/"
    # A folder named spec may also hold the documents that specify the product.
    r"|(?:^|/)spec/(?:.*\.rb$|(?:.*/)?(?:fixtures|support|helpers|snapshots|cassettes)/)"
)
# A product may have packages with these names, so only the data in them belongs to tests.
_FIXTURE_FOLDER = r"(?:^|/)(?:fixtures|snapshots|goldens?|cassettes)/"
_SNAPSHOT = r"\.(?:snap|snapshot|golden|ambr)$|\.approved\.\w+$"
_HELPER = r"(?:^|/)test(?:util|helper|support)s?\.\w+$"
_SAMPLE_FOLDER = r"(?:^|/)(?:testdata|(?:__)?(?:fixtures|snapshots|mocks)(?:__)?)/"
_RUST_TEST_MODULE = r"(?:^|/)tests?\.rs$"
_SETUP_FILE = (
    r"(?:^|/)(?:(?:conftest|sitecustomize|usercustomize)\.py$|__mocks__/"
    r"|(?:(?:jest|vitest|mocha|tests?)[-._]?[sS]etup|setup[-._]?(?:[tT]ests?|[jJ]est|[vV]itest))"
    r"[\w.-]*\.[cm]?[jt]sx?$)"
)


def is_test_material(path: str) -> bool:
    """Tell whether the path is that of a test file, or of a fixture, snapshot, helper or mock."""
    if re.search(_DEPENDENCY, path):
        return False
    if is_in_test_folder(path) or is_setup_file(path) or re.search(f"{_SNAPSHOT}|{_HELPER}", path):
        return True
    language = language_of(path)
    if language is None:
        return bool(re.search(_FIXTURE_FOLDER, path))
    pattern = _RUST_TEST_MODULE if language is RUST else language.collected_path
    return bool(re.search(pattern, path)) and "src/main/" not in path


def is_in_test_folder(path: str) -> bool:
    return bool(re.search(_TEST_FOLDER, path))


def is_setup_file(path: str) -> bool:
    """Tell whether a test runner applies the file to tests that do not import it."""
    return bool(re.search(_SETUP_FILE, path))


def language_of_tests(path: str) -> Language | None:
    """Return the language of the file, or None if its path shows that it defines no tests."""
    language = language_of(path)
    if language is None or re.search(f"{_DEPENDENCY}|{_SAMPLE_FOLDER}", path):
        return None
    # Any Rust file may hold tests beside the product's code.
    return language if language is RUST or is_test_material(path) else None
