"""Nothing that a run sends is over the server's limits, and a workflow that is stuck says so."""

import asyncio
import base64
import hashlib
import json
import re
import select

import pytest

from tests.support.cluster import Cluster, Server
from tests.support.github import GitHub
from tests.support.project import wait_for
from treadle.core.model import Task
from treadle.core.records import TaskReport
from treadle.core.state import State

LIMIT = 12_000
NOISE = "head -c {} /dev/urandom | base64 | tr -d '\\n/+='"
SHORT_HISTORIES = {"TREADLE_HISTORY_LIMIT": "40"}
BROKEN = """from treadle.engines.temporal import workflow
def finish(self, name): raise RuntimeError("a fault in the workflow")
workflow.Run._finish_step = finish
"""


def noise(size, seed):
    return hashlib.shake_128(str(seed).encode()).hexdigest(size // 2)


@pytest.fixture(scope="module")
def strict_server(tmp_path_factory):
    limits = {"blobSize": LIMIT, "memoSize": LIMIT // 2}
    settings = (
        f"limit.{name}.{level}={size}"
        for name, size in limits.items()
        for level in ("warn", "error")
    )
    server = Server(tmp_path_factory.mktemp("strict"), *settings).start()
    yield server
    server.stop()


@pytest.fixture
def strict(project, strict_server):
    cluster = Cluster(project, strict_server)
    yield cluster
    cluster.close()


def run(project, cluster, *args, **how):
    process = project.start(*project.run_args(*cluster.args, *args, **how), env=SHORT_HISTORIES)
    assert select.select([process.stdout], [], [], 90)[0], "the run hangs"
    return project.finish(process)


def replayed_histories(project, cluster):
    """Replay each history of the latest run, and return their texts."""
    from temporalio.client import WorkflowHistory
    from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

    from treadle.engines.temporal.workflow import Run

    ref = json.loads(next(project.home.glob("state/runs/*/temporal.json")).read_text())
    name, execution, histories = ref["workflow_id"], ref["execution"], []
    replayer = Replayer(workflows=[Run], workflow_runner=UnsandboxedWorkflowRunner())
    while execution:
        shown = cluster.server.cli("workflow", "show", "-w", name, "-r", execution, "-o", "json")
        asyncio.run(replayer.replay_workflow(WorkflowHistory.from_json(name, shown.stdout)))
        histories.append(shown.stdout)
        started = json.loads(shown.stdout)["events"][0]["workflowExecutionStartedEventAttributes"]
        execution = started.get("continuedExecutionRunId")
    return histories


def test_reports_that_add_up_to_more_than_the_limit_are_not_carried_on(project, strict):
    project.backlog(*"ABCDEF")
    project.agent(
        f'work; say "status: completed\\nsummary: $({NOISE.format(3600)})\\nverification: x"'
    )
    strict.push()
    strict.add_workers(1)
    assert run(project, strict, "--max-tasks", "5").code == 0
    done = run(project, strict)
    assert (done.code, strict.subjects()) == (0, list("ABCDEF"))
    assert [len(task["summary"]) for task in done.report["tasks"]] == [4000] * 6


def test_one_change_that_is_over_the_limit_passes_whole(project, strict):
    project.backlog("A", "B")
    project.agent(f'for name in $({NOISE.format(30_000)} | fold -w 100); do : > "$name"; done', "1")
    strict.push()
    strict.add_workers(1)
    done = run(project, strict)
    assert (done.code, strict.subjects()) == (0, ["A", "B"])
    strict.pull()
    assert sorted(done.task("1")["changed_files"]) == sorted(project.files_in("HEAD^"))
    histories = replayed_histories(project, strict)
    payloads = map(base64.b64decode, re.findall(r'"data": *"([^"]+)"', "".join(histories)))
    assert (len(histories) > 1, any(b"too-large-at" in data for data in payloads)) == (True, True)


def test_a_github_backlog_that_grows_past_the_limit_is_read_whole(project, strict):
    project.commit({"a": ""})
    strict.push()
    body = noise(3 * LIMIT, 0)
    with GitHub() as hub:
        hub.attach(project)
        hub.issue("A", "Do it")
        project.agent(f"work; {hub.cue(lambda: hub.issue('B', body))}", task="1")
        strict.add_workers(1)
        assert run(project, strict, source="github:").outcomes == {
            "1": "completed",
            "2": "completed",
        }
    assert body in project.prompt(2)


def test_a_backlog_that_is_over_the_limit_at_the_start_is_refused(project, strict):
    project.backlog(f"A\n  {noise(3 * LIMIT, 0)}")
    strict.push()
    done = run(project, strict)
    assert (done.code, "too large" in done.stderr, "Split" in done.stderr) == (2, True, True)


def test_the_carried_state_shrinks_as_tasks_are_finished():
    from treadle.engines.temporal import wire

    state = State("run", tasks={str(n): Task(str(n), "Work", noise(200, n)) for n in range(500)})
    at_the_start = len(wire.pack_workflow_input(wire.WorkflowInput(state)))
    for name in state.tasks:
        state.remember(name, TaskReport(name, "Work", "completed", summary=noise(2000, name)))
        state.notes.append(noise(200, -int(name)))
    assert len(data := wire.pack_workflow_input(wire.WorkflowInput(state))) < at_the_start / 4
    assert wire.unpack(data, wire.WorkflowInput).state.plan.unfinished() == []


def test_a_workflow_task_that_keeps_failing_is_shown_and_the_run_can_go_on(project, cluster):
    project.backlog("A")
    cluster.push()
    site = project.write(project.stage / "site/sitecustomize.py", BROKEN).parent
    cluster.add_workers(1, PYTHONPATH=str(site))
    stuck = run(project, cluster)
    assert (stuck.code, "a fault in the workflow" in stuck.stderr) == (3, True)
    assert "a fault in the workflow" in project.treadle("status", "--json").report["reason"]
    watched = project.treadle("runs", "attach")
    assert (watched.code, "a fault in the workflow" in watched.stderr) == (3, True)
    assert project.treadle("runs", "stop").code == 0
    assert project.treadle("status", "--json").report["status"] == "paused"
    cluster.workers[0].terminate()
    wait_for(lambda: cluster.workers[0].poll())
    cluster.add_workers(1)
    assert (run(project, cluster, "--workers", "1").code, cluster.subjects()) == (0, ["A"])
