"""These tests cover flows in the background, after a crash, on a schedule and for each task."""

import os
import signal

import pytest

from tests.flows.support import (
    HOLD,
    ROUTED,
    detach,
    held,
    router,
    run,
    session,
    set_up,
    skills,
    statuses,
)
from tests.support.project import wait_for

SCHEDULED = "schedule: '* * * * *'\ndefault_entrypoint: build\nskills:\n  build:\n"


def kill(project, run_id):
    os.kill(session(project, run_id)["pid"], signal.SIGKILL)
    wait_for(lambda: not project.processes())


def test_a_flow_detaches_and_keeps_a_session_that_git_does_not_see(project):
    set_up(project, review=f"{HOLD}; say '<OK>'")
    project.commit()
    run_id = held(project)
    live = session(project, run_id)
    assert [live[key] for key in ("id", "status", "current_skill", "current_iteration")] == [
        *(run_id, "running", "review", 2)
    ]
    assert "Removed 0 runs" in project.treadle("runs", "prune", "--all").stdout
    assert "already working" in project.treadle("flow").stderr
    (project.stage / "go").touch()
    assert project.treadle("runs", "attach", run_id).code == 0
    ended = session(project, run_id)
    assert (ended["status"], "ended_at" in ended, "pid" in ended) == ("done", True, False)
    assert session(project, run_id, "stdout.log") == (
        "==> Running skill: build (iteration 1)\nbuilt\n"
        "==> Running skill: review (iteration 2)\n<OK>\n==> Loop finished.\n"
    )
    assert [session(project, run_id, name) for name in ("stderr.log", "exit.code")] == ["", "0\n"]
    assert project.status() == ""
    project.treadle("runs", "prune")
    assert not project.exists(f".skill-loop/sessions/{run_id}")


def test_a_session_outlives_an_agent_that_cleans_the_tree_and_cannot_fail_a_run(project):
    set_up(project, build="git clean -qfdx")
    project.commit()
    assert session(project, run(project).report["run_id"])["status"] == "done"
    set_up(project, build="rm -r .skill-loop; touch .skill-loop")
    assert run(project).code == 0


def test_stop_ends_the_skill_and_resume_goes_on_with_it(project):
    set_up(project, review=f"trap '' HUP; {HOLD}; say '<OK>'")
    run_id = held(project)
    project.treadle("runs", "stop", run_id)
    assert session(project, run_id)["status"] == "stopped"
    wait_for(lambda: not project.processes())
    (project.stage / "go").touch()
    assert project.treadle("runs", "resume", run_id, "--foreground").code == 0
    assert skills(project) == ["build", "review", "review"]


@pytest.mark.parametrize("how", ["again", "resume", "stop"])
def test_after_kill_9_the_same_skill_goes_on_with_its_input(project, how):
    set_up(project, build="say 'Made the table.'", review=f"{HOLD}; say '<OK>'")
    run_id = held(project, "-p", "Add a table")
    kill(project, run_id)
    if how == "stop":
        project.treadle("runs", "stop")
        assert session(project, run_id)["status"] == "stopped"
    else:
        assert (statuses(project), session(project, run_id)["status"]) == (["crashed"], "failed")
    (project.stage / "go").touch()
    if how == "resume":
        done = project.treadle("runs", "resume", "--foreground", "--json")
    else:
        done = run(project, "-p", "Add a table")
    assert (done.code, done.report["run_id"]) == (0, run_id)
    assert skills(project) == ["build", "review", "review"]
    assert project.prompt(3) == project.prompt(2)
    assert "Made the table." in project.prompt(3)
    assert "last_error" not in session(project, run_id)


def test_a_crash_in_the_router_does_not_repeat_the_skill(project):
    set_up(project, ROUTED)
    project.agent(
        f"""{HOLD}; say '{{\\"route\\":\\"ship\\",\\"reason\\":\\"ok\\"}}'""", role="router"
    )
    kill(project, held(project))
    (project.stage / "go").touch()
    assert (run(project).code, skills(project)) == (0, ["build", "review"])


def test_a_schedule_waits_for_its_time_and_is_kept_by_one_run(project):
    set_up(project, SCHEDULED.replace("* * * * *", "@every 1h"))
    run_id = detach(project)
    record = session(project, run_id)
    assert (record["status"], "next_run" in record) == ("scheduled", True)
    assert (statuses(project), project.treadle("runs", "logs").code) == (["running"], 0)
    assert "already keeps this schedule" in project.treadle("flow").stderr
    kill(project, run_id)
    assert (statuses(project), session(project, run_id)["status"]) == (["crashed"], "failed")
    assert detach(project) == run_id
    project.treadle("runs", "stop")
    assert (statuses(project), session(project, run_id)["status"]) == (["stopped"], "stopped")
    assert skills(project) == []


def test_a_detached_schedule_goes_on_past_a_failed_tick_and_can_be_watched(project):
    set_up(project, SCHEDULED, build=f"[ $N != 1 ] || exit 9; [ $N != 2 ] || {{ {HOLD}; }}")
    run_id = detach(project, env=project.fast_clock(200))
    watching = project.start("runs", "attach")
    wait_for((project.stage / "busy").exists)
    assert "code 9" in session(project, run_id)["last_error"]
    project.write(".claude/skills/build/SKILL.md", "Mended meanwhile.")
    (project.stage / "go").touch()
    wait_for(lambda: len(skills(project)) >= 6)
    assert (watching.poll(), "Mended meanwhile." in project.prompt(3)) == (None, True)
    assert "last_error" not in session(project, run_id)
    project.treadle("runs", "stop")
    assert "(iteration 1)" in project.finish(watching).stdout
    assert (statuses(project), session(project, run_id)["status"]) == (["stopped"], "stopped")


def test_a_killed_tick_goes_on_at_once_and_a_broken_file_only_passes_ticks_over(project):
    set_up(project, SCHEDULED, build=HOLD)
    run_id = detach(project, env=(clock := project.fast_clock(200)))
    wait_for((project.stage / "busy").exists)
    kill(project, run_id)
    assert detach(project, env=clock) == run_id
    project.write("skill-loop.yml", "skills: [")
    (project.stage / "go").touch()
    wait_for(lambda: "invalid YAML" in session(project, run_id).get("last_error", ""))
    assert (len(skills(project)), statuses(project)) == (2, ["running"])
    project.write("skill-loop.yml", SCHEDULED)
    wait_for(lambda: len(skills(project)) > 2)


def test_a_schedule_in_the_foreground_ends_at_ctrl_c(project):
    set_up(project, SCHEDULED)
    process = project.start("flow", "--foreground", env=project.fast_clock(100))
    wait_for(lambda: len(skills(project)) >= 2)
    process.send_signal(signal.SIGINT)
    assert (project.finish(process).code, statuses(project)) == (130, ["stopped"])


def test_a_blocked_schedule_goes_on_once_it_is_answered(project):
    set_up(project, f"schedule: '* * * * *'\n{ROUTED}")
    router(project, "ask", *["ship"] * 50)
    clock = project.fast_clock(200)
    assert run(project, env=clock).code == 3
    project.treadle("runs", "resume", "-p", "Blue.", env=clock)
    wait_for(lambda: len(skills(project)) >= 6)
    project.treadle("runs", "stop")
    assert ["Blue." in prompt for prompt in project.prompts("worker")[2:5]] == [True, False, False]


def test_each_task_goes_through_the_flow_then_the_gates_and_is_committed(project):
    mend = 'if grep -q "is red" "$PROMPT"; then rm -f red; elif [ $N = 1 ]; then touch red; fi'
    set_up(project, build=f"work; {mend}")
    project.commit({"TODO.md": "- [ ] **#1** Add a\n- [ ] **#2** Add b\n"})
    gate = "[ ! -e red ] || { printf 'is %s' red; false; }"
    done = project.run("--flow", "skill-loop.yml", "--gate", gate)
    assert (done.code, project.subjects()) == (0, ["Add a", "Add b"])
    assert [(t["attempts"], t["changed_files"]) for t in done.report["tasks"]] == [
        *((2, ["1.txt"]), (1, ["2.txt"]))
    ]
    assert skills(project) == ["build", "review"] * 3
    assert all("Task 2: Add b" in prompt for prompt in project.prompts("worker")[4:])
    assert not project.exists(".skill-loop")


@pytest.mark.parametrize(
    ("build", "words"), [("work; echo x > keep.txt", "keep.txt"), ("say nothing", "chang")]
)
def test_reaching_the_end_does_not_get_past_the_guards(project, build, words):
    set_up(project, build=build)
    project.backlog("Add a", **{"keep.txt": "mine\n"})
    done = project.run("--flow", "skill-loop.yml", "--protect", "keep.txt", "--no-verifier")
    assert (done.code, project.subjects(), project.read("keep.txt")) == (1, [], "mine\n")
    assert words in done.task("1")["reason"]


def test_a_blocked_route_blocks_only_its_task(project):
    set_up(project, ROUTED, build="work")
    router(project, "ask", "ship")
    project.backlog("Add a", "Add b")
    done = project.run("--flow", "skill-loop.yml")
    assert done.outcomes == {"1": "blocked", "2": "completed"}
    assert (done.task("1")["reason"], project.exists("1.txt")) == ("why ask", False)


def test_a_crash_in_a_tasks_flow_keeps_the_work_and_goes_on_at_the_same_skill(project):
    set_up(project, build="work", review=f"echo $N >> review.txt; {HOLD}; say '<OK>'")
    project.backlog("Add a")
    process = project.start_run("--flow", "skill-loop.yml", until="busy")
    process.kill()
    project.finish(process)
    wait_for(lambda: not project.processes())
    (project.stage / "go").touch()
    done = project.run("--flow", "skill-loop.yml")
    assert (done.code, skills(project)) == (0, ["build", "review", "review"])
    assert [project.git("show", f"HEAD:{name}") for name in ("1.txt", "review.txt")] == [
        "1",
        "1\n2",
    ]
