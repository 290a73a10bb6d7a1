"""Markdown plans are read by the unit that their authors meant, and doubt is spoken."""

import pytest

from treadle.core.errors import TreadleError
from treadle.sources import open_source

SUPERPOWERS = """# Shelf plan

**Goal:** Keep track of books.

### Task 1: Count the books

- [ ] **Step 1: Write a failing test**

Assert that there are 3.

```markdown
# Notes
- [x] An example
```bash
# Task 9: not a heading
```
```

- [ ] **Step 2: Verify RED**

### Task 2: Count the loans

- [x] **Step 1: Write a failing test**
- [ ] **Step 2: Verify RED**

## Self-review

- [ ] Every task names its files
"""
RALPHEX = """# Fines

### Task 1: Store the rate

- [x] add a field
- [-] ask the bank

### Task 2: Work out the fine

- [ ] add a helper
  - [ ] round it

## Post-Completion

- [ ] Tell the librarians
"""
PHASES_WITH_BOXES = """# Plan

## Phase 1: Catalogue

- [ ] Add the book table
- [ ] Add a search

## Phase 2: Lending

- [ ] Record loans
"""
PHASES_WITH_CRITERIA = """# Plan

## Phase 1: Catalogue

Add the book table.

### Success Criteria:

#### Automated Verification:
- [ ] The tests pass

#### Manual Verification:
- [ ] It looks right

## Phase 2: Lending

**Depends on**: Phase 1 being merged

### Phase 2 notes

Loans last three weeks.
"""
GSD = """# Roadmap

## Milestones

- [ ] **v1.0** - Phases 1-4

## Phases

- [x] **Phase 1: Catalogue** - Know every book
- [ ] **Phase 2: Lending** - Know who has it
- [ ] **Phase 3: Fines** - Charge for delays
- [ ] **Phase 4: Reports**

## Phase Details

### Phase 1: Catalogue
- [ ] 01-01-PLAN.md -- Add the book table

### Phase 2: Lending
**Depends on**: Phase 1
- [ ] 02-01: Record a loan
- [ ] 02-02: Record a return

### Phase 3: Fines
**Goal**: Late books cost money

### Phase 4: Reports
- [ ] 04-01: TBD
"""


@pytest.fixture
def plan(tmp_path):
    def write(text, name="plan.md", unit=""):
        write.path = tmp_path / name
        write.path.parent.mkdir(parents=True, exist_ok=True)
        write.path.write_text(text)
        return open_source(name, tmp_path, tmp_path, unit)

    write.read = lambda *args, **options: write(*args, **options).read()
    return write


def states(backlog):
    return {task.title: task.status for task in backlog.tasks}


def test_a_task_heading_takes_its_steps_and_code_as_its_body(plan):
    backlog = plan.read(SUPERPOWERS)
    first, second = backlog.tasks
    assert (backlog.format, backlog.warnings) == ("superpowers", ())
    assert (first.id, first.title, first.acceptance) == ("1", "Count the books", ())
    assert "- [x] An example\n```bash\n# Task 9: not a heading\n```\n```" in first.body
    assert first.body.endswith("**Step 2: Verify RED**")
    assert (second.status, second.started, first.wave < second.wave) == ("open", True, True)
    assert backlog.reading == 'each "Task" heading is a task, with all that is under it'


def test_a_task_is_done_when_its_boxes_are_and_a_mark_ticks_them(plan):
    source = plan(RALPHEX)
    backlog = source.read()
    assert backlog.format == "ralphex"
    assert states(backlog) == {"Store the rate": "done", "Work out the fine": "open"}
    source.mark("2", "done")
    source.mark("1", "open")
    expected = RALPHEX.replace("[ ] add", "[x] add").replace("[ ] round", "[x] round")
    assert plan.path.read_text() == expected.replace("[x] add a field", "[ ] add a field")


def test_a_status_is_restored_although_the_agent_added_a_step(plan):
    source = plan(RALPHEX)
    was = source.read().tasks[1]
    plan.path.write_text(RALPHEX.replace("[ ]", "[x]").replace("round it", "round it\n- [x] more"))
    source.unmark(was)
    assert source.read().tasks[1].status == "open"


def test_independent_boxes_stay_the_tasks_and_the_other_reading_is_named(plan):
    backlog = plan.read(PHASES_WITH_BOXES + "\n## Phase 3: Fines\n\nCharge them.\n")
    assert [task.id for task in backlog.tasks] == [
        "add-the-book-table",
        "add-a-search",
        "record-loans",
    ]
    [warning] = backlog.warnings
    assert 'each box is a task, but its 3 "Phase" headings could be' in warning
    assert "as on line 12" in warning and "--unit heading or --unit box" in warning


@pytest.mark.parametrize(
    ("text", "unit", "count"),
    [
        (PHASES_WITH_BOXES, "heading", 2),
        (PHASES_WITH_BOXES, "box", 3),
        (RALPHEX, "box", 4),
        ("## Search\n- [ ] Index\n- [ ] Query\n## Export\n- [ ] CSV\n", "heading", 2),
        ("# Shop\n## Search\nFind things.\n## Export\n", "heading", 2),
    ],
)
def test_the_unit_settles_the_reading(plan, text, unit, count):
    backlog = plan.read(text, unit=unit)
    assert (len(backlog.tasks), backlog.warnings) == (count, ())


def test_a_unit_that_cannot_apply_is_not_ignored_in_silence(plan):
    assert "--unit heading has no effect" in plan.read("- [ ] A\n", unit="heading").warnings[0]


def test_each_reading_knows_the_keys_of_the_other(plan):
    phases = plan.read(PHASES_WITH_BOXES, unit="heading").tasks
    boxes = plan.read(PHASES_WITH_BOXES, unit="box").tasks
    assert phases[0].equivalent_keys == (boxes[0].key, boxes[1].key)
    assert boxes[2].equivalent_keys == (phases[1].key,)


def test_a_phase_with_criteria_is_a_task_whose_manual_checks_are_never_ticked(plan):
    source = plan(PHASES_WITH_CRITERIA)
    first, second = source.read().tasks
    assert (first.acceptance, second.blocked_by) == (("The tests pass",), (first.id,))
    assert "three weeks" in second.body and not source.read().warnings
    source.mark(first.id, "done")
    source.mark(second.id, "done")
    assert plan.path.read_text() == PHASES_WITH_CRITERIA.replace("[ ] The", "[x] The").replace(
        "2: Lending", "2: Lending (done)"
    )


@pytest.mark.parametrize(
    "label",
    [
        *("## Success Criteria by Phase\n### Phase 1 Success:", "## Post-Completion"),
        *("**Tablet smoke test checklist:**", "## Smoke tests", "## Manual verification"),
        *("## 7. Definition of done", "## Success metrics"),
    ],
)
def test_checks_are_never_work(plan, label):
    backlog = plan.read(f"- [ ] Build\n\n{label}\n- [ ] It feels quick\n")
    assert states(backlog) == {"Build": "open"}
    assert "except those under" in backlog.reading


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "# Smoke tests",
            "## Add smoke tests",
            "## Phase 5: Smoke tests",
            "## Failing smoke tests",
        ),
        *(
            "## Bugs from manual testing",
            "## Manual QA (bugs found)",
            "## Post-merge cleanup",
            "## Employee self-review",
        ),
    ],
)
def test_work_on_checks_is_work(plan, heading):
    assert states(plan.read(f"{heading}\n- [ ] Cover the login\n")) == {"Cover the login": "open"}


@pytest.mark.parametrize(
    ("heading", "title", "status"),
    [
        ("Phase 1: Loans ✅ COMPLETE!", "Phase 1: Loans", "done"),
        ("Phase 1: Loans (COMPLETED - Feb 2026)", "Phase 1: Loans", "done"),
        ("Phase 1: Loans ✅ (2026-01-05)", "Phase 1: Loans", "done"),
        ("Phase 1: ✅ Loans", "Phase 1: Loans", "done"),
        ("Phase 1: Loans — Complete", "Phase 1: Loans", "done"),
        ("Phase 1: Loans 🚧 IN PROGRESS", "Phase 1: Loans", "open"),
        ("Phase 1: Loans ✅ COMPLETE except fines", "Phase 1: Loans", "held"),
        ("Phase 1: Loans (Future)", "Phase 1: Loans (Future)", "held"),
        ("Phase 1 - Testing", "Phase 1 - Testing", "open"),
        ("Phase 1 - Complete the API", "Phase 1 - Complete the API", "open"),
        ("Phase 1: Show a ✅ beside each loan", "Phase 1: Show a ✅ beside each loan", "open"),
        ("Phase 1: Loans\n**Status**: Complete", "Phase 1: Loans", "done"),
        ("Phase 1: Loans\n### Status\nComplete", "Phase 1: Loans", "done"),
    ],
)
def test_a_heading_states_its_progress_in_many_ways(plan, heading, title, status):
    task = plan.read(f"## {heading}\nText.\n## Phase 2: Fines\n").tasks[0]
    assert (task.title, task.status) == (title, status)


def test_a_mark_follows_the_other_phases(plan):
    source = plan("## Phase 1: Loans ✅\n## Phase 2: Fines 🚧\n")
    source.mark("phase-2-fines", "done")
    assert plan.path.read_text() == "## Phase 1: Loans ✅\n## Phase 2: Fines ✅\n"


@pytest.mark.parametrize(
    "text",
    [
        "## Phase 1: Loans ✅\n- [ ] Lend\n## Phase 2: Fines\n- [ ] Charge\n",
        "## Phase 1\n**Status**: Blocked\n- [ ] Lend\n## Phase 2\nStatus: Draft\n- [ ] Charge\n",
        "## Phase 1: Loans - SKIPPED\n- [ ] Lend\n## Phase 2\n- [ ] Charge\n",
        "## Phase 1\n**Plans:** 1/1 plans complete\n- [ ] Lend\n## Phase 2\n- [ ] Charge\n",
        "## Done\n- [ ] Lend\n## Todo\n- [ ] Charge\n",
        "| Phase | Status |\n|---|---|\n| 1 | Done |\n\n"
        "## Phase 1\n- [ ] Lend\n## Phase 2\n- [ ] Charge\n",
    ],
)
def test_an_open_box_in_a_finished_or_blocked_section_is_held(plan, text):
    assert states(plan.read(text)) == {"Lend": "held", "Charge": "open"}


@pytest.mark.parametrize(
    ("name", "top", "steps", "status"),
    [
        ("plan.md", "# P\n**Status:** Complete\n", "Text.", "done"),
        ("plan.md", "---\nstatus: completed\n---\n", "- [ ] Go", "held"),
        ("plan.md", "# P\nStatus: Superseded by v2\n", "Text.", "held"),
        ("completed/plan.md", "", "Text.", "done"),
        ("completed/plan.md", "", "- [ ] Go", "open"),
    ],
)
def test_a_finished_plan_is_never_worked_again_in_silence(plan, name, top, steps, status):
    backlog = plan.read(f"{top}### Task 1: A\n{steps}\n### Task 2: B\n{steps}\n", name)
    assert states(backlog) == {"A": status, "B": status}
    assert "the plan" in backlog.warnings[0]


def test_a_heading_that_was_copied_from_a_web_page_is_a_heading(plan):
    source = plan("### Task 1: A\n###\xa0Task\xa02:\xa0B\n")
    source.mark("2", "done")
    assert states(source.read()) == {"A": "open", "B": "done"}


def test_a_draft_plan_is_worked(plan):
    assert states(plan.read("# P\nStatus: Draft\n### Task 1: A\n")) == {"A": "open"}


def test_a_gsd_phase_is_the_parent_of_its_plans_or_is_worked_itself(plan):
    source = plan(GSD)
    backlog = source.read()
    first, second, third, fourth, *plans = backlog.tasks
    assert (backlog.format, backlog.warnings) == ("gsd", ())
    assert [task.status for task in plans] == ["held", "open", "open", "held"]
    assert (second.blocked_by, second.children) == ((first.id,), (plans[1].id, plans[2].id))
    assert "cost money" in third.body and fourth.children and not third.children
    assert plans[2].priority < third.priority and plans[2].wave < third.wave
    source.mark(plans[1].id, "done")
    source.mark(plans[2].id, "done")
    assert "- [x] **Phase 2" in plan.path.read_text()


def test_a_table_of_phases_takes_their_sections_as_bodies(plan):
    table = "| Phase | Status |\n|---|---|\n| 1. Loans | ✅ |\n| 2. Fines | ⏳ |\n\n"
    backlog = plan.read(f"{table}## Phase 1: Loans\nLend.\n## Phase 2: Fines\nCharge.\n")
    assert [(t.title, t.status, t.body.split()[0]) for t in backlog.tasks] == [
        ("Loans", "done", "Lend."),
        ("Fines", "open", "Charge."),
    ]


def test_a_table_gives_task_headings_their_status(plan):
    text = (
        "| Task | Status |\n|---|---|\n| 1 | Done |\n| 2 | Open |\n\n## Task 1: A\n## Task 2: B\n"
    )
    source = plan(text)
    assert states(source.read()) == {"A": "done", "B": "open"}
    source.mark("2", "done")
    assert plan.path.read_text() == text.replace("Open", "Done")


def test_a_table_of_phases_wins_over_a_stray_status(plan):
    backlog = plan.read(
        "| Phase | Status |\n|---|---|\n| 1. Loans | complete |\n| 2. Fines | not started |\n\n"
        "## When you finish one\n- **Status:** `complete`\n"
    )
    assert states(backlog) == {"Loans": "done", "Fines": "open"}


def test_a_story_file_is_one_task(plan):
    text = "# Story 1.2: Lend\n\nStatus: ready-for-dev\n\n## Tasks / Subtasks\n\n- [ ] A\n- [ ] B\n"
    assert [(task.id, task.status) for task in plan.read(text).tasks] == [("1.2", "open")]


def test_chapters_and_requirements_beside_stories_are_not_tasks(plan):
    text = "## Needs\n### 6.1 Privacy\n### FR-1: Speed\n## Stories\n### US-1: A\n### US-2: B\n"
    assert list(states(plan.read(text))) == ["A", "B"]


def test_a_phase_without_tasks_is_not_lost_among_phases_with_tasks(plan):
    text = "## Phase 1\n### Task 1: A\n### Task 2: B\n## Phase 2: Ship\nDo it.\n"
    assert list(states(plan.read(text))) == ["A", "B", "Phase 2: Ship"]


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ("### Task 1: A\n- [ ] Go\n## Also\n- [ ] Tidy\n", 'plan.md:4: "Tidy" is not read'),
        ("## Phase 1\n## Phase 2\n## Final phase\n", '"Final phase" is not read'),
        ("## Phase 1\n## Tidy up\n## Phase 2\n", '"Tidy up" is not read'),
        ("### Task 1: A\n\x1b[1m### Task 2: B\x1b[0m\n", "remove the colour codes"),
        ("### Task 1: A\n```\n### Task 2: B\n", "inside a code block"),
        ("## Phase 1\n### 1.1 A\n### 1.2 B\n## Phase 2\n### 2.1 C\n", "the 3 numbered headings"),
        ("- [ ] A\n\n" + "The design is long.\n" * 60, "outside every task"),
    ],
)
def test_what_is_left_out_is_named(plan, text, warned):
    [warning] = plan.read(text).warnings
    assert warned in warning


def test_bullets_are_tasks_in_a_file_of_any_name(plan):
    text = "# Pendiente\n## Préstamos\n- Cobrar\n- Nothing yet\n## Hecho\n### Mayo\n- Buscar\n"
    for name in ("TAREAS.md", "next.rst"):
        source = plan(text, name)
        assert states(source.read()) == {"Cobrar": "open", "Buscar": "done"}
        assert not source.is_clearly_backlog


def test_a_flow_points_to_its_own_command(plan):
    with pytest.raises(TreadleError, match=r"treadle flow skill-loop\.yml"):
        plan.read("default_entrypoint: a\n", "skill-loop.yml")


def test_prose_points_to_draft(plan):
    with pytest.raises(TreadleError, match="no tasks found") as error:
        plan.read("# Design\n\nWe want a shelf that lends books to members.\n\n- Soon\n", "a b.md")
    assert "treadle draft 'a b.md'" in error.value.remedy


@pytest.mark.parametrize(
    "item",
    [
        *("[HUMAN] Sign it", "Sign it [HUMAN]", "Manual: Sign it", "**Manual:** Sign it"),
        *("CHECKPOINT: Sign it", "T1: Manual: Sign it", "Sign it (Status: ready for human)"),
        "Sign it\n  Status: ready for human",
    ],
)
def test_an_item_for_a_person_is_held(plan, item):
    backlog = plan.read(f"- [ ] {item}\n- [ ] Manual sorting: add it\n")
    assert [task.status for task in backlog.tasks] == ["held", "open"]
    assert backlog.tasks[0].title == item.partition("\n")[0].replace("*", "").removeprefix("T1: ")


def test_a_csv_column_of_any_name_can_give_the_titles(plan):
    backlog = plan.read("id,Deliverable,status\n1,Add the table,todo\n2,Ship,done\n", "a.csv")
    assert (states(backlog), backlog.warnings) == ({"Add the table": "open", "Ship": "done"}, ())
    for header in ("id,Deliverable,Progress", "No,Work,Stage", "No,Task,Stage"):
        backlog = plan.read(f"{header}\n1,Add the table,todo\n2,Ship,done\n", "a.csv")
        assert states(backlog) == {"Add the table": "open", "Ship": "done"}
    backlog = plan.read("Deliverable,Why,status\nAdd the table,To lend,todo\n", "a.csv")
    assert 'the column "Deliverable" gives the titles' in backlog.warnings[0]
    with pytest.raises(TreadleError, match='none of the columns "id", "status"'):
        plan.read("id,status\n1,todo\n", "a.csv")


def test_a_folder_of_plans_has_the_tasks_of_each(plan, tmp_path):
    plan(RALPHEX, "docs/plans/20260105-fines.md")
    plan(SUPERPOWERS, "docs/plans/completed/2026-01-02-shelf.md")
    tasks = open_source("docs/plans", tmp_path, tmp_path).read().tasks
    assert [(task.id, task.status) for task in tasks] == [
        ("2026-01-02-shelf", "done"),
        *(("2026-01-02-shelf/1", "done"), ("2026-01-02-shelf/2", "done")),
        ("20260105", "open"),
        *(("20260105-fines/1", "done"), ("20260105-fines/2", "open")),
    ]


def test_an_issue_that_is_named_like_a_list_is_not_read_by_its_bullets(plan, tmp_path):
    plan("# Repeat\n\nLet them repeat.\n\n- Once a day\n- Once a week\n", "i/recurring-tasks.md")
    assert states(open_source("i", tmp_path, tmp_path).read()) == {"Repeat": "open"}


def test_held_steps_are_neither_ticked_nor_waited_for(plan):
    held = "- [ ] [HUMAN] Rotate the keys\n- [ ] ~~Drop the table~~\n- [ ] Polish (optional)\n"
    text = f"### Task 1: A\n- [ ] Go\n{held}\n**Smoke test:**\n- [ ] Write it\n"
    source = plan(text)
    assert source.read().tasks[0].acceptance == ("Go", "Write it")
    source.mark("1", "done")
    assert plan.path.read_text() == text.replace("[ ] Go", "[x] Go").replace("[ ] W", "[x] W")
    assert states(source.read()) == {"A": "done"}
    text = "### Task 1: A\n- [x] Click (skipped - not automatable)\n### Task 2: B\n" + held
    assert states(plan.read(text)) == {"A": "done", "B": "held"}


@pytest.mark.parametrize(
    ("headings", "titles"),
    [
        (("Iteration 1", "Iteration 2"), ["A", "B"]),
        (("Issue 12: Login", "Tests"), ["A", "B"]),
        (("ABC-1 Login", "ABC-2 Search"), ["A", "B"]),
        (("Task 1: Login", "Task 2: Search"), ["Login", "Search"]),
    ],
)
def test_a_list_keeps_its_boxes_unless_they_are_all_within_tasks(plan, headings, titles):
    text = "## {}\n- [ ] A\n## {}\n- [ ] B\n".format(*headings)
    assert list(states(plan.read(text, "TODO.md"))) == titles


def test_phases_may_have_ranges_and_roman_numbers(plan):
    assert len(plan.read("## Phase I\n## Phase II: B\n## Phase 3-4: C\n").tasks) == 3


def test_a_phase_whose_items_are_all_ticked_is_held(plan):
    backlog = plan.read("## Phase 1\n- ✅ A\n- ✅ B\n## Phase 2\n- ✅ C\n- D\n")
    assert list(states(backlog).values()) == ["held", "open"]


def test_a_file_to_verify_is_a_command_unless_it_is_among_the_files_to_change(plan):
    text = "### Task 1: A\n- Verify: `tests/check.py`\n"
    assert plan.read(text).tasks[0].verify == ("tests/check.py",)
    more = "- Modify: `src/app.py`\n- Verify: `make a`\n"
    assert plan.read(text + more).tasks[0].verify == ("make a",)


def test_a_blocked_step_holds_its_task(plan):
    [task] = plan.read("### Task 1: A\n- [x] Test\n- [ ] Migrate (blocked)\n").tasks
    assert (task.status, task.hold_reason) == ("held", 'the step on line 3 is marked "blocked"')


def test_other_columns_and_title_rows_of_a_csv_file_are_not_taken_for_statuses(plan):
    assert states(plan.read("Task,Price type\nLogin,Fixed\n", "a.csv")) == {"Login": "open"}
    assert states(plan.read("Week 4,Ann,Dec\nTodo,Status\nA,done\n", "a.csv")) == {"A": "done"}


def test_the_bullets_of_a_requirements_document_are_not_tasks(plan):
    with pytest.raises(TreadleError, match="no tasks found"):
        plan.read("# Shelf\n## Goals\n- Lend books\n## Requirements\n- Be quick\n", "PRD.md")
    assert len(plan.read("## Users\n- Add a role\n## Background jobs\n- Add a queue\n").tasks) == 2


def test_a_cards_number_that_was_saved_as_a_float_is_whole(plan):
    card = '{"idShort": 7.0, "name": "Lend", "idList": "l"}'
    text = f'{{"cards": [{card}], "lists": [{{"id": "l", "name": "To Do"}}]}}'
    assert plan.read(text, "board.json").tasks[0].id == "7"
