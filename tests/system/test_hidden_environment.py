"""Children are found where their environment cannot be read, as on macOS."""

import subprocess

import pytest

from tests.support.project import wait_for

FAULTS = {
    "raises": "def environ(self): raise SystemError('returned a result with an exception set')",
    "empty": "def environ(self): return {}",
}
# Its parent ends at once, and it has a session of its own.
DAEMON = """python -c 'import os, pathlib, time
time.sleep(0.15)
if os.fork(): os._exit(0)
os.setsid(); pathlib.Path(os.environ["STAGE"], "daemon").touch(); time.sleep(600)'
await daemon"""
# A session's leader starts a process that inherits no file, and ends before that can be seen.
SESSION = """python -c 'import os, subprocess, time
os.setsid(); time.sleep(1.2); subprocess.Popen(["sleep", "600"]); os._exit(0)'"""


def hiding(project, fault):
    """Return the environment in which every Python has that fault."""
    code = f"import psutil\n{FAULTS[fault]}\npsutil.Process.environ = environ\n"
    return {"PYTHONPATH": str(project.write(project.stage / "site/sitecustomize.py", code).parent)}


@pytest.mark.parametrize(
    ("fault", "script"),
    [("raises", DAEMON), ("empty", DAEMON), ("empty", SESSION)],
    ids=["raises", "daemon", "session"],
)
def test_what_an_agent_leaves_running_is_ended(project, fault, script):
    project.backlog("Add a")
    project.agent(f"{script}\nwork")
    assert project.run(env=hiding(project, fault)).code == 0
    assert not project.runs_program("sleep")


@pytest.mark.parametrize("fault", FAULTS)
def test_after_kill_9_the_children_are_ended_and_a_reader_of_the_marker_is_not(project, fault):
    project.backlog("Add a")
    project.agent(f'{DAEMON}; touch "$STAGE/busy"; sleep 600')
    running = project.start_run(until="busy", env=hiding(project, fault))
    markers = list(project.home.glob("state/runs/*/processes.marker-*"))
    with (
        (markers[0] if markers else project.root / "TODO.md").open() as file,
        subprocess.Popen(["sleep", "600"], stdin=file, env={}) as unrelated,
    ):
        try:
            running.kill()
            project.finish(running)
            wait_for(lambda: not project.processes(), 20)
            assert (len(markers), unrelated.poll()) == (1, None)
        finally:
            unrelated.kill()
