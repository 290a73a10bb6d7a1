"""These tests cover runs in the background, and `treadle runs`."""

import os
import re
import signal
import subprocess

import pytest

from tests.support.programs import need
from tests.support.project import wait_for

HELD = 'raw \'{"type":"assistant","message":{"content":[{"type":"text","text":"Thinking hard"}]}}\''
HELD += '; work; touch "$STAGE/busy"; until [ -e "$STAGE/go" ]; do sleep 0.05; done'


def detach(project, mode="--detach", **how):
    project.backlog("Add a", "Add b")
    project.agent(HELD, task="2")
    started = project.treadle("run", "TODO.md", "--commit", mode, **how)
    assert started.code == 0, started.stderr
    wait_for((project.stage / "busy").exists)
    return re.fullmatch(r"run_id=(\S+)\n", started.stdout)[1]


def statuses(project):
    return [run["status"] for run in project.treadle("sessions", "ls", "--json").report]


@pytest.fixture
def tmux(project, tmp_path_factory):
    (project.bin / "tmux").symlink_to(need("tmux"))
    project.env["TMUX_TMPDIR"] = str(tmp_path_factory.mktemp("t"))

    def tmux(*args):
        argv = ["tmux", *args]
        return subprocess.run(
            argv, cwd=project.root, env=project.env, capture_output=True, text=True
        ).stdout

    return tmux


def test_a_detached_run_goes_on_alone_and_its_log_can_be_followed(project):
    run_id = detach(project)
    assert statuses(project) == ["running"]
    following = project.start("runs", "logs", "-f", run_id[:-2])
    (project.stage / "go").touch()
    log = project.finish(following).stdout
    assert ("Thinking hard" in log, "Done" in log, statuses(project)) == (True, True, ["done"])


def test_a_run_that_is_refused_is_refused_by_the_starting_command(project):
    project.backlog("Add a")
    refused = project.treadle("run", "TODO.md", "--commit", "--detach", "--gate", "false")
    assert (refused.code, refused.stdout, "--allow-red" in refused.stderr) == (2, "", True)


def test_stop_ends_the_whole_tree_and_resume_goes_on(project):
    run_id = detach(project)
    assert project.treadle("runs", "stop", run_id).code == 0
    wait_for(lambda: not project.processes())
    assert (statuses(project), project.status()) == (["stopped"], "")
    (project.stage / "go").touch()
    done = project.treadle("runs", "resume", run_id, "--json")
    assert (done.code, done.report["run_id"], project.read("2.txt")) == (0, run_id, "2\n2\n")


def test_a_killed_run_is_crashed_and_prune_clears_up_but_remembers_what_is_done(project):
    run_id = detach(project)
    assert "Removed 0 runs" in project.treadle("runs", "prune", "--all").stdout
    os.kill(int((project.home / "state/runs" / run_id / "pulse").read_text()), signal.SIGKILL)
    wait_for(lambda: not project.processes())
    project.treadle("runs", "prune")
    assert run_id in project.treadle("runs", "prune", "--all", "--dry-run").stdout
    assert statuses(project) == ["crashed"]
    project.treadle("runs", "prune", "--all")
    assert (statuses(project), project.status()) == ([], "")
    (project.stage / "go").touch()
    project.run()
    assert project.calls() == [("1", 1), ("2", 1), ("2", 1)]


def test_attach_shows_the_live_view_and_leaving_does_not_stop_the_run(project, tmux):
    run_id = detach(project)
    tmux("new-session", "-d", "-s", "watch", f"treadle runs attach {run_id}; sleep 60")
    wait_for(lambda: "Thinking hard" in tmux("capture-pane", "-p", "-t", "watch"))
    assert "1/2 tasks" in tmux("capture-pane", "-p", "-t", "watch")
    tmux("send-keys", "-t", "watch", "C-c")
    wait_for(lambda: not project.runs_program("bin/treadle runs attach"))
    assert statuses(project) == ["running"]
    (project.stage / "go").touch()
    assert project.treadle("runs", "attach", "--json").report["status"] == "done"


def test_tmux_hosts_the_run_with_the_callers_environment(project, tmux):
    tmux("new-session", "-d", "-s", "older", "sleep 60")
    project.agent('work; echo "$GREETING" > "$STAGE/greeting"')
    run_id = detach(project, "--tmux", env={"GREETING": "hello"})
    wait_for(lambda: "Thinking hard" in tmux("capture-pane", "-p", "-t", f"treadle-{run_id}"))
    assert (project.stage / "greeting").read_text() == "hello\n"
