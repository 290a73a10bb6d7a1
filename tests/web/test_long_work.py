"""The history shows work that takes several calls, is stopped, or needs another subject."""

from tests.support.project import wait_for


def test_a_stopped_tasks_unfinished_work_is_its_diff(ui, project):
    project.backlog("Add a")
    project.agent('work; touch "$STAGE/busy"; await go')
    run = f"runs/{project.run('--detach').report['run_id']}"
    wait_for((project.stage / "busy").exists)
    ui.post(f"{run}/stop")
    assert "+++ b/1.txt" in ui.get(f"{run}/diff", task="1")["patch"]


def test_partial_work_is_two_steps_of_one_attempt(ui, project):
    project.backlog("Add a")
    project.agent(r"work; [ $CALL = 2 ] || say 'status: partial\nsummary: Half of it.'")
    page = ui.get(f"runs/{project.run().report['run_id']}/task", task="1")
    (attempt,) = page["attempts"]
    work = [step for step in attempt["steps"] if step["step"] == "work"]
    assert [(step["signal"], step["cost_usd"]) for step in work] == [
        ("partial", 0.01),
        ("ok", 0.01),
    ]
    assert (page["report"]["attempts"], page["report"]["cost_usd"]) == (1, 0.02)


def test_asking_for_another_subject_is_a_step_with_a_log_and_a_cost(ui, project):
    project.backlog("Add a")
    project.hook("commit-msg", 'grep -q "^feat: " "$1" || { echo "no type"; exit 1; }')
    project.agent("say 'commit: feat: add a'", role="reworder")
    run = f"runs/{project.run().report['run_id']}"
    page = ui.get(f"{run}/task", task="1")
    (attempt,) = page["attempts"]
    refused, reword, commit = attempt["steps"][-3:]
    assert (refused["signal"], reword["step"], commit["signal"]) == ("reword", "reword", "ok")
    assert ui.get(f"{run}/log", task="1", step=reword["number"])["lines"]
    assert page["report"]["cost_usd"] == 0.02
    assert "reword" in [node["step"] for node in ui.get(run)["flow"]]
