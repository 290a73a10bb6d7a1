"""The board, the lists and the details are used here in real Chromium."""

import re

from playwright.sync_api import expect

from tests.support.browser import fits, press

TITLE = "Add a function that parses amounts with a currency"


def details(page):
    return page.get_by_role("region", name="Details")


def test_a_generated_id_leaves_the_row_to_the_title(page, project):
    lines = (TITLE, "Write docs", "Write docs", "T7: Ship it")
    project.commit({"TODO.md": "".join(f"- [ ] {line}\n" for line in lines)})
    project.run("--no-commit")
    page.get_by_role("link", name="TODO.md").click()
    rows = page.get_by_role("listbox").get_by_role("option")
    expect(rows).to_have_text([TITLE, "Write docs", "Write docs", "T7 Ship it"])
    expect(details(page)).to_contain_text("id add-a-function-that-parses")


def test_the_details_follow_a_search_which_a_reload_keeps(page, ui):
    job = ui.add_job("true", ["Apple", "Banana", "Cherry"])
    page.goto(f"{ui.origin}/jobs/{job}")
    page.get_by_role("option", name="Apple").click()
    page.get_by_label("Search").fill("Cher")
    expect(details(page).get_by_role("heading")).to_have_text("3 Cherry")
    page.get_by_role("tab", name="Gates").click()
    page.get_by_label("Show").select_option("Unfinished")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("Cher")
    expect(page.get_by_label("Show")).to_have_value("Unfinished")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Gates")

    def statuses():
        return [item["status"] for item in ui.get(f"jobs/{job}")["items"]]

    press(details(page), "Skip")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    expect(details(page)).to_have_count(0)
    assert statuses() == ["pending", "pending", "skipped"]
    page.get_by_label("Show").select_option("All")
    press(details(page), "Undo skip")
    expect(details(page)).to_contain_text("Pending")
    assert statuses() == ["pending"] * 3


def test_a_verdict_with_bars_and_long_evidence_is_whole_on_a_phone(page, project):
    project.backlog("Add a")
    evidence = f"`cat a | wc` gave a || b in src/{'long_' * 30}.py"
    table = (
        r"## Verdict\n| # | Criterion | Verdict | Evidence |\n|-|-|-|-|\n"
        rf"| 1 | Takes int | None | pass | {evidence} |\n\n**Result**: PASS (1/1)"
    )
    project.agent(f"say '{table}'", role="verifier")
    project.run("--rubric", "default")
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="TODO.md").click()
    page.get_by_role("tab", name="Verdict").click()
    cells = page.locator("td")
    expect(cells).to_have_text(["1", "Takes int | None", "pass", evidence.replace("`", "")])
    box = cells.last.bounding_box()
    assert (box["x"] + box["width"] <= 360, fits(page)) == (True, True)


def test_the_message_that_the_server_is_away_goes_when_it_is_back(page, ui):
    ui.add_job("true")
    expect(page.get_by_role("article")).to_be_visible()
    ui.stop()
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    ui.start("--no-open")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_stopped_run_is_resumed_from_the_board(page, project):
    project.backlog("Add a", "Add b")
    project.run("--max-tasks", "1")
    press(page, "Resume")
    expect(page.get_by_role("region", name="Runs")).to_contain_text("2 of 2 done")


def test_a_skip_names_the_dependants_and_can_count_as_done(page, ui, project):
    project.backlog("Add a", "Add b (depends on 1)", "Add c (depends on 2)")
    project.agent("say 'status: failed'", task="1")
    first = project.run("--attempts", "1").report["run_id"]
    page.get_by_role("link", name="TODO.md").click()
    dialog = page.get_by_role("dialog")
    press(details(page), "Skip")
    expect(dialog).to_contain_text(re.compile("2 tasks.*2 Add b.*3 Add c", re.DOTALL))
    press(dialog, "Cancel")
    assert ui.get(f"runs/{first}")["tasks"][0]["outcome"] == "failed"
    press(details(page), "Skip")
    press(dialog, "Count as done")
    press(page, "Run again")
    expect(page.get_by_role("article")).to_contain_text(re.compile("Done.*3 of 3 done"))

    page.goto(f"{ui.origin}/runs/{first}")
    expect(page.get_by_role("option", name="Add c")).to_have_accessible_name(
        re.compile("completed.*in a later run")
    )
    expect(page.get_by_role("button", name="Run again")).to_have_count(0)
    page.get_by_role("article").get_by_role("link", name="a later run").click()
    expect(page.get_by_role("article")).to_contain_text(re.compile("Done.*3 of 3 done"))


def test_a_flow_refuses_an_empty_answer_and_shows_the_real_one_afterwards(page, ui, project):
    run = ui.asking_flow()
    page.goto(f"{ui.origin}/runs/{run}")
    page.get_by_label("Your answer").fill("  ")
    press(page, "Answer and resume")
    expect(page.get_by_role("alert")).to_contain_text("Type your answer first")
    assert ui.get(f"runs/{run}")["status"] == "paused"
    page.get_by_label("Your answer").fill("Blue <b>please</b>")
    press(page, "Answer and resume")
    expect(page.get_by_role("article")).to_contain_text("Done")
    expect(details(page)).to_contain_text(re.compile("You answered.?Blue <b>please</b>"))
    expect(details(page)).not_to_contain_text("--prompt")
