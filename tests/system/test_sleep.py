"""A pause of the whole machine ends no child, and a run keeps the machine awake if it can."""

import os
import signal
import sys
import time

import pytest

from tests.support.project import wait_for

# Like the real helpers, it takes its options and then runs the command that follows them.
HELPER = """#!/bin/sh
echo "${0##*/} $*" >> "$STAGE/asked"
%s
while [ "${1#-}" != "$1" ]; do shift; done
touch "$STAGE/awake"
"$@"
"""
OLD_SYSTEMD = """[ $1 != --no-ask-password ] || { echo "unrecognized option '$1'" >&2; exit 1; }"""
REMOTE_LOGIN = "case $* in *sleep*) echo 'Failed to inhibit: Access denied' >&2; exit 1; esac"
PYTHON = ("-c", "import treadle; assert treadle.run('TODO.md', commit=True).status == 'done'")


def helper(project, name="systemd-inhibit", refusal=""):
    for other in ("caffeinate", "systemd-inhibit"):
        (project.bin / other).unlink()
    project.program(name, HELPER % refusal)
    project.backlog("Add a")
    project.agent("await awake; work")


def test_a_pause_counts_towards_no_time_limit(project):
    project.backlog("Add a")
    os.mkfifo(project.stage / "go")
    project.agent('exec 3<> "$STAGE/go"; touch "$STAGE/busy"; read _ <&3; work')
    limits = ("--timeout", "3", "--idle-timeout", "2.5", "--attempts", "1")
    running = project.start_run(*limits, until="busy")
    time.sleep(0.1)
    running.send_signal(signal.SIGSTOP)  # The agent waits meanwhile, and prints nothing.
    time.sleep(3.2)
    running.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    with (project.stage / "go").open("r+b", buffering=0) as go:
        go.write(b"\n")
    assert project.finish(running).outcomes == {"1": "completed"}


def test_a_pause_does_not_use_up_a_childs_time_to_clean_up(project):
    project.backlog("Add a")
    clean_up = 'touch "$STAGE/ending"; await go; touch "$STAGE/clean"; exit'
    project.agent(f"trap '{clean_up}' TERM; touch \"$STAGE/busy\"; await never")
    running = project.start_run(until="busy")
    running.terminate()
    wait_for((project.stage / "ending").exists)
    running.send_signal(signal.SIGSTOP)
    time.sleep(3.1)
    running.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    (project.stage / "go").touch()
    assert (project.finish(running).code, (project.stage / "clean").exists()) == (143, True)


@pytest.mark.parametrize(
    ("name", "refusal", "options"),
    [
        ("caffeinate", "", ["-i"]),
        ("systemd-inhibit", "", ["--no-ask-password --what=idle:sleep"]),
        (
            "systemd-inhibit",
            OLD_SYSTEMD,
            ["--no-ask-password --what=idle:sleep", "--what=idle:sleep"],
        ),
        (
            "systemd-inhibit",
            REMOTE_LOGIN,
            ["--no-ask-password --what=idle:sleep", "--no-ask-password --what=idle"],
        ),
    ],
    ids=["macos", "systemd", "old-systemd", "remote-login"],
)
def test_a_run_keeps_the_machine_awake_until_it_ends(project, name, refusal, options):
    helper(project, name, refusal)
    assert project.run("--timeout", "5", "--attempts", "1").code == 0
    asked = (project.stage / "asked").read_text().splitlines()
    for line, wanted in zip(asked, options, strict=True):
        assert line.startswith(f"{name} {wanted} ")
    wait_for(lambda: not project.processes())


def test_the_python_function_keeps_the_machine_awake(project):
    helper(project)
    project.write("treadle.toml", "timeout = 5\nattempts = 1\n")
    assert project.treadle(*PYTHON, launcher=(sys.executable,)).code == 0


@pytest.mark.parametrize("fault", ["", 'touch "$STAGE/awake"; sleep 600'], ids=["works", "hangs"])
def test_the_helper_ends_when_treadle_is_killed(project, fault):
    helper(project, refusal=fault)
    project.agent("await never")
    running = project.start_run("--timeout", "5", "--attempts", "1", until="awake")
    running.kill()
    project.finish(running)
    wait_for(lambda: not project.processes())


@pytest.mark.parametrize("fault", ["echo No bus >&2; exit 1", "echo No bus; sleep 600"])
def test_a_helper_that_fails_or_hangs_is_not_noticed(project, fault):
    helper(project, refusal=fault)
    project.agent("await asked; work")
    done = project.run("--timeout", "5", "--attempts", "1")
    assert (done.code, "No bus" in done.stdout + done.stderr) == (0, False)
    wait_for(lambda: not project.processes())


def test_a_worker_keeps_the_machine_awake_only_while_it_has_a_run(project, cluster):
    helper(project)
    cluster.push()
    cluster.add_workers(1)
    assert not (project.stage / "asked").exists()
    # Only the worker is to find the helper.
    own = project.write(project.stage / "own/caffeinate", "#!/bin/sh\n", mode=0o755).parent
    path = {"PATH": f"{own}:{project.env['PATH']}"}
    assert project.run(*cluster.args, "--timeout", "5", "--attempts", "1", env=path).code == 0
    wait_for(lambda: not project.runs_program("systemd-inhibit"))
    assert cluster.workers[0].poll() is None
