"""Tests that a plan has written first may fail until a later task, but not past the run's end."""

import pytest

from tests.evidence.shop import RAISE_PRICE, write
from treadle.core.model import Section, Task
from treadle.core.tests_first import asks_for_failing_tests

PLAN = """# Tasks: Tax

## Phase 3: User Story 1 - Tax (Priority: P1)

### Tests for User Story 1

> **NOTE: Write these tests FIRST, ensure they FAIL before implementation**

- [ ] T001 [US1] Contract test for the rate in tests/test_tax.py

### Implementation for User Story 1

- [ ] T002 [US1] Describe the rate in docs
- [ ] T003 [US1] Implement the rate in tax.py
"""
TEST = write("tests/test_tax.py", "import tax\n\n\ndef test_rate():\n    assert tax.RATE == 19")
RATE = write("tax.py", "RATE = 19")


@pytest.fixture
def plan(project, shop):
    shop.start(**{"tasks.md": PLAN})
    project.agent(TEST, task="T001")
    project.agent(RATE, task="T003")
    return lambda *args: shop.run("--no-verifier", *args, source="tasks.md")


@pytest.mark.parametrize("options", [(), ("--workers", "2")], ids=str)
def test_failing_tests_land_and_a_later_task_makes_them_pass(project, plan, options):
    done = plan(*options)
    assert (done.code, len(project.subjects())) == (0, 3)
    assert done.task("T001")["tests"]["failed"] == ["tests/test_tax.py"]
    assert "may fail" in project.prompt(1)
    assert "still fail (tests/test_tax.py)" in project.prompt(2)


def test_the_next_run_starts_although_they_are_red(project, plan):
    assert plan("--only", "T001").report["status"] == "incomplete"
    assert (plan().code, len(project.subjects())) == (0, 3)


def test_the_last_task_must_make_them_pass(project, plan):
    project.agent(write("tax.py", "RATE = 7"), task="T003")
    done = plan()
    assert (done.code, done.outcomes["T003"]) == (1, "failed")
    assert "written first still fail" in done.report["reason"]


def test_they_may_not_end_up_skipped(project, plan):
    code = (
        "import pytest\n\n\nclass Rate:\n    __eq__ = lambda *_: pytest.skip()\n\n\nRATE = Rate()"
    )
    project.agent(write("tax.py", code), task="T003")
    done = plan()
    assert (done.code, "test_rate" in done.task("T003")["findings"][0]) == (1, True)


def test_one_of_them_may_be_for_another_platform(project, plan):
    marker = "@__import__('pytest').mark.skipif('sys.platform != \"win32\"')"
    project.agent(TEST.replace("\nEND", f"\n{marker}\ndef test_windows(): ...\nEND"), task="T001")
    done = plan()
    assert (done.code, len(done.task("T003")["tests"]["skipped"])) == (0, 1)


def test_no_run_is_done_until_somebody_makes_them_pass(project, plan):
    project.agent("say 'status: blocked\\nsummary: Which rate?'", task="T003")
    plan()
    assert project.treadle("skip", "T003", "--done").code == 0
    assert plan().code == 1
    project.commit({"tax.py": "RATE = 19\n"}, "Add the rate")
    assert plan().code == 0


@pytest.mark.parametrize("task", ["T001", "T002"])
def test_no_other_test_may_fail_meanwhile(project, plan, task):
    project.agent(TEST + RAISE_PRICE, task=task)
    assert plan().outcomes[task] == "failed"


def test_a_stub_may_come_with_the_failing_tests(project, plan):
    project.agent(TEST + write("tax.py", "RATE = None"), task="T001")
    assert plan().code == 0


def test_a_plan_that_does_not_say_so_gets_no_failing_tests(project, shop):
    shop.start("Add a test for the rate", "Add the rate")
    project.agent(TEST, task="1")
    assert shop.run().outcomes["1"] == "failed"


@pytest.mark.parametrize(
    ("title", "around", "expected"),
    [
        ("Contract test POST /users", "Phase 3.2: Tests First (TDD)", True),
        ("Contract test POST /users", "These tests MUST FAIL before ANY implementation", True),
        ("Write failing tests for the parser", "", True),
        ("Add tests for export; they must fail until T012", "", True),
        ("Contract test for GET /users (must fail)", "", True),
        ("Implement the parser", "Tests must fail before you implement anything", False),
        ("Fix the failing tests", "", False),
        ("Fix the login tests, which fail until the cache is warm", "", False),
        ("Reject empty slugs, and add tests for blank inputs. They should fail.", "", False),
        ("[P] [US1] Add unit tests for the rate, which stay red until T9", "", True),
        ("Add a test that login must fail with a wrong password", "", False),
        ("Test that an upload with no name should fail.", "", False),
        ("Add tests for export", "Tests", False),
    ],
)
def test_which_tasks_ask_for_failing_tests(title, around, expected):
    assert asks_for_failing_tests(Task("1", title), {"": Section(around)}) is expected
