import subprocess
import sys

import pytest

from tests.sources.samples import CURSOR, TRELLO
from treadle.core.errors import TreadleError
from treadle.sources import discover, open_source


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_name_is_relative_to_the_root_only_inside_it(tmp_path):
    write(tmp_path, {"app/docs/TODO.md": "- [ ] A", "far.md": "- [ ] A"})
    root = tmp_path / "app"
    inside = open_source("TODO.md", root, root / "docs")
    assert (inside.name, inside.read().tasks[0].location) == ("docs/TODO.md", "docs/TODO.md:1")
    assert inside.owns(root / "docs/TODO.md") and not inside.owns(root / "TODO.md")
    assert open_source("../far.md", root, root).name == str(tmp_path / "far.md")


def test_missing_path_suggests_the_nearest(tmp_path):
    write(tmp_path, {"docs/TODO.md": "- [ ] A"})
    with pytest.raises(TreadleError, match=r"Did you mean docs/TODO\.md"):
        open_source("doc/todo.md", tmp_path, tmp_path)


PLAN = """# Plan
- [ ] Elsewhere
## Next up 🚀
{}
## Later
- [ ] Never
"""


@pytest.mark.parametrize("heading", ["Next up 🚀", "next-up", "## Next up"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- [x] Old\n### More\n- [ ] New", "- [x] Old\n### More\n- [x] New"),
        ("Ideas.\n- ~~Old~~\n- New\n  with care", "Ideas.\n- ~~Old~~\n- ~~New~~\n  with care"),
        ("1. Old — Resolved\n2. New", "1. Old — Resolved\n2. New — Resolved"),
        ("### ~~Old~~\n### New\nText", "### ~~Old~~\n### New (done)\nText"),
    ],
)
def test_heading_narrows_a_file_to_that_section(tmp_path, heading, before, after):
    write(tmp_path, {"PLAN.md": PLAN.format(before)})
    source = open_source(f"PLAN.md#{heading}", tmp_path, tmp_path)
    assert source.name == f"PLAN.md#{heading}" and source.owns(tmp_path / "PLAN.md")
    assert [(t.id, t.status) for t in source.read().tasks] == [("old", "done"), ("new", "open")]
    source.mark("new", "done")
    assert (tmp_path / "PLAN.md").read_text() == PLAN.format(after)


def test_file_with_a_hash_in_its_name_wins_and_a_wrong_heading_is_named(tmp_path):
    write(tmp_path, {"a.md": "# Next\n- [ ] Part\n", "a.md#Next": "- [ ] Whole\n"})
    assert open_source("a.md#Next", tmp_path, tmp_path).read().tasks[0].title == "Whole"
    with pytest.raises(TreadleError, match=r'Did you mean "a\.md#Next"'):
        open_source("a.md#Nxt", tmp_path, tmp_path).read()


def test_checklist_loads_no_reader_of_another_format(tmp_path):
    write(tmp_path, {"TODO.md": "- [ ] A"})
    code = (
        "import sys, pathlib, treadle.sources as s; here = pathlib.Path.cwd();"
        "s.open_source('TODO.md', here, here).mark('a', 'done'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    readers = {"structured", "table", "tables", "yaml", "org", "bmad"}
    loaded = [name for name in loaded if not name.startswith("msgspec.")]
    assert [name for name in loaded if name.rpartition(".")[2] in readers] == []


def test_discover_suggests_every_format_but_not_other_tools_files(tmp_path):
    record = '{"id": "1", "title": "A", "status": "open", "issue_type": "task"}'
    backlogs = {
        "prd.json": '{"userStories": [{"id": "1", "title": "A", "passes": false}]}',
        "todo.txt": "A\nB\n",
        "backlog.csv": "Title,Status\nA,open\n",
        "tasks.yaml": "- title: A\n  completed: false\n",
        ".beads/issues.jsonl": record,
        ".taskmaster/tasks/tasks.json": f'{{"master": {{"tasks": [{record}]}}}}',
        ".kiro/specs/a/tasks.md": "- [ ] 1. A",
        "openspec/changes/a/tasks.md": "- [ ] 1.1 A",
        "specs/001-a/tasks.md": "- [ ] T001 A",
    }
    others = {
        ".vscode/tasks.json": '{"tasks": [{"label": "build", "command": "make"}]}',
        "ansible/tasks.yml": "- name: Install\n  apt: {name: git}\n",
        "openspec/changes/archive/b/tasks.md": "- [ ] 1.1 A",
        "planets.txt": "Mars\n",
    }
    write(tmp_path, backlogs | others)
    assert sorted(discover(tmp_path)) == sorted(backlogs)


def test_discover_lists_backlogs_with_open_tasks_best_first(tmp_path):
    write(
        tmp_path,
        {
            "README.md": "- [ ] Someday",
            "TODO.md": "- [ ] A",
            "PLAN.md": "- [x] A",
            ".scratch/v1/issues/01-a.md": "# A",
            "src/tasks/run.py": "",
            "node_modules/x/TODO.md": "- [ ] A",
            "pull_request_template.md": "- [ ] Tested",
        },
    )
    assert discover(tmp_path) == ["TODO.md", ".scratch/v1/issues", "README.md"]


def test_discover_finds_plans_where_their_tools_keep_them_and_each_only_once(tmp_path):
    story = "# Story 1.1: A\n\nStatus: ready-for-dev\n"
    offered = {
        "IMPLEMENTATION_PLAN.md": "- [ ] A",
        "TODO.org": "* TODO A",
        "a1B2c3D4 - shelf.json": TRELLO.text([("A", 0)]),
        ".cursor/plans/a_1f.plan.md": CURSOR.text([("A", 0)]),
        "docs/Kanban.md": "## To do\n- [ ] A\n## Done\n- [x] B",
        "docs/plans/2026-01-02-fines.md": "- [ ] A",
        "docs/superpowers/plans/2026-01-02-loans.md": "- [ ] A",
        "docs/sprint-status.yaml": "development_status:\n  1-1-a: ready-for-dev\n",
    }
    others = {
        "docs/stories/1-1-a.md": story,
        "docs/1-2-list-tasks.md": "# Story 1.2: List tasks\n\nStatus: done\n\n- [ ] Step",
        "docs/plans/completed/old-plan.md": "- [ ] A",
        "_bmad/workflows/sprint-status.yaml": "development_status:\n  1-1-a: backlog\n",
        ".planning/ROADMAP.md": "- [ ] Phase 1",
        ".planning/phases/01-a/01-01-PLAN.md": "<objective>A</objective>\n- [ ] Tested",
        ".claude/epics/a/epic.md": "# Epic: A",
        ".claude/epics/a/001.md": "---\nname: A\nstatus: open\n---\n",
    }
    write(tmp_path, offered | others)
    assert sorted(discover(tmp_path)) == sorted([*offered, ".planning/phases", ".claude/epics"])
    write(tmp_path, {".planning/phases/01-a/01-01-SUMMARY.md": "Done."})
    assert [name for name in discover(tmp_path) if ".planning" in name] == [".planning/ROADMAP.md"]


def test_discover_puts_the_newest_of_many_plans_first(tmp_path):
    write(tmp_path, {f"docs/plans/20{year}-01-01-a.md": "- [ ] A" for year in range(10, 60)})
    assert discover(tmp_path)[0] == "docs/plans/2059-01-01-a.md"
