"""These tests cover the preamble and the prose around the tasks, in every format that has them."""

import json

import pytest

from treadle.core.model import sections_around
from treadle.sources import open_source

CHECKLIST = """# Shop

RULE

## Overview

We sell books.

## Billing

Amounts are cents.

- [ ] Add invoices
  Their detail.

Checkpoint: it adds up.

## Search

Search is fuzzy.

- [ ] Add search

## Changelog

Old news.

## Conventions

Use tabs.
"""
PHASES = {
    "description": "RULE",
    "branchName": "other",
    "updatedAt": "today",
    "phases": [
        {"name": "Billing", "goal": "Amounts are cents.", "tasks": [{"id": "a", "title": "One"}]},
        {"name": "Search", "goal": "Search is fuzzy.", "tasks": [{"id": "b", "title": "Two"}]},
    ],
}
SECTIONS = "RULE\n\n## Billing\n\nAmounts are cents.\n\n{}\n\n## Search\n\nSearch is fuzzy.\n\n{}\n"
TABLE = "| Title | Status |\n|---|---|\n| {} | todo |"
WITH_SECTIONS = [
    ("TODO.md", CHECKLIST),
    ("TODO.md", CHECKLIST.replace("\n", "\r\n")),
    ("tasks.md", SECTIONS.format("- [ ] T001 One", "- [ ] T002 Two")),
    ("tasks.md", SECTIONS.format("- [ ] 1.1 One", "- [ ] 2.1 Two")),
    ("PLAN.md", SECTIONS.format("### [ ] 1 — One\n\nTheir detail.", "### [ ] 2 — Two")),
    ("PLAN.md", SECTIONS.format(TABLE.format("One"), TABLE.format("Two"))),
    ("plan.json", json.dumps(PHASES)),
]
WITH_PREAMBLE = [
    ("prd.json", '{"description": "RULE", "userStories": [{"title": "One", "passes": false}]}'),
    ("tasks.json", '{"rules": ["RULE"], "tasks": [{"id": 1, "title": "A", "testStrategy": "x"}]}'),
    ("tasks.yaml", "# RULE\n- title: One\n  status: todo\n"),
    ("tasks.csv", "RULE,\nTitle,Status\nOne,todo\n"),
    ("todo.txt", "# RULE\n# More\nBuy milk\n"),
]


def read(folder, name, text, spec=None):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return open_source(spec or name, folder, folder).read()


def prose(backlog, index=0):
    around = sections_around(backlog.tasks[index].section, backlog.sections)
    return [section.text for section in around if section.text][::-1]


def test_a_task_gets_the_preamble_the_rules_and_its_own_section(tmp_path):
    backlog = read(tmp_path, "TODO.md", CHECKLIST)
    preamble = "RULE\n\n## Overview\n\nWe sell books.\n\n## Conventions\n\nUse tabs."
    assert prose(backlog) == [preamble, "Amounts are cents.\n\nCheckpoint: it adds up."]
    assert prose(backlog, 1) == [preamble, "Search is fuzzy."]


@pytest.mark.parametrize(("name", "text"), WITH_SECTIONS)
def test_each_format_keeps_its_sections_apart(tmp_path, name, text):
    first = "\n".join(prose(read(tmp_path, name, text)))
    assert "Amounts are cents." in first
    for unwanted in ("fuzzy", "Their detail", "One", "other", "today", "\r"):
        assert unwanted not in first


@pytest.mark.parametrize(("name", "text"), WITH_SECTIONS + WITH_PREAMBLE)
def test_neither_a_new_preamble_nor_a_mark_changes_anything_else(tmp_path, name, text):
    old = read(tmp_path, name, text)
    new = read(tmp_path, name, text.replace("RULE", "LAW"))
    assert ("RULE" in prose(old)[0], "LAW" in prose(new)[0]) == (True, True)
    assert new.tasks == old.tasks
    open_source(name, tmp_path, tmp_path).mark(new.tasks[0].id, "done")
    assert open_source(name, tmp_path, tmp_path).read().sections == new.sections


def test_a_named_section_gets_only_the_opening_and_the_rules_of_its_file(tmp_path):
    backlog = read(tmp_path, "PLAN.md", CHECKLIST, "PLAN.md#Search")
    assert prose(backlog) == ["RULE\n\n## Conventions\n\nUse tabs.", "Search is fuzzy."]


def test_sections_with_the_same_heading_stay_apart(tmp_path):
    backlog = read(tmp_path, "TODO.md", "## A\nFirst.\n- [ ] One\n## A\nSecond.\n- [ ] Two\n")
    assert (prose(backlog), prose(backlog, 1)) == (["First."], ["Second."])


def test_the_readme_of_a_folder_is_its_preamble(tmp_path):
    read(tmp_path, "issues/01-one.md", "# One\n", "issues")
    (tmp_path / "issues/tasks.md").write_text("Own rule.\n\n- [ ] Two\n")
    source = open_source("issues", tmp_path, tmp_path)
    assert prose(source.read()) == []
    (tmp_path / "issues/README.md").write_text("RULE\n")
    backlog = source.read()
    assert (prose(backlog), prose(backlog, 1)) == (["RULE"], ["RULE", "Own rule."])
    assert source.read() is backlog
