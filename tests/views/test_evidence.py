"""Every report shows a task's tests, findings and checks."""

import io

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import asdict, replace

from tests.views.test_reports import NASTY, report
from treadle.core.records import SuiteResult, TaskReport
from treadle.core.review_records import ReviewItem, SinceReport, TaskSince
from treadle.views import evidence
from treadle.views.markdown import markdown
from treadle.views.report import report_lines
from treadle.views.review import ItemView
from treadle.views.screen import Screen

FINDING = "The change deletes a test."
TASK = TaskReport(
    "1",
    "One",
    "completed",
    attempts=1,
    findings=(FINDING,),
    tests=SuiteResult(12, ("red",), ("later",), ("racy",)),
    added_tests=("new", "newer"),
    checks=("old-tests", "guards", "gates"),
)
COUNTS = "12 tests passed, 2 added, 1 failed, 1 skipped, 1 flaky"
SUMMARY = f"{COUNTS} · 1 accepted finding · checked by guards, gates, old tests"


def text(run):
    return Screen(io.StringIO()).render(report_lines(run))


def view(task):
    kind = "commit" if task.outcome == "completed" else "failure"
    return ItemView(Screen(io.StringIO()), ReviewItem(kind, "TODO.md", task, "r1"), "", "1 of 1")


def test_the_wording():
    summary, rows = evidence.of_task(TASK)
    assert summary == SUMMARY
    assert [(row.label, row.text) for row in rows] == [
        ("Tests", COUNTS),
        ("Added", "new, newer"),
        ("Failed", "red"),
        ("Skipped", "later"),
        ("Flaky", "racy"),
        ("Finding", f"Accepted: {FINDING}"),
        ("Checked by", "the guards, the gates, the old tests on the new code"),
    ]
    only_passes = SuiteResult(1, (), (), ())
    assert (
        evidence.describe(["a", "b"], only_passes, (), ()).summary == "1 test passed · 2 findings"
    )


def test_a_task_without_evidence_gets_no_words():
    assert evidence.describe((), None, (), ()) == ("", ())
    assert "Evidence" not in markdown(report(TaskReport("1", "One", "completed", attempts=1)))


@pytest.mark.parametrize("since", [False, True])
def test_the_terminal_has_one_line_and_markdown_has_the_names(since):
    run = report(TASK)
    if since:
        run = SinceReport(**asdict(run) | {"tasks": (TaskSince(**asdict(TASK)),)}, since="main")
    assert f"\n    {SUMMARY}\n" in text(run)
    assert f"### Evidence\n\n- `1` One\n  - Tests: {COUNTS}\n" in markdown(run)
    assert f"  - Flaky: racy\n  - Finding: Accepted: {FINDING}\n" in markdown(run)


@pytest.mark.parametrize(
    "task",
    [
        TASK,
        replace(TASK, gaps=(f"the task was accepted despite this finding: {FINDING}",)),
        replace(TASK, outcome="failed", reason=FINDING, last_error=FINDING),
        replace(TASK, outcome="failed", reason="Another.", last_error=f"Another.\n{FINDING}"),
    ],
)
def test_a_finding_is_said_once(task):
    shown = (markdown(report(task, gaps=task.gaps)), view(task).brief(), view(task).whole())
    assert [each.count(FINDING) for each in shown] == [1, 1, 1]


def test_long_lists_are_cut_until_the_whole_item_is_asked_for():
    names = tuple(f"name{number}" for number in range(40))
    task = replace(TASK, added_tests=names, findings=tuple(f"{name}!" for name in names))
    for shown in (markdown(report(task)), view(task).brief()):
        assert (shown.count("and 35 more"), "name5" in shown) == (2, False)
    assert view(task).whole().count("name39") == 2


def test_ids_and_findings_stay_text():
    task = replace(TASK, findings=(NASTY,), tests=SuiteResult(0, (NASTY,), (NASTY,), (NASTY,)))
    brief = view(task).brief()
    assert ("\x1b" in brief, "\n# h" in brief, brief.count("@octocat")) == (False, False, 4)
    html = MarkdownIt("commonmark").render(markdown(report(task)))
    assert html.count("&lt;img") == 4
    assert not any(part in html for part in ("<img", "<a ", "<h1", "@octocat", "\x1b"))
