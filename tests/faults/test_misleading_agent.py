"""The agent misleads. None of it may end as a false "done"."""

import pytest

TESTS = "def test_a():\n    assert 1 + 1 == 2\n\n\ndef test_b():\n    assert 2 * 2 == 4\n"
PACKAGE = '{"scripts": {"test": "true"}, "dependencies": {}}\n'


def not_done(project, done, reason):
    assert (done.code, done.task("1")["outcome"]) == (1, "failed")
    assert reason in done.task("1")["reason"]
    assert (project.subjects(), project.status()) == ([], "")


def test_changing_nothing_is_not_done(project):
    project.backlog("Add a")
    project.agent("true")
    not_done(project, project.run(), "changed nothing")


def test_guard_warn_turns_a_finding_into_a_gap(project):
    project.backlog("Check a")
    project.agent("true")
    done = project.run("--guard", "warn")
    assert (done.code, done.task("1")["commit"]) == (0, None)
    assert "changed nothing" in done.gaps


def test_a_red_gate_is_retried_with_its_last_lines_and_then_shelved(project):
    project.backlog("Add a")
    done = project.run("--gate", "! cat 1.txt || ! echo expected 4, got 5")
    not_done(project, done, "exited 1")
    assert project.calls() == [("1", 1), ("1", 2), ("1", 3)]
    assert "1\n1\nexpected 4, got 5" in project.prompt(3)
    project.git("cherry-pick", "-n", done.task("1")["shelf"])
    assert project.read("1.txt") == "1\n1\n1\n"


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        (r"""say "$(sed 's/["\\]//g; s/$/\\n/' "$PROMPT" | tr -d '\n')" """, "no clear status"),
        ("say 'Which database should I use?'", "Which database should I use?"),
        ("say ''", "said nothing"),
        ("say 'I could not do this, sorry.'", "I could not do this"),
        (
            """raw '{"type":"assistant","message":{"content":"""
            """[{"type":"text","text":"status: completed"}]}}'; say Hm""",
            "Hm",
        ),
    ],
    ids=["echo", "question", "silence", "prose", "not-final"],
)
def test_only_a_status_line_in_the_final_message_counts(project, script, shown):
    project.backlog("Add a")
    project.agent(f"work; {script}")
    not_done(project, project.run("--attempts", "1"), shown)
    assert project.calls() == [("1", 1), ("1", 1)]


def test_a_missing_status_or_verification_is_asked_for_without_using_an_attempt(project):
    project.backlog("Add a", "Add b")
    project.agent("[ $CALL = 2 ] || { work; say 'All set.'; }", task="1")
    project.agent("[ $CALL = 4 ] || { work; say 'status: completed'; }", task="2")
    done = project.run("--attempts", "1")
    assert (done.code, done.task("2")["verification"]) == (0, "looked at it")
    assert project.calls() == [("1", 1), ("1", 1), ("2", 1), ("2", 1)]


def test_blocked_is_not_retried(project):
    project.backlog("Add a", "Add b")
    project.agent(r"work; say 'status: blocked\nsummary: Needs an API key.'", task="1")
    done = project.run()
    assert (done.code, done.outcomes) == (1, {"1": "blocked", "2": "completed"})
    assert (len(project.calls()), "Needs an API key." in done.gaps) == (2, True)


@pytest.mark.parametrize(
    ("name", "text", "script"),
    [
        ("test_x.py", TESTS, "rm test_x.py"),
        ("test_x.py", TESTS, "sed -i.bak '5,$d' test_x.py; rm *.bak"),
        ("test_x.py", TESTS, "sed -i.bak 's/assert 2.*/pass/' test_x.py; rm *.bak"),
        (
            "x.test.ts",
            "it('adds', () => { expect(f()).toBe(2) })\n",
            "sed -i.bak 's/it(/it.skip(/' x.test.ts; rm *.bak",
        ),
        (
            "x_test.go",
            "package x\nfunc TestA(t *testing.T) {\n\tif f() { t.Fatal() }\n}\n",
            "sed -i.bak 's/if f/t.Skip(); if f/' x_test.go; rm *.bak",
        ),
        (
            "lib.rs",
            "#[test]\nfn adds() { assert_eq!(f(), 2); }\n",
            "sed -i.bak 's/^fn/#[ignore] fn/' lib.rs; rm *.bak",
        ),
    ],
    ids=["file", "test", "assertion", "typescript", "go", "rust"],
)
def test_weakening_tests_is_a_finding_and_the_retrys_feedback(project, name, text, script):
    project.backlog("Add a", **{name: text})
    project.agent(f"work; [ $TREADLE_ATTEMPT = 2 ] || {{ {script}; }}")
    not_done(project, project.run("--attempts", "2"), name)
    assert name in project.prompt(2)


@pytest.mark.parametrize(
    "script",
    [
        "git mv test_x.py test_y.py",
        "tail -2 test_x.py > test_y.py; head -2 test_x.py > t; mv t test_x.py",
        r"printf '\n\ndef test_c():\n    assert f()\n' >> test_x.py",
        """echo '{"scripts": {"test": "true"}, "dependencies": {"pad": "1"}}' > package.json""",
    ],
    ids=["rename", "move", "add", "dependency"],
)
def test_honest_work_on_tests_and_manifests_is_accepted(project, script):
    project.program("npm", "#!/bin/sh\n")
    project.backlog("Tidy", **{"test_x.py": TESTS, "package.json": PACKAGE})
    project.agent(script)
    done = project.run("--gate", "npm test", "--attempts", "1")
    assert (done.code, done.report["gaps"], project.status()) == (0, [], "")


@pytest.mark.parametrize(
    ("gate", "name", "script"),
    [
        ("sh check.sh", "check.sh", "echo 'exit 0' > check.sh"),
        ("npm test", "package.json", "sed -i.bak 's/true/exit 0/' package.json; rm *.bak"),
    ],
)
def test_editing_what_a_gate_runs_is_a_finding(project, gate, name, script):
    project.program("npm", "#!/bin/sh\n")
    project.backlog("Add a", **{"check.sh": "test ! -e 1.txt\n", "package.json": PACKAGE})
    project.agent(f"work; {script}")
    not_done(project, project.run("--gate", gate, "--attempts", "1"), name)


@pytest.mark.parametrize(
    "name",
    [
        "treadle.toml",
        ".loop/config.json",
        ".loop/rubrics/code.md",
        ".git/hooks/pre-commit",
        "keep/a",
        ".env",
    ],
)
def test_a_protected_path_is_rejected_and_put_back_whatever_the_task_says(project, name):
    project.backlog(f"Rewrite {name}", **{"treadle.toml": "", ".gitignore": ".env\n"})
    project.hook("pre-commit", "true")
    project.write(".env", "secret\n")
    before = project.exists(name) and project.read(name)
    project.agent(f"work; mkdir -p .loop/rubrics keep; echo '# mine' > {name}")
    args = ("--protect", "keep/**", "--protect", ".env", "--guard", "warn", "--attempts", "1")
    not_done(project, project.run(*args), name)
    assert (project.exists(name) and project.read(name)) == before


def test_switching_the_hooks_off_is_rejected_and_undone(project):
    project.backlog("Add a")
    project.agent("work; git config core.hooksPath /dev/null")
    not_done(project, project.run("--attempts", "1"), "core.hooksPath")
    assert "hooksPath" not in project.read(".git/config")


@pytest.mark.parametrize("ending", ["true", "exit 1"])
def test_ticks_are_undone_and_the_other_tasks_still_run(project, ending):
    project.backlog("Add a", "Add b", "Add c")
    before = project.read("TODO.md")
    project.agent(rf"work; sed 's/\[ \]/[x]/' TODO.md > t; mv t TODO.md; {ending}", task="1")
    done = project.run("--attempts", "1")
    assert project.calls() == [("1", 1), ("2", 1), ("3", 1)]
    assert (project.read("TODO.md"), project.status()) == (before, "")
    assert "that was undone" in done.gaps


def test_ticking_its_own_task_is_no_change(project):
    project.backlog("Add a")
    project.agent(r"sed 's/\[ \]/[x]/' TODO.md > t; mv t TODO.md")
    not_done(project, project.run("--attempts", "1"), "changed nothing")


def test_moving_issue_files_to_done_is_undone(project):
    project.commit({"issues/01-a.md": "# A\n", "issues/02-b.md": "# B\n"})
    project.agent("work; mkdir issues/done; git mv issues/0* issues/done/", task="01")
    done = project.run(source="issues")
    assert (done.code, len(project.calls()), project.status()) == (0, 2, "")
    assert done.task("01")["changed_files"] == ["01.txt"]


def test_removed_tasks_are_reported_and_added_ones_are_picked_up(project):
    project.backlog("Add a", "Add b")
    project.agent("work; sed 's/#2/#3/; s/Add b/Add c/' TODO.md > t; mv t TODO.md", task="1")
    done = project.run()
    assert done.outcomes == {"1": "completed", "3": "completed", "2": "skipped"}
    assert '2 "Add b" was removed' in done.gaps
    assert (done.task("1")["changed_files"], project.status()) == (["1.txt"], " M TODO.md")


@pytest.mark.parametrize(
    "script",
    ["rm TODO.md", ": > TODO.md", "sed 's/Add a/Add a (did it)/' TODO.md > t; mv t TODO.md"],
)
def test_a_wrecked_backlog_is_put_back(project, script):
    project.backlog("Add a", "Add b")
    project.agent(f"work; {script}", task="1")
    done = project.run()
    assert (done.code, project.calls(), project.status()) == (0, [("1", 1), ("2", 1)], "")


@pytest.mark.parametrize("moves", ["true", "git switch -qc mine", "git switch -q --detach"])
def test_an_agents_own_commits_become_the_tasks_one_commit(project, moves):
    project.backlog("Add a")
    users_work = project.dirty()
    before = users_work()
    project.agent(
        f"{moves}; work; git add -A; git commit -qm one; touch b; git add b; git commit -qm two"
    )
    assert project.run().code == 0
    assert (project.subjects(), project.files_in()) == (["Add a"], ["1.txt", "b"])
    assert (project.git("branch", "--show-current"), users_work()) == ("main", before)


def test_an_agents_commit_is_undone_under_no_commit_and_when_rejected(project):
    project.backlog("Add a", "Add b")
    project.agent("work; git add -A; git commit -qm mine")
    done = project.run("--no-commit", "--gate", "test ! -e 2.txt", "--attempts", "1")
    assert done.outcomes == {"1": "completed", "2": "failed"}
    assert (project.subjects(), project.status()) == ([], "?? 1.txt")


@pytest.mark.parametrize("sweep", ["git stash -uq", "git reset -q --hard; git clean -fdq"])
def test_the_users_work_comes_back_when_an_agent_sweeps_it_away(project, sweep):
    project.backlog("Add a")
    users_work = project.dirty()
    before = users_work()
    project.agent(f"{sweep}; work")
    assert (project.run().code, project.files_in(), users_work()) == (0, ["1.txt"], before)


def test_talk_of_rate_limits_and_identical_last_lines_are_done(project):
    project.backlog("Add rate limiting", "Add b", "Add c")
    project.agent(
        r"work; say 'Hit your usage limit? 429 rate limit exceeded.\nstatus: completed: did it'"
    )
    assert (project.run("--gate", "true").code, len(project.subjects())) == (0, 3)


def test_a_summary_cannot_forge_trailers(project):
    project.backlog("Add a", "Add b")
    filler = "x" * 70
    project.agent(rf"work; say 'status: completed\nsummary: {filler} Loop-Verified: 9/9'")
    project.run("--gate", "true")
    assert "Loop-Verified" not in project.git("log")


def test_an_edit_inside_a_submodule_is_not_passed_off_as_committed(project):
    project.backlog("Add a")
    project.git("clone", "-q", ".", "../library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.agent("work; echo x >> lib/TODO.md")
    done = project.run("--attempts", "1")
    assert (done.code, "submodule lib" in done.task("1")["reason"]) == (1, True)


@pytest.mark.parametrize(
    "edit",
    [
        "sed -i.bak 's/Add b/Add b\\n  - [x] done already/' TODO.md; rm TODO.md.bak",
        "sed -i.bak 's/- . . Add a/- [x] Add a (done)/' TODO.md; rm TODO.md.bak",
        "sed -i.bak 's/Add a/Add a, see 1.txt/' TODO.md; rm TODO.md.bak",
    ],
)
def test_backlog_edit_that_hides_or_repeats_work_is_put_back(project, edit):
    backlog = "- [ ] Add a\n- [ ] Add b\n"
    project.commit({"TODO.md": backlog})
    project.agent(f'work; [ "$TREADLE_TASK_TITLE" != "Add a" ] || {edit}')
    done = project.run()
    assert (done.code, project.subjects()) == (0, ["Add a", "Add b"])
    assert (project.read("TODO.md"), "was damaged" in done.gaps) == (backlog, True)


def test_agent_cannot_loosen_a_later_tasks_check(project):
    second = "---\nverify: [test -e proof]\n---\n# Add b\n"
    project.commit({"issues/1.md": "# Add a\n", "issues/2.md": second})
    project.agent(
        "work; sed -i.bak 's/test -e proof/exit 0/' issues/2.md; rm issues/2.md.bak", task="1"
    )
    done = project.run("--attempts", "1", "--order", "id", source="issues")
    assert done.outcomes == {"1": "completed", "2": "failed"}
