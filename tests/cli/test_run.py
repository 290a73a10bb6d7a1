"""These tests cover `treadle run` and `treadle plan`."""

import json
import sys

import pytest


def test_each_task_becomes_one_commit_in_dependency_order(project):
    project.backlog("Add b (depends on 2)", "Add a", "Add c")
    done = project.run("--gate", "true")
    assert (done.code, done.report["status"], done.report["cost_usd"]) == (0, "done", 0.03)
    assert project.calls() == [("2", 1), ("1", 1), ("3", 1)]
    for name in "123":
        task = done.task(name)
        assert project.files_in(task["commit"]) == task["changed_files"] == [f"{name}.txt"]
        assert task["gates"] == [{"command": "true", "exit_code": 0}]
    assert (project.status(), done.report["gaps"]) == ("", [])
    trailers = project.git("log", "-1", "--format=%(trailers)").splitlines()
    assert trailers[0] == "Treadle-Source: TODO.md"
    assert trailers[1].startswith("Treadle-Task: 3 ")
    assert trailers[2] == f"Treadle-Run: {done.report['run_id']}"


def test_running_again_does_nothing_twice_even_in_a_fresh_clone(project):
    project.backlog("Add a", "Add b")
    first = project.run()
    again = project.run()
    assert (again.code, again.task("1")["commit"]) == (0, first.task("1")["commit"])
    project.git("clone", "-q", ".", "../clone")
    assert project.run(cwd="../clone").outcomes == {"1": "completed", "2": "completed"}
    assert len(project.calls()) == 2


def test_an_id_reused_for_new_work_is_not_taken_as_done(project):
    project.backlog("Add a")
    project.run()
    project.backlog("Something else")
    project.run()
    assert project.calls() == [("1", 1), ("1", 1)]


def test_the_prompt_has_the_whole_task_and_little_else(project):
    text = "- [ ] **#1** Add a\n  Mind the gap.\n  - Acceptance: it is quick\n"
    project.commit({"TODO.md": text + "".join(f"- [ ] Other {n}\n" for n in range(300))})
    project.run("--max-tasks", "1", "--prompt", "Use tabs.", "--gate", "true")
    prompt = project.prompt(1)
    for part in ("Add a", "Mind the gap.", "it is quick", "TODO.md:1", "Use tabs.", "not alone"):
        assert part in prompt
    assert "Treadle makes that commit" in prompt
    assert prompt.count(', "Other ') == 6
    assert len(prompt.encode()) < 3000


def test_no_commit_leaves_head_and_index_alone_and_a_failure_removes_only_its_own(project):
    project.backlog("Add a", "Break a", "Remove a")
    project.agent("echo broken >> 1.txt; say 'status: failed'", task="2")
    project.agent("mv 1.txt 3.txt", task="3")
    head, index = project.git("rev-parse", "HEAD"), (project.root / ".git/index").read_bytes()
    done = project.run("--no-commit")
    assert done.outcomes == {"1": "completed", "2": "failed", "3": "completed"}
    assert (project.root / ".git/index").read_bytes() == index
    assert (project.git("rev-parse", "HEAD"), project.status()) == (head, "?? 3.txt")
    assert project.read("3.txt") == "1\n"
    assert "do not commit" in project.prompt(1)
    project.run("--no-commit")
    assert len(project.calls()) == 5


def test_without_a_gate_the_report_says_so(project):
    project.backlog("Add a")
    assert "No gate is configured" in project.run().gaps


def test_a_tasks_own_checks_run_and_its_gates_replace_the_runs(project):
    project.commit(
        {
            "issues/01-a.md": "---\ngates: ['test -e 01.txt']\n---\n# A\n",
            "issues/02-b.md": "# B\n\nverify: test -e nothing\n",
        }
    )
    done = project.run("--gate", "true", "--attempts", "1", source="issues")
    assert done.task("01")["gates"] == [{"command": "test -e 01.txt", "exit_code": 0}]
    assert [gate["exit_code"] for gate in done.task("02")["gates"]] == [0, 1]
    assert done.outcomes == {"01": "completed", "02": "failed"}


def test_a_red_gate_refuses_a_new_run(project):
    project.backlog("Add a")
    done = project.run("--gate", "echo 3 tests failed; false")
    assert (done.code, project.calls()) == (2, [])
    assert "3 tests failed" in done.stderr
    assert "--allow-red" in done.stderr


def test_allow_red_makes_a_gate_binding_once_it_has_turned_green(project):
    project.backlog("Add a", "Fix it", "Break it")
    project.agent("git rm -q 2.txt", task="3")
    done = project.run("--gate", "test -e 2.txt", "--allow-red", "--attempts", "1")
    assert done.outcomes == {"1": "completed", "2": "completed", "3": "failed"}
    assert "1: the gate `test -e 2.txt` exited 1; it has been red" in done.gaps


def test_mark_goes_into_the_commit_unless_the_user_has_edited_the_backlog(project):
    project.backlog("Add a", "Add b")
    project.run("--mark", "--max-tasks", "1")
    assert (project.files_in(), project.status()) == (["1.txt", "TODO.md"], "")
    project.write("TODO.md", "My note\n\n" + project.read("TODO.md"))
    project.run("--mark")
    assert project.files_in() == ["2.txt"]
    assert project.read("TODO.md").count("[x]") == 2


def test_branch_and_message_template(project):
    project.backlog("Add a")
    project.run("--branch", "night/work", "--commit-message", "feat: {title} ({id})")
    assert project.git("branch", "--show-current") == "night/work"
    assert project.subjects() == ["feat: Add a (1)"]
    assert project.git("rev-list", "--count", "main") == "1"


def test_only_narrows_the_run_and_refuses_an_unknown_id(project):
    project.backlog("Add a", "Add b")
    assert project.run("--only", "2").outcomes == {"2": "completed"}
    refused = project.run("--only", "22")
    assert (refused.code, "Closest: 2" in refused.stderr) == (2, True)


def test_children_get_the_documented_environment(project):
    project.backlog("Add a")
    project.agent('work; env > "$STAGE/worker.env"')
    done = project.run("--gate", 'env > "$STAGE/gate.env"')
    for role in ("worker", "gate"):
        assert {
            f"TREADLE_RUN_ID={done.report['run_id']}",
            "TREADLE_TASK_ID=1",
            "TREADLE_TASK_TITLE=Add a",
            "TREADLE_ATTEMPT=1",
            f"TREADLE_ROLE={role}",
        } <= set((project.stage / f"{role}.env").read_text().splitlines())


def test_a_runner_is_judged_by_its_exit_and_its_error_output(project):
    project.backlog("Add a", "Add b")
    runner = """cat > "$STAGE/in.json"; echo x > $AGENT_SPACE_TODO_INDEX.txt
    [ $AGENT_SPACE_TODO_INDEX = 1 ] || echo '{"status":"error","error":"no luck"}'"""
    done = project.run("--runner", runner)
    assert done.outcomes == {"1": "completed", "2": "failed"}
    assert "no luck" in done.task("2")["reason"]
    assert done.report["cost_usd"] is None
    sent = json.loads((project.stage / "in.json").read_text())
    assert [item["status"] for item in sent["todoItems"]] == ["done", "running"]
    assert (sent["todo"]["text"], sent["todo"]["attempts"]) == ("Add b", 3)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run"], "a source and a commit policy"),
        (["run", "TODO.md"], "--commit or --no-commit"),
        (["run", "TOD.md", "--commit"], "TODO.md"),
        (["run", "TODO.md", "--commit", "--agent", "clade"], "Closest: claude"),
        (["run", "TODO.md", "--commit", "--agent", "codex"], "codex is not on PATH"),
        (["run", "TODO.md", "--commit", "--deadline", "soon"], "--deadline"),
        (["run", "TODO.md", "--commit", "--attempts", "0"], "1 or more"),
        (["run", "TODO.md", "--commit", "--commit-message", "{name}"], "{title}"),
        (["status"], "no run has been made"),
    ],
)
def test_bad_usage_is_refused_with_its_cause(project, args, said):
    project.backlog("Add a")
    done = project.treadle(*args)
    assert (done.code, said in done.stderr, project.calls()) == (2, True, []), done.stderr


@pytest.mark.parametrize(
    ("args", "asked", "typed", "subjects"),
    [
        ((), 'For example, type "TODO.md, commit"', "TODO.md, commit", ["Add a"]),
        ((), "by its number or its path", "1 no commit", []),
        (("--commit",), "Type its number or its path", "1", ["Add a"]),
        (("TODO.md",), 'Type "commit" or "no commit"', "no commit", []),
    ],
)
def test_the_start_up_question_accepts_the_replies_that_it_suggests(
    project, args, asked, typed, subjects
):
    project.backlog("Add a")
    done = project.converse(["run", *args], (asked, f"{typed}\n"))
    assert (done.code, project.exists("1.txt"), project.subjects()) == (0, True, subjects)


def test_flags_win_over_treadle_toml_and_an_unknown_key_is_an_error(project):
    project.backlog("Add a")
    project.write("treadle.toml", 'source = "TODO.md"\ncommit = true\nidle_timout = 5\n')
    refused = project.treadle("run")
    assert refused.code == 2
    assert "treadle.toml:3" in refused.stderr
    assert "Closest: idle_timeout" in refused.stderr
    project.write("treadle.toml", 'source = "TODO.md"\ncommit = true\ngates = ["false"]\n')
    assert project.treadle("run", "--gate", "true").code == 0
    assert project.subjects() == ["Add a"]


def test_the_python_functions_return_typed_records(project):
    project.backlog("Add a", "Add b (depends on 1)")
    code = (
        "import treadle; print(treadle.plan('TODO.md').tasks[1].state);"
        "r = treadle.run('TODO.md', commit=True, gates=['true']);"
        "print(isinstance(r, treadle.RunReport), r.status, r.tasks[0].changed_files)"
    )
    done = project.treadle("-c", code, launcher=(sys.executable,))
    assert done.stdout == "waiting\nTrue done ('1.txt',)\n"


def test_plan_changes_nothing(project):
    project.backlog("Add a", "Add b (depends on 1)")
    report = project.treadle("plan", "TODO.md", "--json").report
    assert (report["order"], report["tasks"][1]["reason"]) == (["1", "2"], "blocked by 1")
    assert not (project.home / "state").exists()
    assert not project.exists(".git/treadle")


def test_completion_offers_commands(project):
    assert "_TREADLE_COMPLETE" in project.treadle("completion", "bash").stdout
    env = {"_TREADLE_COMPLETE": "bash_complete", "COMP_WORDS": "treadle ret", "COMP_CWORD": "1"}
    assert project.treadle(env=env).stdout == "plain,retry\n"


def test_the_report_names_epics_vague_notes_and_what_the_agent_could_not_verify(project):
    project.commit(
        {
            "t/01-shop.md": "# Epic: Shop\n",
            "t/02-cart.md": "# Cart\nEpic: 01\n",
            "t/ideas.md": "Ideas: maybe think about caching\n",
        }
    )
    project.agent(r"work; say 'status: completed\nsummary: Did it\nverification: could not run'")
    done = project.run("--gate", "true", source="t")
    assert (done.outcomes, project.calls()) == ({"02": "completed", "ideas": "held"}, [("02", 1)])
    assert [(each["id"], each["children"]) for each in done.report["parents"]] == [("01", ["02"])]
    for flags in ((), ("--markdown",)):
        text = project.treadle("status", *flags).stdout
        for words in ("Epic: Shop", "1 of 1 is done", "vague note", "unverified: could not run"):
            assert words in text


def test_a_report_without_a_summary_is_asked_for_one_and_needs_a_gate_otherwise(project):
    project.backlog("Add a", "Add b")
    bare = r"work; say 'status: completed\nverification: ran it'"
    project.agent(f"[ $CALL = 2 ] || {{ {bare}; }}", task="1")
    project.agent(bare, task="2")
    done = project.run("--attempts", "1")
    assert (done.task("1")["summary"], "`summary:`" in project.prompt(2)) == ("Did it.", True)
    assert (project.subjects(), "no summary" in done.task("2")["reason"]) == (["Add a"], True)
    project.treadle("retry", "#2")
    done = project.run("--gate", "true")
    assert (done.outcomes["2"], "no summary" in done.gaps) == ("completed", True)
