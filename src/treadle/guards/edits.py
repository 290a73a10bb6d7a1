"""This module judges the change to one file that may hold tests or their data."""

import re
from typing import NamedTuple

from treadle.guards import rust
from treadle.guards.additions import affects_old_tests
from treadle.guards.change import Reader, decode
from treadle.guards.languages import JVM, PYTHON, RUBY, RUST, parse_file
from treadle.guards.material import (
    is_in_test_folder,
    is_setup_file,
    is_test_material,
    language_of_tests,
)
from treadle.guards.suite import read_suite

_README = r"(?:^|/)(?:tests?|__tests__)/README[^/]*$"


class Edit(NamedTuple):
    with_old_tests: bytes | None
    """This is the file as the old tests need it, or None if they need it gone."""
    matters: bool
    """The edit can alter what an existing test says."""


def edit_of_tests(path: str, before: Reader, after: Reader) -> Edit | None:
    """Describe the change to a Rust file or to test material. Return None if no test is in it."""
    old, new = before(path), after(path)
    if not is_test_material(path):
        return _edit_of_rust_source(path, decode(old) or "", decode(new))
    if old == new or _only_resembles_tests(path, old, new):
        return None
    return Edit(old, _matters(path, old, new, before))


def _edit_of_rust_source(path: str, old_text: str, new_text: str | None) -> Edit | None:
    if new_text is None or "test" not in old_text + new_text:
        return None
    old, new = read_suite(path, old_text, RUST), read_suite(path, new_text, RUST)
    if [item.code for item in old.statements] == [item.code for item in new.statements]:
        return None
    matters = affects_old_tests(old if old.statements else None, new, RUST)
    return Edit(rust.with_old_tests(old_text, new_text), matters)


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
        return old is not None and not _only_gains_snapshots(old_text or "", new_text or "")
    if new_text is None or (old is not None and old_text is None):
        return True
    if old_text is not None and is_setup_file(path):
        return parse_file(path, old_text).code != parse_file(path, new_text).code
    old_suite = None if old_text is None else read_suite(path, old_text, language)
    return affects_old_tests(old_suite, read_suite(path, new_text, language), language)


def _only_gains_snapshots(old: str, new: str) -> bool:
    """Tell whether a snapshot file of jest or vitest keeps its entries, and gains new names."""
    old_entries, new_entries = (
        {entry.strip() for entry in re.split(r"\n(?=exports\[`)", text)} for text in (old, new)
    )
    names = {entry.partition("`] = ")[0] for entry in new_entries}
    return len(old_entries) > 1 and old_entries < new_entries and len(names) == len(new_entries)


def _hides_module(path: str, before: Reader) -> bool:
    """Tell whether tests could import a new Python file in place of a module of the product."""
    name = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    places = (f"{root}{name}{end}" for root in ("", "src/") for end in (".py", "/__init__.py"))
    return not name.startswith("test") and any(before(place) is not None for place in places)
