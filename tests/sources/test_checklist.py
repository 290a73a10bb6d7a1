import codecs

import pytest
from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.sources import open_source
from treadle.sources.formats.markdown import choice


@pytest.fixture
def todo(tmp_path):
    def write(content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "TODO.md").write_bytes(data)
        return open_source("TODO.md", tmp_path, tmp_path)

    write.path = tmp_path / "TODO.md"
    write.tasks = lambda content: write(content).read().tasks
    return write


CLEAN = "# Plan\n\n- [x] Café\n- [ ] Menu\n  - [ ] Prices\n"


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("  -", "\t-").replace("- ", "*\t").encode(),
        CLEAN.replace("- ", "1. ").encode(),
        CLEAN.replace("  -", "         +").encode(),
        CLEAN.replace("  -", "\t-").replace("- ", "\t- ").encode(),
        CLEAN.replace("# Plan\n\n", "Plan\n\n").encode(),
    ],
)
def test_untidy_file_gives_the_same_tasks_and_a_mark_changes_only_boxes(todo, data):
    clean = [replace(task, section="") for task in todo.tasks(CLEAN)]
    source = todo(data)
    assert [replace(task, section="") for task in source.read().tasks] == clean
    source.mark(clean[2].id, "done")
    changed = [(a, b) for a, b in zip(data, todo.path.read_bytes(), strict=True) if a != b]
    assert changed == [(ord(" "), ord("x"))] * 2


def test_boxes_in_fences_comments_legends_and_criteria_are_not_tasks(todo):
    tasks = todo.tasks(
        "Legend:\n- [x] finished work\n\n## Work\n```\n- [ ] fenced\n```\n<!--\n- [ ] hidden\n-->\n"
        "- [ ] Real\n  - Acceptance criteria:\n    - [ ] It works\n- [P] parallel\n- [x](link)\n"
        "- [ ] Other\n  **Acceptance:**\n  - [ ] Quick\n  verify: make\n"
        "## Success criteria\n- [ ] Users like it\n"
    )
    assert [(t.title, t.acceptance) for t in tasks] == [
        ("Real", ("It works",)),
        ("Other", ("Quick",)),
    ]


def test_unclosed_fence_that_hides_boxes_is_named(todo):
    assert "TODO.md:2" in todo("- [ ] One\n```\n- [ ] Two\n").read().warnings[0]


@pytest.mark.parametrize(
    ("text", "task_id", "title"),
    [
        ("T001 Set up", "T001", "Set up"),
        ("**7.1a** Set up", "7.1a", "Set up"),
        ("**#12** Set up", "12", "Set up"),
        ("**US-3: Set up**", "US-3", "Set up"),
        ("[ABC-9] Set up", "ABC-9", "Set up"),
        ("Task 4: Set up", "4", "Set up"),
        ("Set up (id: boot)", "boot", "Set up"),
        ("10 fixtures", "10-fixtures", "10 fixtures"),
        ("UTF-8 support", "utf-8-support", "UTF-8 support"),
        ("-rf $(x) <b>", None, "-rf $(x) <b>"),
    ],
)
def test_id_is_the_items_own_or_made_from_its_title(todo, text, task_id, title):
    [task] = todo.tasks(f"- [ ] {text}\n")
    assert task.title == title
    assert task_id in (task.id, None)


def test_ids_survive_inserting_and_reordering(todo):
    parts = ["- [ ] Port to C++\n", "- [ ] Login\n  - [ ] Test\n"]
    before = {(t.id, t.body) for t in todo.tasks("".join(parts))}
    after = todo.tasks("- [ ] Port to C#\n- [ ] Cart\n  - [ ] Test\n" + "".join(parts[::-1]))
    assert before < {(t.id, t.body) for t in after}


def test_repeats_both_stay_and_a_repeated_id_warns(todo):
    backlog = todo("- [ ] Tidy\n- [ ] Tidy\n- [ ] Tidy 2\n- [ ] T1: A\n- [ ] T1: B\n").read()
    ids = [t.id for t in backlog.tasks]
    assert (len(set(ids)), ids[2:]) == (5, ["tidy-2", "T1", "T1-2"])
    [warning] = backlog.warnings
    assert "TODO.md:5" in warning


@pytest.mark.parametrize(
    ("text", "blockers"),
    [
        ("(depends on #2)", ("02",)),
        ("- blocked by 1 and 2", ("01", "02")),
        ("(depends on: Schema)", ("01",)),
        ("(depends on 1-2)", ("01", "02")),
        ("(blocked by 4b)", ("4b",)),
        ("(depends on legal approval)", ("legal approval",)),
        ("\n  - Depends on: 2, 9", ("02", "9")),
        ("\n  - Blocked by: none, see 2", ()),
        ("that depends on the locale", ()),
        ("that depends on 2 services", ()),
    ],
)
def test_blockers_resolve_or_stay_as_written(todo, text, blockers):
    tasks = todo.tasks(f"- [ ] 01: Schema\n- [ ] 02: API\n- [ ] Page {text}\n")
    assert tasks[2].blocked_by == blockers


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- [ ] Tidy\n- [ ] Tidy\n", "- [ ] Tidy\n"),
        ("- [ ] Tidy\n" * 3, "- [ ] Tidy\n" * 2),
        ("- [ ] Tidy\n- [ ] Tidy\n", "- [ ] Tidy\n## Done\n- [x] Tidy\n"),
        ("- [ ] Tidy\n  src\n- [ ] Tidy\n  docs\n", "- [ ] Tidy\n  docs\n- [x] Tidy\n  src\n"),
        ("- [ ] Tidy\n", "- [ ] Tidy\n- [x] Tidy\n"),
    ],
)
def test_twin_never_inherits_the_identity_of_a_finished_task(todo, before, after):
    finished = todo.tasks(before)[0].key
    assert finished not in [task.key for task in todo.tasks(after) if task.status == "open"]


def test_numbers_refer_to_positions_in_a_list_without_ids(todo):
    assert todo.tasks("1. [ ] A\n2. [ ] B (depends on 1)\n")[1].blocked_by == ("a",)


def test_nearest_priority_heading_ranks_before_position(todo):
    tasks = todo.tasks(
        "## High Priority\n### Low Priority\n- [ ] C\n## Misc\n- [ ] B\n## P0\n### API\n- [ ] A\n"
    )
    assert [t.title for t in sorted(tasks, key=lambda t: t.priority)] == ["A", "B", "C"]


@pytest.mark.parametrize(
    "text",
    [
        "- [-] Fax",
        "- [ ] ~~Fax~~",
        "- [ ] SKIP: Fax",
        "- [ ] Fax (deferred: no modem)",
        "- [ ] ~~Fax~~ - SKIP, no modem",
        "- [ ] **SKIP** Fax",
        "- [ ]* Fax",
    ],
)
def test_held_item_keeps_its_id_and_unmark_releases_it(todo, text):
    [was] = todo.tasks("- [ ] Fax\n")
    source = todo(f"{text}\n- [ ] New\n")
    held = source.read().tasks[0]
    assert (held.id, held.status, bool(held.hold_reason)) == ("fax", "held", True)
    source.unmark(was)
    assert todo.path.read_text() == "- [ ] Fax\n- [ ] New\n"


def test_future_sections_are_held_but_words_in_titles_hold_nothing(todo):
    tasks = todo.tasks(
        "## Optional arguments\n- [ ] Skip blank rows\n## Future Enhancements\n- [ ] Fax\n"
    )
    assert [t.status for t in tasks] == ["open", "held"]


def test_details_give_body_criteria_commands_and_agent(todo):
    [task] = todo.tasks(
        "- [ ] Export\n  - One row\n    each\n  - verify: `make a`\n  - Verify: the page loads\n"
        "  - gates: make b\n  - agent: codex\n  - Model: Invoice has rows\n  - model: gpt-5\n"
    )
    assert set(task.acceptance) == {"One row each", "the page loads"}
    assert (task.verify, task.gates) == (("make a",), ("make b",))
    assert (task.agent, task.model) == ("codex", "gpt-5")
    assert "Invoice has rows" in task.body


def test_mark_uses_the_files_own_letter_and_sees_later_edits(todo):
    source = todo("- [X] A\n- [ ] B\n")
    source.read()
    todo.path.write_text("- [ ] New\n- [X] A\n- [ ] B\n")
    source.mark("b", "done")
    assert todo.path.read_text() == "- [ ] New\n- [X] A\n- [X] B\n"
    with pytest.raises(TreadleError, match='no task has the id "gone"'):
        source.mark("gone", "done")


def test_parent_follows_its_last_child(todo):
    source = todo("- [ ] T1: P\n  - [ ] T2: A\n  - [ ] T3: B\n")
    parent = []
    for task_id, mark in [("T2", "done"), ("T3", "started"), ("T3", "done"), ("T3", "open")]:
        source.mark(task_id, mark)
        parent.append(source.read().tasks[0].status)
    assert parent == ["open", "open", "done", "open"]


def test_own_mark_is_not_parsed_again_but_an_edit_of_equal_size_is(todo, monkeypatch):
    source = todo("- [ ] A\n- [ ] B\n")
    before = source.read()
    with monkeypatch.context() as patch:
        patch.delattr(choice, "Outline")
        assert source.read() is before
        source.mark("a", "done")
        assert source.read().tasks[0].status == "done"
        assert source.read().tasks[1] is before.tasks[1]
    todo.path.write_text("- [x] A\n- [x] B\n")
    assert source.read().tasks[1].status == "done"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "# Notes\n- a thought\n", "Markdown list items"),
        (lambda: "", "no tasks found"),
        (lambda: b"- [ ] a\n\x00\x01", "binary"),
        (lambda: "".join(f"{'  ' * n}- [ ] a\n" for n in range(102)), "over 100 levels"),
        (lambda: "- [ ] a\n" * 100_001, "100,000 tasks"),
        (lambda: b" " * (50 * 2**20 + 1), "50 MB"),
    ],
)
def test_unusable_file_is_refused_with_the_cause(todo, content, cause):
    with pytest.raises(TreadleError, match=cause):
        todo(content()).read()
