"""The user's own work, gates that write, hooks, and unusual repositories."""

import os
import shutil

import pytest

LINES = "".join(f"line {n}\n" for n in range(30))


def edit(name, old, new):
    return f"sed 's/^{old}$/{new}/' {name} > t; mv t {name}"


def test_staged_unstaged_and_untracked_work_stays_out_and_as_it_was(project):
    project.backlog("Add a", "Add b")
    users_work = project.dirty()
    project.write("intent.txt", "soon\n")
    project.git("add", "-N", "intent.txt")
    before = users_work()
    assert project.run("--gate", "true").code == 0
    assert (project.files_in("HEAD^"), project.files_in(), users_work()) == (
        ["1.txt"],
        ["2.txt"],
        before,
    )


def test_user_edits_in_the_file_that_the_task_edits_stay_out_of_the_commit(project):
    project.backlog("Edit", **{"f": LINES})
    project.write("f", LINES.replace("line 1\n", "staged\n"))
    project.git("add", "f")
    project.write("f", project.read("f").replace("line 28\n", "unstaged\n"))
    project.agent(edit("f", "line 15", "task"))
    assert project.run().code == 0
    committed = LINES.replace("line 15\n", "task\n")
    staged = committed.replace("line 1\n", "staged\n")
    assert project.git("show", "HEAD:f") + "\n" == committed
    assert project.git("show", ":f") + "\n" == staged
    assert project.read("f") == staged.replace("line 28\n", "unstaged\n")


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (edit("f", "line 2", "task"), "f"),
        (f"git checkout -q f; {edit('f', 'line 20', 'task')}", "f"),
        ("echo more >> untracked.txt", "untracked.txt"),
        ("mkdir gone; touch gone/inner", "gone"),
    ],
    ids=["adjacent", "overwritten", "untracked", "folder-for-deleted-file"],
)
def test_an_overlap_that_cannot_be_separated_blocks_that_task(project, script, name):
    project.backlog("Edit", "Add b", f=LINES, gone="x\n")
    users_work = project.dirty()
    mine = project.write("f", LINES.replace("line 1\n", "mine\n")).read_text()
    (project.root / "gone").unlink()
    before = users_work()
    project.agent(script, task="1")
    done = project.run()
    assert done.outcomes == {"1": "blocked", "2": "completed"}
    assert f"uncommitted work in {name}" in done.task("1")["reason"]
    assert (users_work(), project.read("f"), project.subjects()) == (before, mine, ["Add b"])


def test_a_users_crlf_file_comes_back_byte_for_byte(project):
    project.backlog("Edit", f="one\n")
    project.git("config", "core.autocrlf", "input")
    project.write("f", b"one\r\nmine\r\n")
    project.agent("echo x >> f; exit 1")
    project.run("--attempts", "1")
    assert (project.root / "f").read_bytes() == b"one\r\nmine\r\n"


def test_an_assume_unchanged_file_is_seen_and_keeps_its_flag(project):
    project.backlog("Edit", "Add b", f="one\n")
    project.git("update-index", "--assume-unchanged", "f")
    project.agent("echo x >> f; exit 1", task="1")
    project.run("--attempts", "1")
    assert (project.read("f"), project.git("ls-files", "-v", "f")) == ("one\n", "h f")


def test_every_kind_of_change_is_committed(project):
    project.backlog("Edit", old="old\n", tool="x\n", moved="m\n", flip="file\n")
    users_work = project.dirty()
    before = users_work()
    project.agent(
        r"""rm old flip; chmod +x tool; mv moved 'a b*"é'; ln -s tool link; printf '\0\1' > -bin
        mkdir flip; touch flip/inner "$(printf 'new\nline')" "$(printf 'caf\351')" 2>/dev/null"""
    )
    done = project.run()
    assert (done.code, users_work()) == (0, before)
    assert sorted(project.files_in()) == sorted(done.task("1")["changed_files"])
    assert {"old", "tool", 'a b*"é', "link", "-bin", "flip/inner", "new\nline"} < set(
        project.files_in()
    )


@pytest.mark.parametrize("ending", ["true", "exit 1"])
def test_ignored_files_are_never_committed_or_deleted_even_when_unignored(project, ending):
    project.backlog("Tidy", "Add b", **{".gitignore": ".env\ncache/\n"})
    project.write(".env", "secret\n")
    project.write("cache/deep/x", "x\n")
    project.agent(f"work; : > .gitignore; echo more >> .env; git add -A; {ending}", task="1")
    project.run("--attempts", "1")
    assert (project.read(".env"), project.read("cache/deep/x")) == ("secret\nmore\n", "x\n")
    assert not {".env", "cache/deep/x"} & set(project.git("ls-files").split())


def test_a_commit_made_while_a_task_runs_is_saved_before_the_rewind(project):
    project.backlog("Add a")
    project.agent("touch mine; git add mine; git commit -qm Mine; work; exit 1")
    done = project.run("--attempts", "1")
    assert "count as the agent's work" in done.stderr
    assert "Mine" in project.git("log", "--glob=refs/treadle", "--format=%s").split()
    assert "HEAD moved" in done.gaps


def test_a_gates_new_files_stay_out_and_its_edits_to_the_tasks_files_go_in(project):
    project.backlog("Add a", "Add b", other="keep\n")
    gate = "date > report.xml; touch .coverage; echo x >> other; "
    gate += "for f in 1.txt 2.txt; do [ ! -e $f ] || echo tidy > $f; done"
    project.agent("work; [ $TREADLE_ATTEMPT = 2 ] || touch bad; [ $TREADLE_ATTEMPT = 1 ] || rm bad")
    done = project.run("--gate", gate, "--gate", "test ! -e bad")
    assert (done.code, project.files_in("HEAD^"), project.files_in()) == (0, ["1.txt"], ["2.txt"])
    assert (project.git("show", "HEAD:2.txt"), project.read("other")) == ("tidy", "keep\n")
    assert "report.xml" in done.gaps


def test_a_pre_commit_rejection_is_a_failed_gate(project):
    project.backlog("Add a")
    project.hook("pre-commit", '[ "$(wc -l < 1.txt)" -gt 1 ] || { echo too short; exit 1; }')
    done = project.run("--mark")
    assert (done.code, done.task("1")["attempts"], project.status()) == (0, 2, "")
    assert "too short" in project.prompt(2)


@pytest.mark.parametrize("then", ["git add 1.txt", "true", "exit 1"])
def test_a_hook_that_reformats_is_accepted(project, then):
    project.backlog("Add a")
    users_work = project.dirty()
    before = users_work()
    project.hook("pre-commit", f"grep -q tidy 1.txt || {{ echo tidy > 1.txt; {then}; }}")
    done = project.run("--attempts", "1")
    assert (done.code, project.git("show", "HEAD:1.txt"), users_work()) == (0, "tidy", before)
    assert project.subjects() == ["Add a"]


def test_a_hook_that_stages_everything_cannot_leak_the_users_work(project):
    project.backlog("Add a")
    users_work = project.dirty()
    before = users_work()
    project.hook("pre-commit", "git add -A")
    done = project.run()
    assert (done.outcomes["1"], project.subjects(), users_work()) == ("blocked", [], before)


@pytest.mark.parametrize("fault", ["commit-msg", "signing"])
def test_a_message_or_signing_failure_pauses_keeps_the_work_and_uses_no_attempt(project, fault):
    project.backlog("Add a")
    project.hook("pre-commit", "true")
    if fault == "signing":
        project.git("config", "commit.gpgsign", "true")
        project.git("config", "gpg.program", "false")
    else:
        project.hook("commit-msg", "echo needs a ticket; exit 1")
    paused = project.run("--attempts", "1", "--mark")
    assert (paused.code, project.status()) == (3, "?? 1.txt")
    project.git("config", "commit.gpgsign", "false")
    project.hook("commit-msg", "true")
    project.write("notes.txt", "mine\n")
    done = project.run("--attempts", "1", "--mark")
    assert (done.code, project.calls(), project.files_in()) == (0, [("1", 1)], ["1.txt", "TODO.md"])
    assert project.status() == "?? notes.txt"


def test_a_repository_with_no_commit_yet_works(project):
    project.write("TODO.md", "- [ ] **#1** Fail\n- [ ] **#2** Add b\n")
    project.agent("work; git add -A; git commit -qm mine; exit 1", task="1")
    done = project.run("--attempts", "1")
    assert done.outcomes == {"1": "failed", "2": "completed"}
    assert (project.git("log", "--format=%s"), project.status()) == ("Add b", "?? TODO.md")


def test_a_detached_head_works(project):
    project.backlog("Add a")
    project.git("switch", "-q", "--detach")
    project.agent("git switch -qc mine; work; git add -A; git commit -qm mine")
    assert (project.run().code, project.subjects()) == (0, ["Add a"])
    assert project.git("branch", "--show-current") == ""


def test_a_subfolder_works(project):
    project.commit({"app/TODO.md": "- [ ] **#1** Add a\n"})
    done = project.run("--gate", "test -e TODO.md", cwd="app")
    assert (done.code, project.files_in()) == (0, ["app/1.txt"])
    assert project.run(source="app/TODO.md").task("1")["earlier"]


@pytest.mark.parametrize("kind", ["worktree", "submodule"])
def test_a_linked_worktree_and_a_submodule_work(project, kind):
    project.backlog("Add a")
    if kind == "worktree":
        project.git("worktree", "add", "-q", "inner")
    else:
        project.git("clone", "-q", ".", "../library")
        project.git(
            "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "inner"
        )
    assert project.run(cwd="inner").code == 0
    assert project.git("-C", "inner", "log", "-1", "--format=%s") == "Add a"
    assert (project.git("-C", "inner", "status", "--porcelain"), project.subjects()) == ("", [])


def test_a_nested_repository_without_a_commit_does_not_stop_the_run(project):
    project.backlog("Add a")
    project.git("init", "-q", "nested")
    assert (project.run().code, project.files_in()) == (0, ["1.txt"])


def test_treadle_home_inside_the_repository_stays_out_of_git(project):
    project.backlog("Add a")
    done = project.run(env={"TREADLE_HOME": str(project.root / "state")})
    assert (done.code, project.files_in(), project.status()) == (0, ["1.txt"], "")


@pytest.mark.parametrize("fault", ["identity", "merge", "no repository", "no git"])
def test_an_unfit_repository_is_refused_before_any_agent_starts(project, fault):
    project.backlog("Add a")
    env = {}
    if fault == "identity":
        (project.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    elif fault == "merge":
        project.write(".git/MERGE_HEAD", project.git("rev-parse", "HEAD") + "\n")
    elif fault == "no repository":
        shutil.rmtree(project.root / ".git")
    else:
        (project.bin / "git").unlink()
        env = {"PATH": os.pathsep.join(project.env["PATH"].split(os.pathsep)[:2])}
    done = project.run(env=env)
    remedy = {
        "identity": "user.name",
        "merge": "--abort",
        "no repository": "git init",
        "no git": "Install git",
    }
    assert (done.code, remedy[fault] in done.stderr, project.calls()) == (2, True, [])


def test_users_file_that_a_task_overwrites_under_no_commit_is_saved_and_named(project):
    project.backlog("Write notes", "Write them again")
    project.write("notes.txt", "private\n")
    project.agent("echo task > notes.txt", task="1")
    done = project.run("--no-commit")
    shelf = done.gaps.partition("Your version is in ")[2].split()[0].rstrip(".")
    assert project.git("show", f"{shelf}:notes.txt") == "private"
    assert done.gaps.count("your uncommitted") == 1


@pytest.mark.parametrize("move", ["git reset -q --hard HEAD~1", "git checkout -q old"])
def test_agent_that_works_on_another_commit_neither_reverts_nor_imports_commits(project, move):
    project.env |= {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00"}
    project.backlog("Add a")
    project.git("switch", "-qc", "old")
    project.commit({"foreign.txt": "x\n"}, "Foreign")
    project.git("switch", "-q", "main")
    project.commit({"recent.txt": "y\n"}, "Recent")
    del project.env["GIT_COMMITTER_DATE"]
    project.agent(f"{move}; work; git add 1.txt; git commit -qm mine")
    assert project.run().code == 0
    assert (project.subjects(), project.files_in()) == (["Recent", "Add a"], ["1.txt"])
    assert project.status() == ""


def test_moving_a_folder_does_not_commit_the_users_file_in_it(project):
    project.backlog("Rename", **{"docs/a.md": "a\n"})
    project.write("docs/private.txt", "secret\n")
    project.agent("mv docs manual")
    done = project.run()
    assert (done.outcomes, project.subjects()) == ({"1": "blocked"}, [])
    assert (project.status(), project.read("docs/private.txt")) == (
        "?? docs/private.txt",
        "secret\n",
    )


def test_users_edit_during_a_cooldown_stays_out_of_the_commit(project):
    project.backlog("Add a", **{"mine.txt": "one\n"})
    project.agent('work; [ "$TREADLE_ATTEMPT" = 2 ] || exit 1')
    process = project.start(*project.run_args("--cooldown", "4", "--max-tasks", "1"))
    while "waiting until" not in process.stderr.readline():
        assert process.poll() is None
    project.write("mine.txt", "private\n")
    done = project.finish(process)
    assert (done.code, project.files_in(), project.status()) == (0, ["1.txt"], " M mine.txt")
    assert (project.read("1.txt"), done.task("1")["attempts"]) == ("1\n1\n", 2)


def test_edit_to_a_skip_worktree_file_is_seen(project):
    project.backlog("Edit", **{"treadle.toml": ""})
    project.git("update-index", "--skip-worktree", "treadle.toml")
    project.agent("work; echo 'yolo = true' > treadle.toml")
    assert project.run("--attempts", "1").outcomes == {"1": "failed"}
    assert project.read("treadle.toml") == ""


def test_new_source_file_that_git_ignores_is_a_gap(project):
    project.backlog("Add a", **{".gitignore": "lib/\nbuild/\n"})
    project.agent("work; mkdir lib build; touch lib/core.py build/out")
    assert "the task created lib/, which git ignores" in project.run().gaps


def test_gate_that_undoes_the_whole_change_fails_the_attempt(project):
    project.backlog("Add a")
    done = project.run("--gate", "rm -f 1.txt", "--attempts", "1")
    assert done.task("1")["reason"] == "the gates undid the task's whole change"


def test_gates_are_run_again_when_a_later_one_edits_the_change(project):
    project.backlog("Add a")
    spoil = "[ ! -e 1.txt ] || echo bad > 1.txt"
    done = project.run("--gate", "! grep -qs bad 1.txt", "--gate", spoil, "--attempts", "1")
    assert (done.outcomes, project.subjects()) == ({"1": "failed"}, [])


def test_hook_that_unstages_part_of_the_change_fails_the_attempt(project):
    project.backlog("Add a")
    project.agent("work; echo x > other.txt")
    project.hook("pre-commit", "git rm -q --cached other.txt")
    done = project.run("--attempts", "1")
    assert ("other.txt" in done.task("1")["last_error"], project.subjects()) == (True, [])


def test_commit_whose_trailers_a_hook_removed_still_counts(project):
    project.backlog("Add a")
    project.hook("commit-msg", 'echo Short > "$1"')
    assert (project.run().code, project.run().code, project.subjects()) == (0, 0, ["Short"])


def test_commit_made_while_the_first_gates_run_stays(project):
    project.backlog("Add a")
    gate = '[ -n "$TREADLE_TASK_ID" ] || { touch u; git add u; git commit -qm Mine; }'
    assert (project.run("--gate", gate).code, project.subjects()) == (0, ["Mine", "Add a"])


def test_gate_added_on_resume_is_tried_first(project):
    project.backlog("Add a", "Add b")
    project.run("--max-tasks", "1")
    assert (project.run("--gate", "false").code, len(project.calls())) == (2, 1)
