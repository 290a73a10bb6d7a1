"""The folders of BMAD, GSD and CCPM."""

import pytest

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.sources import open_source

SPRINT = """\
story_location: {project-root}/docs/stories
development_status:
  epic-1: in-progress
  1-1-add-book: done
  1-2-lend-book: ready-for-dev  # next
  1-10-return-book: backlog
  epic-1-retrospective: optional
  epic-2: deferred
  2-1-fines: drafted
action_items:
  - action: Hold a party
    status: open
"""
STORY = "# Story 1.2: Lend Book\n\nStatus: ready-for-dev\n\n## Acceptance Criteria\n\n1. Saved\n"
STATUS_FILE, STORY_FILE = (
    "docs/sprint-artifacts/sprint-status.yaml",
    "docs/stories/1-2-lend-book.md",
)
BMAD = {
    ".git/HEAD": "",
    STATUS_FILE: SPRINT,
    STORY_FILE: STORY + "\n## Dev Agent Record\n",
    "docs/stories/1-2-review.md": "# Review\n\nStatus: passed\n",
    "docs/stories/deferred-work.md": "# Deferred\n\n- Covers\n",
    "docs/epics.md": "### Story 1.10: Return Book\n",
}


@pytest.fixture
def opened(tmp_path):
    def opened(spec, files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return open_source(spec, tmp_path, tmp_path)

    return opened


def by_id(source):
    return {task.id: task for task in source.read().tasks}


def left_out(source):
    warnings = (each.partition(": left out") for each in source.read().warnings)
    return [name for names, found, _ in warnings if found for name in names.split(", ")]


@pytest.mark.parametrize("spec", [STATUS_FILE, "docs/sprint-artifacts", "docs/stories"])
def test_bmad_joins_each_line_with_its_story_and_marks_both(opened, tmp_path, spec):
    source = opened(spec, BMAD)
    tasks = by_id(source)
    assert [(task.id, task.title, task.status) for task in tasks.values()] == [
        ("1.1", "Add Book", "done"),
        ("1.2", "Lend Book", "open"),
        ("1.10", "Return Book", "open"),
        ("2.1", "Fines", "held"),
    ]
    assert tasks["1.2"].acceptance == ("Saved",)
    assert left_out(source) == ["docs/stories/1-2-review.md"]
    assert tasks["1.2"].location == f"{STORY_FILE}:1" and "1-2-lend-book.md" in tasks["1.2"].body
    assert '"Story 1.10" in docs/epics.md' in tasks["1.10"].body
    assert tasks["1.2"].wave < tasks["1.10"].wave
    source.mark("1.2", "done")
    assert (tmp_path / STATUS_FILE).read_text() == SPRINT.replace("ready-for-dev", "done")
    assert (tmp_path / STORY_FILE).read_text() == BMAD[STORY_FILE].replace("ready-for-dev", "done")
    assert [name for name in BMAD if source.owns(tmp_path / name)][:2] == [STATUS_FILE, STORY_FILE]
    assert not source.owns(tmp_path / "docs/stories/deferred-work.md")


def test_a_story_whose_file_and_line_disagree_is_held_until_it_is_put_back(opened):
    source = opened(STATUS_FILE, BMAD)
    was = by_id(source)["1.2"]
    notes = "\n## Dev Agent Record\n\nBlocked by: nothing much\n"
    opened(".", {STORY_FILE: STORY.replace("ready-for-dev", "review") + notes})
    assert by_id(source)["1.2"].hold_reason == 'its file says "review"'
    assert "sprint-status.yaml:5 has ready-for-dev" in source.read().warnings[-1]
    source.unmark(was)
    assert by_id(source)["1.2"] == was


def test_stories_without_sprint_status_go_by_number_and_know_their_plain_keys(opened):
    files = {
        f"s/1-{number}-a.md": f"# Story 1.{number}: A\n\n## Status\n\n{status}\n"
        for number, status in ((10, "Approved"), (2, "Ready for Done"), (1, "Done"))
    }
    source = opened("s", files | {"s/spec-b.md": "# B\n\nStatus: open\n"})
    tasks = by_id(source)
    assert [(name, task.status) for name, task in tasks.items()] == [
        ("1.1", "done"),
        ("1.2", "held"),
        ("1.10", "open"),
    ]
    assert tasks["1.10"].equivalent_keys == (Task("1-3", "Story 1.10: A").key,)
    assert source.read().warnings == ("s/spec-b.md: left out, because only stories are tasks",)


@pytest.mark.parametrize("text", ["# Story 1.10: Take a book back\n", "Status: review\n"])
def test_a_story_keeps_its_key_when_its_file_is_created(opened, text):
    source = opened(STATUS_FILE, BMAD)
    was = by_id(source)["1.10"]
    opened(".", {"docs/stories/1-10-return-book.md": text})
    now = by_id(source)["1.10"]
    assert (now.key, now.location) == (was.key, "docs/stories/1-10-return-book.md:1")


def test_the_output_folder_of_bmad_stands_for_the_stories_below_it(opened):
    files = {
        "implementation-artifacts/sprint-status.yaml": SPRINT,
        "implementation-artifacts/1-2-lend-book.md": STORY,
        "implementation-artifacts/bugs/crash.md": "# Crash\n",
        "planning-artifacts/architecture.md": "# Architecture\n",
    }
    source = opened("_bmad-output", {f"_bmad-output/{name}": text for name, text in files.items()})
    assert list(by_id(source)) == ["1.1", "1.2", "1.10", "2.1"]
    former = Task("implementation-artifacts/1", "Story 1.2: Lend Book")
    assert by_id(source)["1.2"].equivalent_keys == (former.key,)
    assert left_out(source) == ["_bmad-output/implementation-artifacts/bugs/crash.md"]


def test_a_broken_sprint_status_is_an_error(opened):
    source = opened(STATUS_FILE, BMAD | {STATUS_FILE: SPRINT + "a: [\n"})
    assert "invalid YAML" in source.read().errors[0]


def plan(objective, header=""):
    return f"---\ntype: execute\n{header}\n---\n\n<objective>\n{objective}\n</objective>\n"


PHASES = ".planning/phases"
GSD = {
    f"{PHASES}/01-books/01-01-PLAN.md": plan("Add the\ntable. It is small.\n\nPurpose: To store"),
    f"{PHASES}/01-books/01-01-SUMMARY.md": "The table is there.\n",
    f"{PHASES}/01-books/01-RESEARCH.md": "# Research\n",
    f"{PHASES}/01-books/01-02-PLAN.md": plan("Look", "autonomous: false"),
    f"{PHASES}/10-fines/10-01-PLAN.md": plan("Fine", "depends_on: [02-loans]"),
    f"{PHASES}/02-loans/02-01-PLAN.md": plan("Return", "wave: 2\ndepends_on: ['02', 2.3]"),
    f"{PHASES}/02-loans/02-02-PLAN.md": plan("Lend", "wave: 1\ndepends_on: [01-01]"),
    f"{PHASES}/02-loans/02-03-PLAN.md": plan("List", "wave: 1\nmust_haves:\n  truths: [Sorted]"),
    f"{PHASES}/02-loans/02-TEST-PLAN.md": "# How to test\n",
    f"{PHASES}/11-later/11-CONTEXT.md": "# Context\n",
    ".planning/STATE.md": "# State\n",
}


@pytest.mark.parametrize("spec", [".planning", PHASES])
def test_gsd_plans_go_by_phase_and_wave(opened, spec):
    source = opened(spec, GSD)
    tasks = by_id(source)
    assert [(t.id, t.title, t.status, t.wave[1], t.blocked_by) for t in tasks.values()] == [
        ("01-01", "Add the table", "done", 1, ()),
        ("01-02", "Look", "held", 2, ()),
        ("02-02", "Lend", "open", 3, ("01-01",)),
        ("02-03", "List", "open", 3, ()),
        ("02-01", "Return", "open", 4, ("02-02", "02-03")),
        ("10-01", "Fine", "open", 5, ("02-02", "02-03", "02-01")),
    ]
    assert tasks["02-03"].acceptance == ("Sorted",)
    held, unplanned, document = source.read().warnings
    assert "01-02-PLAN.md" in held and "02-TEST-PLAN.md" in document and "11-later" in unplanned


def test_one_gsd_phase_waits_only_for_unfinished_plans_of_others(opened):
    assert by_id(opened(f"{PHASES}/02-loans", GSD))["02-02"].blocked_by == ()
    assert by_id(opened(f"{PHASES}/10-fines", {}))["10-01"].blocked_by == ("plan 02-loans",)


def test_one_finished_plan_does_not_finish_its_phase_for_another(opened):
    files = GSD | {f"{PHASES}/02-loans/02-02-SUMMARY.md": "Done.\n"}
    assert by_id(opened(f"{PHASES}/10-fines", files))["10-01"].blocked_by == ("plan 02-loans",)


@pytest.mark.parametrize(
    ("names", "statuses"),
    [
        ("PLAN FIX-PLAN SUMMARY", {"01-01": "done", "01-01-FIX": "open"}),
        ("PLAN FIX2 FIX2-SUMMARY", {"01-01": "open", "01-01-FIX2": "done"}),
        ("PLAN FIX-SUMMARY", {"01-01": "open"}),
        ("FIX-PLAN SUMMARY", {"01-01-FIX": "open"}),
        ("lend-PLAN FIX-PLAN SUMMARY", {"01-01-lend": "done", "01-01-FIX": "open"}),
        ("lend-PLAN list-PLAN SUMMARY", {"01-01-lend": "open", "01-01-list": "open"}),
    ],
)
def test_a_summary_finishes_only_its_own_plan(opened, names, statuses):
    source = opened(PHASES, {f"{PHASES}/01-a/01-01-{n}.md": plan("Do") for n in names.split()})
    assert {name: task.status for name, task in by_id(source).items()} == statuses
    for name in statuses:
        source.mark(name, "done")
        statuses = statuses | {name: "done"}
        assert {each.id: each.status for each in source.read().tasks} == statuses


def test_a_dependency_names_a_plan_and_not_its_fixes(opened):
    headers = {"PLAN": "", "FIX": "depends_on: [01-01]", "FIX2": "depends_on: [01-01, 01-01-FIX]"}
    files = {f"{PHASES}/01-a/01-01-{name}.md": plan("Do", text) for name, text in headers.items()}
    blockers = [task.blocked_by for task in opened(PHASES, files).read().tasks]
    assert blockers == [(), ("01-01",), ("01-01", "01-01-FIX")]


def test_a_gsd_plan_knows_its_task_in_a_plain_folder(opened):
    plain = opened(
        "a",
        {f"a/02-loans/02-0{n}-PLAN.md": plan("Do") for n in (1, 2)}
        | {f"a/{n}.md": "# A" for n in "xyz"},
    )
    former = by_id(plain)["02-loans/02-2"]
    files = {
        f"{PHASES}/02-loans/02-0{name}.md": plan("Do")
        for name in ("1-PLAN", "1-SUMMARY-DRAFT", "2-PLAN")
    }
    task = by_id(opened(PHASES, files))["02-02"]
    assert (task.equivalent_keys, task.equivalent_fingerprint) == (
        (former.key,),
        former.fingerprint,
    )


def test_an_empty_plan_is_an_error(opened):
    [error] = opened(PHASES, GSD | {f"{PHASES}/01-books/01-03-PLAN.md": ""}).read().errors
    assert "01-03-PLAN.md:1: the file is empty" in error


def test_gsd_without_plans_points_to_the_roadmap(opened):
    with pytest.raises(TreadleError) as error:
        opened(".planning", {".planning/ROADMAP.md": "# A", ".planning/STATE.md": "# B"}).read()
    assert "ROADMAP.md" in error.value.remedy


def test_an_agents_summary_is_a_draft_until_the_plan_is_marked(opened, tmp_path):
    source = opened(PHASES, GSD)
    was, summary = by_id(source)["02-02"], tmp_path / PHASES / "02-loans/02-02-SUMMARY.md"
    for text in ("First try\n", "Second try\n"):
        summary.write_text(text)
        source.unmark(was)
        assert by_id(source)["02-02"] == was
    source.mark("02-02", "done")
    assert summary.read_text() == "Second try\n\n## Earlier draft\n\nFirst try\n"
    assert not list(tmp_path.rglob("*DRAFT*"))


def test_a_deleted_summary_is_not_replaced_by_a_short_one(opened, tmp_path):
    source = opened(PHASES, GSD)
    was = by_id(source)["01-01"]
    (tmp_path / PHASES / "01-books/01-01-SUMMARY.md").unlink()
    with pytest.raises(TreadleError, match="the summary was deleted"):
        source.unmark(was)


def ccpm_task(name, depends_on="", parallel="true"):
    header = f"name: {name}\nstatus: open\ndepends_on: [{depends_on}]\nparallel: {parallel}"
    return f"---\n{header}\n---\n\n# Task: {name}\n\n## Dependencies\n- [ ] Read the epic\n"


EPIC = ".claude/epics/lending"
CCPM = {
    f"{EPIC}/epic.md": "---\nname: lending\nstatus: backlog\n---\n\n# Epic: Lending\n",
    f"{EPIC}/11.md": ccpm_task("Lend"),
    f"{EPIC}/12.md": ccpm_task("List"),
    f"{EPIC}/13.md": ccpm_task("Return", "11", "false"),
    f"{EPIC}/11-analysis.md": "# Streams\n",
    f"{EPIC}/github-mapping.md": "# Numbers\n",
    f"{EPIC}/updates/11/stream-A.md": "# Stream\n",
    f"{EPIC}/ideas.md": "# Ideas\n",
}


@pytest.mark.parametrize(("spec", "scope"), [(EPIC, ""), (".claude/epics", "lending/")])
def test_ccpm_has_numbered_tasks_under_an_epic(opened, tmp_path, spec, scope):
    source = opened(spec, CCPM)
    epic, lend, listing, back = source.read().tasks
    assert epic.children == (lend.id, listing.id, back.id)
    assert (back.id, back.title, back.blocked_by) == (f"{scope}13", "Return", (f"{scope}11",))
    assert back.equivalent_keys == (Task(back.id, "Task: Return").key,)
    # In a plain folder, 11-analysis.md has the id 11.
    assert lend.equivalent_keys == (Task(f"{scope}11-2", "Task: Lend").key,)
    assert lend.wave == listing.wave != back.wave
    assert [warning.partition(":")[0] for warning in source.read().warnings] == [f"{EPIC}/ideas.md"]
    for name in epic.children:
        source.mark(name, "done")
    assert "status: closed" in (tmp_path / EPIC / "13.md").read_text()
    assert "status: completed" in (tmp_path / EPIC / "epic.md").read_text()


def test_the_open_tasks_of_a_completed_epic_are_held(opened):
    source = opened(EPIC, CCPM | {f"{EPIC}/epic.md": "---\nstatus: completed\n---\n# Lending\n"})
    assert {task.hold_reason for task in source.read().tasks[1:]} == {
        "its epic is marked as completed"
    }


def test_only_the_exact_names_of_a_tools_records_are_passed_over(opened):
    files = {f"{EPIC}/14-field-mapping.md": ccpm_task("Map"), f"{EPIC}/15.yaml": "title: Fine\n"}
    source = opened(EPIC, CCPM | files)
    assert by_id(source)["14"].title == "Map"
    assert left_out(source) == [f"{EPIC}/15.yaml", f"{EPIC}/ideas.md"]


@pytest.mark.parametrize(
    "files",
    [
        {"epic.md": "# Epic: A", "1.md": "# B"},
        {"epic.md": "# Epic: A", "1.md": "---\nparallel: true\n---\n# B"},
        {"1.1-c.md": "# C", "1.2-d.md": "# D"},
        {"1-1-c.md": "# Story 1.1: C", "1-2-d.md": "# Story 1.2: D"},
        {"01-02-PLAN.md": "# Plan the move"},
        {"notes/2025-01-PLAN.md": "# January"},
    ],
)
def test_a_few_files_like_those_of_a_tool_do_not_make_a_dialect(opened, files):
    files = files | {"07-login.md": "# Login", "fix-typo.md": "# Fix a typo"}
    backlog = opened("issues", {f"issues/{name}": text for name, text in files.items()}).read()
    assert (backlog.format, len(backlog.tasks)) == ("issue-folder", len(files))


def test_a_text_file_is_titled_by_its_first_line(opened):
    source = opened("a", {"a/shop/07-text.txt": "Priority: high\nExport the loans\n\nAs CSV.\n"})
    [task] = source.read().tasks
    assert (task.id, task.title) == ("shop/07", "Export the loans")
    assert task.equivalent_keys == (Task("shop/07", "text").key,)
    source.mark(task.id, "done")
    assert [(t.key, t.fingerprint) for t in source.read().tasks] == [(task.key, task.fingerprint)]
