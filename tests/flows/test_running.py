"""These tests cover flows from the command line, with a shell script for each skill."""

import json
import shutil

import pytest

from tests.flows.support import MARKERS, ROUTED, router, run, session, set_up, skills

REJECT_ONCE = "if [ $N = 1 ]; then say '  two\\ndefects  '; else say 'So it is <OK>'; fi"
ALONE = "default_entrypoint: build\nskills:\n  build:\n"


def test_a_review_sends_the_work_back_once_and_each_skill_gets_what_it_needs(project):
    set_up(project, review=REJECT_ONCE)
    done = run(project, "-p", "Add a logout route", "--max-iterations", "4")
    assert (done.code, done.report["cost_usd"]) == (0, 0.04)
    assert skills(project) == ["build", "review"] * 2
    first, second, third, _ = project.prompts("worker")
    assert first.startswith("/build\n")
    assert first.endswith("Previous skill output:\nAdd a logout route\n")
    assert ("How to build." in first, "marker" in first) == (True, False)
    assert '\n- "<OK>": Nothing is left to fix.\n- Otherwise: write no marker at all' in second
    assert "never write a marker that does not apply" in second
    assert third.endswith("Add a logout route\n\nPrevious skill output:\ntwo\ndefects\n")


def test_routes_are_told_in_order_and_approval_can_lead_to_one_more_skill(project):
    more = "skill: ship\n      - {when: <ODD>, skill: build}\n      - criteria: A defect.\n       "
    set_up(
        project, MARKERS.replace("skill: <DONE>\n      -", more) + "  ship:\n", review=REJECT_ONCE
    )
    done = run(project)
    assert (done.code, skills(project)) == (0, ["build", "review", "build", "review", "ship"])
    assert 'the skill "ship" was found nowhere' in done.stderr.splitlines()[0]
    bullets = '- "<OK>": Nothing is left to fix.\n- "<ODD>"\n- Otherwise (A defect): write no'
    assert bullets in project.prompt(2)


@pytest.mark.parametrize(
    ("review", "words"),
    [
        ("say unsure", 'no route of review matches: its final message has none of "<OK>"'),
        ("say ' \\n '", "said nothing"),
        ("echo broken >&2; exit 7", "claude failed: broken"),
        ("COST=0; say '<OK> is not available here'", "a built-in command"),
    ],
)
def test_a_skill_that_does_not_lead_on_fails_the_run(project, review, words):
    set_up(project, MARKERS.removesuffix("      - skill: build\n"), review=review)
    done = run(project)
    assert (done.code, skills(project)) == (1, ["build", "review"])
    assert words in done.report["reason"]


def test_the_iteration_cap_is_reported_as_such(project):
    set_up(project, MARKERS + "max_iterations: 3\n", review="say no")
    done = run(project, "--max-iterations", "0")
    assert (done.code, done.report["reason"]) == (1, "max iterations (3) reached")
    assert len(skills(project)) == 3
    record = session(project, done.report["run_id"])
    assert (record["status"], record["last_error"]) == ("failed", "max iterations (3) reached")


def test_a_red_gate_starts_the_flow_again_with_the_reason(project):
    set_up(project, build="[ $N = 1 ] || touch ok")
    done = run(project, "--gate", "test -e ok", "--attempts", "2")
    assert (done.code, len(skills(project))) == (0, 4)
    assert ["`test -e ok` exited 1" in project.prompt(n) for n in (1, 3)] == [False, True]


def test_an_entrypoint_must_be_a_skill(project):
    set_up(project)
    refused = project.treadle("flow", "-e", "reveiw")
    assert (refused.code, refused.stdout, "Closest: review" in refused.stderr) == (2, "", True)
    assert (run(project, "-e", "review").code, skills(project)) == (0, ["review"])


def test_a_missing_program_is_refused_before_the_start(project):
    set_up(project, MARKERS.replace("  review:\n", "  review:\n    agent: {runtime: codex}\n"))
    done = run(project)
    assert (done.code, skills(project), '"review" needs' in done.stderr) == (2, [], True)


@pytest.mark.parametrize(("restarts", "code", "launches"), [(0, 1, 1), (1, 1, 2), (2, 0, 3)])
def test_an_idle_skill_is_started_again_with_the_same_prompt(project, restarts, code, launches):
    set_up(project, f"{ALONE}max_restarts: {restarts}", build="[ $N = 3 ] || sleep 60")
    done = run(project, "--idle-timeout", "0.5")
    assert (done.code, len(skills(project))) == (code, launches)
    assert len(set(project.prompts("worker"))) == 1
    assert session(project, done.report["run_id"])["restart_count"] == launches - 1


def test_the_files_idle_timeout_holds(project):
    set_up(project, f"{ALONE}max_restarts: 0\nidle_timeout_seconds: 1", build="sleep 60")
    assert "idle for 1 s" in run(project).report["reason"]


def test_140_kb_of_output_reach_the_next_skill_whole(project):
    set_up(project, build="say \"$(head -c 140000 /dev/zero | tr '\\0' x)\"")
    assert run(project).code == 0
    assert f"\n{'x' * 140_000}\n" in project.prompt(2)


def test_outside_git_the_current_folder_is_the_root(project):
    shutil.rmtree(project.root / ".git")
    set_up(project, ALONE, build='echo "$SKILL_LOOP_SESSION_REPO_ROOT" > where')
    done = run(project)
    assert (done.code, project.read("where")) == (0, f"{project.root}\n")
    assert session(project, done.report["run_id"])["repo_root"] == str(project.root)


@pytest.mark.parametrize(("text", "place"), [(MARKERS, "made"), (ROUTED, "flows/made")])
def test_a_routed_flow_works_beside_its_file_and_git_is_left_alone(project, text, place):
    set_up(project, text, build="touch made", file="flows/f.yml")
    project.commit()
    router(project, "ship")
    assert run(project, "flows/f.yml").code == 0
    assert (project.status(), project.subjects()) == (f"?? {place}", [])


def test_the_router_sees_the_output_and_is_not_asked_about_a_single_route(project):
    set_up(project, ROUTED, review=REJECT_ONCE)
    router(project, "redo", "ship")
    done = run(project, "--max-iterations", "4")
    assert (done.code, len(skills(project)), len(project.calls("router"))) == (0, 4, 2)
    asked = project.prompts("router")[0]
    assert (
        "- ship: Nothing is left to fix (done)\n- redo: A defect was listed (next skill: " in asked
    )
    assert "two\ndefects" in asked
    assert "Routing reason: single available route" in project.prompt(2)
    assert project.prompts("worker")[2].endswith(
        "Context from skill-loop:\nPrevious skill: review\nSelected route: redo\n"
        "Routing reason: why redo\n\nPrevious skill stdout:\ntwo\ndefects\n"
    )
    assert "==> Router selected: redo (why redo)\n" in done.stderr


@pytest.mark.parametrize("bad", ["nowhere", '{"route": "ship", "reason": " "}', "I would ship."])
def test_a_bad_answer_of_the_router_is_shown_to_it_once(project, bad):
    set_up(project, ROUTED)
    router(project, bad, '```json\n{"route": "ship", "reason": "fine"}\n```', bad, bad)
    assert run(project).code == 0
    assert bad in project.prompts("router")[1]
    failed = run(project)
    assert (failed.code, "no usable answer" in failed.report["reason"]) == (1, True)


def test_a_router_that_fails_fails_the_run(project):
    set_up(project, ROUTED)
    project.agent("exit 3", role="router")
    assert (run(project).code, skills(project)) == (1, ["build", "review"])


def test_a_routed_flow_passes_on_the_tail_of_a_long_output_under_its_header(project):
    set_up(project, ROUTED, build="say \"$(head -c 12020 /dev/zero | tr '\\0' x)\"")
    router(project, "ship")
    run(project)
    tail = f"stdout:\n[truncated to last 12000 of 12020 characters]\n{'x' * 12_000}\n"
    assert (project.prompt(2).endswith(tail), "route: onward" in project.prompt(2)) == (True, True)


def test_a_blocked_route_waits_for_a_person_whose_answer_joins_the_input(project):
    set_up(project, ROUTED + "max_iterations: 2\n", review="say 'Red or blue?'")
    router(project, "ask", "ship")
    blocked = run(project)
    run_id = blocked.report["run_id"]
    assert (blocked.code, f"runs resume {run_id} --prompt" in blocked.report["reason"]) == (3, True)
    again = run(project)
    assert (again.code, "waits for an answer" in again.stderr, len(skills(project))) == (3, True, 2)
    project.treadle("runs", "prune")
    project.treadle("runs", "ls")
    record = session(project, run_id)
    assert [record[key] for key in ("status", "block_reason", "resume_skill")] == [
        *("blocked", "why ask", "build")
    ]
    project.write(".claude/skills/build/SKILL.md", "Mended meanwhile.")
    done = project.treadle("runs", "resume", run_id, "-p", "Blue.", "--attach", "--json")
    assert (done.code, done.report["run_id"]) == (0, run_id)
    resumed = project.prompts("worker")[2]
    assert resumed.endswith(f"{record['resume_prompt']}\n\nHuman input:\nBlue.\n")
    assert ("Red or blue?" in resumed, "Mended meanwhile." in resumed) == (True, True)
    assert "block_reason" not in session(project, run_id)


@pytest.mark.parametrize("afresh", [("--new",), ("-e", "review")])
def test_a_run_that_could_be_resumed_can_be_left_as_it_is(project, afresh):
    set_up(project, ROUTED)
    router(project, "ask", "ship")
    first, second = run(project), run(project, *afresh)
    assert (second.code, second.report["run_id"] == first.report["run_id"]) == (0, False)


CURSOR = """#!/bin/sh
cat > "$STAGE/cursor.$TREADLE_ROLE.prompt"; echo "$@" > "$STAGE/cursor.$TREADLE_ROLE"
cat "$STAGE/$TREADLE_ROLE.jsonl"
"""


def cursor_says(project, role, text):
    def said(words):
        return {"type": "assistant", "message": {"content": [{"type": "text", "text": words}]}}

    call = {"shellToolCall": {"args": {"command": "make check"}}}
    stream = [
        said("Looking."),
        {"type": "tool_call", "subtype": "started", "tool_call": call},
        said(text),
        {"type": "result", "subtype": "success", "is_error": False, "result": f"Looking.{text}"},
    ]
    (project.stage / f"{role}.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in stream))


def test_cursor_gets_the_flows_arguments_but_keeps_its_stream(project):
    agent = "{runtime: cursor-cli, model: auto, args: [--yolo, --output-format, text]}"
    text = ROUTED.replace("{runtime: claude}", agent)
    set_up(project, text.replace("  review:\n", f"  review:\n    agent: {agent}\n"))
    project.program("agent", CURSOR)
    cursor_says(project, "worker", "Fine.")
    cursor_says(project, "router", '{"route": "ship", "reason": "fine"}')
    done = run(project)
    assert (done.code, "shell: make check" in done.stderr) == (0, True)
    base = "-p --output-format stream-json --trust --model auto"
    assert (project.stage / "cursor.worker").read_text() == f"{base} --yolo\n"
    assert (project.stage / "cursor.router").read_text() == f"{base} --mode ask\n"
    assert "How to review." in (project.stage / "cursor.worker.prompt").read_text()


def test_a_program_called_agent_is_never_picked_unasked(project):
    project.backlog("Add a")
    (project.bin / "claude").rename(project.bin / "agent")
    done = project.run()
    assert (done.code, "no coding agent" in done.stderr, project.calls()) == (2, True, [])


def test_a_flows_permission_arguments_replace_the_defaults(project):
    agent = "    agent: {model: small, args: [--permission-mode, plan]}\n"
    set_up(project, MARKERS.replace("  build:\n", f"  build:\n{agent}"))
    run(project)
    own, usual = ((project.stage / f"args.{n}").read_text() for n in (1, 2))
    assert own.endswith("--model small --permission-mode plan\n")
    assert ("acceptEdits" in own, "acceptEdits" in usual, "--model" in usual) == (
        False,
        True,
        False,
    )


def test_full_auto_means_the_workspace_sandbox_even_with_yolo(project):
    set_up(project, f"{ALONE}    agent: {{runtime: codex, args: [--full-auto]}}")
    project.program("codex", '#!/bin/sh\necho "$@" > "$STAGE/codex"')
    run(project, "--yolo")
    args = (project.stage / "codex").read_text()
    assert ("-s workspace-write" in args, "--full-auto" in args) == (True, False)


def test_check_draws_the_graph_and_starts_nothing(project):
    set_up(project, ROUTED)
    drawn = project.treadle("flow", "--check")
    assert (drawn.code, drawn.stderr, project.exists(".skill-loop")) == (0, "", False)
    assert (
        "▸ build  claude · .claude/skills/build/SKILL.md\n  └─ onward ─> review\n" in drawn.stdout
    )
    assert "└─ ask ─> a person, then build  A decision is needed\n" in drawn.stdout
    assert project.treadle("flow", "--check", "--json").report["script"]["entry"] == "build"
    assert "skills" in project.treadle("flow", "--schema").report["properties"]


def test_mermaid_shows_markers_as_text_and_a_missing_end_fails_the_check(project):
    set_up(project, MARKERS.replace("<DONE>", "review"))
    drawn = project.treadle("flow", "--check", "--mermaid")
    assert (drawn.code, 'no route from "build" leads to an end' in drawn.stderr) == (1, True)
    assert drawn.stdout.startswith("flowchart TD\n")
    assert '    s1 -->|"#60;OK#62;"| s1\n    s1 -->|"otherwise"| s0\n' in drawn.stdout


def test_a_piped_attach_shows_each_action_under_its_own_skill(project):
    tool = (
        """raw '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","""
        """"input":{"command":"NAME"}}]}}'"""
    )
    build, review = (tool.replace("NAME", name) for name in ("building", "reviewing"))
    set_up(
        project,
        build=f"{build}; say built",
        review=f"await second; sleep 0.3; {review}; await seen; say '<OK>'",
    )
    with project.start("flow", "--attach") as process:
        under_review = []
        for line in process.stdout:
            if under_review or "Running skill: review" in line:
                under_review.append(line)
                (project.stage / "second").touch()
            if "Bash: reviewing" in line:
                (project.stage / "seen").touch()
    assert (process.returncode, "Bash: building" in "".join(under_review)) == (0, False)
