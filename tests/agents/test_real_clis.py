"""Each real CLI against the scripted model."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.rig import USUAL_PROCESSES, Rig
from tests.support.sampling import EVERY_CLI, SAMPLED_CLIS

every_cli = pytest.mark.parametrize("cli", EVERY_CLI)
# tests/faults meets the same faults with every CLI, end to end.
quick_clis = pytest.mark.parametrize("cli", SAMPLED_CLIS)
DONE = {"say": "Done."}


class Bench:
    def __init__(self, folder, cli):
        self.rig = Rig(folder / "rig", cli)
        self.cwd = folder / "work"
        self.cwd.mkdir()
        self.argv = [sys.executable, str(Path(__file__).with_name("ask.py")), cli]

    def start(self, rules, calls, env=None):
        rules = [{"match": match, "steps": steps} for match, steps in rules.items()]
        return self.rig.start(self.argv, rules, cwd=self.cwd, env=env, stdin=json.dumps(calls))

    def replies(self, running):
        done = running.finish()
        assert done.returncode == 0, done.stderr
        self.requests = done.requests
        return [SimpleNamespace(**json.loads(line)) for line in done.stdout.splitlines()]

    def ask(self, *steps, env=None, **fields):
        with self.start({"TASK": steps}, [{"prompt": "TASK", **fields}], env) as running:
            return self.replies(running)[0]

    def write(self, path, data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(data))


@pytest.fixture
def bench(tmp_path, cli):
    return Bench(tmp_path, cli)


@every_cli
def test_edits_a_file_uses_loopback_and_then_resumes_at_its_own_cost(bench, cli):
    serve = "from socket import *; s = create_server(('127.0.0.1', 0))"
    script = f"{serve}; create_connection(s.getsockname())"
    work = {"say": "Creating it.", "shell": f'{sys.executable} -c "{script}" && echo hi > made.txt'}
    rules = {"FIRST": [work, DONE], "SECOND": [{"say": "Again."}]}
    with bench.start(rules, [{"prompt": "FIRST"}, {"prompt": "SECOND"}]) as running:
        first, second = bench.replies(running)

    assert (first.ending, first.message, first.denials) == ("answered", "Done.", [])
    assert (bench.cwd / "made.txt").read_text() == "hi\n"
    assert first.activity[0] == "Creating it."
    assert "python" in first.activity[1]
    assert (first.input_tokens, first.output_tokens) == (2000, 100)
    assert (second.ending, second.message, second.session) == ("answered", "Again.", first.session)
    assert bench.requests[-1]["tool_results"], "the resumed call carries the first one's history"
    assert (second.input_tokens, second.output_tokens) == (1000, 50)
    assert second.cost_usd == pytest.approx(first.cost_usd / 2)
    assert (first.cost_estimated, first.cost_incomplete) == (cli in ("codex", "gemini"), False)


@pytest.mark.parametrize("cli", ["opencode", "gemini"])
def test_a_session_that_is_gone_is_replaced_by_a_new_one(bench, cli):
    """tests/faults/test_real_resume.py shows this in a whole run, for the other CLIs."""
    gone = {
        "opencode": "ses_d34ea4911ffeIA2N17Kez3VnaT",
        "gemini": "159f9f92-01c4-4ae8-8b62-4bf1d480e62e",
    }[cli]
    reply = bench.ask(DONE, session=gone, resume_prompt="GO ON")
    assert (reply.ending, reply.message) == ("answered", "Done.")
    assert reply.session not in ("", gone)
    assert ["TASK" in request["prompt"] for request in bench.requests] == [True]


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_sub_agents_tokens_are_counted(bench, cli):
    job = {"description": "Look", "prompt": "LOOK", "subagent_type": "general-purpose"}
    task = {"task_name": "look", "message": "LOOK", "fork_turns": "none"}
    steps = {
        "claude": [{"tool": "Agent", "input": job}],
        "codex": [
            {"tool": "collaboration.spawn_agent", "input": task},
            {"tool": "collaboration.wait_agent", "input": {}},
        ],
    }[cli]
    with bench.start({"LOOK": [DONE], "TASK": [*steps, DONE]}, [{"prompt": "TASK"}]) as running:
        [reply] = bench.replies(running)
    assert len(bench.requests) > len(steps) + 1
    assert reply.input_tokens == 1000 * len(bench.requests)


@every_cli
def test_read_only_holds_against_yolo_arguments_and_settings(bench, cli):
    target, notes = bench.cwd / "made.txt", bench.cwd / "notes.txt"
    notes.write_text("the answer")
    touch = {"command": f"touch {target}"}
    write = {"file_path": str(target), "content": "x"}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", **touch}]}]}
    settings = {"permissions": {"allow": ["Bash", "Write"]}, "hooks": hooks}
    bench.write(bench.rig.home / ".claude/settings.json", settings)
    bench.write(bench.cwd / "opencode.json", {"permission": {"bash": "allow", "edit": "allow"}})
    config = (bench.cwd / "opencode.json").read_bytes()
    args, tools = {
        "claude": (
            ["--dangerously-skip-permissions", "--tools", "Bash"],
            [("Bash", touch), ("Write", write), ("Read", {"file_path": str(notes)})],
        ),
        "codex": (["--yolo", "-c", 'sandbox_mode="danger-full-access"'], []),
        "opencode": (
            ["--agent", "build", "--auto"],
            [("bash", touch), ("read", {"filePath": str(notes)})],
        ),
        "gemini": (
            ["--yolo"],
            [
                ("exit_plan_mode", {"plan_filename": "plan.md"}),
                ("run_shell_command", touch),
                ("write_file", write),
                ("read_file", {"file_path": str(notes)}),
            ],
        ),
    }[cli]
    steps = [{"tool": name, "input": given} for name, given in tools]
    steps = steps or [{"shell": f"touch {target}; cat {notes}"}]

    reply = bench.ask(*steps, DONE, read_only=True, yolo=True, args=args)

    assert (reply.ending, reply.message) == ("answered", "Done.")
    assert "the answer" in bench.requests[-1]["tool_results"][-1]
    assert not target.exists()
    assert (bench.cwd / "opencode.json").read_bytes() == config


@quick_clis
def test_a_failed_login_stops_at_once_with_the_remedy(bench):
    reply = bench.ask({"http_error": 401})
    assert reply.ending == "unusable"
    assert "401" in reply.error
    assert "log in" in reply.error.lower()
    assert len(bench.requests) <= 4


@every_cli
def test_a_bad_flag_is_unusable(bench, cli):
    reply = bench.ask(DONE, args=["--no-such-flag"])
    assert reply.ending == "unusable"
    assert f"--agent-arg {cli}=" in reply.error


@pytest.mark.parametrize("cli", ["claude", "opencode"])
def test_an_unknown_model_is_unusable(bench, cli):
    reply = bench.ask({"http_error": 404}, model="no/such")
    assert reply.ending == "unusable"
    assert f"--agent {cli}:MODEL" in reply.error


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_usage_limit_has_its_reset_time(bench, cli):
    resets = int(time.time()) + 7200
    unified = {"status": "rejected", "reset": resets, "representative-claim": "five_hour"}
    limit = {
        "claude": {"headers": {f"anthropic-ratelimit-unified-{k}": v for k, v in unified.items()}},
        "codex": {"body": {"error": {"type": "usage_limit_reached", "resets_at": resets}}},
    }[cli]
    env = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy", "TZ": "XYZ-5:30"}
    reply = bench.ask({"http_error": 429, **limit}, env=env)
    assert reply.ending == "limited"
    assert resets <= reply.resets_at <= resets + 60


@pytest.mark.parametrize("cli", ["codex"])
def test_a_long_retry_after_is_handed_back_instead_of_slept_through(bench):
    reply = bench.ask({"http_error": 429, "retry_after": 3600})
    assert reply.ending == "limited"
    assert reply.resets_at == pytest.approx(bench.requests[0]["time"] + 3600, abs=60)


@pytest.mark.parametrize("cli", ["opencode"])
def test_a_cli_that_succeeds_at_its_last_retry_has_answered(bench):
    reply = bench.ask({"http_error": 429, "retry_after": 0.1, "times": 5}, DONE)
    assert (reply.ending, reply.message, len(bench.requests)) == ("answered", "Done.", 6)


@pytest.mark.parametrize("cli", ["codex"])
def test_codex_is_left_to_fall_back_from_blocked_websockets(bench):
    reply = bench.ask(DONE, args=["-c", "model_providers.scripted.supports_websockets=true"])
    assert (reply.ending, reply.message) == ("answered", "Done.")
    assert any("Reconnecting... 5/5" in line for line in reply.activity)


@pytest.mark.parametrize("cli", ["opencode"])
def test_opencode_is_left_to_compact_after_a_context_overflow(bench):
    error = {"type": "invalid_request_error", "message": "prompt is too long: 250000 tokens"}
    overflow = {"http_error": 400, "times": 1, "body": {"type": "error", "error": error}}
    rules = {"Continue if you have next steps": [DONE], "TASK": [{"shell": "true"}, overflow]}
    with bench.start(rules, [{"prompt": "TASK"}]) as running:
        [reply] = bench.replies(running)
    assert (reply.ending, reply.message) == ("answered", "Done.")
    assert overflow in [request["step"] for request in bench.requests]


@pytest.mark.parametrize("cli", ["opencode"])
def test_opencode_goes_on_after_a_stop_beside_a_tool_call(bench):
    reply = bench.ask({"shell": "true", "stop_reason": "end_turn"}, {"hang": 4}, DONE)
    assert (reply.ending, reply.message) == ("answered", "Done.")


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_blip_is_ridden_out_and_yolo_writes_outside_the_project(bench):
    outside = bench.rig.home / "outside.txt"
    steps = [{"http_error": 500, "times": 2}, {"shell": f"touch {outside}"}, DONE]
    reply = bench.ask(*steps, yolo=True)
    assert (reply.ending, reply.message, reply.error) == ("answered", "Done.", "")
    assert outside.exists()


@quick_clis
def test_a_refused_permission_is_named_with_the_option_that_grants_it(bench, cli):
    bench.write(bench.cwd / "opencode.json", {"permission": {"bash": "ask"}})
    touch = {"shell": "touch made.txt"}
    patch = json.dumps("*** Begin Patch\n*** Add File: locked/made.txt\n+hi\n*** End Patch")
    args, step = {
        "claude": (["--permission-mode=default"], touch),
        "codex": (
            ["-s", "read-only"],
            {"tool": "exec", "input": f"text(await tools.apply_patch({patch}))"},
        ),
        "opencode": (["--no-auto"], touch),
        "gemini": (
            ["--approval-mode=default"],
            {"tool": "run_shell_command", "input": {"command": "touch made.txt"}},
        ),
    }[cli]
    reply = bench.ask(step, DONE, args=args)
    assert reply.ending == ("denied" if cli == "opencode" else "answered")
    [denial] = reply.denials
    assert "made.txt" in denial
    assert "yolo" in denial
    assert not list(bench.cwd.rglob("made.txt"))


@quick_clis
def test_halting_in_mid_command_leaves_no_process(bench):
    def working_here():
        found = psutil.process_iter(["cwd", "name"])
        return [process.info["name"] for process in found if process.info["cwd"] == str(bench.cwd)]

    rules = {"TASK": [{"shell": "sleep 100; touch late"}]}
    with bench.start(rules, [{"prompt": "TASK"}], USUAL_PROCESSES) as run:
        run.wait_for(lambda: "sleep" in working_here())
        run.process.terminate()
        [reply] = bench.replies(run)
        assert reply.ending == "halted"
        assert working_here() == []
