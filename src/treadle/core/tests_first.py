"""Some plans have one task write tests that must fail until a later task makes them pass.

This module recognises such a task, and keeps track of the tests that are red on purpose.
"""

import re
from collections.abc import Iterable, Mapping

from treadle.core.active_task import ActiveTask
from treadle.core.model import Section, Task, sections_around
from treadle.core.records import TaskReport
from treadle.core.state import State

_TESTS = r"\b(?:tests?|specs?)\b"
_FAIL = r"\b(?:fail|failing|be red|stay red)\b"
_TESTS_FAIL_FOR_NOW = (
    # "Write these tests FIRST, ensure they FAIL before implementation"
    rf"{_TESTS}.{{0,200}}{_FAIL}[\s*_]*(?:until|initially|for now|at first|before\b.{{0,30}}impl)"
    # "Contract test for POST /users (must fail)"
    rf"|{_TESTS}.{{0,200}}\((?:must|should|expected to) {_FAIL}\)"
    # "These tests must fail."
    rf"|\b(?:tests|specs) (?:must|should|will|are expected to) {_FAIL}[*_]*\s*(?:[.);]|$)"
)
# This matches "Add tests for" and "[P] Contract test for", but not "Fix the tests".
_TITLE_IS_TO_WRITE_TESTS = (
    rf"^(?:\[\w+\] )*(?:(?:write|add|create) (?:\S+ ){{0,4}}|(?!fix|mend|repair)(?:\S+ )?){_TESTS}"
)
_TITLE_ASKS_FOR_THEM = rf"\b(?:write|add|create)\b(?: \w+)? failing\b(?: \w+)? {_TESTS}"
_HEADING_ASKS_FOR_THEM = r"\btests?[ -]first\b"


def asks_for_failing_tests(task: Task, sections: Mapping[str, Section]) -> bool:
    """Tell whether the plan says that the tests which this task writes must fail for now."""
    if _search(_TITLE_IS_TO_WRITE_TESTS, task.title):
        own_text = " ".join([task.title, task.body, *task.acceptance])
        if _search(_TITLE_ASKS_FOR_THEM, task.title) or _search(_TESTS_FAIL_FOR_NOW, own_text):
            return True
    return _search(r"\btest|\bspecs?\b", task.title) and any(
        _search(_HEADING_ASKS_FOR_THEM, section.heading)
        or _search(_TESTS_FAIL_FOR_NOW, f"{section.heading} {section.text}")
        for section in sections_around(task.section, sections)
    )


def _search(pattern: str, text: str) -> bool:
    return re.search(pattern, " ".join(text.split()), re.IGNORECASE) is not None


def is_last_task(state: State, active: ActiveTask) -> bool:
    """Tell whether tests may be left failing, but no other task is open to make them pass."""
    if not (active.writes_failing_tests or active.expected_failures):
        return False
    done = {name for name, record in state.records.items() if record.outcome == "completed"}
    return all(
        task.status == "done" or task.children or task.id in done or task.id == active.task.id
        for task in state.tasks.values()
    )


def expected_failures_after(records: Iterable[TaskReport]) -> dict[str, tuple[str, ...]]:
    """Return the expected failures after the newest of these tasks that gates have checked."""
    checked = [record for record in records if record.outcome == "completed" and record.gates]
    newest = max(checked, key=lambda record: record.finished_at or 0, default=None)
    return newest.expected_failures if newest else {}
