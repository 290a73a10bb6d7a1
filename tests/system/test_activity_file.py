"""A task's latest action always reaches the activity file, and a flood causes few writes."""

import json

from tests.support.project import wait_for
from treadle.store import activity


def test_an_action_that_closely_follows_another_is_written_without_a_further_call(tmp_path):
    path = tmp_path / "activity.json"
    file = activity.ActivityFile(path)
    for number in range(3):
        file.show("1", "Read: a.py")
        file.show("2", f"Bash: make {number}")
        expected = {"1": "Read: a.py", "2": f"Bash: make {number}"}
        wait_for(lambda expected=expected: activity.read(path) == expected)


def test_a_flood_is_written_at_its_start_and_when_the_file_is_closed(tmp_path, monkeypatch):
    writes = []
    monkeypatch.setattr(activity, "_WRITE_INTERVAL_SECONDS", 3600)
    monkeypatch.setattr(activity, "write", lambda path, actions: writes.append(dict(actions)))
    file = activity.ActivityFile(tmp_path / "activity.json")
    for number in range(10_000):
        file.show("1", f"line {number}")
    file.close()
    assert writes == [{"1": "line 0"}, {"1": "line 9999"}]


def test_a_long_tool_call_is_shown_although_it_came_right_after_another(project):
    calls = [
        {"type": "tool_use", "name": "Bash", "input": {"command": command}}
        for command in ("ls", "make test")
    ]
    events = [json.dumps({"type": "assistant", "message": {"content": [call]}}) for call in calls]
    project.backlog("Add a")
    project.agent(f"""raw '{events[0]}'; raw '{events[1]}'; touch "$STAGE/busy"; await go; work""")
    process = project.start_run(until="busy")
    try:
        (folder,) = project.home.glob("state/runs/*")
        wait_for(lambda: activity.read(folder / "activity.json") == {"1": "Bash: make test"})
    finally:
        (project.stage / "go").touch()
    assert project.finish(process).code == 0
