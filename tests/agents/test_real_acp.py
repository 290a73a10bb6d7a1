"""These tests drive real agents over the Agent Client Protocol, against the scripted model."""

import json

import pytest

from tests.agents.test_real_clis import Bench
from tests.support.rig import Rig
from tests.support.sampling import THOROUGH
from treadle.agents.prices import Tokens, price

REPORT = {"say": "status: completed\nsummary: Done.\nverification: ran it"}
DONE = {"say": "Done."}
COMMANDS = {"gemini": "acp:gemini --acp", "opencode": "acp:opencode acp"}
sampled_clis = pytest.mark.parametrize("cli", ["copilot", "qwen"] if THOROUGH else ["copilot"])


def shell(command):
    return {"shell": command, "input": {"description": "Do the work"}}


@pytest.mark.parametrize("cli", ["copilot", "qwen", *(COMMANDS if THOROUGH else ())])
def test_a_backlog_ends_in_a_commit_for_each_task(project, tmp_path, cli):
    project.backlog("Write the end (depends on 2)", "Write the start")
    rules = [
        {"match": "1: Write the end", "steps": [shell("cp start.txt end.txt"), REPORT]},
        {"match": "2: Write the start", "steps": [shell("echo fine > start.txt"), REPORT]},
    ]
    args = ("--agent", COMMANDS.get(cli, cli), "--no-verifier", "--gate", "true")
    done = Rig(tmp_path / "rig", cli).run(
        ["treadle", *project.run_args(*args)], rules, cwd=project.root
    )

    assert done.returncode == 0, done.stdout + done.stderr
    tasks = json.loads(done.stdout)["tasks"]
    assert [project.files_in(task["commit"]) for task in tasks] == [["end.txt"], ["start.txt"]]
    # opencode reports only the tokens of its last request, but the cost of both.
    assert [task["input_tokens"] for task in tasks] == [1000 if cli == "opencode" else 2000] * 2
    usd = price(Tokens("gemini-2.5-pro", 2000, 100)) if cli == "gemini" else 0.0075
    assert [task["cost_usd"] for task in tasks] == pytest.approx([usd] * 2)
    assert "echo fine > start.txt" in done.stderr
    assert project.status() == ""


@sampled_clis
def test_a_stopped_conversation_is_resumed_at_its_own_cost(tmp_path, cli):
    bench = Bench(tmp_path, cli)
    first = [{"say": "Starting.", **shell("echo EARLIER")}, shell("touch began; sleep 60")]
    with bench.start({"FIRST": first}, [{"prompt": "FIRST"}]) as running:
        running.wait_for((bench.cwd / "began").exists)
        running.process.terminate()
        (stopped,) = bench.replies(running)
    assert (stopped.ending, stopped.input_tokens, stopped.cost_incomplete) == ("halted", 2000, True)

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
    rules = {"LOGIN": [{"http_error": 401}], "WRITE": [shell("touch made"), DONE]}
    own_rules = {"copilot": "--allow-tool=write", "qwen": "--approval-mode=auto-edit"}
    calls = [{"prompt": "LOGIN"}, {"prompt": "WRITE", "args": [own_rules[cli]]}]
    rules["LIMIT"] = [{"http_error": 429, "retry_after": 3600}]
    calls.append({"prompt": "LIMIT"})
    with bench.start(rules, [{**call, "session": ""} for call in calls]) as running:
        replies = bench.replies(running)
    assert [reply.ending for reply in replies] == ["unusable", "denied", "limited"]
    assert replies[1].denials == ["execute: touch made (grant it with --yolo)"]
    assert not (bench.cwd / "made").exists()


@sampled_clis
def test_the_agents_own_deny_rule_holds_with_yolo_and_is_named(tmp_path, cli):
    bench = Bench(tmp_path, cli)
    rule = {"copilot": "--deny-tool=shell(touch)", "qwen": "--exclude-tools=Bash(touch *)"}[cli]
    reply = bench.ask(shell("touch made"), DONE, args=[rule], yolo=True, model="claude-haiku-4-5")
    assert (reply.ending, (bench.cwd / "made").exists()) == ("answered", False)
    assert [text.endswith("(the agent's own rules forbid it)") for text in reply.denials] == [True]
    assert bench.requests[0]["model"] == "claude-haiku-4-5"
