import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.support.project import wait_for

CONFIG = 'source = "TODO.md"\ncommit = true\n'


@pytest.fixture
def healthy(project):
    project.backlog("Add a", **{"treadle.toml": f'{CONFIG}gates = ["test ! -e red"]\n'})
    project.program("claude", "#!/bin/sh\necho 9.8.7\n")
    # Agents that this machine has must not be found.
    (project.bin / "treadle").symlink_to(shutil.which("treadle", path=project.env["PATH"]))
    project.env["PATH"] = str(project.bin)
    return project


def test_a_healthy_project_passes_and_is_left_unchanged(healthy):
    done = healthy.treadle("doctor")
    assert done.code == 0
    for part in ("git version", "9.8.7", "test@example.invalid", "1 to do", "passes"):
        assert part in done.stdout
    assert healthy.status() == ""
    assert not (healthy.home / "state/journal.sqlite").exists()
    assert len(healthy.git("worktree", "list").splitlines()) == 1


FAULTS = [
    ("config", lambda p: p.write("treadle.toml", "gaet = 1\n")),
    ("git", lambda p: (p.bin / "git").unlink()),
    ("repository", lambda p: p.write(".git/MERGE_HEAD", "")),
    ("repository", lambda p: shutil.rmtree(p.root / ".git")),
    ("commits", lambda p: p.write(p.home / ".gitconfig", "[user]\nuseConfigOnly = true\n")),
    ("journal", lambda p: p.write(p.home / "state/journal.sqlite", "not a database" * 99)),
    ("journal", lambda p: p.write(p.home / "state", "a file")),
    ("source", lambda p: (p.root / "TODO.md").unlink()),
    ("agent", lambda p: (p.bin / "claude").unlink()),
    ("claude", lambda p: p.program("claude", "#!/bin/sh\nexit 1\n")),
    ("gate", lambda p: p.write("red", "")),
]


@pytest.mark.parametrize(("name", "damage"), FAULTS)
def test_each_problem_is_named_with_its_remedy(healthy, name, damage):
    damage(healthy)
    done = healthy.treadle("doctor", "--json")
    problems = {c["name"]: c["remedy"] for c in done.report["checks"] if c["status"] == "problem"}
    assert (done.code, done.report["ok"]) == (2, False)
    assert problems[name]


def test_a_red_gate_that_is_allowed_does_not_stop_a_run(healthy):
    healthy.write("treadle.toml", f'{CONFIG}gates = ["exit 3"]\nallow_red = true\n')
    done = healthy.treadle("doctor")
    assert done.code == 0
    assert "exited 3" in done.stdout


REFUSED = {
    "a missing rubric": 'commit = true\nrubric = "nope"',
    "a missing verifier": 'commit = true\nverifier = "codex"',
    "workers without commits": "commit = false\nworkers = 2",
    "a missing flow": 'commit = true\nflow = "nope.yml"',
    "a bad branch name": 'commit = true\nbranch = "a..b"',
    "HEAD as a branch": 'commit = true\nbranch = "HEAD"',
    "a branch that looks like an option": 'commit = true\nbranch = "-x"',
    "a failing setup": 'commit = true\nisolate = true\nsetup = "exit 7"\ngates = ["true"]',
    "a bad notification URL": 'commit = true\nnotify = ["nope://x"]',
    "Temporal without a server": 'commit = true\nengine = "temporal"',
}


@pytest.mark.parametrize("config", REFUSED.values(), ids=REFUSED)
def test_doctor_has_the_problem_that_the_run_is_refused_with(healthy, config):
    healthy.write("treadle.toml", f'source = "TODO.md"\n{config}\n')
    done, run = healthy.treadle("doctor", "--json"), healthy.treadle("run")
    (problem,) = (check for check in done.report["checks"] if check["status"] == "problem")
    assert (done.code, run.code) == (2, 2)
    assert f"error: {problem['detail']}" in run.stderr


def test_a_gates_stray_files_leave_the_tree_and_every_gate_is_tried(healthy):
    healthy.commit({"treadle.toml": f'{CONFIG}gates = ["exit 4", "echo x > stray.txt"]\n'})
    checks = healthy.treadle("doctor", "--json").report["checks"]
    assert [check["status"] for check in checks if check["name"] == "gate"] == ["problem", "ok"]
    assert healthy.status() == ""
    assert any("stray.txt" in check["detail"] for check in checks if check["name"] == "run")


def test_doctor_does_not_switch_to_the_runs_branch(healthy):
    healthy.commit({"treadle.toml": f'{CONFIG}branch = "night"\ngates = ["true"]\n'})
    assert (healthy.treadle("doctor").code, healthy.git("branch")) == (0, "* main")


def test_doctor_leaves_a_crashed_runs_work_for_the_run_to_recover(project):
    project.backlog("Add a", **{"treadle.toml": f'{CONFIG}gates = ["true"]\n'})
    project.agent("work; kill -9 $PPID")
    project.run()
    done = project.treadle("doctor")
    assert ("crashed" in done.stdout, "was not tried" in done.stdout) == (True, True)
    assert ("may still be refused" in done.stdout, "can start" in done.stdout) == (True, False)
    assert project.status() == "?? 1.txt"
    project.agent("work")
    assert (project.run().code, project.files_in()) == (0, ["1.txt"])


def test_doctor_has_a_worker_try_the_gates_on_temporal(project, cluster):
    settings = dict(zip(cluster.args[::2], cluster.args[1::2], strict=True))
    lines = "".join(f'{flag[2:]} = "{value}"\n' for flag, value in settings.items())
    gate = 'gates = [\'test "$WORKER" = 0\']\nbranch = "night"\n'
    project.backlog("Add a", **{"treadle.toml": CONFIG + lines + gate})
    cluster.push()
    cluster.add_workers(1)
    checks = project.treadle("doctor", "--json").report["checks"]
    assert [check["status"] for check in checks if check["name"] == "gate"] == ["ok"]
    assert cluster.refs() == ["refs/heads/main"]


def other_branch(project):
    project.git("switch", "-qc", "night")
    project.commit({"TODO.md": "- [ ] **#1** Add b\n", "red": ""})
    project.git("switch", "-q", "main")


@pytest.mark.parametrize(
    "obstacle",
    [
        lambda p: p.git("branch", "night/old"),
        lambda p: p.git("worktree", "add", "-qb", "night", p.stage / "other"),
        lambda p: (other_branch(p), p.write("TODO.md", "- [ ] **#1** Mine\n")),
    ],
    ids=["name taken", "checked out elsewhere", "uncommitted edit"],
)
def test_a_branch_that_cannot_be_switched_to_is_a_problem(healthy, obstacle):
    healthy.commit({"treadle.toml": f'{CONFIG}branch = "night"\n'})
    obstacle(healthy)
    before = healthy.status(), healthy.git("for-each-ref")
    assert healthy.treadle("doctor").code == 2
    assert (healthy.status(), healthy.git("for-each-ref")) == before
    assert healthy.treadle("run").code == 2


def test_switching_branches_never_overwrites_an_ignored_file(healthy):
    healthy.commit({"treadle.toml": f'{CONFIG}branch = "night"\n'})
    other_branch(healthy)
    healthy.commit({".gitignore": "red\n"})
    healthy.write("red", "the only copy\n")
    doctor, run = healthy.treadle("doctor"), healthy.treadle("run")
    assert (doctor.code, run.code, healthy.read("red")) == (2, 2, "the only copy\n")


def test_the_gates_are_not_tried_on_the_files_of_another_branch(healthy):
    healthy.commit({"treadle.toml": f'{CONFIG}branch = "night"\ngates = ["test ! -e red"]\n'})
    other_branch(healthy)
    os.utime(healthy.root / "TODO.md", (1, 1))  # This is no edit, so it is not in a switch's way.
    done = healthy.treadle("doctor")
    shown = done.stdout
    assert (done.code, done.stderr) == (0, "")
    assert ("passes" in shown, 'switch to the branch "night"' in shown) == (False, True)


@pytest.mark.parametrize("command", ["doctor", "run"])
def test_ctrl_c_during_the_gates_names_the_shelf_with_the_users_edit(project, command):
    gate = 'touch "$STAGE/gate"; sleep 600'
    project.backlog("Add a", **{"treadle.toml": f"{CONFIG}gates = ['{gate}']\n"})
    project.write("mine.txt", "half done\n")
    process = project.start(command)
    wait_for((project.stage / "gate").exists)
    project.write("mine.txt", "mine \n")
    process.send_signal(signal.SIGINT)
    done = project.finish(process)
    assert (done.code, project.read("mine.txt")) == (130, "half done\n")
    restore = re.search(r"git diff-tree .*", done.stderr)[0]
    project.git("config", "apply.whitespace", "fix")
    (folder := project.root / "sub").mkdir()
    subprocess.run(restore, shell=True, cwd=folder, env=project.env, check=True)
    assert project.read("mine.txt") == "mine \n"


def test_doctor_says_what_the_command_line_must_still_give(healthy):
    healthy.write("treadle.toml", "")
    done = healthy.treadle("doctor")
    assert (done.code, "if you give it a backlog, and --commit" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("template", "status", "subject"),
    [("", "warning", "Add a"), ("{title}", "problem", "Add a"), ("ok {id}", "ok", "ok 1")],
)
def test_the_commit_msg_hook_is_tried_on_the_next_tasks_message(healthy, template, status, subject):
    healthy.write("treadle.toml", CONFIG + (f'commit_message = "{template}"' if template else ""))
    healthy.hook(
        "commit-msg",
        'git add -A; read -r line < "$1"; case $line in ok*) ;; *) echo Say ok; exit 1;; esac',
    )
    before = healthy.status(), healthy.read(".git/COMMIT_EDITMSG")
    done = healthy.treadle("doctor", "--json")
    (check,) = (check for check in done.report["checks"] if check["name"] == "commit-msg")
    assert (check["status"], done.code) == (status, 2 if status == "problem" else 0)
    assert (f'"{subject}"' in check["detail"], "Say ok" in check["detail"]) == (
        True,
        status != "ok",
    )
    assert (healthy.status(), healthy.read(".git/COMMIT_EDITMSG")) == before


def test_a_gate_that_needs_an_ignored_file_is_explained_for_worktrees(healthy):
    def workers(*args):
        done = healthy.treadle("doctor", "--json", *args)
        assert done.code == 0
        return [(c["status"], c["remedy"]) for c in done.report["checks"] if c["name"] == "workers"]

    config = f'{CONFIG}gates = ["test -e .env"]\n'
    healthy.commit({"treadle.toml": config, ".gitignore": ".env\n"})
    healthy.write(".env", "")
    ((status, remedy),) = workers()
    assert (status, "--carry" in remedy, workers("--no-worktree")) == ("warning", True, [])
    refused = healthy.treadle("run", "--workers", "2")
    assert (refused.code, "--carry" in refused.stderr) == (2, True)
    healthy.write("treadle.toml", f'{config}carry = [".env"]\n')
    assert workers() == [("ok", "")]
    healthy.write("treadle.toml", f"{config}workers = 2\n")
    done = healthy.treadle("doctor")
    assert (done.code, "--carry" in done.stdout) == (2, True)
