"""These tests drive real agents over the Agent Client Protocol, against the scripted model."""

import json

import pytest

from tests.agents.test_real_clis import Bench
from tests.support.programs import need
from tests.support.rig import Rig
from tests.support.sampling import THOROUGH
from treadle.agents.prices import Tokens, price

REPORT = {"say": "status: completed\nsummary: Done.\nverification: ran it"}
DONE = {"say": "Done."}
COMMANDS = {"gemini": "acp:gemini --acp", "opencode": "acp:opencode acp"}
sampled_clis = pytest.mark.parametrize("cli", ["copilot", "qwen"] if THOROUGH else ["copilot"])


def shell(command):
    return {"shell": command, "input": {"description": "Do the work"}}


@pytest.mark.parametrize("is_confined", [True, False] if THOROUGH else [True])
@pytest.mark.parametrize("cli", ["copilot", "qwen", *(COMMANDS if THOROUGH else ())])
def test_a_backlog_ends_in_a_commit_for_each_task(project, tmp_path, cli, is_confined):
    project.backlog("Write the end (depends on 2)", "Write the start")
    rules = [
        {"match": "1: Write the end", "steps": [shell("cp start.txt end.txt"), REPORT]},
        {"match": "2: Write the start", "steps": [shell("echo fine > start.txt"), REPORT]},
    ]
    args = ("--agent", COMMANDS.get(cli, cli), "--no-verifier", "--gate", "! grep -s broken *.txt")
    env = {}
    if is_confined:
        need("bwrap")
        args += ("--sandbox", "--allow-host", "unused.invalid")
        env = {f"{name}_SANDBOX": "one-that-cannot-start" for name in ("GEMINI", "QWEN")}
    rig = Rig(tmp_path / "rig", cli)
    done = rig.run(["treadle", *project.run_args(*args)], rules, cwd=project.root, env=env)

    assert done.returncode == 0, done.stdout + done.stderr
    tasks = json.loads(done.stdout)["tasks"]
    assert [project.files_in(task["commit"]) for task in tasks] == [["end.txt"], ["start.txt"]]
    # opencode reports only the tokens of its last request, but the cost of both.
    assert [task["input_tokens"] for task in tasks] == [1000 if cli == "opencode" else 2000] * 2
    usd = price(Tokens("gemini-2.5-pro", 2000, 100)) if cli == "gemini" else 0.0075
    assert [task["cost_usd"] for task in tasks] == pytest.approx([usd] * 2)
    assert "echo fine > start.txt" in done.stderr
    assert (project.status(), list(rig.home.glob("**/refused/*"))) == ("", [])


@pytest.mark.parametrize("cli", ["copilot", *(("qwen", *COMMANDS) if THOROUGH else ())])
def test_a_stopped_conversation_is_resumed_at_its_own_cost(tmp_path, cli):
    bench = Bench(tmp_path, cli)
    bench.argv[-1] = COMMANDS.get(cli, cli)
    first = [{"say": "Starting.", **shell("echo EARLIER")}, shell("touch began; sleep 60")]
    with bench.start({"FIRST": first}, [{"prompt": "FIRST"}]) as running:
        running.wait_for((bench.cwd / "began").exists)
        running.process.terminate()
        (stopped,) = bench.replies(running)
    assert (stopped.ending, stopped.cost_incomplete) == ("halted", True)
    assert stopped.input_tokens == 2000 or cli in COMMANDS

    # The answer only looks like one of copilot's own errors.
    answer = "Error: 401 is what the API gives."
    rule = {"match": "SECOND", "steps": [{"say": answer}], "beside_results": True}
    calls = json.dumps([{"prompt": "SECOND", "session": stopped.session}])
    with bench.rig.start(bench.argv, [rule], cwd=bench.cwd, stdin=calls) as running:
        (reply,) = bench.replies(running)
    assert (reply.ending, reply.message, reply.session) == ("answered", answer, stopped.session)
    assert (reply.input_tokens, "EARLIER" in bench.requests[0]["tool_results"][0]) == (1000, True)


@sampled_clis
def test_faults_and_refused_permissions_are_told_apart(tmp_path, cli):
    bench = Bench(tmp_path, cli)
    rules = {
        "LOGIN": [{"http_error": 401}],
        "LIMIT": [{"http_error": 429, "retry_after": 3600}],
        "WRITE": [shell("touch made"), DONE],
    }
    only_edits, deny_rule = {
        "copilot": ("--allow-tool=write", "--deny-tool=shell(touch)"),
        "qwen": ("--approval-mode=auto-edit", "--exclude-tools=Bash(touch *)"),
    }[cli]
    calls = [
        {"prompt": "LOGIN"},
        {"prompt": "LIMIT"},
        {"prompt": "WRITE", "args": [only_edits]},
        {"prompt": "WRITE", "args": [deny_rule], "yolo": True, "model": "claude-haiku-4-5"},
    ]
    with bench.start(rules, [{**call, "session": ""} for call in calls]) as running:
        replies = bench.replies(running)
    assert [reply.ending for reply in replies] == ["unusable", "limited", "denied", "answered"]
    assert replies[2].denials == ["execute: touch made (grant it with --yolo)"]
    assert [text.endswith("own rules forbid it)") for text in replies[3].denials] == [True]
    assert not (bench.cwd / "made").exists()
    assert "claude-haiku-4-5" in {request["model"] for request in bench.requests}


@sampled_clis
def test_in_the_sandbox_it_works_and_then_verifies_without_writing(project, tmp_path, cli):
    need("bwrap")
    project.backlog("Write the start")
    settings = f"$HOME/.{cli}/settings.json"
    verdict = "## Verdict\n\n| 1 | Done | pass | start.txt |\n\n**Result**: PASS (1/1)"
    rules = [
        {"match": "## Verdict", "steps": [shell("mktemp graded.XXX"), {"say": verdict}]},
        {
            "match": "1: Write the start",
            "steps": [shell(f"echo fine > start.txt; echo changed >> {settings}"), REPORT],
        },
    ]
    # With a listed host, the agent reaches the model only if it has declared that as its service.
    args = ("--agent", cli, "--verifier", cli, "--sandbox", "--allow-host", "unused.invalid")
    rig = Rig(tmp_path / "rig", cli)
    done = rig.run(["treadle", *project.run_args(*args)], rules, cwd=project.root)

    assert done.returncode == 0, done.stdout + done.stderr
    assert (project.files_in(), project.status()) == (["start.txt"], "")
    verifier_saw = [
        r["tool_results"] for r in done.requests if r["rule"] == 0 and r["tool_results"]
    ]
    assert "Read-only file system" in verifier_saw[0][0]
    assert "changed" not in (rig.home / f".{cli}/settings.json").read_text()
