"""A run commits each mark with its task, and `undo` takes it back."""

import pytest

from tests.sources.samples import CURSOR, TRELLO
from tests.sources.test_tool_folders import ccpm_task, plan
from treadle.sources import open_source

ROWS = [("Lend", 0), ("Return", 0)]
SPRINT = "development_status:\n  1-1-a: ready-for-dev\n  1-2-b: backlog\n"
STORY = "# Story 1.1: Lend\n\nStatus: ready-for-dev\n\n- [ ] Step\n\n## Dev Agent Record\n"
# Each case has a source, its files, and what the agent does to them during the first task.
CASES = {
    "bmad": (
        "docs/sprint-status.yaml",
        {
            "docs/sprint-status.yaml": SPRINT,
            "docs/stories/1-1-a.md": STORY,
        },
        "sed -e 's/ready-for-dev/review/; s/\\[ /[x/' docs/stories/1-1-a.md > t; echo Notes >> t;"
        " mv t docs/stories/1-1-a.md",
    ),
    "gsd": (
        ".planning/phases",
        {f".planning/phases/01-a/01-0{n}-PLAN.md": plan(f"Plan {n}", "wave: 1") for n in (1, 2)},
        "echo Notes > .planning/phases/01-a/01-01-SUMMARY.md",
    ),
    "ccpm": (
        ".claude/epics/a",
        {
            ".claude/epics/a/epic.md": "---\nstatus: backlog\n---\n# Epic: A\n",
            ".claude/epics/a/1.md": ccpm_task("Lend"),
            ".claude/epics/a/2.md": ccpm_task("Return"),
        },
        "",
    ),
    "cursor": ("a.plan.md", {"a.plan.md": CURSOR.text(ROWS)}, ""),
    "trello": ("a.json", {"a.json": TRELLO.text(ROWS)}, ""),
    "org": ("a.org", {"a.org": "* TODO Lend\n* TODO Return\n"}, ""),
}


def statuses(project, source):
    tasks = open_source(source, project.root, project.root).read().tasks
    return {task.id: task.status for task in tasks if not task.children}


@pytest.mark.parametrize("options", [(), ("--isolate", "--workers", "2")], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_marks_are_committed_and_undone(project, case, options):
    source, files, edit = CASES[case]
    project.commit(files)
    first, second = statuses(project, source)
    project.agent(f"echo a > a.txt; {edit}", task=first)
    project.agent("echo b > b.txt", task=second)
    done = project.run("--mark", *options, source=source)
    assert done.code == 0, done.stdout
    assert statuses(project, source) == {first: "done", second: "done"}
    assert project.git("status", "--short") == ""
    assert project.git("rev-list", "--count", "HEAD") == "3"
    assert bool(project.git("log", "-SNotes", "--oneline")) == bool(edit)
    undone = project.treadle("undo", first)
    assert undone.code == 0, undone.stderr
    assert statuses(project, source) == {first: "open", second: "done"}
    assert project.git("status", "--short") == "" and not project.exists("a.txt")


@pytest.mark.parametrize("options", [(), ("--isolate",)], ids=str)
def test_a_summary_does_not_finish_a_plan_whose_gate_fails(project, options):
    source, files, edit = CASES["gsd"]
    project.commit(files)
    project.agent(f"echo a > a.txt; {edit}", task="01-01")
    gate = ("--gate", "test ! -e a.txt", "--attempts", "2")
    done = project.run("--mark", *gate, *options, source=source)
    assert done.outcomes["01-01"] != "completed"
    assert statuses(project, source) == {"01-01": "open", "01-02": "done"}
    assert project.git("status", "--short") == ""
    assert project.git("log", "--all", "-SNotes", "--oneline")
