"""`claude:LIST`, through the CLI."""

import json
import os
import threading

import pytest

from tests.support.rig import Rig
from treadle.core.errors import TreadleError
from treadle.sources.trackers import claude


def item(project, own, **fields):
    usual = {"id": str(own), "subject": f"Add {own}", "description": "", "status": "pending"}
    text = json.dumps(usual | {"blocks": [], "blockedBy": []} | fields, indent=2)
    return project.write(project.home / f".claude/tasks/shop/{own}.json", text)


def test_a_list_made_by_claude_is_worked_and_claude_still_accepts_it(project, tmp_path):
    project.commit({"README.md": "A shop\n"})
    rig = Rig(tmp_path / "rig", "claude")
    env = {"CLAUDE_CODE_TASK_LIST_ID": "my shop", "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}

    def claude(*calls):
        steps = [*({"tool": tool, "input": given} for tool, given in calls), {"say": "Done."}]
        rules = [{"match": "Use the list", "steps": steps}]
        done = rig.run(["claude", "-p"], rules, cwd=project.root, env=env, stdin="Use the list")
        return done.requests[-1]["tool_results"]

    claude(
        ("TaskCreate", {"subject": "Add a", "description": "Last"}),
        ("TaskCreate", {"subject": "Add b", "description": "A ☃", "metadata": {"size": 1.5}}),
        ("TaskUpdate", {"taskId": "1", "addBlockedBy": ["2"]}),
    )
    file = rig.home / ".claude/tasks/my-shop/2.json"
    before = file.read_bytes()
    config = {"CLAUDE_CONFIG_DIR": str(rig.home / ".claude")}
    done = project.run("--mark", "--max-tasks", "1", source="claude:my shop", env=config)
    assert (done.code, project.subjects()) == (0, ["Add b"])
    assert file.read_bytes() == before.replace(b'"pending"', b'"completed"')
    *_, listed = claude(
        ("TaskCreate", {"subject": "Add c", "description": "New"}), ("TaskList", {})
    )
    assert listed.splitlines() == [
        "#1 [pending] Add a",
        "#2 [completed] Add b",
        "#3 [pending] Add c",
    ]


def test_finished_and_deleted_blockers_do_not_block_and_a_broken_file_is_named(project):
    item(project, 1, status="completed")
    item(project, 10, blockedBy=["1", "3"])
    item(project, 2)
    item(project, 4, blockedBy=["5"])
    item(project, 5).write_text("{")
    done = project.treadle("plan", "claude:shop", "--json")
    assert done.report["order"] == ["2", "10"]
    assert any("5.json" in warning for warning in done.report["warnings"])


def test_a_tick_shows_its_task_in_progress_and_then_completed(project):
    project.commit({"README.md": "A shop\n"})
    first, second = item(project, 1), item(project, 2)
    project.agent(f"cp '{first}' seen.json; echo $CLAUDE_CODE_TASK_LIST_ID > list")
    assert project.treadle("tick", env={"CLAUDE_CODE_TASK_LIST_ID": "shop"}).code == 0
    assert project.read("list") == "\n"
    files = (project.root / "seen.json", first, second)
    statuses = [json.loads(file.read_text())["status"] for file in files]
    assert statuses == ["in_progress", "completed", "pending"]


def test_a_tick_takes_tasks_md_if_the_named_list_does_not_exist(project):
    project.commit({"TASKS.md": "- [ ] From the file\n"})
    project.treadle("tick", env={"CLAUDE_CODE_TASK_LIST_ID": "shop"})
    assert project.subjects() == ["From the file"]


def test_a_mark_waits_for_claudes_lock_and_keeps_what_claude_wrote(project):
    file = item(project, 1)
    lock = file.with_name("1.json.lock")
    lock.mkdir()
    marking = threading.Thread(target=claude.ClaudeList(file.parent).mark, args=("1", "done"))
    marking.start()
    marking.join(0.1)
    assert marking.is_alive()
    item(project, 1, owner="claude")
    lock.rmdir()
    marking.join()
    saved = json.loads(file.read_text())
    assert (saved["status"], saved["owner"], lock.exists()) == ("completed", "claude", False)


def test_a_lock_that_stays_is_named_and_a_stale_one_is_taken_over(project, monkeypatch):
    file = item(project, 1)
    lock, source = file.with_name("1.json.lock"), claude.ClaudeList(file.parent)
    lock.mkdir()
    with monkeypatch.context() as patch, pytest.raises(TreadleError, match="is locked"):
        patch.setattr(claude, "LOCK_WAIT_SECONDS", 0)
        source.mark("1", "done")
    os.utime(lock, (0, 0))
    source.mark("1", "done")
    assert (source.read().tasks[0].status, lock.exists()) == ("done", False)


def test_an_agent_cannot_complete_a_task_by_editing_the_list(project):
    project.commit({"README.md": "A shop\n"})
    item(project, 1)
    second = item(project, 2)
    done = second.read_text().replace("pending", "completed")
    project.agent(f"work; echo '{done}' > '{second}'", task="1")
    assert (project.run(source="claude:shop").code, project.subjects()) == (0, ["Add 1", "Add 2"])


def test_an_unknown_list_is_refused_with_the_nearest(project):
    item(project, 1)
    done = project.treadle("plan", "claude:shoq")
    assert done.code == 2
    assert "Closest: shop" in done.stderr
