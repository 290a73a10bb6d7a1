"""The page shows errors without the command line's flags, and tasks without generated ids."""

import pytest

from treadle.monitor import wording
from treadle.monitor.labels import label
from treadle.sources.tasks.ids import slug

LONG = "Add a function that parses amounts with a currency"


@pytest.mark.parametrize(
    ("error", "cause", "remedy"),
    [
        (
            "no worker\n  Give --runner or --agent.",
            "no worker",
            "Give “Runner command” or “Agent”.",
        ),
        (
            "--protect has no effect without --commit",
            "“protect” has no effect without “Commit”",
            "",
        ),
        ("it is running\n  To see its progress: treadle jobs show", "it is running", ""),
        (
            "dirty\n  Run: git stash --include-untracked",
            "dirty",
            "Run: git stash --include-untracked",
        ),
        ("lost\n  Run: treadle skip --source x 1", "lost", "Run: treadle skip --source x 1"),
        ('the job "a --yolo" is gone', 'the job "a --yolo" is gone', ""),
        (
            "the gate `t --yolo` is red\n  t --yolo\nfailed\n  Fix it, or pass --allow-red.",
            "the gate `t --yolo` is red\n  t --yolo\nfailed",
            "Fix it, or set “Allow red”.",
        ),
    ],
)
def test_a_flag_becomes_a_fields_name_and_other_text_stays(error, cause, remedy):
    assert wording.split(error) == (cause, remedy)


@pytest.mark.parametrize(
    ("task_id", "title"),
    [
        (slug(LONG), LONG),
        (slug("Write docs"), "Write docs"),
        (slug("Write docs", "A parent"), "Write docs"),
        (slug("Support C++"), "Support C++"),
        (slug("Add a function that parses it", "A parent"), "Add a function that parses it"),
        ("write-docs-1a2b-2of3", "Write docs"),
        (slug("日本語の課題"), "日本語の課題"),
    ],
)
def test_an_id_made_from_the_title_is_left_out(task_id, title):
    assert label(task_id, title) == ""


@pytest.mark.parametrize("task_id", ["1", "T7", "AUTH-12", "03-write-docs", "write"])
def test_an_id_that_the_backlog_states_is_shown(task_id):
    assert label(task_id, "Write docs") == task_id
