import json
import subprocess

import pytest

MARKER = ".loop/state/current-task"
OPEN = "Add a | rubric=code | started=2027-01-05\n"


def stop(project, event=b"{}", cwd=None, **env):
    """Call the hook. Return its reason for keeping the agent from stopping, or None."""
    payload = event if isinstance(event, bytes) else json.dumps(event).encode()
    how = {"cwd": cwd or project.root, "env": project.env | env, "capture_output": True}
    done = subprocess.run(["treadle", "hook", "stop"], input=payload, timeout=60, **how)
    assert (done.returncode, done.stderr) == (0, b"")
    if not done.stdout:
        return None
    assert json.loads(done.stdout)["decision"] == "block"
    return json.loads(done.stdout)["reason"]


def test_it_blocks_for_as_long_as_the_marker_exists(project):
    assert stop(project) is None
    marker = project.write(MARKER, OPEN)
    for again in (False, True):
        reason = stop(project, {"stop_hook_active": again})
        assert all(part in reason for part in ("Add a", "grade submit", "grade abandon"))
    marker.unlink()
    assert stop(project) is None


@pytest.mark.parametrize("env", [{"TREADLE_RUN_ID": "r1"}, {"LOOP_DISABLE": "1"}])
def test_it_does_nothing_in_an_agent_that_treadle_started(project, env):
    project.write(MARKER, OPEN)
    assert stop(project, **env) is None


def test_an_unattended_runs_marker_holds_no_bystander(project):
    project.write(MARKER, f"{OPEN}run=r1\n")
    assert stop(project) is None


def test_the_root_is_claudes_project_or_else_the_repository_above(project):
    project.write(MARKER, OPEN)
    below = project.write("a/b/file", "").parent
    assert stop(project, cwd=below)
    assert stop(project, {"cwd": str(below)}, cwd=project.stage)
    assert stop(project, cwd=project.stage, CLAUDE_PROJECT_DIR=str(below))
    assert stop(project, CLAUDE_PROJECT_DIR=str(project.stage)) is None
    project.git("init", "-q", "a")
    assert stop(project, cwd=below) is None


@pytest.mark.parametrize("payload", [b"", b"[1", b"\xff", b'{"background_tasks": [7]}'])
def test_odd_input_and_an_odd_marker_still_block(project, payload):
    project.write(MARKER, b"\xff\x1b[31m" + b"x" * 5000)
    reason = stop(project, payload)
    assert "\x1b" not in reason
    assert len(reason) < 1000


def test_only_a_submit_in_the_background_lets_the_agent_wait(project):
    def running(command):
        return {"background_tasks": [{"type": "shell", "status": "running", "command": command}]}

    project.write(MARKER, OPEN)
    assert stop(project, running("npm run dev"))
    assert stop(project, running("treadle grade submit")) is None
