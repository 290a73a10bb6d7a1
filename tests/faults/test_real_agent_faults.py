"""Faults that each real agent CLI reports in its own way, seen through a whole run."""

import time

import psutil
import pytest

from tests.support.project import Done
from tests.support.rig import USUAL_PROCESSES, Rig
from tests.support.sampling import EVERY_CLI, SAMPLED_CLIS

every_cli = pytest.mark.parametrize("cli", EVERY_CLI)
REPORT = {"say": "status: completed\nsummary: Did it\nverification: ran it"}


@pytest.fixture
def start(project, tmp_path, cli):
    project.backlog("Write the file")
    rig = Rig(tmp_path / "rig", cli)

    def start(steps, *args, env=None, usage=None):
        argv = ["treadle", *project.run_args("--agent", cli, "--attempts", "1", *args)]
        rules = [{"match": "Write the file", "steps": steps, "usage": usage or {}}]
        return rig.start(argv, rules, cwd=project.root, env=env)

    return start


def finish(running):
    done = running.finish()
    return Done(done.returncode, done.stdout, done.stderr)


@every_cli
def test_a_failed_login_pauses_the_run_with_the_remedy(start):
    with start([{"http_error": 401}]) as running:
        done = finish(running)
    assert (done.code, done.task("1")["attempts"]) == (3, 0)
    assert "log in" in done.report["reason"].lower()


# test_real_resume.py has every CLI wait for a limit, and has Treadle killed beside every CLI.
@pytest.mark.parametrize("cli", SAMPLED_CLIS)
def test_a_usage_limit_is_waited_for_and_uses_no_attempt(start, cli):
    resets = int(time.time()) + 7200
    unified = {"status": "rejected", "reset": resets, "representative-claim": "five_hour"}
    quota = {"error": {"code": 429, "message": "Quota exceeded. Please retry in 7200s"}}
    limit = {
        "claude": {"headers": {f"anthropic-ratelimit-unified-{k}": v for k, v in unified.items()}},
        "codex": {"body": {"error": {"type": "usage_limit_reached", "resets_at": resets}}},
        "opencode": {"retry_after": 0.1},
        "gemini": {"body": quota},
    }[cli]
    env = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"} if cli == "claude" else {}
    with start([{"http_error": 429, **limit}], "--cooldown", "300", env=env) as running:
        running.wait_for(lambda: f"{cli} is unavailable" in running.output("stderr"))
        running.process.terminate()
        done = finish(running)
    assert (done.code, done.outcomes["1"], done.task("1")["attempts"]) == (143, "pending", 0)


@every_cli
def test_a_denied_permission_is_not_done(project, start, cli):
    project.write("opencode.json", '{"permission": {"bash": "ask"}}')
    patch = '"*** Begin Patch\\n*** Add File: locked/made.txt\\n+hi\\n*** End Patch"'
    touch = {"shell": "touch made.txt"}
    arg, step = {
        "claude": ("--permission-mode=default", touch),
        "codex": (
            "--sandbox=read-only",
            {"tool": "exec", "input": f"text(await tools.apply_patch({patch}))"},
        ),
        "opencode": ("--no-auto", touch),
        "gemini": (
            "--approval-mode=default",
            {"tool": "run_shell_command", "input": {"command": "touch made.txt"}},
        ),
    }[cli]
    with start([step, REPORT], "--agent-arg", f"{cli}={arg}") as running:
        done = finish(running)
    assert (done.code, project.subjects()) == (1, [])
    assert "made.txt" in done.task("1")["reason"]
    assert "yolo" in done.task("1")["reason"]


@pytest.mark.parametrize(
    ("stop", "cli"),
    [("terminate", cli) for cli in EVERY_CLI] + [("kill", cli) for cli in SAMPLED_CLIS],
)
def test_stopping_in_mid_command_leaves_no_process_and_says_what_it_cost(project, start, stop, cli):
    def working_here():
        found = psutil.process_iter(["cwd", "name"])
        return [p.info["name"] for p in found if p.info["cwd"] == str(project.root)]

    steps = [{"shell": "true"}, {"shell": "touch half; sleep 100"}]
    usage = {"input": 100_000, "output": 700, "cached": 60_000}
    with start(steps, env=USUAL_PROCESSES, usage=usage) as running:
        running.wait_for(lambda: "sleep" in working_here())
        getattr(running.process, stop)()
        running.process.wait()
        give_up = time.monotonic() + 30
        while stop == "kill" and working_here() and time.monotonic() < give_up:
            time.sleep(0.1)
        assert working_here() == []
        if stop == "terminate":
            task = finish(running).task("1")
            # opencode reports a reply's usage only when its tool has finished.
            replies = 1 if cli == "opencode" else 2
            assert (task["input_tokens"], task["output_tokens"]) == (
                100_000 * replies,
                700 * replies,
            )
            assert task["cost_usd"] > 0.01
            assert (task["cost_estimated"], task["cost_incomplete"]) == (cli != "opencode", True)
    assert project.exists("half") == (stop == "kill")
