"""A mark in a plan or on a board changes only that task's status, and can be undone."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treadle.sources import open_source

# Each plan has a frame with @ for its tasks, a task with $ for its status, and the
# texts for open and for done.
PLANS = {
    "superpowers": (
        "# P\n@",
        "### Task NUM: TITLE\n- [$] **Step 1: é**\n\n- [$] **Step 2**\n",
        " x",
    ),
    "ralphex": ("# P\n@## Post-Completion\n", "### Task NUM: TITLE\n- [x] a\n- [$] b\n", " x"),
    "gsd": ("### Phase 1: A\n@", "- [$] 01-0NUM: TITLE\n", " x"),
    "remarks": ("## Phase 0: A\n@", "## Phase NUM: TITLE$\nText.\n", ("", " - COMPLETE")),
    "stages": (
        "## Stage 0\n@",
        "## Stage NUM: TITLE\n**Status**: $\n",
        ("Not Started", "Complete"),
    ),
    "criteria": ("## Phase 0\n@", "## Phase NUM: TITLE\n### Success criteria\n- [$] é\n", " x"),
    "table": ("| Phase | Status |\n|---|---|\n@", "| NUM. TITLE | $ |\n", ("pending", "done")),
    "bullets": ("# Next\n@", "- TITLE NUM$\n", ("", " (done)")),
}
# Each board has a frame with @ for its open cards and % for its finished ones, and those cards.
BOARDS = {
    "boxes": (
        "---\n\nkanban-plugin: board\n\n---\n\n## This week\n@\n## Shipped it\n\n**Complete**\n%\n"
        "%% kanban:settings\n",
        "- [ ] TITLE NUM\n\té\n",
        "- [x] TITLE NUM\n",
    ),
    "headings": (
        "# B\n\n## Todo\n@\n## Done\n%",
        "\n### TITLE NUM\n\n  - é\n",
        "\n### TITLE NUM\n",
    ),
    "bullets": ("## Done\n%\n## Doing\n@", "- TITLE NUM\n", "- TITLE NUM\n"),
}
quick = settings(derandomize=True, deadline=None, max_examples=25)
titles = st.text("abé Ø", max_size=6).map(lambda text: f"Add {text}".strip())
rows = st.lists(st.tuples(titles, st.booleans()), min_size=1, max_size=5)
savings = st.tuples(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"])
)


def fill(template, number, title):
    return template.replace("NUM", str(number)).replace("TITLE", title)


def check_mark(name, text, saving, number):
    encoding, ending = saving
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / name).write_bytes(original := text.replace("\n", ending).encode(encoding))
        source = open_source(name, root, root)
        before = source.read().tasks
        was = before[number % len(before)]
        source.mark(was.id, "open" if was.status == "done" else "done")
        after = open_source(name, root, root).read().tasks
        assert {(t.key, t.fingerprint, t.status) for t in after} == {
            (
                t.key,
                t.fingerprint,
                {"open": "done", "done": "open"}[t.status] if t is was else t.status,
            )
            for t in before
        }
        source.unmark(was)
        return original, (root / name).read_bytes(), before, source.read().tasks


@pytest.mark.parametrize("kind", PLANS)
@quick
@given(rows, st.integers(0, 5), savings)
def test_marking_a_plan_changes_only_that_task(kind, rows, number, saving):
    frame, task, statuses = PLANS[kind]
    texts = []
    for index, (title, is_done) in enumerate(rows, 1):
        texts.append(fill(task.replace("$", statuses[is_done]), index, title))
    original, restored, *_ = check_mark(
        "plan.md", frame.replace("@", "".join(texts)), saving, number
    )
    assert restored == original


@pytest.mark.parametrize("kind", BOARDS)
@quick
@given(rows, st.integers(0, 5), savings)
def test_marking_a_card_moves_only_that_card(kind, rows, number, saving):
    frame, *cards = BOARDS[kind]
    columns = ["", ""]
    for index, (title, is_done) in enumerate(rows, 1):
        columns[is_done] += fill(cards[is_done], index, title)
    if kind != "headings":
        columns[0] = columns[0] and f"\n{columns[0]}"
    if kind == "bullets":
        columns[1] = columns[1] and f"\n{columns[1]}"
    text = frame.replace("@", columns[0]).replace("%", columns[1], 1)
    original, restored, before, after = check_mark("Kanban.md", text, saving, number)
    assert (restored, after) == (original, before)


def board(tmp_path, text):
    (tmp_path / "Kanban.md").write_text(text)
    return open_source("Kanban.md", tmp_path, tmp_path)


def test_the_last_subtask_moves_its_card(tmp_path):
    source = board(tmp_path, "## Todo\n\n- [ ] Lend\n  - [ ] Scan\n- [ ] Fine\n\n## Done\n")
    source.mark(source.read().tasks[1].id, "done")
    assert (tmp_path / "Kanban.md").read_text() == (
        "## Todo\n\n- [ ] Fine\n\n## Done\n\n- [x] Lend\n  - [x] Scan\n"
    )


def test_a_column_is_the_status_of_its_cards_and_an_unknown_one_is_named(tmp_path):
    columns = ("Todo", "Doing (3)", "Review", "Not in scope", "Done ✓", "Kitchen")
    backlog = board(
        tmp_path, "".join(f"## {name}\n- [ ] {name[:4]} it\n" for name in columns)
    ).read()
    assert [task.status for task in backlog.tasks] == [
        "open",
        "open",
        "held",
        "held",
        "done",
        "open",
    ]
    assert '"Kitchen"' in backlog.warnings[0] and backlog.tasks[1].started


def test_cards_with_the_same_title_are_marked_where_they_are(tmp_path):
    source = board(tmp_path, "## Todo\n- [ ] Tidy\n- [ ] Tidy\n## Done\n")
    first = source.read().tasks[0].id
    source.mark(first, "done")
    assert [(task.id == first, task.status) for task in source.read().tasks] == [
        (True, "done"),
        (False, "open"),
    ]


def test_a_group_within_a_column_does_not_hide_the_cards(tmp_path):
    backlog = board(tmp_path, "## Todo\n- Search\n## Done\n### Sprint 1\n- Login\n").read()
    assert [(task.title, task.status) for task in backlog.tasks] == [
        ("Search", "open"),
        ("Login", "done"),
    ]


def test_a_note_in_a_column_does_not_hide_the_cards(tmp_path):
    backlog = board(tmp_path, "## Todo\n- Keep it small\n### A\n### B\n## Done\n- none\n").read()
    assert [task.title for task in backlog.tasks] == ["A", "B"]
    assert '"Keep it small" is not read' in backlog.warnings[0]
