"""A plan is worked by its own unit, and a run says how it was read."""

PLAN = """# Plan

## Phase 1: Catalogue

- [ ] Add the table
- [ ] Add a search

## Phase 2: Lending

- [ ] Record loans
"""
RALPHEX = "### Task 1: Store\n- [ ] add a field\n- [ ] test\n\n### Task 2: Charge\n- [ ] multiply\n"
BOARD = "## Todo\n\n- [ ] T1: Lend\n- [ ] T2: Fine\n\n## Done\n"


def run(project, *options):
    return project.treadle("run", *options, "--commit", "--cooldown", "0")


def test_plan_and_run_say_how_the_source_was_read(project):
    project.commit({"plan.md": PLAN})
    reading = 'plan.md was read in the format "checklist": each box is a task.'
    assert project.treadle("plan", "plan.md", "--json").report["reading"] == reading
    assert reading in project.treadle("plan", "plan.md").stdout
    done = run(project, "plan.md", "--max-tasks", "1")
    before_work = (done.stderr + done.stdout).partition("Add the table")[0]
    assert reading in before_work and "--unit heading or --unit box" in before_work


def test_work_that_was_done_by_one_unit_is_not_done_again_by_the_other(project):
    project.commit({"plan.md": PLAN})
    run(project, "plan.md", "--max-tasks", "2")
    assert run(project, "plan.md", "--unit", "heading").code == 0
    assert run(project, "plan.md", "--unit", "box").code == 0
    assert run(project, "plan.md").code == 0
    assert project.subjects()[-3:] == ["Add the table", "Add a search", "Phase 2: Lending"]


def test_decisions_find_the_tasks_of_the_runs_unit(project):
    project.commit({"plan.md": PLAN})
    assert run(project, "plan.md", "--unit", "heading", "--mark", "--workers", "2").code == 0
    assert project.read("plan.md") == PLAN.replace("[ ]", "[x]")
    assert project.treadle("undo", "phase-1-catalogue", "--source", "plan.md").code == 0
    assert (project.read("plan.md"), project.status()) == (PLAN.replace("[ ] R", "[x] R"), "")


def test_an_agent_cannot_finish_a_task_by_ticking_its_steps(project):
    project.commit({"plan.md": RALPHEX})
    project.agent("sed -i 's/\\[ \\]/[x]/' plan.md; work", task="1")
    assert run(project, "plan.md").code == 0
    assert (project.subjects()[-2:], project.read("plan.md")) == (["Store", "Charge"], RALPHEX)


def test_each_commit_moves_its_card_and_undo_moves_it_back(project):
    project.commit({"Kanban.md": BOARD})
    assert run(project, "Kanban.md", "--mark", "--workers", "2").code == 0
    todo, done = project.read("Kanban.md").split("## Done")
    assert (todo.split(), done.count("- [x] T")) == (["##", "Todo"], 2)
    assert project.treadle("undo", "T1").code == 0
    assert project.read("Kanban.md") == "## Todo\n\n- [ ] T1: Lend\n\n## Done\n\n- [x] T2: Fine\n"


def test_a_box_that_was_added_to_a_finished_heading_is_not_done(project):
    project.commit({"plan.md": RALPHEX})
    run(project, "plan.md")
    project.write("plan.md", RALPHEX + "- [ ] round\n")
    tasks = project.treadle("plan", "plan.md", "--unit", "box", "--json").report["tasks"]
    assert [task["state"] for task in tasks] == ["done", "done", "ready", "ready"]
    no_journal = {"TREADLE_HOME": str(project.stage / "home")}
    plan = project.treadle("plan", "plan.md", "--unit", "box", "--json", env=no_journal)
    assert plan.report["tasks"][-1]["state"] == "ready"


def test_the_agent_is_told_of_ticked_steps_and_cannot_file_the_plan_away(project):
    project.commit({"plan.md": RALPHEX.replace("[ ] add", "[x] add")})
    project.agent("work; mkdir completed; mv plan.md completed/", task="2")
    assert run(project, "plan.md").code == 0
    assert "as done already:\n- add a field\n" in project.prompt(1)
    assert (project.git("ls-files").split(), project.status()) == (
        ["1.txt", "2.txt", "plan.md"],
        "",
    )
