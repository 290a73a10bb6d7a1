import pytest

from treadle.core.errors import TreadleError
from treadle.sources import open_source
from treadle.sources.files import folder_file, layout
from treadle.sources.text import content


class Folder:
    def __init__(self, root):
        self.root, self.path = root, root / "issues"

    def __call__(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text.encode())
        return open_source("issues", self.root, self.root)

    def tasks(self, files):
        return {task.id: task for task in self(files).read().tasks}

    def files(self):
        found = self.path.rglob("*.md")
        return {str(path.relative_to(self.path)): path.read_bytes().decode() for path in found}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize(
    ("text", "blockers"),
    [
        ("**Blocked by:** 01.", ("01",)),
        ("Blocked by: 01: Schema, 2 tables", ("01",)),
        ("Depends on: #1, 2（共通）", ("01", "02")),
        ("**Status:** open | **Blocked by:** 2", ("02",)),
        ("| Blocked by | 2 |", ("02",)),
        (
            "## Blocked by\n\n- `issues/01-schema.md` (for 2 tables)\n- [API](02-api.md)",
            ("01", "02"),
        ),
        ("## Blocked by\n\n- Blocked by #2", ("02",)),
        ("## Blocked by\n\nNone - can start before 02.", ()),
        ("## Prerequisites\n- [ ] 02\n- [x] A key\n- [ ] A host\n- Node 20", ("02", "A host")),
        ("Blocked by: 4b", ("4b",)),
        ("This task depends on #2.", ("02",)),
        ("Note that 01 is blocked by 02. Pick a path (depends on the OS).", ()),
        ("```\nBlocked by: 01\n```\n## Comments\nBlocked by: 02", ()),
    ],
)
def test_blockers_are_read_as_people_write_them(folder, text, blockers):
    files = {"done/01-schema.md": "# Schema", "02-api.md": "# API", "03-x.md": f"# X\n\n{text}\n"}
    assert folder.tasks(files)["03"].blocked_by == blockers


def test_frontmatter_stays_text_and_is_read_leniently(folder):
    task = folder.tasks(
        {
            "a.md": "---\nid: 010\ntitle: Fix: login\nassignee: @me\nstatus: In Progress\n"
            "depends_on: [#7]\nlabels: [ui, bug]\npriority: high\nverify: Rscript t.R\n"
            "gates: []\nagent: codex\n---\nText\n- [ ] It works\n"
        }
    )["010"]
    assert (task.title, task.started, task.blocked_by) == ("Fix: login", True, ("#7",))
    assert (task.labels, task.priority, task.agent) == (("ui", "bug"), (1,), "codex")
    assert (task.verify, task.gates, task.acceptance) == (("Rscript t.R",), (), ("It works",))


def test_verify_section_gives_commands_and_keeps_a_script_whole(folder):
    text = "# X\n## Verify\nLook at it.\n- `make a`\n```sh\nmake b\n```\n```\ncd web\nmake c\n```\n"
    assert folder.tasks({"1.md": text})["1"].verify == (
        "make a",
        "make b",
        "set -e\ncd web\nmake c",
    )


def test_only_concrete_tasks_are_plain_work(folder):
    tasks = folder.tasks(
        {
            "README.md": "# Issues",
            "prd.md": "# PRD",
            "01-shop.md": "# Epic: Shop",
            "02-cart.md": "# 02 — Cart\nEpic: 01\nParent: prd.md",
            "03-later.md": "# Later\nType: epic",
            "04-db.md": "# Investigate databases",
            "05-fax.md": "# Fax\nStatus: ready-for-human",
            "06-odd.md": "# Odd\nStatus: simmering",
            "musings.md": "Perhaps a new logo",
        }
    )
    assert {t.id: (t.status, t.vague, t.children) for t in tasks.values()} == {
        "01": ("open", False, ("02",)),
        "02": ("open", False, ()),
        "03": ("held", False, ()),
        "04": ("open", True, ()),
        "05": ("held", False, ()),
        "06": ("held", False, ()),
        "musings": ("open", True, ()),
    }
    assert (tasks["02"].title, tasks["02"].blocked_by) == ("Cart", ())


def test_numbers_count_within_their_feature(folder):
    tasks = folder.tasks(
        {
            "a/issues/01-x.md": "# X",
            "a/issues/03-w.md": "# W",
            "b/issues/done/01-y.md": "# Y",
            "b/issues/02-z.md": "# Z\nBlocked by: 01, a/issues/01-x.md, 03",
        }
    )
    assert tasks["b/02"].blocked_by == ("b/01", "a/01", "03")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nid: 2\ndeps: [1\n---\n", "02.md:3: invalid YAML"),
        ("---\nid: 2\n", "02.md:1: the frontmatter is never closed"),
        (f"---\n{BOMB}---\n", "expands"),
        (f"---\na: {'[' * 200}\n---\n", "over 100 levels"),
        ("# A\n\0\0\0" + "x" * 40, "02.md:2: the file holds binary"),
        ("", "02.md:1: the file is empty"),
    ],
)
def test_broken_file_is_named_and_the_rest_load(folder, text, cause):
    backlog = folder({"01.md": "# Fine", "02.md": text}).read()
    assert [task.id for task in backlog.tasks] == ["01"]
    assert cause in backlog.errors[0]


def test_folder_without_tasks_says_what_was_looked_for(folder):
    with pytest.raises(TreadleError, match="looked for one Markdown file"):
        folder({"README.md": "# Hello"}).read()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# A\r\n\r\n**Status:** ready-for-agent\r\n", "# A\r\n\r\n**Status:** done\r\n"),
        ("Status: Open (ask first)\n# A\n", "Status: Done (was Open (ask first))\n# A\n"),
        ("# A\n## Status\n\nTODO\n\n## Why\n", "# A\n## Status\n\nDONE\n\n## Why\n"),
        ('---\nstatus: "todo" # ok\n---\nA\n', '---\nstatus: "done" # ok\n---\nA\n'),
        ("---\nid: 1\n---\nA\n", "---\nid: 1\nstatus: done\n---\nA\n"),
        ("# A\r\n\r\nText\r\n", "# A\r\n\r\nStatus: done\r\n\r\nText\r\n"),
        ("# A\n## API\n- Status: 404\n", "# A\nStatus: done\n## API\n- Status: 404\n"),
        ("# A\nStatus: <!-- open or done -->\n", "# A\nStatus: done <!-- open or done -->\n"),
        ("# A\nStatus: <!-- a --> open\n", "# A\nStatus: <!-- a --> done\n"),
        ("#\nText\n", "Status: done\n\n#\nText\n"),
        ("- [ ] B\n# A\nText", "- [ ] B\n# A\nStatus: done\nText"),
        ("# A", "# A\nStatus: done"),
        ("# Status: show uptime\n", "# Status: show uptime\nStatus: done\n"),
        ("Text", "Status: done\n\nText"),
    ],
)
def test_mark_is_the_smallest_edit_and_unmark_undoes_it(folder, before, after):
    source = folder({"1-a.md": before})
    [was] = source.read().tasks
    source.mark("1", "done")
    [now] = source.read().tasks
    assert folder.files() == {"1-a.md": after}
    assert (now.status, now.fingerprint) == ("done", was.fingerprint)
    source.unmark(was)
    assert folder.files() == {"1-a.md": before}


def test_mark_uses_the_folders_word_and_finishes_the_parent(folder):
    source = folder(
        {"1.md": "Status: open", "2.md": "Status: resolved\nParent: 1", "3.md": "Parent: #1"}
    )
    source.mark("3", "done")
    assert [task.status_text for task in source.read().tasks] == ["resolved"] * 3


def test_mark_follows_the_habit_of_moving_files(folder):
    source = folder({"done/1-a.md": "# A", "2-b.md": "# B"})
    source.mark("2", "done")
    source.mark("1", "open")
    assert folder.files() == {"1-a.md": "# A", "done/2-b.md": "# B"}


def test_move_never_overwrites(folder):
    files = {"done/1-a.md": "# Old", "1-a.md": "# New"}
    source = folder(files)
    with pytest.raises(TreadleError, match="exists"):
        source.mark("1", "done")
    assert folder.files() == files


def test_unmark_moves_a_file_back_and_keeps_other_edits(folder):
    source = folder({"1-a.md": "# A\nStatus: Ready\n"})
    [was] = source.read().tasks
    (folder.path / "1-a.md").unlink()
    folder({"done/1-a.md": "# A\nStatus: ✅ done today\nA note\n"})
    source.unmark(was)
    assert folder.files() == {"1-a.md": "# A\nStatus: Ready\nA note\n"}


def test_only_changed_files_are_parsed_again(folder, monkeypatch):
    source = folder({"1.md": "# A", "2.md": "# B"})
    before = source.read()
    parsed, parse = [], folder_file.parse
    monkeypatch.setattr(folder_file, "parse", lambda *args: parsed.append(args[0]) or parse(*args))
    assert source.read() is before
    folder({"2.md": "# C"})
    first, second = source.read().tasks
    assert (parsed, second.title) == (["2.md"], "C")
    assert first is before.tasks[0]


def test_unchanged_folder_is_neither_listed_nor_opened_again(folder, monkeypatch):
    source = folder({"1.md": "# A", "done/2.md": "# B"})
    monkeypatch.setattr(content, "_FINE_NS", -(10**9))
    monkeypatch.setattr(content, "_COARSE_NS", -(10**9))
    before = source.read()
    monkeypatch.delattr(layout, "contents")
    monkeypatch.setattr(content, "open", None, raising=False)
    assert source.read() is before


@pytest.mark.parametrize(
    ("before", "held"),
    [
        ("# A\nLabels: ui\n", "# A\nLabels: ui, blocked\n"),
        ("# A\nText\n", "# A\nLabels: wontfix\nText\n"),
        ("---\nlabels:\n  - ui\n---\n", "---\nlabels:\n  - ui\n  - blocked\n---\n"),
    ],
)
def test_unmark_takes_out_a_label_that_holds_the_task(folder, before, held):
    [was] = folder({"1-a.md": before}).read().tasks
    source = folder({"1-a.md": held})
    assert source.read().tasks[0].status == "held"
    source.unmark(was)
    assert folder.files() == {"1-a.md": before}


def test_ticking_a_criterion_keeps_the_fingerprint(folder):
    page = "# A\n## Acceptance criteria\n- [{}] It works\n"
    assert len({folder.tasks({"1.md": page.format(box)})["1"].fingerprint for box in " x"}) == 1


def test_folder_may_mix_pages_records_and_lists(folder):
    source = folder(
        {
            "01-a.md": "# A\nStatus: resolved",
            "02.json": '{"title": "B", "status": "open", "depends_on": [1, "X-1"]}',
            "03-c.txt": "C",
            "TODO.md": "- [ ] D\n  - [ ] T9: E\n",
            "more.yaml": "- {id: X-1, title: F, done: no}\n",
            "tsconfig.json": "{",
            "tasks.csv": 'Title\n"G\n',
        }
    )
    backlog = source.read()
    assert backlog.format == "mixed-folder"
    assert {t.id: t.blocked_by + t.children for t in backlog.tasks} == {
        **{"01": (), "02": ("01", "more/X-1"), "03": ()},
        **{"TODO/d": ("TODO/T9",), "TODO/T9": (), "more/X-1": ()},
    }
    assert [error[:18] for error in backlog.errors] == ["issues/tasks.csv:2"]
    for task_id in ("02", "03", "TODO/T9", "more/X-1"):
        source.mark(task_id, "done")
    assert {task.status for task in source.read().tasks} == {"done"}
    assert '"resolved"' in (folder.path / "02.json").read_text()
    assert source.owns(folder.path / "more.yaml") and not source.owns(folder.path / "tsconfig.json")


def test_only_the_task_lists_of_spec_folders_count_and_each_goes_whole(folder):
    files = {f"{f}/tasks.md": "- [ ] T001 A\n- [ ] T002 B (depends on T001)\n" for f in "ab"}
    files |= {f"a/{name}.md": "# X" for name in ("spec", "research", "api", "checklists/ux")}
    source = folder(files)
    tasks = sorted(source.read().tasks, key=lambda task: task.priority)
    assert [t.id for t in tasks] == ["a/T001", "a/T002", "b/T001", "b/T002"]
    assert (tasks[3].blocked_by, tasks[3].wave) == (("b/T001",), ("issues/b/tasks.md", 2))
    assert not source.owns(folder.path / "a/research.md")


@pytest.mark.parametrize("spec", ["issues", "issues/tasks"])
def test_backlog_md_has_its_own_statuses_and_keeps_finished_files_in_place(folder, spec):
    page = "---\nid: task-{}\ntitle: A\nstatus: {}\ndependencies: [TASK-01]\n---\n- [ ] #1 Works\n"
    folder(
        {
            "config.yml": "project_name: x\nstatuses: [Offen, Läuft, Fertig]\n",
            "completed/task-1 - A.md": "---\nid: task-1\nstatus: Offen\n---\n",
            "tasks/task-2 - A.md": page.format(2, "Offen"),
            "archive/tasks/task-2 - Old.md": page.format(2, "Offen"),
            "docs/doc-1 - Guide.md": "# Guide",
        }
    )
    source = open_source(spec, folder.root, folder.root)
    done, task = source.read().tasks
    assert (source.name, source.read().format, done.status) == (spec, "backlog-md", "done")
    assert (task.status, task.blocked_by, task.acceptance) == ("open", ("task-1",), ("Works",))
    source.mark("task-2", "done")
    assert folder.files()["tasks/task-2 - A.md"] == page.format(2, "Fertig")
    assert source.read().tasks[1].status == "done"


def test_owns_task_files_present_or_not(folder):
    source = folder({"1.md": "# A"})
    names = ["1.md", "done/9.md", "tool.py", "README.md", "../1.md"]
    assert [source.owns(folder.path / name) for name in names] == [True, True, False, False, False]
