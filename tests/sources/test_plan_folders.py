"""Folders named plans/."""

import pytest

from treadle.core.events import StoredOutcome
from treadle.core.history import History
from treadle.core.records import TaskReport
from treadle.sources import open_source

TASKS = "\n### Task 1: Add\n- [ ] Go\n\n### Task 2: List\n- [ ] Go\n"
CURSOR = """\
---
name: Shelf
todos:
  - id: add
    content: Add
    status: pending
---
# Shelf

## Order

Depends on: T-2
"""


@pytest.fixture
def opened(tmp_path):
    def opened(files, folder="plans"):
        for name, text in files.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(text)
        return open_source(folder, tmp_path, tmp_path)

    return opened


def statuses(source):
    return {task.id: task.status for task in source.read().tasks}


def test_a_plan_is_the_parent_of_its_tasks_with_its_own_status_and_blockers(opened):
    files = {
        "fines.md": f"# Fines\n\nStatus: draft\n{TASKS}",
        "loans.md": f"# Loans\n\nBlocked by: fines\n{TASKS}",
    }
    fines, _, _, loans, *_ = opened(files).read().tasks
    assert (fines.id, fines.status, fines.children) == ("fines", "held", ("fines/1", "fines/2"))
    assert (loans.title, loans.status, loans.blocked_by) == ("Loans", "open", ("fines",))


def test_the_status_of_a_task_is_not_that_of_its_plan(opened):
    text = "# A\n\n## Task 1: Add\nStatus: done\n\n## Task 2: List\nStatus: open\n"
    assert statuses(opened({"01-a.md": text})) == {"01": "open", "01-a/1": "done", "01-a/2": "open"}


def test_marks_keep_the_parent_and_finish_it(opened, tmp_path):
    source = opened({"a.md": f"# A\n{TASKS}"})
    source.mark("a/1", "done")
    assert statuses(source) == {"a": "open", "a/1": "done", "a/2": "open"}
    source.mark("a/2", "done")
    assert set(statuses(source).values()) == {"done"}
    assert (tmp_path / "plans/a.md").read_text() == f"# A\n{TASKS}".replace("[ ]", "[x]")


def test_a_plan_that_an_agent_files_as_completed_is_put_back(opened, tmp_path):
    source = opened({"a.md": f"# A\n{TASKS}", "completed/b.md": f"# B\n{TASKS}"})
    before = source.read().tasks
    (tmp_path / "plans/a.md").rename(tmp_path / "plans/completed/a.md")
    for task in before[:3]:
        source.unmark(task)
    assert source.read().tasks == before


def test_ordinary_tasks_read_as_in_any_other_folder(opened):
    files = {
        "01-a.md": f"# A\n\nStatus: blocked\n{TASKS}",
        "02-b.md": f"# B\n\nBlocked by: 01\n{TASKS}",
        "03-c.md": "# C\n\n- [ ] It works\n",
        "checked.md": f"# D\n\nverify: `make test`\n{TASKS}",
    }
    in_plans, in_issues = (
        [(t.key, t.fingerprint, t.status, t.blocked_by) for t in opened(files, name).read().tasks]
        for name in ("plans", "issues")
    )
    assert in_plans == in_issues and len(in_plans) == 4


def test_notes_are_left_out_only_among_mostly_plans(opened):
    files = {
        "a.md": "# A\n\n## Phase 1: Add\n- [x] Go\n\n## Phase 2: List\n- [x] Run\n",
        "a-design.md": "# Design\n\nStatus: approved\n\n## Phase 1: Add\n\n## Phase 2: List\n",
        "b.md": f"# B\n{TASKS}",
        "thoughts.md": "# Thoughts\n\nThe plan is good.\n",
    }
    source = opened(files)
    assert [name for name, status in statuses(source).items() if status == "open"] == [
        "b",
        "b/1",
        "b/2",
    ]
    assert source.read().warnings[-1].startswith("plans/a-design.md, plans/thoughts.md: left out")
    source = opened({"c.md": "# C\n\n- [ ] It works\n", "d.md": "# D\n"})
    assert {"c", "d", "thoughts"} < statuses(source).keys() and "c/it-works" not in statuses(source)


def test_a_plan_may_open_with_a_rule(opened):
    source = opened({"completed/a.md": f"---\n# A\n\n## Overview\nIt adds.\n{TASKS}\n---\n"})
    assert (source.read().errors, source.read().tasks[0].title) == ((), "A")
    assert set(statuses(source).values()) == {"done"}


def test_broken_frontmatter_that_opens_with_a_comment_is_still_an_error(opened):
    source = opened({"a.md": "---\n# Note\nstatus: [done\n---\n# A\n", "b.md": "# B\n"})
    assert "invalid YAML" in source.read().errors[0]


@pytest.mark.parametrize(
    ("name", "text", "longer"),
    [
        ("a.md", f"# A\n{TASKS}", f"# A\n{TASKS}\n### Task 3: New\n- [ ] Go\n"),
        ("a.plan.md", CURSOR, CURSOR.replace("todos:", "todos:\n  - {id: new, content: New}")),
    ],
)
def test_a_plan_that_was_finished_as_one_task_stays_done_until_it_grows(opened, name, text, longer):
    whole, *_ = opened({name: text, "z.md": "# Z"}, "issues").read().tasks
    record = TaskReport(whole.id, whole.title, "completed")
    history = History({whole.key: StoredOutcome(record, whole.key, whole.fingerprint)}, {})
    parent, *tasks = opened({name: text}).read().tasks
    assert (parent.key, parent.blocked_by) == (whole.key, ())
    assert {history.outcome_of(task).record.outcome for task in tasks} == {"completed"}
    [new] = [task for task in opened({name: longer}).read().tasks if task.title == "New"]
    assert history.outcome_of(new) is None
