import json
import os
import shutil
import signal

from tests.support.project import wait_for

FAIL_B = '[ "$AGENT_SPACE_TODO_TEXT" != b ] || { echo "no luck" >&2; exit 1; }'
HOLD = 'touch "$STAGE/busy"; until [ -e "$STAGE/go" ]; do sleep 0.05; done'


def outcomes(run):
    return {task["id"]: task["outcome"] for task in run["tasks"]}


def test_a_job_is_added_blocked_skipped_edited_and_deleted(ui):
    job = f"jobs/{ui.add_job(FAIL_B, ['a', 'b', 'c'], attempts=1, notify=None)}"
    first = ui.post(f"{job}/start")["run_id"]
    page = ui.until(job, "paused")
    assert (page["completed"], page["failed"], page["current"]["number"]) == (1, 1, 2)
    assert "no luck" in page["last_error"]
    a, b, _ = (item["id"] for item in page["items"])
    assert ui.get(f"{job}/item", item=b)["actions"] == ["start", "skip"]

    ui.post(f"{job}/skip", item=b)
    ui.call("PATCH", job, name="k", items=["new", "a", "b", "c"])
    ui.post(f"{job}/start")
    page = ui.until("jobs/k", "done")
    assert [item["status"] for item in page["items"]] == ["done", "done", "skipped", "done"]
    earlier = ui.get(f"{job}/item", item=a)
    assert (earlier["run_id"], len(earlier["attempts"])) == (first, 1)
    board = ui.get("board")
    assert ([card["name"] for card in board["jobs"]], board["runs"]) == (["k"], [])

    refused = ui.call("PATCH", job, 422, directory="nowhere")
    assert refused == {
        "error": 'the directory "nowhere" does not exist',
        "remedy": "Make it first.",
    }
    ui.call("DELETE", job)
    ui.get(job, 404)


def test_a_stream_sends_a_long_list_once_and_then_only_the_rows_that_change(ui):
    job = f"jobs/{ui.add_job('true', [str(n) for n in range(2000)])}"
    with ui.open("GET", f"/api/{job}", headers=ui.bearer | {"Accept": "text/event-stream"}) as live:
        events = (json.loads(line[6:]) for line in live if line.startswith(b"data: "))
        assert len(next(events)["items"]) == 2000
        ui.post(f"{job}/skip", item="1500")
        change = next(events)
        rows = change["rows"]["items"]
        assert [(row["text"], row["status"]) for row in rows["changed"]] == [("1499", "skipped")]
        assert (rows["order"], change["set"]["skipped"]) == (None, 1)
        assert ui.stop().stderr == ""  # An open stream does not hold the server up.


def test_a_job_that_was_cut_short_is_resumed_when_the_server_starts(ui, project):
    job = f"jobs/{ui.add_job(HOLD)}"
    run = ui.post(f"{job}/start")["run_id"]
    wait_for((project.stage / "busy").exists)
    os.kill(int((project.home / f"state/runs/{run}/pulse").read_text()), signal.SIGKILL)
    assert "cut short" in ui.until(job, "paused")["last_error"]
    ui.stop()
    (project.stage / "go").touch()
    ui.start("--no-open").until(job, "done")
    assert ui.process.stdout.readline().startswith("Keep")
    assert ui.process.stdout.readline().startswith('Resumed the job "j"')


def test_a_task_shows_its_attempts_logs_gates_verdict_and_diff(ui, project):
    project.backlog("Add a", "Add b (depends on 1)")
    project.agent("verdict pass", role="verifier")
    gate = "! [ -e 1.txt ] || [ $(wc -l < 1.txt) = 2 ] || { echo too short; exit 4; }"
    run = f"runs/{project.run('--gate', gate, '--rubric', 'default').report['run_id']}"
    page = ui.get(run)
    assert [(t["id"], t["needs"]) for t in page["tasks"]] == [("1", []), ("2", ["1"])]
    drawn = [node["step"] for node in page["flow"]]
    assert drawn == ["work", "guard", "gate", "verify", "commit", "<end>"]

    first, second = (a["steps"] for a in ui.get(f"{run}/task", task="1")["attempts"])
    assert [(step["step"], step["signal"]) for step in first] == [
        *(("work", "ok"), ("guard", "ok"), ("gate", "reject"))
    ]
    assert second[-1]["step"] == "commit"
    assert (second[3]["verdict"], first[2]["gates"][0]["exit_code"]) == (
        {"passed": 1, "total": 1},
        4,
    )
    log = ui.get(f"{run}/log", task="1", step=first[2]["number"])
    assert log["lines"][-1] == {"kind": "text", "text": "too short"}
    assert ui.get(f"{run}/log", task="1", step=first[2]["number"], after=log["next"])["lines"] == []
    diff = ui.get(f"{run}/diff", task="1")
    assert (diff["of"], diff["patch"].endswith("+1\n+1\n")) == ("commit", True)
    ui.get(f"{run}/log", 404, task="../../ui-token", step=1)
    ui.get(f"{run}/log", 404, task="1", step=99)

    shutil.rmtree(project.home / "state/runs")
    shutil.rmtree(project.root / ".git")
    assert "this machine" in ui.get(f"{run}/log", task="1", step=first[0]["number"])["note"]
    assert "this machine" in ui.get(f"{run}/diff", task="1")["note"]


def test_retry_and_skip_reach_the_run_whose_page_it_is(ui, project):
    project.backlog("Add a", "Add b", **{"OTHER.md": "- [ ] **#3** Add c\n"})
    project.agent("work; say 'status: blocked'")
    project.run()
    project.treadle("retry", "1")
    runs = [project.run().report["run_id"], project.run(source="OTHER.md").report["run_id"]]
    oldest = f"runs/{ui.get('board')['runs'][-1]['run_id']}"
    assert ui.get(f"{oldest}/task", task="2")["actions"] == ["retry", "keep", "skip", "answer"]
    assert ui.get(f"{oldest}/diff", task="2")["of"] == "shelf"
    assert ui.get(f"runs/{runs[0]}")["actions"] == []

    ui.post(f"{oldest}/retry", task="2", keep=True)
    ui.post(f"{oldest}/skip", task="1")
    ui.post(f"{oldest}/skip", 422, task="3")
    for run in (oldest, f"runs/{runs[0]}"):
        page = ui.get(run)
        assert (outcomes(page), page["actions"]) == ({"1": "skipped", "2": "pending"}, ["again"])
    project.agent("work")
    again = ui.until(f"runs/{ui.post(f'{oldest}/again')['run_id']}", "done")
    assert outcomes(again) == {"1": "skipped", "2": "completed"}
    assert project.read("2.txt") == "2\n2\n"


def test_a_live_run_shows_its_worker_and_is_stopped_and_resumed(ui, project):
    project.backlog("Add a")
    says = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Thinking"}]}}
    project.agent(f"raw '{json.dumps(says)}'; {HOLD}; work")
    run = f"runs/{project.run('--detach').report['run_id']}"
    wait_for(lambda: [w["action"] for w in ui.get("board")["runs"][0]["workers"]] == ["Thinking"])
    (step,) = ui.get(f"{run}/task", task="1")["attempts"][0]["steps"]
    assert (step["step"], step["signal"], step["agent"]) == ("work", None, "claude")
    ui.post(f"{run}/skip", 422, task="1")
    ui.post(f"{run}/again", 422)

    ui.post(f"{run}/stop")
    page = ui.get(run)
    assert (page["status"], page["workers"], page["actions"]) == ("stopped", [], ["resume"])
    (project.stage / "go").touch()
    ui.post(f"{run}/resume")
    ui.until(run, "done")
    assert project.subjects() == ["Add a"]


def test_each_task_in_flight_has_a_worker_row(ui, project):
    project.backlog("Add a", "Add b", "Add c")
    project.agent(f"{HOLD}; work")
    run = f"runs/{project.run('--workers', '2', '--detach').report['run_id']}"
    working = [("1", "work"), ("2", "work")]
    wait_for(lambda: [(w["task"], w["step"]) for w in ui.get(run)["workers"]] == working)
    (project.stage / "go").touch()
    assert ui.until(run, "done")["completed"] == 3
    assert "+++ b/2.txt" in ui.get(f"{run}/diff", task="2")["patch"]


def test_the_board_lists_this_repository_first_and_holds_back_older_runs(ui, project):
    project.commit({"TASKS.md": "- [ ] **#1** One\n- [ ] **#2** Two\n"})
    project.treadle("tick")
    project.treadle("grade", "begin", "--rubric", "default", "By hand")
    other = project.home / "other"
    project.git("clone", "-q", ".", str(other))
    project.treadle("tick", cwd=other)
    shown = [(run["kind"], run["directory"]) for run in ui.get("board")["runs"]]
    assert shown == [
        ("grade", str(project.root)),
        ("tick", str(project.root)),
        ("tick", str(other)),
    ]
    board = ui.get("board", limit=1)
    assert ([run["title"] for run in board["runs"]], board["older_runs"]) == (
        ["By hand", "TASKS.md"],
        1,
    )


def test_a_run_on_temporal_is_shown_with_its_worker_and_can_be_stopped(project, ui, cluster):
    project.backlog("Add a")
    project.agent('touch "$STAGE/busy"; await go')
    cluster.push()
    cluster.add_workers(1)
    submitter = project.start_run(*cluster.args, until="busy")
    submitter.kill()
    project.finish(submitter)
    path = f"runs/{project.treadle('status', '--json').report['run_id']}"
    wait_for(lambda: f":{cluster.workers[0].pid}]" in str(ui.get(path)["workers"]))
    ui.post(f"{path}/stop")
    assert ui.until(path, "stopped")["workers"] == []
