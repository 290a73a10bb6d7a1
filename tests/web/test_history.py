"""A task's history covers every attempt, in whichever run it was made."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.project import wait_for
from treadle.monitor.reader import Reader

COUNT = 'echo x >> "$STAGE/n"; n=$(wc -l < "$STAGE/n"); echo "call $n"; '
GATE = '[ ! -e 1.txt ] || [ -e "$STAGE/fixed" ] && echo green || { echo red; exit 1; }'


def logs(ui, page, step_name):
    """Return the lines that each attempt's log has of this step, by the attempt's number."""
    where, task = f"runs/{page['run_id']}/log", page["report"]["id"]
    return {
        attempt["number"]: [
            line["text"] for line in ui.get(where, task=task, step=step["number"])["lines"]
        ]
        for attempt in page["attempts"]
        for step in attempt["steps"]
        if step["step"] == step_name
    }


def last_lines(ui, page, step_name):
    return {number: lines[-1] for number, lines in logs(ui, page, step_name).items()}


def test_a_retry_within_a_live_run_keeps_the_attempts_logs_and_cost(ui, project):
    project.backlog("Add a", "Add b")
    project.agent('touch "$STAGE/busy"; await go; work', task="2")
    run = f"runs/{project.run('--gate', GATE, '--attempts', '2', '--detach').report['run_id']}"
    wait_for((project.stage / "busy").exists)
    (project.stage / "fixed").touch()
    ui.post(f"{run}/retry", task="1")
    (project.stage / "go").touch()
    ui.until(run, "done")
    page = ui.get(f"{run}/task", task="1")
    assert last_lines(ui, page, "gate") == {1: "red", 2: "red", 3: "green"}
    assert "red" not in logs(ui, page, "gate")[3]
    assert (page["report"]["attempts"], page["report"]["cost_usd"]) == (3, 0.03)


def test_a_later_run_adds_to_the_history_and_the_old_run_points_to_it(ui, project):
    project.backlog("Add a", "Add b (depends on 1)")
    first = project.run("--gate", GATE, "--attempts", "2").report["run_id"]
    (project.stage / "fixed").touch()
    ui.post(f"runs/{first}/retry", task="1")
    second = ui.post(f"runs/{first}/again")["run_id"]
    ui.until(f"runs/{second}", "done")
    for run in (first, second):
        page = ui.get(f"runs/{run}/task", task="1")
        assert [attempt["run_id"] for attempt in page["attempts"]] == [first, first, second]
        assert last_lines(ui, page, "gate") == {1: "red", 2: "red", 3: "green"}
        report = page["report"]
        assert (report["outcome"], report["attempts"], report["cost_usd"]) == ("completed", 3, 0.03)
        assert ui.get(f"runs/{run}/diff", task="1")["of"] == "commit"

    old = ui.get(f"runs/{first}")
    assert (old["later_run_id"], old["actions"]) == (second, [])
    assert [(task["outcome"], task["later"]) for task in old["tasks"]] == [("completed", True)] * 2
    assert "no task" in ui.post(f"runs/{first}/again", 422)["error"]
    assert [card["later_run_id"] for card in ui.get("board")["runs"]] == [None, second]


def test_other_work_with_the_same_id_is_not_part_of_the_history(ui, project):
    project.backlog("Add a", **{"OTHER.md": "- [ ] **#1** Add a\n"})
    project.run()
    project.run(source="OTHER.md")
    project.backlog("Add something else")
    run = project.run().report["run_id"]
    assert [a["run_id"] for a in ui.get(f"runs/{run}/task", task="1")["attempts"]] == [run]


def test_a_single_task_points_only_to_a_later_run_of_the_same_task(ui, project):
    project.backlog("Unused")
    project.agent("say 'status: failed'")
    options = ("--rubric", "default", "--attempts", "1", "--json")
    first, _, third = (
        project.treadle("task", text, *options).report for text in ("Add a", "Add b", "Add a")
    )
    later = [card["later_run_id"] for card in ui.get("board")["runs"]]
    assert later == [None, None, third["run_id"]]
    page = ui.get(f"runs/{third['run_id']}/task", task=third["tasks"][0]["id"])
    assert [a["run_id"] for a in page["attempts"]] == [first["run_id"], third["run_id"]]


def test_a_jobs_item_keeps_its_attempts_when_the_job_starts_again(ui):
    job = f"jobs/{ui.add_job(COUNT + '[ $n = 3 ]', ['a'], attempts=2, cooldown=0)}"
    ui.post(f"{job}/start")
    (item,) = ui.until(job, "paused")["items"]
    ui.post(f"{job}/start")
    ui.until(job, "done")
    page = ui.get(f"{job}/item", item=item["id"])
    assert last_lines(ui, page, "work") == {1: "call 1", 2: "call 2", 3: "call 3"}
    assert page["report"]["attempts"] == 3


def test_the_logs_of_a_task_that_the_first_release_retried_are_found(unstarted, project):
    """That release counted from 1 again after a retry, so two attempts share the first log."""
    home = shutil.copytree(Path(__file__).with_name("retried_in_format_1"), project.home / "state")
    with closing(sqlite3.connect(home / "journal.sqlite")) as db:
        dump = (home / "journal.sql").read_text()
        db.executescript(dump.replace("@PLACE@", str(project.root.parent)))
        db.execute("UPDATE events SET body = CAST(body AS BLOB)")
        db.commit()
    ui = unstarted.start("--no-open")
    (run,) = (folder.name for folder in (home / "runs").iterdir())
    page = ui.get(f"runs/{run}/task", task="1")
    shared = ["call 1", "call 2"]
    assert logs(ui, page, "work") == {1: shared, 2: shared, 3: ["call 3"], 4: ["call 4"]}
    steps = [attempt["steps"][0]["number"] for attempt in page["attempts"]]
    notes = [ui.get(f"runs/{run}/log", task="1", step=step)["note"] for step in steps]
    assert [bool(note) for note in notes] == [True, True, False, False]


def test_nothing_of_a_pruned_run_stays_in_memory(project, monkeypatch):
    project.backlog("Add a")
    run = project.run().report["run_id"]
    monkeypatch.setenv("TREADLE_HOME", project.env["TREADLE_HOME"])
    reader = Reader(project.root)

    def held(value):
        """Return the keys of every dictionary that the monitor's objects hold."""
        if isinstance(value, dict):
            return [*value, *(key for each in value.values() for key in held(each))]
        is_monitors = type(value).__module__.startswith("treadle.monitor")
        return held(getattr(value, "__dict__", {})) if is_monitors else []

    reader.overview(12)
    reader.task(run, "1")
    assert run in held(reader)
    project.treadle("runs", "prune")
    assert reader.overview(12).runs == ()
    assert run not in held(reader)
