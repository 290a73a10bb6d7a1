"""Whatever dies, every task lands exactly once."""

import asyncio
import base64
import gzip
import json
import os
import re
import signal
import socket
import zlib
from pathlib import Path

import pytest

from tests.support.cluster import Cluster, Server
from tests.support.github import GitHub
from tests.support.project import wait_for

HISTORIES = Path(__file__).parent / "histories"
# Only the first agent to get task 1 hangs.
HANG_ONCE = 'work; if mkdir "$STAGE/once"; then echo $WORKER > "$STAGE/who"; await go; fi'


def start(project, cluster, *args, workers=2):
    """Return the submitter, and the worker that is held up in task 1."""
    project.backlog("A", "B", "C (depends on 1)")
    project.agent(HANG_ONCE, task="1")
    cluster.push()
    cluster.add_workers(workers)
    submitter = project.start_run(*cluster.args, *args, until="who")
    return submitter, cluster.workers[int(wait_for((project.stage / "who").read_text))]


def landed_once(project, cluster):
    assert sorted(cluster.subjects()) == ["A", "B", "C"]
    assert project.git("-C", cluster.remote, "show", "main:1.txt") == "1"
    assert cluster.refs() == ["refs/heads/main"]


def status(project):
    return project.treadle("status", "--json").report["status"]


def test_a_worker_is_killed_in_mid_task_and_the_other_finishes(project, cluster):
    submitter, victim = start(project, cluster)
    victim.kill()
    done = project.finish(submitter)
    assert (done.code, done.task("1")["attempts"]) == (0, 1)
    assert (done.task("1")["cost_incomplete"], done.task("3")["cost_incomplete"]) == (True, False)
    landed_once(project, cluster)
    assert not project.runs_program("bin/claude")
    wait_for(lambda: not list(project.home.glob("worker*/workers/1/worktrees/*/treadle-*")))


def test_a_worker_frozen_just_before_it_lands_is_replaced_and_cannot_land_again(project, cluster):
    project.backlog("A", "B", "C (depends on 1)")
    # Its push has begun and will go on, late, whatever becomes of the worker.
    hook = (
        '#!/bin/sh\n[ "$1" = refs/heads/main ] && mkdir "$STAGE/once" || exit 0\n'
        'echo $WORKER > "$STAGE/who"; until [ -e "$STAGE/go" ]; do sleep 0.05; done\n'
    )
    cluster.push()
    project.write(cluster.remote / "hooks/update", hook, mode=0o755)
    cluster.add_workers(2)
    submitter = project.start_run(*cluster.args, until="who")
    frozen = cluster.workers[int(wait_for((project.stage / "who").read_text))]
    frozen.send_signal(signal.SIGSTOP)
    wait_for(lambda: len(cluster.subjects()) == 2)
    (project.stage / "go").touch()
    frozen.send_signal(signal.SIGCONT)
    assert project.finish(submitter).code == 0
    frozen.terminate()
    assert project.finish(frozen).code == 143
    landed_once(project, cluster)


def test_the_run_outlives_its_submitter_and_can_still_be_watched(project, cluster):
    submitter, _ = start(project, cluster)
    submitter.kill()
    project.finish(submitter)
    assert status(project) == "running"
    elsewhere = project.run(*cluster.args, env={"TREADLE_HOME": str(project.home / "other")})
    assert (elsewhere.code, project.run().code) == (2, 2)
    watcher = project.start("runs", "attach", "--json")
    while not re.search(r"\[1\] \[.*:\d+\]", line := watcher.stderr.readline()):
        assert line, "it never named the worker"
    (project.stage / "go").touch()
    assert project.finish(watcher).report["status"] == "done"
    assert project.run(*cluster.args).code == 0
    landed_once(project, cluster)


def test_the_server_is_restarted(project, tmp_path):
    server = Server(tmp_path).start()
    cluster = Cluster(project, server)
    try:
        submitter, _ = start(project, cluster)
        server.stop()
        (project.stage / "go").touch()
        server.start()
        assert project.finish(submitter).code == 0
    finally:
        cluster.close()
        server.stop()
    landed_once(project, cluster)


def test_stop_ends_the_agents_and_saves_their_work_and_resume_goes_on(project, cluster):
    submitter, _ = start(project, cluster)
    submitter.kill()
    project.finish(submitter)
    assert project.treadle("runs", "stop").code == 0
    assert not project.runs_program("bin/claude")
    stopped = project.treadle("status", "--json")
    shelf = re.search(r"refs/treadle/[\w-]+/1/\w+", stopped.gaps)[0]
    assert (stopped.report["status"], project.files_in(shelf)) == ("stopped", ["1.txt"])
    resumed = project.treadle("runs", "resume", "--json")
    assert (resumed.code, resumed.report["run_id"]) == (0, stopped.report["run_id"])
    assert sorted(cluster.subjects()) == ["A", "B", "C"]


def test_a_worker_in_a_clone_uses_its_hooks_and_leaves_it_as_it_was(project, cluster):
    project.backlog("A")
    cluster.push()
    clone = project.stage / "clone"
    project.git("clone", "-q", cluster.remote, clone)
    project.write(
        clone / ".git/hooks/commit-msg", '#!/bin/sh\nsed -i.bak 1s/A/Hooked/ "$1"', mode=0o755
    )
    cluster.add_workers(1, cwd=clone)
    assert project.run(*cluster.args, "--branch", "night").code == 0
    assert project.git("-C", cluster.remote, "log", "--format=%s", "main..night") == "Hooked"
    wait_for(lambda: len(project.git("-C", clone, "worktree", "list").splitlines()) == 1)
    assert project.git("-C", clone, "status", "--porcelain") == ""


def test_workers_reread_and_close_github_issues(project, cluster):
    project.commit({"a": ""})
    cluster.push()
    with GitHub() as hub:
        hub.attach(project)
        hub.issue("A")
        hub.issue("B", blocked_by=[1])
        project.agent(f"work; {hub.cue(lambda: hub.edit(2, state='closed'))}")
        cluster.add_workers(1)
        assert project.run(*cluster.args, "--mark", source="github:").code == 0
        assert (cluster.subjects(), hub.state(1)) == (["A"], "closed")


def test_a_moment_without_the_remote_costs_no_work(project, cluster):
    project.backlog("A")
    cluster.push()
    refuse_once = '#!/bin/sh\n! mkdir "$STAGE/refused" 2>/dev/null\n'
    project.write(cluster.remote / "hooks/pre-receive", refuse_once, mode=0o755)
    cluster.add_workers(1)
    assert (project.run(*cluster.args).code, project.calls(), cluster.subjects()) == (
        0,
        [("1", 1)],
        ["A"],
    )


def test_an_unreachable_server_is_named(project):
    project.backlog("A")
    done = project.run(
        "--engine", "temporal", "--temporal", Server(project.stage).address, "--remote", "."
    )
    assert (done.code, "cannot be reached" in done.stderr) == (2, True)


@pytest.mark.parametrize("setting", [{"TEMPORAL_TLS": "true"}, {"TEMPORAL_API_KEY": "dummy"}])
def test_the_sdks_settings_turn_tls_on(project, setting):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        worker = project.start("worker", "--temporal", address, env=setting)
        with listener.accept()[0] as connection:
            assert connection.recv(1) == b"\x16"  # A TLS handshake begins.
    assert project.finish(worker).code == 2


def replay(text):
    from temporalio.client import WorkflowHistory
    from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

    from treadle.engines.temporal.workflow import Run

    replayer = Replayer(workflows=[Run], workflow_runner=UnsandboxedWorkflowRunner())
    history = WorkflowHistory.from_json("recorded", text)
    return asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False))


def test_histories_stay_bounded_and_carry_no_logs_or_diffs(project, cluster):
    """With RECORD_HISTORY=FILE, this also saves one history for `histories/`."""
    project.backlog("A", "B", "C (depends on 1)", "D", "E")
    loud = 'printf "%s-%s\\n" LOUD LOG >&2; printf "%s-%s\\n" LOUD DIFF >> "$TREADLE_TASK_ID.txt"'
    project.agent(f'{loud}; [ "$TREADLE_TASK_ID$TREADLE_ATTEMPT" != 21 ] || exit 1')
    cluster.push()
    cluster.add_workers(2)
    done = project.run(*cluster.args, "--cooldown", "1", env={"TREADLE_HISTORY_LIMIT": "120"})
    assert (done.code, len(cluster.subjects())) == (0, 5)
    ref = json.loads(next(project.home.glob("state/runs/*/temporal.json")).read_text())
    name, execution, histories = ref["workflow_id"], ref["execution"], []
    while execution:
        shown = cluster.server.cli("workflow", "show", "-w", name, "-r", execution, "-o", "json")
        histories.insert(0, shown.stdout)
        started = json.loads(shown.stdout)["events"][0]["workflowExecutionStartedEventAttributes"]
        execution = started.get("continuedExecutionRunId")
    assert len(histories) > 1
    for history in histories:
        assert len(json.loads(history)["events"]) < 220
        packed = [base64.b64decode(data) for data in re.findall(r'"data": *"(eJ[^"]+)"', history)]
        assert packed and not any(b"LOUD-DIFF" in zlib.decompress(data) for data in packed)
        assert replay(history).replay_failure is None
    if file := os.environ.get("RECORD_HISTORY"):
        Path(file).write_bytes(gzip.compress(max(histories, key=len).encode(), mtime=0))


def test_the_recorded_history_of_this_version_still_replays():
    from treadle.engines.temporal import wire

    text = gzip.decompress((HISTORIES / f"{wire.VERSION}.json.gz").read_bytes()).decode()
    assert replay(text).replay_failure is None


@pytest.mark.parametrize("path", sorted(HISTORIES.glob("*.json.gz")), ids=lambda path: path.name)
def test_the_events_in_the_history_of_every_version_can_be_read(path):
    from treadle.core.events import Finished
    from treadle.core.results import Committed
    from treadle.engines.temporal import parts, wire

    events = []
    for entry in json.loads(gzip.decompress(path.read_bytes()))["events"]:
        memo = entry.get("workflowPropertiesModifiedEventAttributes", {}).get("upsertedMemo", {})
        if data := memo.get("fields", {}).get("events", {}).get("data"):
            batch = wire.decode_batch(parts.MemoReader().add(base64.b64decode(data)))
            events += (event for _, event in batch.events)
    assert any(isinstance(event, Finished) and event.result.find(Committed) for event in events)


# With this on PYTHONPATH, the workflows and activities have the names of the first release.
FIRST_VERSION = """
from treadle.engines.temporal import wire
for name in ("RUN_WORKFLOW", "TRIAL_WORKFLOW", "STEP_ACTIVITY", "LIST_ACTIVITY"):
    setattr(wire, name, getattr(wire, name).rpartition(".")[0])
"""


def test_a_run_of_another_version_is_stopped_and_resumed_after_an_upgrade(project, cluster):
    project.backlog("A", "B", "C")
    project.agent('[ -e "$STAGE/at2" ] || { touch "$STAGE/at2"; sleep 600; }; work', task="2")
    cluster.push()
    site = project.write(project.stage / "site/sitecustomize.py", FIRST_VERSION).parent
    cluster.add_workers(1, PYTHONPATH=str(site))
    watcher = project.start_run(*cluster.args, until="at2", env={"PYTHONPATH": str(site)})
    for process in (watcher, cluster.workers[0]):
        process.kill()
        process.wait()
    watcher.communicate()

    cluster.add_workers(1)
    assert project.treadle("runs", "stop").code == 0
    run_id = project.treadle("status", "--json").report["run_id"]
    done = project.treadle("runs", "resume", "--json")
    assert (done.code, done.report["run_id"], sorted(cluster.subjects())) == (
        0,
        run_id,
        ["A", "B", "C"],
    )
    assert project.calls().count(("1", 1)) == 1
