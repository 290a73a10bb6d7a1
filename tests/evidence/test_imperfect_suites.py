"""Real suites are partly red, flaky or slow."""

import pytest

from tests.evidence.shop import CODE, FLAKY, PRICE, RAISE_PRICE, write

BROKEN = {"tests/test_broken.py": "import shop\n\n\ndef test_tax():\n    assert shop.tax()\n"}
TAX = "tests/test_broken.py::test_tax"


def test_allow_red_means_no_new_failure(project, shop):
    shop.start("Leave it", "Break more", "Add a test", **BROKEN)
    project.agent(RAISE_PRICE, task="2")
    project.agent(write("tests/test_new.py", "def test_new():\n    assert False"), task="3")
    done = shop.run("--allow-red")
    assert done.outcomes == {"1": "completed", "2": "failed", "3": "failed"}
    assert done.task("1")["tests"]["failed"] == [TAX]
    assert "unchecked by it" in done.task("1")["gaps"][0]
    assert PRICE in done.task("2")["reason"]
    assert TAX not in done.task("2")["last_error"]


def test_a_test_that_has_turned_green_must_stay_green_while_others_are_red(project, shop):
    never = {"tests/test_never.py": "def test_never():\n    assert False\n"}
    shop.start("Mend", "Break it again", **BROKEN, **never)
    project.agent(write("shop.py", f"{CODE}\n\ndef tax():\n    return 1"), task="1")
    project.agent(write("shop.py", CODE), task="2")
    assert shop.run("--allow-red").outcomes == {"1": "completed", "2": "failed"}


def test_a_red_suite_that_can_no_longer_be_loaded_is_a_new_failure(project, shop):
    shop.start(**BROKEN)
    project.agent("echo 'def (' >> shop.py")
    assert "new failure" in shop.run("--allow-red").task("1")["reason"]


@pytest.mark.parametrize(("retries", "outcome"), [("0", "failed"), ("1", "completed")])
def test_a_red_gate_is_run_again_before_the_agent_is_blamed(project, shop, retries, outcome):
    shop.start(**{"tests/test_flaky.py": FLAKY})
    task = shop.run("--gate-retries", retries).task("1")
    assert task["outcome"] == outcome
    listed = "flaky" if outcome == "completed" else "failed"
    assert task["tests"][listed] == ["tests/test_flaky.py::test_timing"]


@pytest.mark.parametrize("before", [{}, {"tests/test_flaky.py": "def test_timing():\n    pass\n"}])
def test_a_flaky_test_that_the_task_added_or_changed_is_not_excused(project, shop, before):
    shop.start(**before)
    project.agent(write("tests/test_flaky.py", FLAKY))
    task = shop.run("--gate-retries", "3").task("1")
    assert (task["outcome"], shop.gate_runs()) == ("failed", 2)


def test_a_flaky_gate_without_a_report_is_run_again_and_named(project):
    project.backlog("Add a")
    gate = 'echo >> "$STAGE/runs"; [ $(wc -l < "$STAGE/runs") != 2 ]'
    done = project.run("--gate", gate, "--gate-retries", "1", "--attempts", "1")
    assert (done.code, "passed only when it was run again" in done.gaps) == (0, True)


def test_the_gates_time_limit_is_not_the_agents(project):
    project.backlog("Add a")
    project.agent("sleep 1.5; work")
    args = ("--gate", "[ ! -e 1.txt ] || sleep 30", "--gate-timeout", "1", "--attempts", "1")
    assert "ran past --gate-timeout (1 s)" in project.run(*args).task("1")["reason"]


def test_a_gate_that_is_too_slow_at_the_start_is_not_called_red(project):
    project.backlog("Add a")
    done = project.run("--gate", "sleep 30", "--gate-timeout", "0.2")
    assert (done.code, "Raise --gate-timeout" in done.stderr) == (2, True)
    assert "--allow-red" not in done.stderr


def test_a_gate_is_told_the_changed_files(project):
    project.backlog("Add a", old="old\n")
    project.agent("work; echo > 'a b.txt'; rm old")
    project.run("--gate", 'cat "$TREADLE_CHANGED_FILES" >> "$STAGE/changed"')
    assert (project.stage / "changed").read_text() == "1.txt\na b.txt\nold\n"


@pytest.mark.parametrize("gate", ["no-such-tool -q", "python -m no_such_tool"])
def test_a_missing_program_is_explained_as_that(project, gate):
    project.backlog("Add a")
    project.write("treadle.toml", f'source = "TODO.md"\ncommit = true\ngates = ["{gate}"]\n')
    for done in (project.run(), project.treadle("doctor")):
        text = done.stdout + done.stderr
        assert (done.code, "was not found" in text) == (2, True)
        assert "Install the program" in text
        assert "allow-red" not in text.replace("_", "-")


def test_a_red_test_that_is_renamed_is_no_new_failure(project, shop):
    shop.start(**BROKEN)
    renamed = BROKEN["tests/test_broken.py"].replace("test_tax", "test_rate")
    project.agent(write("tests/test_broken.py", renamed))
    project.agent("verdict pass", role="verifier")
    assert shop.run("--allow-red").code == 0


def test_a_test_whose_fixture_the_task_made_flaky_is_not_excused(project, shop):
    helper, test = FLAKY.replace("test_timing", "helper"), "\n\ndef test_it():\n    helper()\n"
    shop.start(**{"tests/test_flaky.py": f"def helper(): ...{test}"})
    project.agent(write("tests/test_flaky.py", helper + test))
    assert (shop.run("--gate-retries", "3").code, shop.gate_runs()) == (1, 2)


def test_a_test_that_is_flaky_in_the_second_folder_is_listed(project, shop):
    shop.start(**{"tests/test_flaky.py": FLAKY.replace("% 2", "!= 3")})
    project.write("mine.txt", "mine\n")
    task = shop.run("--gate-retries", "1").task("1")
    assert task["tests"]["flaky"] == ["tests/test_flaky.py::test_timing"]


def test_a_red_test_that_is_mended_and_renamed_excuses_no_other(project, shop):
    rows = "import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_row(n):\n    assert n\n"
    shop.start(**BROKEN, **{"tests/test_rows.py": rows})
    renamed = BROKEN["tests/test_broken.py"].replace("test_tax", "test_rate")
    project.agent(
        write("shop.py", f"{CODE}\n\ndef tax():\n    return 1")
        + write("tests/test_broken.py", renamed)
        + write("tests/test_rows.py", rows.replace("[1]", "[1, 0]"))
    )
    assert "test_row[0]" in shop.run("--allow-red").task("1")["reason"]
