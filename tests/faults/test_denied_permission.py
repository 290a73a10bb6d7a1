"""An agent that was refused a permission is done only if something else passes its change."""

import json
import signal

import pytest

from tests.flows import support
from tests.support.rig import Rig

DENIAL = {"tool_name": "WebFetch", "tool_input": {"url": "https://example.invalid/docs"}}
SAYS_NO = [{"hooks": [{"type": "command", "command": "exit 2"}]}]


def denied(message="status: completed\nsummary: Did it\nverification: ran it"):
    result = {"type": "result", "result": message, "permission_denials": [DENIAL]}
    return f"raw '{json.dumps(result)}'; exit"


@pytest.mark.parametrize(
    "checks",
    [["--gate", "true"], ["--verifier", "claude"], ["--gate", "test -e 1.txt", "--allow-red"]],
)
def test_work_that_passes_a_check_is_committed_with_the_denial_as_a_gap(project, checks):
    project.backlog("Add a")
    project.agent(f"work; {denied()}")
    project.agent("verdict pass", role="verifier")
    done = project.run(*checks)
    assert (done.code, project.files_in(), project.calls()) == (0, ["1.txt"], [("1", 1)])
    assert "1: claude was denied WebFetch: https://example.invalid/docs (grant it" in done.gaps


@pytest.mark.parametrize(
    ("script", "checks"),
    [
        ("work", []),
        ("work", ["--gate", "test ! -e 1.txt"]),
        ("work", ["--gate", "false", "--allow-red"]),
        ("true", ["--gate", "true"]),
        ("true", ["--gate", "true", "--guard", "warn"]),
    ],
)
def test_work_that_no_check_passes_is_not_done_and_names_the_option(project, script, checks):
    project.backlog("Add a")
    project.agent(f"{script}; {denied()}")
    done = project.run("--attempts", "1", *checks)
    assert (done.code, project.subjects(), project.status()) == (1, [], "")
    assert "WebFetch" in done.task("1")["reason"]
    assert "--yolo" in done.task("1")["reason"]


def test_the_denial_of_a_failed_attempt_is_no_gap_of_the_next(project):
    project.backlog("Add a")
    project.agent(f"work; [ $TREADLE_ATTEMPT = 2 ] || {{ touch bad; {denied()}; }}; rm bad")
    done = project.run("--gate", "test ! -e bad")
    assert (done.code, done.task("1")["attempts"], done.gaps) == (0, 2, "")


def test_the_gap_outlasts_an_interruption_of_the_gates(project):
    project.backlog("Add a")
    project.agent(f"work; {denied()}")
    gate = '[ ! -e 1.txt ] || [ -e "$STAGE/gate" ] || { touch "$STAGE/gate"; sleep 600; }'
    running = project.start_run("--gate", gate, until="gate")
    running.send_signal(signal.SIGTERM)
    project.finish(running)
    done = project.run("--gate", gate)
    assert (done.code, len(project.calls()), "was denied WebFetch" in done.gaps) == (0, 1, True)


def test_a_flows_skill_is_treated_alike(project):
    support.set_up(project, build=f"work; {denied('built')}")
    project.write("TODO.md", "- [ ] **#1** Add a\n- [ ] **#2** Add b\n")
    project.commit()
    flow = ("--flow", "skill-loop.yml", "--attempts", "1")
    checked = project.run(*flow, "--only", "1", "--gate", "true")
    assert (checked.code, "the skill build was denied WebFetch" in checked.gaps) == (0, True)
    unchecked = project.run(*flow, "--only", "2")
    assert (unchecked.code, "denied WebFetch" in unchecked.task("2")["reason"]) == (1, True)


def test_a_skill_that_gives_up_after_a_denial_is_not_saved_by_a_green_gate(project):
    support.set_up(project, build=f"work; {denied('status: blocked')}")
    project.write("TODO.md", "- [ ] **#1** Add a\n")
    project.commit()
    done = project.run("--flow", "skill-loop.yml", "--attempts", "1", "--gate", "true")
    assert (done.code, project.subjects()) == (1, [])


def test_a_denial_is_joined_to_the_reason_without_a_full_stop_between(project):
    project.backlog("Add a")
    project.agent(denied())
    done = project.run("--attempts", "1", "--gate", "true")
    assert "changed nothing; claude was denied" in done.task("1")["reason"]


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"permissions": {"deny": ["Bash(touch:*)"]}}, "change the deny rule in claude's settings"),
        ({"permissions": {"ask": ["Bash(touch:*)"]}}, "Bash is already allowed"),
        ({"hooks": {"PreToolUse": SAYS_NO}}, "change the hook in claude's settings"),
    ],
)
def test_what_claudes_settings_forbid_is_not_blamed_on_an_option(
    project, tmp_path, settings, remedy
):
    project.backlog("Write the file", **{".claude/settings.json": json.dumps(settings)})
    steps = [
        {"shell": "touch made.txt"},
        {"say": "status: completed\nsummary: Did it\nverification: ran it"},
    ]
    argv = ["treadle", *project.run_args("--attempts", "1")]
    rules = [{"match": "Write the file", "steps": steps}]
    done = Rig(tmp_path / "rig", "claude").run(argv, rules, cwd=project.root)
    reason = json.loads(done.stdout)["tasks"][0]["reason"]
    assert (remedy in reason, "--allowedTools" in reason) == (True, False)
