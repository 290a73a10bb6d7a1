"""A run's cost is complete, or its report says that it is not."""

import json

import pytest

from tests.flows import support
from tests.support.project import Done, wait_for
from tests.support.rig import Rig

TOOL_CALL = {"type": "tool_use", "name": "Bash"}
TEXT = {"type": "text", "text": "Done."}


def uses(tokens, *content, model="claude-haiku-4-5"):
    """The script for a message of the model, which costs a dollar a million tokens."""
    message = {"id": "a", "model": model, "usage": {"input_tokens": tokens}, "content": content}
    return f"raw '{json.dumps({'type': 'assistant', 'message': message})}'"


def flags(record):
    return record["cost_usd"], record["cost_estimated"], record["cost_incomplete"]


def test_an_attempt_that_times_out_counts_against_the_budget(project):
    project.backlog("Add a")
    project.agent(f"{uses(400_000)}; sleep 600")
    done = project.run("--timeout", "1", "--budget", "0.3")
    assert (done.code, len(project.calls()), "budget" in done.report["reason"]) == (3, 1, True)
    assert flags(done.report) == flags(done.task("1")) == (0.4, True, True)
    for style in ([], ["--markdown"]):
        assert project.treadle("status", *style).stdout.count("at least $0.40 (estimate)") == 2


@pytest.mark.parametrize("cli", ["codex", "gemini"])
def test_the_budget_holds_for_a_cli_that_reports_no_cost(project, tmp_path, cli):
    project.backlog("Write the file", "Write the file again")
    steps = [
        {"shell": "touch made.txt"},
        {"say": "status: completed\nsummary: Did it\nverification: ran it"},
    ]
    rules = [{"match": "Write the file", "steps": steps, "usage": {"input": 50_000}}]
    argv = ["treadle", *project.run_args("--agent", cli, "--budget", "0.01", "--attempts", "1")]
    done = Rig(tmp_path / "rig", cli).run(argv, rules, cwd=project.root)
    report = json.loads(done.stdout)
    assert [task["outcome"] for task in report["tasks"]] == ["completed", "pending"]
    assert (done.returncode, flags(report)[1:]) == (3, (True, False))
    assert "cannot be enforced" not in done.stderr


@pytest.mark.parametrize("cli", ["claude", "codex", "opencode", "gemini"])
def test_the_budget_ends_a_call_that_goes_on_spending(project, tmp_path, cli):
    project.backlog("Write the file")
    steps = [{"shell": f"echo {n} >> made.txt; sleep 0.5"} for n in range(40)]
    rules = [{"match": "Write the file", "steps": steps, "usage": {"input": 100_000}}]
    argv = ["treadle", *project.run_args("--agent", cli, "--budget", "0.05", "--attempts", "1")]
    ran = Rig(tmp_path / "rig", cli).run(argv, rules, cwd=project.root)
    done = Done(ran.returncode, ran.stdout, ran.stderr)
    assert (done.code, done.outcomes, done.task("1")["attempts"]) == (3, {"1": "pending"}, 0)
    assert done.report["reason"].startswith("the budget of $0.05 is spent")
    assert (len(ran.requests) < 20, done.report["cost_usd"] > 0.15) == (True, True)
    shelf = project.git("for-each-ref", "--format=%(refname)", "refs/treadle/*/1/*").split()[-1]
    assert (project.status(), project.files_in(shelf)) == ("", ["made.txt"])


def test_calls_that_run_at_once_share_the_budget_and_an_answer_still_lands(project):
    project.backlog("Add a", "Add b", "Add c")
    project.agent(f"work; {uses(400_000, TOOL_CALL)}; sleep 600")
    project.agent(f"work; {uses(400_000, TEXT)}; sleep 9; COST=0.4", task="3")
    done = project.run("--workers", "3", "--budget", "1")
    assert (done.code, done.report["reason"]) == (3, "the budget of $1 is spent ($1.20)")
    assert (len(project.calls()), project.subjects()) == (3, ["Add c"])


def test_a_cost_that_the_cli_reports_is_neither_estimated_nor_incomplete(project):
    project.backlog("Add a")
    project.agent(f"{uses(400_000)}; work")
    assert flags(project.run().report) == (0.01, False, False)


@pytest.mark.parametrize("worker", [["--agent", "codex:homemade"], ["--runner", "touch a"]])
def test_a_budget_that_cannot_be_enforced_says_so_at_the_start(project, worker):
    project.backlog("Add a")
    project.program("codex", "#!/bin/sh\nexit 1\n")
    done = project.run(*worker, "--budget", "1", "--attempts", "1")
    assert done.stderr.index("cannot be enforced") < done.stderr.index("Add a")
    assert flags(done.report) == (None, False, True)
    assert "cost unknown" in project.treadle("status").stdout


def test_a_model_that_turns_out_to_have_no_price_is_warned_of_once(project):
    project.backlog("Add a", "Add b")
    project.agent(f"{uses(1000, model='homemade')}; exit 1", task="1")
    done = project.run("--budget", "1")
    warning = "homemade, which has no known price. --budget cannot be enforced"
    assert (done.stderr.count(warning), done.gaps.count(warning)) == (1, 1)
    assert flags(done.report) == (0.01, False, True)
    assert (flags(done.task("1")), flags(done.task("2"))[2]) == ((None, False, True), False)


def test_a_call_that_is_killed_with_treadle_is_reported_as_missing(project):
    project.backlog("Add a")
    project.agent('work; [ $CALL != 1 ] || { touch "$STAGE/busy"; sleep 600; }')
    running = project.start_run(until="busy")
    running.kill()
    project.finish(running)
    wait_for(lambda: not project.processes())
    for done, cost in ((project.treadle("status", "--json"), None), (project.run(), 0.01)):
        assert flags(done.report) == flags(done.task("1")) == (cost, False, True)
        assert "task 1 that was running when Treadle died" in done.gaps


def test_a_limit_that_turns_a_call_away_leaves_the_cost_complete(project):
    project.backlog("Add a")
    limit = json.dumps({"type": "result", "is_error": True, "api_error_status": 429})
    project.agent(f"[ $CALL != 1 ] || {{ raw '{limit}'; exit 1; }}; work")
    assert flags(project.run().report) == (0.01, False, False)


@pytest.mark.parametrize(("role", "cost"), [("worker", 0.01), ("verifier", 0.02)])
def test_a_step_that_fails_after_its_call_still_counts_it(project, role, cost):
    project.backlog("Add a")
    git = (project.bin / "git").resolve()
    (project.bin / "git").unlink()
    fail_once = 'rm "$STAGE/broken" 2>/dev/null && { echo "fatal: disk error" >&2; exit 128; }'
    project.program("git", f'#!/bin/sh\n{fail_once}\nexec {git} "$@"\n')
    project.agent('work; touch "$STAGE/broken"', role=role)
    done = project.run("--verifier", "claude")
    assert (done.code, "disk error" in done.report["reason"]) == (3, True)
    assert flags(done.report) == (cost, False, False)


def test_a_router_that_breaks_off_is_counted(project):
    support.set_up(project, support.ROUTED)
    project.agent(f"{uses(400_000)}; exit 1", role="router")
    assert flags(support.run(project).report) == (0.42, True, True)


def test_a_verifier_and_a_distiller_that_break_off_are_counted(project):
    project.commit({".loop/config.json": "{}", ".loop/memory/.keep": ""})
    for role in ("verifier", "distiller"):
        project.agent(f"{uses(100_000)}; exit 1", role=role)
    done = project.treadle("task", "Add a", "--json", "--attempts", "1", "--rubric", "default")
    assert (len(project.calls("verifier")), len(project.calls("distiller"))) == (2, 1)
    assert flags(done.report) == (0.31, True, True)


def test_a_named_model_without_a_price_is_one_gap(project):
    project.backlog("Add a")
    turn = json.dumps({"type": "turn.completed", "usage": {"input_tokens": 1000}})
    project.program("codex", f"#!/bin/sh\necho '{turn}'\n")
    done = project.run("--agent", "codex:homemade", "--budget", "1", "--attempts", "1")
    assert (done.gaps.count("--budget"), done.gaps.count("homemade")) == (1, 1)
