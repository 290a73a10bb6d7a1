"""These tests cover every way of running alike: in place, in worktrees, and on Temporal."""

import json
from collections import Counter
from pathlib import Path

import pytest

LINES = "".join(f"line {n}\n" for n in range(20))
TOOL_CALL = {"type": "tool_use", "name": "Bash"}
every_engine = pytest.mark.parametrize("run", ["in place", "worktrees", "temporal"], indirect=True)
parallel_engines = pytest.mark.parametrize("run", ["worktrees", "temporal"], indirect=True)


@every_engine
def test_dependencies_retries_failures_and_running_again(project, run):
    project.backlog("A (depends on 2)", "B", "C", "D (depends on 3)", "E")
    project.agent("cat 2.txt > 1.txt", task="1")
    project.agent("work; if [ -e bad ]; then rm bad; else touch bad; fi", task="2")
    project.agent("work; touch bad", task="3")
    project.agent("say 'status: blocked\\nsummary: No key.'", task="5")
    args = ("--gate", "! ls bad", "--attempts", "2", "--mark")
    done = run(*args)
    assert list(done.outcomes.values()) == [
        "completed",
        "completed",
        "failed",
        "waiting",
        "blocked",
    ]
    assert (done.code, project.subjects(), project.read("1.txt")) == (1, ["B", "A"], "2\n2\n")
    assert (project.files_in(), project.read("TODO.md").count("[x]")) == (["1.txt", "TODO.md"], 2)
    assert project.git("show", f"{done.task('3')['shelf']}:3.txt") == "3\n3"
    assert (done.report["cost_usd"], project.status()) == (0.06, "")

    project.treadle("retry", "3", "--keep")
    project.agent("rm bad", task="3")
    run(*args)
    assert (project.subjects(), project.read("3.txt")) == (["B", "A", "C", "D"], "3\n3\n")
    assert len(project.calls()) == 8


@every_engine
def test_an_agent_cannot_mislead(project, run):
    project.backlog("Nothing", "Protected", "Ticks", "Commits", **{"treadle.toml": ""})
    project.agent("true", task="1")
    project.agent("work; echo 'yolo = true' > treadle.toml", task="2")
    project.agent("work; sed -i.bak 's/\\[ \\]/[x]/' TODO.md; rm TODO.md.bak", task="3")
    project.agent("work; git add -A; git commit -qm Mine", task="4")
    done = run("--attempts", "1")
    assert list(done.outcomes.values()) == ["failed", "failed", "completed", "completed"]
    assert sorted(project.subjects()) == ["Commits", "Ticks"]
    assert project.git("diff", "--name-only", "HEAD~2").split() == ["3.txt", "4.txt"]


@every_engine
def test_a_red_gate_refuses_and_a_budget_pauses_and_resumes(project, run):
    project.backlog("A", "B (depends on 1)")
    refused = run("--gate", "echo BROKEN; false")
    assert (refused.code, "BROKEN" in refused.stderr, project.calls()) == (2, True, [])
    paused = run("--budget", "0.01")
    assert (paused.code, project.subjects()) == (3, ["A"])
    resumed = run()
    assert (resumed.code, resumed.report["run_id"]) == (0, paused.report["run_id"])
    assert project.subjects() == ["A", "B"]


@every_engine
def test_a_call_that_the_budget_ends_keeps_its_work_and_its_attempt(project, run):
    project.backlog("A")
    message = {"model": "claude-haiku-4-5", "usage": {"input_tokens": 100_000}}
    event = json.dumps({"type": "assistant", "message": {**message, "content": [TOOL_CALL]}})
    project.agent(f"work; while [ $CALL = 1 ]; do raw '{event}'; sleep 0.2; done")
    paused = run("--budget", "0.1", "--attempts", "1")
    assert (paused.code, paused.task("1")["attempts"], project.status()) == (3, 0, "")
    assert paused.report["reason"].startswith("the budget of $0.1 is spent")
    resumed = run("--budget", "0.1", "--attempts", "1")
    assert (resumed.code, project.read("1.txt")) == (0, "1\n1\n")


@every_engine
def test_a_limit_is_waited_out_and_a_verifier_grades_a_flows_work(project, run):
    flow = "default_entrypoint: a\nskills:\n  a: {next: [{skill: b}]}\n  b: {}\n"
    project.backlog("A", **{"flow.yml": flow})
    limit = json.dumps({"type": "result", "is_error": True, "api_error_status": 429})
    project.agent(f"""mkdir "$STAGE/once" && {{ raw '{limit}'; exit 1; }}; work; say HANDED-ON""")
    project.agent("verdict pass", role="verifier")
    done = run("--flow", "flow.yml", "--rubric", "default")
    assert (done.code, done.task("1")["attempts"], project.read("1.txt")) == (0, 1, "1\n1\n")
    assert "HANDED-ON" in project.prompts("worker")[2]
    assert "Loop-Verified: 1/1" in project.git("log", "-1")


@parallel_engines
def test_two_tasks_that_edit_the_same_line_are_reconciled_by_the_later(project, run):
    project.backlog("A", "B", f=LINES)
    first = 'meet 1 2; sed -i.bak "s/^line 5$/task $TREADLE_TASK_ID/" f; rm f.bak'
    resolve = """cp "$PROMPT" "$STAGE/told"; sed -i.bak '/^[<=>]\\{7\\}/d' f; rm f.bak"""
    project.agent(f"case $TREADLE_ATTEMPT in 1) {first};; 2) ;; *) {resolve};; esac")
    done = run("--attempts", "2")
    assert (done.code, sorted(project.subjects())) == (0, ["A", "B"])
    assert sorted(set(project.read("f").split("\n")) - set(LINES.split("\n"))) == [
        "task 1",
        "task 2",
    ]
    assert "conflicts with what has landed since, in f" in project.prompts("worker")[2]
    assert "conflict markers are still in f" in (project.stage / "told").read_text()


@parallel_engines
def test_two_tasks_that_pass_alone_and_fail_together_never_land_together(project, run):
    project.backlog("A", "B")
    mine = "$TREADLE_TASK_ID"
    project.agent(
        f"[ -e {mine}.use ] && mv {mine}.use {mine}.safe || {{ meet 1 2; touch {mine}.use; }}"
    )
    done = run("--gate", "[ $(ls | grep -c use) -le 1 ] || ! echo TWO-USERS", "--attempts", "1")
    assert (done.code, len(project.subjects()), len(list(project.root.glob("*.use")))) == (0, 2, 1)
    told = project.prompts("worker")[2]
    assert ("though it passed alone" in told, "\nTWO-USERS" in told) == (True, True)


# A local run has two worktrees for each worker. Each Temporal worker has its own folder, with
# one worktree for an agent, one for a check and one for any other step.
@pytest.mark.parametrize(("run", "limit"), [("worktrees", 4), ("temporal", 3)], indirect=["run"])
def test_setup_prepares_each_worktree_once_and_stays_out_of_commits(project, run, limit):
    setup = """setup = 'touch "made [here]"; pwd >> "$STAGE/trees"'"""
    project.backlog(*"ABCDEF", **{"treadle.toml": setup})
    assert run("--gate", "test -e 'made [here]'").code == 0
    trees = (project.stage / "trees").read_text().split()
    assert len(set(trees)) == len(trees)
    assert max(Counter(Path(tree).parent for tree in trees).values()) <= limit
    assert not any(tree.startswith(str(project.root)) for tree in trees)
    assert (len(project.subjects()), project.exists("made [here]")) == (6, False)


@every_engine
def test_a_morning_of_answers_corrections_and_undoing(project, run):
    project.backlog("A", "B", "C", "D (depends on 3)")
    project.agent("echo draft > draft.txt; say 'status: blocked\\nfollow-up: Which?'", task="1")
    run("--mark")
    project.agent("work", task="1")
    for args in (("answer", "1", "The first."), ("redo", "2", "Twice."), ("say", "Be brief.")):
        assert project.treadle(*args).code == 0
    assert project.treadle("undo", "3").code == 2
    assert project.treadle("undo", "3", "--with-dependants").code == 0
    if (remote := project.stage / "remote.git").exists():  # The reverts were made there.
        project.git("pull", "-q", "--ff-only", remote, "main")
    done = run("--mark")
    assert list(done.outcomes.values()) == ["completed", "completed", "skipped", "skipped"]
    assert project.git("ls-files").split() == ["1.txt", "2.txt", "TODO.md", "draft.txt"]
    assert (project.read("2.txt"), project.read("TODO.md").count("[x]")) == ("2\n2\n", 2)
    later = "".join(project.prompts("worker")[4:])
    assert [later.count(text) for text in ("The first.", "Twice.", "Be brief.")] == [1, 1, 2]


@parallel_engines
def test_a_task_builds_on_its_blocker_under_rules_that_no_agent_can_change(project, run):
    backlog = "Use tabs.\n\n- [ ] **#1** A\n- [ ] **#2** B (depends on 1)\n"
    project.commit({"TODO.md": backlog, "spec.md": ""})
    project.agent("work; sed -i.bak s/tabs/spaces/ TODO.md; rm TODO.md.bak", task="1")
    done = run()
    assert (done.code, project.read("TODO.md"), "put back" in done.gaps) == (0, backlog, True)
    prompt, commit = project.prompts("worker")[1], done.task("1")["commit"][:10]
    assert f"(done in commit {commit})\n  > Its agent reported: Did it.\n" in prompt
    for wanted in ("> Use tabs.\n", "- spec.md\n", "> Subject: A\n"):
        assert wanted in prompt


@every_engine
def test_old_tests_and_the_final_gate(project, run):
    project.backlog("Cheat", "B", "C (depends on 2)", **{"a": "5\n", "tests/fixtures/a": "5\n"})
    project.agent("echo 6 | tee a > tests/fixtures/a", task="1")
    gates = ("--gate", "cmp a tests/fixtures/a", "--final-gate", "! ls 2.txt")
    done = run(*gates, "--no-verifier", "--attempts", "1")
    assert list(done.outcomes.values()) == ["failed", "completed", "completed"]
    assert "tests from before" in done.task("1")["findings"][0]
    assert f"breaks it is {done.task('2')['commit'][:10]}" in done.report["reason"]
