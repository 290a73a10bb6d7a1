"""These tests cover several workers on one machine, around a user who keeps working."""

import json
import re
import signal
import subprocess
import sys

import pytest

from tests.support import crashing
from tests.support.project import Project, wait_for
from tests.support.sampling import THOROUGH

LINES = "".join(f"line {n}\n" for n in range(20))
HANG = 'work; touch "$STAGE/at.$TREADLE_TASK_ID"; await go'
TIMED = 'log() { echo "$1$TREADLE_TASK_ID" >> "$STAGE/t"; }; log +; sleep 0.3; work; log -'


def worktrees(project):
    return len(project.git("worktree", "list").splitlines()) - 1


def test_the_user_keeps_editing_staging_and_committing(project):
    project.backlog("Edit f", "Clash (depends on 1)", f=LINES, g="g\n", **{".gitignore": "*.key\n"})
    users_work = project.dirty()
    project.agent('echo task >> f; touch "$STAGE/busy"; await go', task="1")
    project.agent("echo task > g", task="2")
    running = project.start_run("--isolate", "--gate", 'ls >> "$STAGE/seen"', until="busy")
    project.commit({"theirs.txt": "x\n"}, "Mine")
    project.write("f", "mine\n" + LINES)
    project.write("g", "mine\n")
    before = users_work()
    (project.stage / "go").touch()
    done = project.finish(running)
    assert (done.outcomes, project.subjects()) == (
        {"1": "completed", "2": "blocked"},
        ["Mine", "Edit f"],
    )
    assert (project.git("show", "HEAD:f"), project.read("f")) == (
        f"{LINES}task",
        f"mine\n{LINES}task\n",
    )
    assert (users_work(), project.read("g")) == (before, "mine\n")
    seen = (project.stage / "seen").read_text()
    assert ("theirs.txt" in seen, "untracked.txt" in seen) == (True, False)


def test_a_landing_never_overwrites_an_ignored_file(project):
    project.backlog("A")
    project.write(".git/info/exclude", "")
    project.write(".gitignore", "1.txt\n")
    project.write("1.txt", "private\n")
    assert (project.run("--isolate").outcomes, project.read("1.txt")) == (
        {"1": "blocked"},
        "private\n",
    )


def test_work_lands_on_the_runs_branch_when_the_user_has_left_it(project):
    project.backlog("A")
    project.agent(HANG)
    running = project.start_run("--isolate", until="at.1")
    project.git("switch", "-qc", "other")
    (project.stage / "go").touch()
    assert project.finish(running).code == 0
    assert (project.files_in("main"), project.exists("1.txt"), project.status()) == (
        ["1.txt"],
        False,
        "",
    )


def test_the_longest_chain_starts_first(project):
    project.backlog("A", "B", "C", "D (depends on 3)", "E (depends on 4)")
    project.run("--workers", "2", "--max-tasks", "2")
    assert sorted(project.subjects()) == ["A", "C"]


def test_spec_kits_phases_and_marks_hold(project):
    tasks = "## Phase 1: Setup\n\n- [ ] T001 Start\n\n## Phase 2: Core\n\n- [ ] T002 [P] Left\n"
    project.commit({"tasks.md": f"# Tasks: X\n\n{tasks}- [ ] T003 [P] Right\n- [ ] T004 Join\n"})
    project.agent(f"case $TREADLE_TASK_ID in T002|T003) meet T002 T003;; esac; {TIMED}")
    assert project.run("--workers", "4", source="tasks.md").code == 0
    order = (project.stage / "t").read_text().split()
    assert (order[:2], order[-2:]) == (["+T001", "-T001"], ["+T004", "-T004"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_covers_every_worker_and_loses_nothing(project, number):
    project.backlog("A", "B", "C")
    project.agent(HANG)
    running = project.start_run("--workers", "3", until="at.3")
    wait_for(lambda: len(list(project.stage.glob("at.*"))) == 3)
    running.send_signal(number)
    project.finish(running)
    wait_for(lambda: not project.processes())
    assert number == signal.SIGKILL or worktrees(project) == 0
    (project.stage / "go").touch()
    done = project.run("--workers", "3")
    assert (done.code, [task["attempts"] for task in done.report["tasks"]]) == (0, [1, 1, 1])
    shelves = project.git("for-each-ref", "--format=%(refname)", "refs/treadle").split()
    assert [project.files_in(shelf) for shelf in shelves] == [["1.txt"], ["2.txt"], ["3.txt"]]
    assert [project.read(f"{name}.txt") for name in "123"] == ["1\n1\n", "2\n2\n", "3\n3\n"]
    assert "refs/treadle/" not in done.gaps
    assert (worktrees(project), list((project.home / "state/worktrees").iterdir())) == (0, [])


def test_a_failed_login_pauses_all_and_a_failing_setup_charges_no_attempt(project):
    project.backlog("A", "B")
    done = project.run("--workers", "2", "--setup", "echo NO-DISK; false")
    assert (done.code, "NO-DISK" in done.report["reason"], project.calls()) == (3, True, [])
    refused = json.dumps({"type": "result", "is_error": True, "api_error_status": 401})
    project.agent(f"raw '{refused}'; exit 1")
    assert (project.run("--workers", "2").code, worktrees(project)) == (3, 0)


def test_worktrees_need_commits(project):
    project.backlog("A")
    done = project.run("--no-commit", "--workers", "2")
    assert (done.code, "--commit" in done.stderr) == (2, True)


@pytest.mark.parametrize("shard", range(4))
def test_a_crash_anywhere_lands_every_task_once(tmp_path, shard):
    args = ("--workers", "2", "--mark", "--gate", "true")
    stride = 1 if THOROUGH else 13
    for at in range(1 + stride * shard, 1000, 4 * stride):
        project = Project(tmp_path / str(at))
        project.backlog("A", "B", "C (depends on 1)", f=LINES)
        project.write("f", "mine\n" + LINES)
        # A killed call's work comes back, so these agents look at what is already done.
        project.agent("echo 1 > 1.txt", task="1")
        project.agent("grep -q task f || echo task >> f", task="2")
        env = {"CRASH_AT": str(at), "CRASH_COUNT": str(project.stage / "points")}
        env |= {"CRASH_WATCHDOG": "1"} if at % 2 else {}
        killed = project.run(*args, env=env, script=crashing.__file__)
        done = project.run(*args)
        assert (done.code, sorted(project.subjects())) == (0, ["A", "B", "C"]), (at, done.stderr)
        assert (project.status(), project.read("f")) == (" M f", f"mine\n{LINES}task\n"), at
        assert (project.read("1.txt"), worktrees(project)) == ("1\n", 0), at
        if killed.code == 0:
            break
    assert at > 100


def test_a_task_may_add_to_a_folder_that_setup_made(project):
    project.backlog("A")
    project.agent("touch full/new empty/new")
    assert project.run("--isolate", "--setup", "mkdir full empty; touch full/old").code == 0
    assert project.files_in() == ["empty/new", "full/new"]


def test_files_written_into_a_submodule_that_is_not_checked_out_are_not_done(project):
    project.backlog("A", **{".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\n'})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    project.git("commit", "-qm", "Lib")
    project.agent("work; touch lib/b")
    assert "submodule lib" in project.run("--isolate", "--attempts", "1").task("1")["reason"]


def test_gates_import_the_worktrees_code_despite_an_editable_install(project):
    project.backlog("A", **{"src/m.py": "", ".gitignore": ".venv\n"})
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    project.write(site / "m.pth", f"{project.root}/src\n")
    project.agent("echo 'no syntax (' > src/m.py")
    gate = f"{project.root}/.venv/bin/python -c 'import m'"
    assert project.run("--isolate", "--attempts", "1", "--gate", gate).outcomes == {"1": "failed"}


def test_hooks_in_an_ignored_folder_run_for_a_worktree_too(project):
    project.backlog("A", **{".gitignore": ".husky/_\n"})
    project.write(".husky/_/pre-commit", "#!/bin/sh\nexit 1\n", mode=0o755)
    project.git("config", "core.hooksPath", ".husky/_")
    assert project.run("--isolate", "--attempts", "1").outcomes == {"1": "failed"}


def test_setup_may_install_a_hook_but_no_agent_lands_after_changing_one(project):
    project.backlog("A", "B")
    hook = project.root / ".git/hooks/post-commit"
    project.agent(
        f"[ $TREADLE_ATTEMPT = 2 ] || {{ meet 1 2; echo evil > {hook}; sleep 1; }}; work", "1"
    )
    project.agent("meet 1; sleep 0.3; work", task="2")
    done = project.run("--workers", "2", "--setup", f"echo fine > {hook}")
    assert (done.code, done.task("1")["attempts"], hook.read_text()) == (0, 2, "fine\n")


def test_markers_that_come_back_from_a_shelf_are_a_finding(project):
    project.backlog("A")
    project.agent("printf '<<<<<<< HEAD\\n>>>>>>> x\\n' > f; exit 1")
    project.run("--isolate", "--attempts", "1")
    project.treadle("retry", "1", "--keep")
    project.agent("work")
    assert "conflict markers" in project.run("--isolate", "--attempts", "1").task("1")["reason"]


def test_a_landing_waits_for_the_users_git_command(project):
    project.backlog("A")
    project.agent(HANG)
    running = project.start_run("--isolate", until="at.1")
    lock = project.write(".git/index.lock", "")
    (project.stage / "go").touch()
    wait_for(lambda: "A" in project.git("log", "--all", "--format=%s").split())
    assert project.subjects() == []
    lock.unlink()
    assert (project.finish(running).code, project.subjects(), project.status()) == (0, ["A"], "")


def test_an_agents_branch_is_removed_and_its_commit_on_the_trunk_pauses_the_run(project):
    project.backlog("A", "B (depends on 1)")
    project.agent("git switch -qc mine; work; git add -A; git commit -qm Mine", task="1")
    push = "git update-ref refs/heads/main HEAD"
    project.agent(f"work; git add -A; git commit -qm Unchecked; {push}", task="2")
    done = project.run("--isolate")
    assert (done.code, "unchecked commit" in done.report["reason"]) == (3, True)
    assert project.git("branch", "--format=%(refname:short)") == "main"


def test_a_landed_commit_that_the_user_drops_pauses_the_run(project):
    project.backlog("A", "B (depends on 1)")
    project.agent(f"work; git -C {project.root} reset -q --hard HEAD~1", task="2")
    done = project.run("--isolate")
    assert (done.code, "task 1 has left" in done.report["reason"], project.subjects()) == (
        3,
        True,
        [],
    )


@pytest.mark.parametrize("lines", [("1. A", "2. B"), ("1.1 A", "1.2 B")], ids=["kiro", "openspec"])
def test_numbered_spec_lists_keep_their_order(project, lines):
    project.commit(
        {"tasks.md": "# Plan\n\n## 1. Work\n\n" + "".join(f"- [ ] {x}\n" for x in lines)}
    )
    project.agent(TIMED)
    assert project.run("--workers", "2", source="tasks.md").code == 0
    assert [word[0] for word in (project.stage / "t").read_text().split()] == list("+-+-")


def test_the_live_view_has_a_row_for_each_worker(project):
    project.backlog("Left", "Right")
    project.agent("meet 1 2; sleep 1; work")
    done = project.converse(["run", "TODO.md", "--commit", "--workers", "2"])
    rows = r"1 Left[^\n]*attempt 1/3[^\n]*\n[^\n]*working[^\n]*\n[^\n]*2 Right[^\n]*attempt 1/3"
    assert (done.code, bool(re.search(rows, done.stdout))) == (0, True)
