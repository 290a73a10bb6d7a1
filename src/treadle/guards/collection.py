"""This module finds new code in a conftest.py that drops tests or rewrites their results."""

import re
from collections.abc import Iterator, Sequence

from treadle.core.text import one_line
from treadle.guards.change import Reader, decode
from treadle.guards.languages import parse_file
from treadle.guards.skips import is_in_branch
from treadle.guards.syntax import Code, code_of, text_of

_OVERRIDE = (
    # These settings and hooks decide what is collected or run.
    r"\bcollect_ignore|\bpytest_(?:ignore_collect|deselected|pyfunc_call|runtestloop)\b"
    # These remove collected tests. Sorting them is harmless.
    r"|\bitems(?:\[:\] *=(?! *sorted)|\.(?:remove|clear|pop)\b)|\bdel items\b"
    # These mark tests as skipped, overwrite a result or exit with success.
    r"|\bmark\.(?:skip|xfail)\b|\.(?:outcome|exitstatus) *=(?!=)|\b_?exit\(0\)"
    r"|(?P<skip_call>\bpytest\.(?:skip|xfail)\b)"
)
_APPLIES_TO_EVERY_TEST = r"autouse|def pytest_(?:runtest|collect)"


def conftest_findings(paths: Sequence[str], before: Reader, after: Reader) -> list[str]:
    """Return one finding for each conftest.py that gains a statement which overrides tests.

    A statement that only moved from one changed conftest.py to another is not new.
    """
    conftests = [path for path in paths if path.rpartition("/")[2] == "conftest.py"]
    current = {(path, key): text for path in conftests for key, text in _overrides(after(path))}
    if not current:
        return []
    previous = {key for path in conftests for key, _ in _overrides(before(path))}
    first_added: dict[str, str] = {}
    for (path, key), text in current.items():
        if key not in previous:
            first_added.setdefault(path, text)
    return [
        f"{path} now has `{one_line(text, 80)}`, which keeps tests from running or failing."
        for path, text in first_added.items()
    ]


def _overrides(content: bytes | None) -> Iterator[tuple[Code, str]]:
    """Yield each statement that overrides tests, as a key for comparison and as it is written."""
    statements = list(parse_file("conftest.py", decode(content) or "").walk())
    applies_to_every_test = any(re.search(_APPLIES_TO_EVERY_TEST, s.outline) for s in statements)
    for statement in statements:
        match = re.search(_OVERRIDE, statement.outline)
        if not match:
            continue
        # A fixture may skip the tests that ask for it when what it needs is missing.
        if match["skip_call"] and is_in_branch(statement) and not applies_to_every_test:
            continue
        written = statement.outline if statement.children else text_of(statement.node)
        yield code_of(statement.own_tokens), written
