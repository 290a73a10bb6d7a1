"""A person talks to a run here, through the pages in real Chromium."""

import re

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits, press
from tests.support.project import wait_for

QUESTION = f"Red or blue? {HOSTILE}"
ASKS_ONCE = (
    f'work; grep -q Blue "$PROMPT" || say \'status: blocked\\nsummary: Half done.\\n'
    f"question: {QUESTION}'"
)


def details(page):
    return page.get_by_role("region", name="Details")


def test_a_question_is_answered_on_the_board_while_another_task_runs(page, project):
    project.backlog("Add a", "Add b")
    project.agent(ASKS_ONCE, task="1")
    project.agent("await go; work", task="2")
    project.run("--detach")
    card = page.get_by_role("article")
    expect(card).to_contain_text(re.compile("Needs you.?Running.*2 Add b.*Question about: 1 Add a"))
    expect(card).to_contain_text(QUESTION)
    expect(page).to_have_title(re.compile("^1 question"))
    press(card, "Answer")
    expect(card.get_by_role("alert")).to_have_text("Type your answer first.")
    card.get_by_label("Your answer").fill(f"Blue {HOSTILE}")
    page.reload()
    expect(card.get_by_label("Your answer")).to_have_value(f"Blue {HOSTILE}")
    press(card, "Answer")
    expect(page.get_by_text("The run will take it up.")).to_be_visible()
    expect(card).not_to_contain_text("Needs you")
    (project.stage / "go").touch()
    expect(page.get_by_role("region", name="Runs")).to_contain_text("2 of 2 done")
    assert project.read("1.txt") == "1\n1\n"  # The task went on from its shelf.

    page.get_by_role("link", name="TODO.md").click()
    expect(details(page)).to_contain_text(f"It asked{QUESTION}You answeredBlue {HOSTILE}")
    expect(details(page)).to_contain_text(re.compile(r"2 attempts.*\$0\.02"))
    assert page.locator("main :is(img, script)").count() == 0


def test_a_question_of_an_ended_run_is_answered_in_the_tasks_panel(page, project):
    project.backlog("Add a", "Add b")
    project.agent(ASKS_ONCE, task="2")
    project.run()
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_role("article")).to_contain_text(QUESTION)
    page.get_by_role("link", name="TODO.md").click()
    expect(page.get_by_role("group", name="Question of Add b")).to_have_count(2)
    assert fits(page)
    details(page).get_by_label("Your answer").fill("Blue")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("To start it, press Run again.")).to_be_visible()
    press(page, "Run again")
    expect(page.get_by_role("article")).to_contain_text(re.compile("Done.*2 of 2 done"))


def test_a_jobs_question_is_answered_on_its_card(page, ui, project):
    project.agent(ASKS_ONCE)
    ui.post(f"jobs/{ui.add_job(None, ['a'], agents=['claude'])}/start")
    card = page.get_by_role("article")
    expect(card).to_contain_text(QUESTION)
    card.get_by_label("Your answer").fill("Blue")
    press(card, "Answer and start")
    expect(card).to_contain_text(re.compile("Done.*1 of 1 done"))


def test_a_task_is_redone_with_feedback_and_then_undone_with_its_dependant(page, project):
    project.backlog("Add a", "Add b (depends on 1)", "Add c")
    report = r"status: completed\nsummary: Did it.\nverification: Read it.\nnotes: Tabs are used."
    project.agent(f"work; say '{report}'")
    first = project.run().task("1")["commit"][:7]
    page.get_by_role("link", name="TODO.md").click()
    expect(details(page)).to_contain_text("NotesTabs are used.")
    details(page).get_by_text("Redo with feedback").click()
    details(page).get_by_label("Your feedback").fill("Say it twice")
    press(details(page), "Redo")
    expect(details(page)).to_contain_text("sent back for a correction")
    press(page, "Run again")
    expect(page.get_by_role("article")).to_contain_text(re.compile("Done.*3 of 3 done"))
    expect(details(page)).to_contain_text(re.compile(f"2 attempts in 2 runs.*commits{first}"))
    expect(details(page)).to_contain_text("You sent it backSay it twice")
    assert "Say it twice" in project.prompt(4)
    page.get_by_role("tab", name="Diff").click()
    press(details(page), f"Earlier commit {first}")
    expect(details(page)).to_contain_text(re.compile(f"This is commit {first}.*1.txt new"))

    dialog = page.get_by_role("dialog")
    press(details(page), "Undo")
    expect(dialog.get_by_role("listitem")).to_have_text(["2 Add b"])
    press(dialog, "Cancel")
    assert project.exists("1.txt")
    press(details(page), "Undo")
    press(dialog, "Undo 2 tasks")
    expect(page.get_by_text("Treadle has reverted 2 tasks.")).to_be_visible()
    assert [project.exists(f"{n}.txt") for n in (1, 2, 3)] == [False, False, True]
    page.get_by_role("tab", name="Attempts").click()
    expect(details(page)).to_contain_text(re.compile("Skipped.*Reverted by[0-9a-f]{7}"))


def test_a_commit_that_is_accepted_here_no_longer_waits_in_treadle_review(page, ui, project):
    project.backlog("Add a", "Add b")
    run = project.run().report["run_id"]
    page.get_by_role("link", name="TODO.md").click()
    page.get_by_label("Show").select_option("To review")
    rows = page.get_by_role("listbox").get_by_role("option")
    expect(rows).to_have_text(["1 Add a", "2 Add b"])
    expect(rows.first).to_have_accessible_name(re.compile("to review"))
    commits = ui.get(f"runs/{run}/review")["tasks"]["1"]
    press(details(page), "Accept")
    expect(rows).to_have_count(1)
    expect(details(page).get_by_role("heading", level=2)).to_have_text("2 Add b")
    waiting = project.treadle("review", "--json").report["items"]
    assert [item["task"]["id"] for item in waiting] == ["2"]
    ui.post(f"runs/{run}/accept", 409, commits=commits)


def test_an_undo_asks_again_about_a_dependant_that_the_run_never_knew(page, project):
    project.backlog("Add a", "Add b")
    project.run()
    project.backlog("Add a", "Add b (depends on 1)")
    page.get_by_role("link", name="TODO.md").click()
    dialog = page.get_by_role("dialog")
    press(details(page), "Undo")
    press(dialog, "Undo")
    expect(dialog.get_by_role("listitem")).to_have_text(["2 Add b"])
    assert project.exists("1.txt")
    press(dialog, "Undo 2 tasks")
    expect(page.get_by_text("Treadle has reverted 2 tasks.")).to_be_visible()


def test_guidance_reaches_later_prompts_and_a_pause_lets_the_task_finish(page, project):
    project.backlog("Add a", "Add b", "Add c")
    project.agent('touch "$STAGE/busy"; await go; work', task="1")
    project.run("--detach")
    wait_for((project.stage / "busy").exists)
    page.get_by_role("link", name="TODO.md").click()
    panel = page.get_by_role("region", name="Guidance")
    panel.get_by_label("Your guidance").fill(f"Use tabs {HOSTILE}")
    press(panel, "Add guidance")
    expect(panel.get_by_label("Your guidance")).to_have_value("")
    page.get_by_role("option", name=re.compile("^3 Add c")).click()
    panel.get_by_label("Guidance for").select_option("3")
    panel.get_by_label("Your guidance").fill("Keep c short")
    press(panel, "Add guidance")
    said = [f"For all tasksUse tabs {HOSTILE}", "For 3 Add cKeep c shortClear"]
    expect(panel.get_by_role("listitem")).to_have_text(said)

    card = page.get_by_role("article")
    press(card, "Pause after the running tasks")
    expect(card).to_contain_text("Pausing")
    (project.stage / "go").touch()
    expect(card).to_contain_text(re.compile("Paused.*1 of 3 done"))
    press(card, "Resume")
    expect(card).to_contain_text(re.compile("Done.*3 of 3 done"))
    prompts = project.prompts("worker")
    assert ["Use tabs" in prompt for prompt in prompts] == [False, True, True]
    assert ["Keep c short" in prompt for prompt in prompts] == [False, False, True]

    press(panel, "Clear")
    expect(panel.get_by_role("listitem")).to_have_count(1)
    press(panel, "Clear all")
    press(page.get_by_role("dialog"), "Clear all")
    expect(panel.get_by_role("listitem")).to_have_count(0)
    assert project.treadle("say", "--json").report == {"guidance": []}


def test_a_run_is_started_in_another_project_under_its_treadle_toml(page, project):
    project.backlog("Add a", "Add b")
    other = project.home / "other"
    project.git("clone", "-q", ".", str(other))
    (other / "treadle.toml").write_text('gates = ["test -e 1.txt"]\nprompt = "Be brief"\n')
    (other / "PLAN.md").write_text("- [ ] Add something else\n")
    press(page, "Start a run")
    form = page.get_by_role("dialog")
    form.get_by_label("Project").fill("~/nowhere")
    page.keyboard.press("Tab")
    expect(form.get_by_role("alert")).to_contain_text("does not exist")
    form.get_by_label("Project").fill("~/other")
    page.keyboard.press("Tab")
    expect(form.get_by_label("Gates")).to_have_attribute("placeholder", "test -e 1.txt")
    expect(form.get_by_role("textbox", name=re.compile("^Backlog"))).to_have_value("PLAN.md")
    press(form, "TODO.md")
    form.get_by_role("combobox", name="Commit").select_option("After each task")
    press(form, "Start")
    expect(form.get_by_role("alert")).to_contain_text(re.compile("1.txt.*“Allow red”", re.DOTALL))
    form.get_by_text("More options").click()
    form.get_by_label("Allow red").check()
    form.get_by_label("Task limit").fill("1")
    press(form, "Start")
    expect(page.get_by_role("article")).to_contain_text(re.compile("Stopped.*~/other.*1 of 2 done"))
    assert project.git("-C", str(other), "log", "-1", "--format=%s") == "Add a"
    assert ("Be brief" in project.prompt(1), project.exists("1.txt")) == (True, False)
