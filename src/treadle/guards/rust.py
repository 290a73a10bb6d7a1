"""This module separates the tests in a Rust source file from the product's code around them."""

import re

from treadle.guards import definitions
from treadle.guards.syntax import Statement, parse

_FOR_TESTS_ONLY = r"#\[cfg\((?:all\()?test\b"


def items_for_tests(module: Statement) -> list[Statement]:
    """Return the tests of a module and of its inner modules, and the items that only tests use."""
    items = []
    for item in module.children:
        if _is_for_tests(item):
            items.append(item)
        elif item.node.type == "mod_item":
            items += items_for_tests(item)
    return items


def with_old_tests(old_text: str, new_text: str) -> bytes:
    """Return the new file with the old tests in place of its own."""
    old, new = old_text.encode(), new_text.encode()
    file = parse(new_text, "rust")
    old_items = items_for_tests(parse(old_text, "rust"))
    edits = []
    for item in items_for_tests(file):
        match = next((other for other in old_items if _place(other) == _place(item)), None)
        edits.append((item.start, item.end, old[match.start : match.end] if match else b""))
        if match:
            old_items.remove(match)
    ends = {_place(item): item.end - 1 for item in file.walk() if item.children}
    ends[_place(file)] = len(new)
    for item in old_items:
        # The tests of a module that no longer exists have no place to go.
        if (end := ends.get(_place(item.ancestors[0]))) is not None:
            edits.append((end, end, b"\n" + old[item.start : item.end] + b"\n"))
    for start, end, text in sorted(edits, key=lambda edit: edit[0])[::-1]:
        new = new[:start] + text + new[end:]
    return new


def _is_for_tests(item: Statement) -> bool:
    if re.search(_FOR_TESTS_ONLY, item.outline) or _is_test(item):
        return True
    return item.field("name") in ("test", "tests") and any(map(_is_test, item.children))


def _is_test(item: Statement) -> bool:
    definition = definitions.rust(item)
    return definition is not None and definition.kind == "test"


def _place(item: Statement) -> tuple[tuple[str, str], ...]:
    """Return a key that is the same for an item before and after a change."""
    return tuple((part.node.type, part.field("name")) for part in (item, *item.ancestors))
