"""A task's tests, findings and checks are stored, and reach the API and the page."""

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits

ADD_EVIDENCE = f"""
from msgspec.structs import replace
from treadle.commands.decide.backlog import DecidedBacklog
from treadle.core.records import SuiteResult
from treadle.store.project import Project

backlog = DecidedBacklog(Project(), None, None, ())
record = replace(
    backlog.state.records["1"],
    earlier=False,
    findings=("The change deletes `test_old`. " + {HOSTILE!r}, "A gate was edited."),
    gaps=("the task was accepted despite this finding: A gate was edited.",),
    tests=SuiteResult(12, ("test_red",), (), ({HOSTILE!r},)),
    added_tests=tuple(f"tests/test_export.py::test_a_long_name_{{n}}" for n in range(8)),
    checks=("guards", "gates", "test-results", "verifier"),
)
backlog.record([record])
"""


def test_the_task_page_shows_the_evidence(page, ui, project):
    project.backlog("Add a")
    start = project.git("rev-parse", "HEAD")
    run = project.run("--gate", "true").report["run_id"]
    assert project.treadle(script=project.write(project.stage / "add.py", ADD_EVIDENCE)).code == 0
    counts = "12 tests passed, 8 added, 1 failed, 1 flaky"
    assert counts in project.treadle("status", "--since", start).stdout

    answer = ui.get(f"runs/{run}/task", task="1")
    assert (len(answer["report"]["added_tests"]), answer["report"]["tests"]["passed"]) == (8, 12)
    assert answer["evidence"][0] == {"label": "Tests", "text": counts, "tone": "plain"}

    page.goto(f"{ui.origin}/runs/{run}")
    shown = page.get_by_role("region", name="Tests and checks")
    for words in (counts, "name_4 and 3 more", f"Flaky{HOSTILE}", "Accepted: The change deletes"):
        expect(shown).to_contain_text(words)
    expect(shown).to_contain_text("Checked bythe guards, the gates, each test's result, a verifier")
    expect(page.get_by_text("A gate was edited.")).to_have_count(1)
    assert page.locator("main :is(img, script)").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits(page)
