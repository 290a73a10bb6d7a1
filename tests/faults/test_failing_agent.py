"""The agent or its service fails."""

import json
import signal
from pathlib import Path

import pytest

from tests.support.project import wait_for
from treadle.system.log import HEAD_BYTES, TAIL_BYTES

SPIN = "i=0; end=$(($(date +%s) + 3)); while [ $(date +%s) -lt $end ]; do i=$((i + 1)); done"


def api_error(status, resets_in=None):
    event = {"type": "result", "is_error": True, "api_error_status": status, "result": "API Error"}
    limit = '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}\\n'
    reset = f"printf '{limit}' $(($(date +%s) + {resets_in})); " if resets_in else ""
    return f"{reset}raw '{json.dumps(event)}'; exit 1"


@pytest.mark.parametrize(
    ("script", "option"),
    [("sleep 600", "--idle-timeout"), ("while :; do echo .; sleep 0.1; done", "--timeout")],
)
def test_an_idle_or_endless_agent_is_ended(project, script, option):
    project.backlog("Add a")
    project.agent(f"work; {script}")
    done = project.run(option, "1", "--attempts", "1")
    assert (done.code, option in done.task("1")["reason"]) == (1, True)
    assert (project.status(), project.processes()) == ("", [])


@pytest.mark.parametrize("option", ["--idle-timeout", "--timeout"])
def test_an_agent_that_is_ended_shows_its_last_lines(project, option):
    project.backlog("Add a")
    block = {"type": "tool_use", "name": "Bash", "input": {"command": "npm init"}}
    event = json.dumps({"type": "assistant", "message": {"content": [block]}})
    project.agent(f"raw '{event}'; sleep 0.1; printf 'Proceed? (y/n)' >&2; sleep 600")
    done = project.run(option, "1", "--attempts", "1")
    assert done.task("1")["last_error"].splitlines()[1:] == ["Bash: npm init", "Proceed? (y/n)"]
    assert "Proceed? (y/n)" in project.treadle("status").stdout


def test_a_runner_that_is_ended_shows_its_last_lines(project):
    project.backlog("Add a")
    runner = "echo Waiting for the lock >&2; sleep 600"
    done = project.run("--runner", runner, "--timeout", "1", "--attempts", "1")
    assert done.task("1")["last_error"].splitlines()[1:] == ["Waiting for the lock"]


def test_a_quiet_build_that_uses_the_processor_is_not_idle(project):
    project.backlog("Add a")
    project.agent(f"({SPIN}); work")
    assert project.run("--idle-timeout", "1.5", "--attempts", "1").code == 0


def test_a_gate_that_hangs_fails_even_if_it_exits_0_when_ended(project):
    project.backlog("Add a")
    gate = "trap 'exit 0' TERM; [ ! -e 1.txt ] || sleep 600"
    done = project.run("--gate", gate, "--timeout", "2", "--attempts", "1")
    assert (done.code, done.task("1")["gates"][0]["exit_code"]) == (1, 124)


@pytest.mark.parametrize("script", ["answer; sleep 600", "sleep 600 &"])
def test_a_result_is_taken_from_an_agent_that_lingers_or_leaves_the_pipe_held(project, script):
    project.backlog("Add a")
    project.agent(f"work; {script}")
    assert (project.run().code, project.processes()) == (0, [])


def test_children_in_their_own_sessions_or_ignoring_sigterm_are_gone_before_the_gates(project):
    project.backlog("Add a")
    escape = "import os,signal,time; os.setsid(); signal.signal(15, signal.SIG_IGN); "
    escape += "print(os.getpid(), flush=True); time.sleep(600)"
    project.agent(
        f"""work; (python -c '{escape}' > "$STAGE/pid" &)
        env -i sleep 600 & echo $! > "$STAGE/bare"
        until [ -s "$STAGE/pid" ]; do sleep 0.05; done"""
    )
    check = "import psutil,sys; sys.exit(any(psutil.pid_exists(p) and "
    check += "psutil.Process(p).status() != 'zombie' for p in map(int, sys.argv[1:])))"
    gate = f'python -c "{check}" $(cat "$STAGE/pid" "$STAGE/bare" 2>/dev/null)'
    assert project.run("--gate", gate, "--attempts", "1").code == 0


def test_a_flood_keeps_its_head_and_tail_under_the_cap(project):
    project.backlog("Add a")
    project.agent(
        r"work; echo first; head -c 30000000 /dev/zero | tr '\0' x; printf '\n\377\376\n'"
    )
    done = project.run()
    log = Path(done.task("1")["log"]).read_bytes()
    assert (done.code, log[:6], b"bytes left out" in log) == (0, b"first\n", True)
    assert b"status: completed" in log[-300:]
    assert len(log) < HEAD_BYTES + TAIL_BYTES + 100


@pytest.mark.parametrize(
    "error", [api_error(429, 2), api_error(429), api_error(500), api_error(529)]
)
def test_a_limit_is_waited_out_and_uses_no_attempt(project, error):
    project.backlog("Add a")
    project.agent(f"[ $CALL != 1 ] || {{ {error}; }}; work")
    done = project.run("--attempts", "1")
    assert (done.code, done.task("1")["attempts"], project.calls()) == (0, 1, [("1", 1), ("1", 1)])


def test_the_time_of_the_reset_is_shown_while_waiting(project):
    project.backlog("Add a")
    project.agent(f'date +%s > "$STAGE/asked"; {api_error(429, 7200)}')
    running = project.start_run(until="asked", env={"TZ": "UTC"})
    report = wait_for(lambda: (r := project.treadle("status", "--json").report)["resumes_at"] and r)
    assert 7200 <= report["resumes_at"] - int((project.stage / "asked").read_text()) < 7260
    running.send_signal(signal.SIGTERM)
    minutes = int(report["resumes_at"]) // 60
    assert f"{minutes // 60 % 24:02}:{minutes % 60:02}" in project.finish(running).stderr


def test_a_limit_past_the_deadline_pauses_at_once(project):
    project.backlog("Add a")
    project.agent(api_error(429, 7200))
    done = project.run("--deadline", "1h")
    assert (done.code, done.task("1")["attempts"], len(project.calls())) == (3, 0, 1)


def with_codex(project):
    said = {
        "type": "agent_message",
        "text": "status: completed\nsummary: Did it\nverification: ran",
    }
    events = [{"type": "item.completed", "item": said}, {"type": "turn.completed", "usage": {}}]
    lines = "\n".join(map(json.dumps, events))
    script = 'echo "$@" >> "$STAGE/codex"; echo x > "by-codex-$TREADLE_TASK_ID"'
    project.program("codex", f"#!/bin/sh\ncat >/dev/null; {script}\ncat <<'.'\n{lines}\n.\n")


def test_the_ladders_next_agent_works_while_one_is_limited(project):
    project.backlog("Add a", "Add b")
    with_codex(project)
    project.agent(api_error(429, 7200))
    done = project.run("--agent", "claude", "--agent", "codex")
    assert [(t["agent"], t["attempts"]) for t in done.report["tasks"]] == [("codex", 1)] * 2
    assert len(project.calls()) == 1


def test_attempt_n_uses_the_nth_agent_and_a_tasks_own_wins(project):
    with_codex(project)
    project.commit(
        {"issues/01-a.md": "# A\n", "issues/02-b.md": "---\nagent: codex\nmodel: mini\n---\n# B\n"}
    )
    project.agent("work; [ $TREADLE_ATTEMPT = 3 ] || say 'status: failed'")
    done = project.run("--agent", "claude:small", "--agent", "claude:big", source="issues")
    models = [
        (project.stage / f"args.{n}").read_text().split("--model ")[1].split()[0] for n in (1, 2, 3)
    ]
    assert (done.code, models) == (0, ["small", "big", "big"])
    assert "mini" in (project.stage / "codex").read_text()


@pytest.mark.parametrize(
    "script", [api_error(401), "echo \"error: unknown option '--x'\" >&2; exit 1"]
)
def test_a_fault_of_the_set_up_stops_the_run_and_charges_no_attempt(project, script):
    project.backlog("Add a", "Add b")
    project.agent(script)
    paused = project.run("--attempts", "1")
    assert (paused.code, paused.report["status"], len(project.calls())) == (3, "paused", 1)
    assert (paused.outcomes["1"], paused.task("1")["attempts"]) == ("pending", 0)
    project.agent("work")
    done = project.run("--attempts", "1")
    assert (done.code, done.report["run_id"]) == (0, paused.report["run_id"])


BAD_HOME = "echo 'TREADLE_HOME or SOME_HOME is not a folder' >&2; exit 1"


@pytest.mark.parametrize(
    "script",
    [
        "exit 1",
        "echo 'Error: NO_SUCH_NAME in TREADLE_HOME' >&2; exit 1",
        "echo Segmentation fault >&2; kill -9 $$",
        f"work; {BAD_HOME}",
        f"work; {api_error(400)}",
        api_error(400).replace("API Error", "Prompt is too long"),
        """raw '{"type":"result","subtype":"error_during_execution"}'; exit 1""",
    ],
)
def test_a_crash_that_changed_files_or_names_no_fault_of_the_set_up_is_the_tasks(project, script):
    project.backlog("Add a")
    project.agent(script)
    done = project.run("--attempts", "1", env={"SOME_HOME": "x"})
    assert (done.code, done.outcomes, len(project.calls())) == (1, {"1": "failed"}, 1)


@pytest.mark.parametrize("role", ["worker", "verifier"])
def test_an_unknown_fault_that_a_trivial_prompt_meets_too_pauses_the_run(project, role):
    project.backlog("Add a")
    project.agent(BAD_HOME, role=role)
    done = project.run("--attempts", "1", "--verifier", "claude", env={"SOME_HOME": "x"})
    assert (done.code, done.outcomes) == (3, {"1": "pending"})
    assert ("SOME_HOME" in done.report["reason"], done.report["cost_incomplete"]) == (True, False)
    assert ["Add a" in prompt for prompt in project.prompts(role)] == [True, False]


def test_a_task_whose_work_breaks_the_agent_pauses_the_run_only_once(project):
    project.backlog("Add a", "Add b")
    project.agent(f"[ ! -e settings ] || {{ {api_error(400)}; }}; touch settings; exit 1", task="1")
    assert project.run().code == 3
    assert project.run().outcomes == {"1": "failed", "2": "completed"}


def test_a_settings_file_that_a_task_breaks_fails_that_task_alone(project):
    project.backlog("Add a", "Add b")
    refusal = 'echo "The config file $PWD/agent.json is not valid" >&2'
    project.agent(f"[ ! -e agent.json ] || {refusal}; touch agent.json; exit 1", task="1")
    done = project.run()
    assert done.outcomes == {"1": "failed", "2": "completed"}
    assert "the task's version of agent.json" in done.task("1")["reason"]


def test_a_file_whose_name_only_starts_like_the_settings_file_is_not_blamed(project):
    project.backlog("Add a")
    refusal = 'echo "The config file $PWD/agent.json is not valid" >&2'
    project.agent(f"{refusal}; touch agent; exit 1")
    done = project.run()
    assert ("agent.json" in done.stdout, "task's version" in done.stdout) == (True, False)


def test_a_300_kb_task_arrives_whole(project):
    body = "".join(f"Line {n} of the description.\n" for n in range(11000))
    project.commit({"issues/01-big.md": f"# Big\n\n{body}"})
    assert project.run(source="issues").code == 0
    assert body in project.prompt(1)


def test_a_task_that_fails_for_good_is_shelved_its_dependants_wait_and_the_rest_go_on(project):
    project.backlog("Add a", "Add b (depends on 1)", "Add c", **{"old.txt": "old\n"})
    users_work = project.dirty()
    before = users_work()
    project.agent(
        "work; rm old.txt; echo x >> unstaged.txt; mkdir -p out/d; touch out/d/f;"
        "echo out/ > .gitignore; exit 1",
        task="1",
    )
    done = project.run()
    assert (done.code, done.outcomes) == (1, {"1": "failed", "2": "waiting", "3": "completed"})
    assert (users_work(), project.files_in(), project.exists("out")) == (before, ["3.txt"], False)
    assert project.files_in(done.task("1")["shelf"]) == [
        ".gitignore",
        "1.txt",
        "old.txt",
        "unstaged.txt",
    ]


def test_max_tasks_stops_cleanly_and_counts_per_invocation(project):
    project.backlog("Add a", "Add b", "Add c")
    first = project.run("--max-tasks", "2")
    assert (first.code, first.outcomes["3"]) == (0, "pending")
    second = project.run("--max-tasks", "2")
    assert (second.report["status"], second.report["run_id"]) == ("done", first.report["run_id"])


def test_the_budget_pauses_the_run_even_between_attempts(project):
    project.backlog("Add a", "Add b")
    project.agent("COST=0.6; work; [ $TREADLE_ATTEMPT = 2 ] || say 'status: failed'", task="2")
    paused = project.run("--budget", "0.5")
    assert (paused.code, paused.report["cost_usd"], project.status()) == (3, 0.61, "")
    assert (project.run("--budget", "0.5").code, project.read("2.txt")) == (0, "2\n2\n")


def test_the_deadline_ends_the_attempt_and_refunds_it(project):
    project.backlog("Add a")
    project.agent("work; sleep 600")
    done = project.run("--deadline", "1s")
    assert (done.code, done.task("1")["attempts"], project.status()) == (3, 0, "")


def test_failures_in_a_row_pause_the_run_and_halt_stops_at_the_first(project):
    project.backlog(*"abcde")
    project.agent("exit 1")
    halted = project.run("--attempts", "1", "--on-failure", "halt")
    assert (halted.code, len(project.calls())) == (1, 1)
    paused = project.run("--attempts", "1", "--max-failures", "2")
    assert (paused.code, paused.report["reason"]) == (3, "2 tasks failed in a row")
