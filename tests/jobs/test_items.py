"""A skip can be undone, and an edit keeps an item of several lines whole."""

import json
import shlex

import pytest

from tests.support.project import wait_for
from treadle.core.jobs import Item, split_items

LOG = 'echo "$AGENT_SPACE_TODO_TEXT" >> "$STAGE/log"'


def add_job(project, runner=LOG):
    items = project.write(project.stage / "items", "a\nb\nc\n")
    project.treadle("jobs", "add", "j", "--runner", runner, "--items", items)


def statuses(project):
    items = project.treadle("jobs", "show", "j", "--json").report["items"]
    return [item["status"] for item in items]


def worked(project):
    return "".join((project.stage / "log").read_text().split())


def test_the_printed_command_undoes_a_skip_even_after_the_job_is_done(project):
    add_job(project)
    undo = project.treadle("jobs", "skip", "j", "2").stdout.partition("To undo that: treadle")[2]
    project.treadle("jobs", "start", "j", "--foreground")
    for not_skipped in ("1", "9"):
        refused = project.treadle("jobs", "unskip", "j", not_skipped)
        assert (refused.code, "has no skipped item" in refused.stderr) == (2, True)
    assert "Next: treadle jobs start j" in project.treadle(*shlex.split(undo)).stdout
    assert statuses(project) == ["done", "pending", "done"]
    assert project.treadle("jobs", "start", "j", "--foreground").code == 0
    assert worked(project) == "acb"


def test_a_running_job_takes_up_an_item_whose_skip_is_undone(project):
    add_job(project, f'{LOG}; until [ -e "$STAGE/go" ]; do sleep 0.05; done')
    project.treadle("jobs", "skip", "j")
    project.treadle("jobs", "start", "j")
    wait_for((project.stage / "log").exists)
    assert project.treadle("jobs", "unskip", "j").stdout == "Pending again: a\n"
    (project.stage / "go").touch()
    wait_for(lambda: statuses(project) == ["done"] * 3)
    assert worked(project) == "bac"


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("new\r\nFix:\r\n\r\n- a\r\n- b\r\n", ["new", "Fix:\n  - a\n  - b"]),
        ("Fix:\n- a\nFix:\n- a\n- b", ["Fix:\n- a", "Fix:\n  - a\n  - b"]),
        ("Fix:\n- c", ["Fix:", "- c"]),
    ],
)
def test_the_unchanged_lines_of_an_item_stay_one_item(text, items):
    assert split_items(text, [Item("1", "Fix:\n- a"), Item("2", "Fix:\n  - a\n  - b")]) == items


def test_an_imported_item_of_several_lines_keeps_its_progress_through_an_edit(project):
    entry = {"name": "j", "workingDirectory": ".", "runnerCommand": "true"}
    todos = [{"text": "One\nTwo", "status": "done"}]
    project.treadle(
        "jobs", "import", project.write("j.json", json.dumps([entry | {"todos": todos}]))
    )
    project.treadle("jobs", "edit", "j", "--items", project.write("items", "New\nOne\nTwo\n"))
    assert statuses(project) == ["pending", "done"]
