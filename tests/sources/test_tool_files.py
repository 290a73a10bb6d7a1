"""The files of Cursor, Trello and Org, and the holds and blockers of beads and Task Master."""

import json

import pytest

from tests.sources.samples import CURSOR
from treadle.core.model import Task
from treadle.sources import open_source


@pytest.fixture
def opened(tmp_path):
    def opened(name, content, unit=""):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return open_source(name, tmp_path, tmp_path, unit)

    return opened


def test_a_cursor_plan_has_its_todos_as_tasks_and_its_text_as_preamble(opened, tmp_path):
    table = "\n| Task | Status |\n|---|---|\n| Other | todo |\n"
    source = opened("a.plan.md", CURSOR.text([("Lend", 0), ("Return", 0)]) + table)
    backlog = source.read()
    assert [(task.id, task.title) for task in backlog.tasks] == [("t1", "Lend"), ("t2", "Return")]
    assert backlog.sections[backlog.tasks[0].section].text.startswith("# Plan\n\n- [ ] Step")
    assert backlog.tasks[0].wave < backlog.tasks[1].wave
    assert [t.title for t in open_source(".", tmp_path, tmp_path).read().tasks] == [
        "Plan",
        "Lend",
        "Return",
    ]
    source.mark("t1", "done")
    assert (tmp_path / "a.plan.md").read_text() == CURSOR.text([("Lend", 1), ("Return", 0)]) + table


def board(lists, *cards, **members):
    return {
        "lists": [{"id": name, "name": name, "pos": at} for at, name in enumerate(lists)],
        "cards": [
            {"id": f"c{number}", "idShort": number, "name": f"Card {number}", **card}
            for number, card in enumerate(cards, 1)
        ],
        **members,
    }


def test_a_trello_card_has_the_status_of_its_list(opened, tmp_path):
    items = [{"name": "Second", "pos": 20}, {"name": "First", "pos": 3.5}]
    export = board(
        ["Sprint Backlog", "To Do", "Ready for QA", "Done 🎉", "Links"],
        {"idList": "Sprint Backlog", "pos": 1},
        {"idList": "To Do", "pos": 10, "desc": "Blocked by #1", "labels": [{"name": "ui"}]},
        {"idList": "To Do", "pos": 9},
        {"idList": "To Do", "closed": True},
        {"idList": "To Do", "labels": [{"name": "Blocked"}]},
        {"idList": "Ready for QA"},
        {"idList": "Done 🎉", "closed": True},
        {"idList": "Links"},
        checklists=[{"idCard": "c2", "checkItems": items}],
    )
    source = opened("a.json", export)
    tasks = {task.id: task for task in source.read().tasks}
    assert {name: task.hold_reason for name, task in tasks.items() if task.status == "held"} == {
        "4": "archived",
        "5": 'labelled "Blocked"',
        "6": 'in the list "Ready for QA"',
        "8": 'in the list "Links"',
    }
    assert tasks["7"].status == "done"
    assert tasks["3"].priority < tasks["2"].priority < tasks["1"].priority
    card = tasks["2"]
    assert (card.acceptance, card.labels, card.blocked_by) == (("First", "Second"), ("ui",), ("1",))
    assert card.equivalent_keys == (Task("c2", "Card 2").key,)
    [warning] = source.read().warnings
    assert '"Links" is no known status' in warning
    source.mark("2", "done")
    export["cards"][1]["idList"] = "Done 🎉"
    assert (tmp_path / "a.json").read_text() == json.dumps(export)


def test_a_board_without_a_list_for_finished_cards_says_so(opened):
    [warning] = opened("a.json", board(["To Do"], {"idList": "To Do"})).read().warnings
    assert "no card can be marked" in warning


ORG = """\
#+TITLE: Shelf
#+TODO: OPEN(o) DISCUSS | SHIPPED(s!) CANCELLED
* Loans :loans:
Loans last three weeks.
** OPEN [#A] Lend a [[https://example.com][book]] [1/2] :db:
   SCHEDULED: <2020-01-01 Wed>
   :PROPERTIES:
   :CUSTOM_ID: lend
   :VERIFY: `make test`
   :END:
   - [X] It is saved
   - [ ] It is shown
   #+begin_src org
* TODO In a block
   - [ ] In a block
   #+end_src
*** Notes
    Use one table.
** OPEN Return
*** SHIPPED By post
*** OPEN At the desk
    :PROPERTIES:
    :BLOCKER: lend
    :END:
** CANCELLED Fax
** DISCUSS Fines
** Covers
* COMMENT Old
** OPEN Commented out
* Older :ARCHIVE:
** OPEN Cards
* Chores
- [-] Dust
"""


def test_org_headlines_with_keywords_are_tasks(opened, tmp_path):
    source = opened("a.org", ORG)
    backlog = source.read()
    assert [(task.title, task.status) for task in backlog.tasks] == [
        ("Lend a book", "open"),
        ("Return", "open"),
        ("By post", "done"),
        ("At the desk", "open"),
        ("Fax", "held"),
        ("Fines", "held"),
        ("Cards", "held"),
        ("Dust", "open"),
    ]
    lend, back, post, desk, *_, dust = backlog.tasks
    assert (lend.id, lend.labels, lend.verify) == ("lend", ("loans", "db"), ("make test",))
    assert lend.acceptance == ("It is saved", "It is shown") and len(lend.equivalent_keys) == 2
    assert "#+begin_src" in lend.body and "one table" in lend.body and "SCHED" not in lend.body
    assert (back.children, desk.blocked_by) == ((post.id, desk.id), ("lend",))
    assert lend.priority[0] < desk.priority[0] and dust.started
    assert backlog.sections[lend.section].text == "Loans last three weeks."
    assert ['"Covers"' in backlog.warnings[0], '"DISCUSS"' in backlog.warnings[1]] == [True, True]
    source.mark(desk.id, "done")
    source.mark(dust.id, "done")
    marked = ORG.replace("OPEN Return", "SHIPPED Return").replace("OPEN At", "SHIPPED At")
    assert (tmp_path / "a.org").read_text() == marked.replace("[-]", "[X]")


def test_an_open_org_task_is_held_below_a_finished_one_or_a_heading_such_as_someday(opened):
    text = "* DONE Lend\n** TODO Fine\n* Someday\n** Books\n*** TODO Sort\n* Now\n** TODO List\n"
    assert [(task.title, task.hold_reason) for task in opened("a.org", text).read().tasks] == [
        ("Lend", ""),
        ("Fine", 'listed under "DONE Lend"'),
        ("Sort", 'listed under "Someday"'),
        ("List", ""),
    ]


def test_what_emacs_logs_when_a_task_is_closed_changes_no_task(opened):
    [before] = opened("a.org", "* TODO Lend\n  Text\n").read().tasks
    log = '  CLOSED: [2026-01-02 Fri]\n  :LOGBOOK:\n  - State "DONE" from "TODO"\n  :END:\n'
    [after] = opened("a.org", f"* DONE Lend\n{log}  Text\n").read().tasks
    assert (after.key, after.fingerprint, after.status) == (before.key, before.fingerprint, "done")


def test_the_unit_box_takes_the_boxes_of_an_org_file(opened):
    tasks = opened("a.org", "* TODO Loans\n- [ ] Lend\n- [X] List\n", "box").read().tasks
    assert [(task.id, task.status) for task in tasks] == [("lend", "open"), ("list", "done")]


@pytest.mark.parametrize("text", ["* Lend\n* List\n", "* TODO\n- Lend\n- List\n"])
def test_an_org_file_without_keywords_or_boxes_is_read_with_a_warning(opened, text):
    backlog = opened("a.org", text).read()
    assert [task.title for task in backlog.tasks] == ["Lend", "List"]
    assert "nothing has a keyword" in backlog.warnings[-1]


@pytest.mark.parametrize(
    ("until", "status"),
    [
        ("2999-01-01T00:00:00.123456789-08:00", "held"),
        ("2999-01-01", "held"),
        ("soon", "held"),
        ("2001-01-01T00:00:00Z", "open"),
        (None, "open"),
    ],
)
def test_a_bead_is_held_while_it_is_deferred(opened, until, status):
    bead = {"id": "a-1", "title": "A", "status": "open", "issue_type": "task", "defer_until": until}
    assert opened("issues.jsonl", bead).read().tasks[0].status == status


def test_task_master_waits_for_no_cancelled_task_and_finds_top_level_blockers(opened):
    def task(number, dependencies=(), status="pending", subtasks=()):
        fields = {"status": status, "dependencies": dependencies, "subtasks": subtasks}
        return {"id": number, "title": f"Task {number}", **fields}

    subtasks = [task(1, [3]), task(2, [1, 9, "1.1"])]
    tasks = [task(1, (), "cancelled", [task(1)]), task(2, [1], subtasks=subtasks), task(3, [1, 4])]
    backlog = opened("tasks.json", {"tasks": [*tasks, task(4, status="deferred")]}).read()
    assert {task.id: task.blocked_by for task in backlog.tasks if task.blocked_by} == {
        "2.1": ("3",),
        "2.2": ("2.1", "2.9"),
        "3": ("4",),
    }
