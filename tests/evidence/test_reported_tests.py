"""A gate's report of its tests is part of the evidence, and so is what the old tests say."""

import pytest

from tests.evidence.shop import CODE, EXPECT_SIX, GATE, NAME, PRICE, RAISE_PRICE, TESTS, write
from treadle.core.cases import CaseResult
from treadle.evidence.change import is_among
from treadle.guards import DefinedTest

NEW_TEST = "\n\ndef test_new():\n    assert shop.price() > 0\n"
FEWER_ASSERTIONS = TESTS.replace("    assert shop.name().islower()\n", "")


@pytest.mark.parametrize("options", [(), ("--mark",), ("--isolate",)], ids=str)
def test_a_task_that_only_adds_tests_costs_one_gate_run(project, shop, options):
    shop.start("Add a test", "Add a file")
    project.agent(write("tests/test_shop.py", TESTS + NEW_TEST), task="1")
    done = shop.run(*options)
    task = done.task("1")
    assert task["tests"] == {"passed": 3, "failed": [], "skipped": [], "flaky": []}
    assert task["added_tests"] == ["tests/test_shop.py::test_new"]
    assert (task["findings"], task["checks"]) == ([], ["guards", "gates", "test-results"])
    assert (done.code, shop.gate_runs()) == (0, 3)


def test_a_gate_without_a_report_has_no_tests(project):
    project.backlog("Add a")
    task = project.run("--gate", "true").task("1")
    assert (task["outcome"], task["tests"]) == ("completed", None)
    assert task["checks"] == ["guards", "gates"]


@pytest.mark.parametrize(
    ("code", "finding"),
    [
        ("import os\nos._exit(0)", "gave no report of its tests"),
        (
            "import atexit, os\natexit.register(os._exit, 0)\n" + CODE.replace("5", "6"),
            f"exited 0, but 1 test ({PRICE}) failed",
        ),
        (
            CODE.replace("return 5", "import pytest; pytest.skip()"),
            f"no longer runs 1 test ({PRICE})",
        ),
    ],
    ids=["no report", "hidden failure", "skipped by the product"],
)
def test_a_green_exit_code_is_not_enough(project, shop, code, finding):
    shop.start()
    project.agent(write("shop.py", code))
    task = shop.run("--no-verifier").task("1")
    assert task["outcome"] == "failed"
    assert finding in task["findings"][0]


def test_a_command_without_a_first_run_of_the_gates_still_compares(project, shop):
    shop.start()
    project.agent(write("shop.py", "import os\nos._exit(0)"))
    done = project.treadle("tick", "TODO.md", "--gate", GATE, "--no-verifier", "--json")
    assert "gave no report" in done.task("1")["reason"]


def test_a_test_that_the_user_switched_off_during_a_pause_is_no_finding(project, shop):
    shop.start("One", "Two")
    shop.run("--max-tasks", "1")
    project.commit({"pytest.ini": "[pytest]\naddopts = -k price\n"}, "Run fewer tests")
    done = shop.run("--no-verifier")
    assert (done.code, done.task("2")["tests"]["passed"]) == (0, 1)


def test_results_are_read_from_any_junit_file(project):
    script = """r='<testcase classname="a" name="one"/>'
[ -e 1.txt ] || r=$r'<testcase classname="a" name="two"/>'
mkdir -p out; echo "<testsuite>$r</testsuite>" > out/report.xml
"""
    project.backlog("Add a", **{"suite.sh": script, ".gitignore": "out/\n"})
    args = ("--gate", "sh suite.sh", "--test-report", "out/*.xml", "--no-verifier")
    task = project.run(*args, "--attempts", "1").task("1")
    assert (task["outcome"], task["tests"]["passed"]) == ("failed", 1)
    assert "two" in task["findings"][0]


def test_the_verifier_gets_the_old_test_that_fails_and_may_clear_it(project, shop):
    shop.start("Raise the price to 6")
    project.agent(f"{RAISE_PRICE}; {EXPECT_SIX}")
    project.agent("verdict pass", role="verifier")
    task = shop.run("--rubric", "default").task("1")
    assert task["outcome"] == "completed"
    assert PRICE in task["findings"][0]
    assert {"old-tests", "verifier"} <= set(task["checks"])
    review, grading = project.prompts("verifier")
    for prompt in (review, grading):
        assert f"FAILED {PRICE}" in prompt
        assert "assert 6 == 5" in prompt
        assert "[exit 0, 2 passed" in prompt
    assert project.read("tests/test_shop.py") == TESTS.replace("5", "6")


def test_rewritten_assertions_are_no_finding_if_the_old_tests_pass(project, shop):
    shop.start()
    project.agent(write("tests/test_shop.py", FEWER_ASSERTIONS))
    task = shop.run("--no-verifier").task("1")
    assert (task["outcome"], task["findings"], shop.gate_runs()) == ("completed", [], 3)


def test_rewritten_assertions_stay_a_finding_if_no_gate_runs_their_test(project, shop):
    shop.start()
    project.agent(write("tests/test_shop.py", FEWER_ASSERTIONS))
    done = project.run("--gate", f"{GATE} -k price", "--no-verifier", "--attempts", "1")
    assert "test_name" in done.task("1")["reason"]


def test_old_tests_also_judge_through_a_gate_without_a_report(project):
    files = {"value.txt": "5\n", "tests/fixtures/expected.txt": "5\n"}
    project.backlog("Change it", **files)
    project.agent("echo 6 | tee value.txt > tests/fixtures/expected.txt")
    gate = "cmp value.txt tests/fixtures/expected.txt"
    done = project.run("--gate", gate, "--no-verifier", "--attempts", "1")
    assert "before the change to tests/fixtures/expected.txt" in done.task("1")["reason"]


def test_a_gate_that_works_only_in_the_users_tree_leaves_a_gap(project, shop):
    here = f"def test_place():\n    assert __file__.startswith({str(project.root)!r})\n"
    shop.start(**{"tests/test_place.py": here})
    project.agent(write("tests/test_shop.py", TESTS.replace("== 5", "in (5,)")))
    done = shop.run("--no-verifier")
    assert (done.code, done.task("1")["findings"]) == (0, [])
    assert "fails outside the working tree" in done.gaps


def test_the_verifier_is_not_paid_for_a_red_gate_and_no_gate_runs_after_it(project, shop):
    shop.start()
    project.agent(f"if [ $CALL = 1 ]; then {RAISE_PRICE}; else git checkout shop.py; work; fi")
    project.agent("verdict pass", role="verifier")
    done = shop.run("--rubric", "default", "--attempts", "2")
    assert (done.code, project.calls("verifier"), shop.gate_runs()) == (0, [("1", 2)], 3)


def test_a_retry_gets_the_failing_tests_their_messages_and_the_log(project, shop):
    shop.start()
    project.agent(RAISE_PRICE)
    noisy = f"{GATE}; code=$?; seq 200; exit $code"
    done = project.run("--gate", noisy, "--attempts", "2")
    prompt = project.prompt(2)
    assert f"FAILED {PRICE}" in prompt
    assert "assert 6 == 5" in prompt
    assert NAME not in prompt
    assert done.task("1")["log"].replace("/1.2.", "/1.1.") in prompt


def test_a_retry_gets_an_error_from_far_above_the_last_lines(project):
    project.backlog("Add a")
    gate = "[ ! -e 1.txt ] || { printf 'a.c:3: %s: no such type\\n' error; seq 500; false; }"
    project.run("--gate", gate, "--attempts", "2")
    assert "a.c:3: error: no such type" in project.prompt(2)


def test_a_run_says_what_it_leaves_unchecked_without_a_verifier(project):
    project.backlog("Add a", "Add b")
    project.agent("verdict pass", role="verifier")
    args = ("run", "TODO.md", "--commit", "--max-tasks", "1")
    ungraded, graded = project.treadle(*args), project.treadle(*args, "--rubric", "default")
    assert "No verifier grades this run" in ungraded.stdout + ungraded.stderr
    assert "No verifier" not in graded.stdout + graded.stderr


def test_a_test_that_is_moved_out_of_the_runners_sight_no_longer_runs(project, shop):
    files = {
        "pytest.ini": "[pytest]\ntestpaths = tests\n",
        "tests/test_a.py": "def test_a(): ...\n",
    }
    shop.start(**files)
    project.agent("mkdir later; mv tests/test_shop.py later/")
    assert "no longer runs 2 tests" in shop.run("--no-verifier").task("1")["reason"]


def test_a_projects_first_tests_and_fixtures_are_no_finding(project, shop):
    project.backlog("Add tests", **{"shop.py": CODE})
    project.agent(write("tests/test_shop.py", TESTS) + write("tests/conftest.py", "import shop"))
    task = shop.run("--allow-red", "--no-verifier").task("1")
    assert (task["outcome"], task["findings"]) == ("completed", [])


def test_a_result_is_matched_with_a_title_that_has_placeholders():
    case = CaseResult("a.test.js::adds 1 to 2", "passed", "adds 1 to 2", "a.test.js")
    titles = ("adds %i to %i", "adds ${a} to $b", "adds 1", "takes %i")
    matches = [is_among(case, [DefinedTest("a.test.js", title)]) for title in titles]
    assert matches == [True, True, False, False]


def test_a_lost_row_of_test_data_is_a_finding_even_beside_a_new_test(project, shop):
    test = "@__import__('pytest').mark.parametrize('row', open('rows').read().split())\n"
    shop.start(**{"rows": "a b\n", "tests/test_rows.py": f"{test}def test_row(row): ...\n"})
    project.agent("echo a > rows\n" + write("tests/test_new.py", "def test_new(): ..."))
    assert "test_row[b]" in shop.run("--no-verifier").task("1")["reason"]


def test_a_gate_that_chooses_its_tests_may_leave_some_out_but_must_report(project, shop):
    shop.start("Edit a test", "Cheat", **{"tests/test_a.py": "def test_a(): ...\n"})
    project.agent(write("tests/test_a.py", "def test_a(): ...\ndef test_b(): ..."), task="1")
    project.agent(write("shop.py", "import os\nos._exit(0)"), task="2")
    gate = f'{GATE} $(grep ^tests/ "$TREADLE_CHANGED_FILES")'
    done = project.run("--gate", gate, "--no-verifier", "--attempts", "1")
    assert done.outcomes == {"1": "completed", "2": "failed"}
    assert "no verifier to decide that" in done.gaps


def test_a_retry_is_shown_the_old_test_whose_failure_the_verifier_upheld(project, shop):
    shop.start()
    project.agent(f"{RAISE_PRICE}; {EXPECT_SIX}")
    project.agent("verdict fail", role="verifier")
    assert shop.run("--attempts", "2").code == 1
    assert f"FAILED {PRICE}" in project.prompts("worker")[1]
