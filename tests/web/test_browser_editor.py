"""A job's editor is used here in real Chromium."""

import json
import re

from playwright.sync_api import expect

from tests.support.browser import press


def open_editor(page):
    press(page, "Edit")
    return page.get_by_role("dialog", name=re.compile("^Edit"))


def items(ui, job):
    return [(item["text"], item["status"]) for item in ui.get(f"jobs/{job}")["items"]]


def test_escape_asks_before_it_discards_the_typing(page, ui):
    job = ui.add_job("true")
    form = open_editor(page)
    form.get_by_label("Items").fill("a\nb\nc")
    question = page.get_by_role("dialog", name="Discard")
    for _ in range(3):  # A browser lets a page veto only the first attempt to close a dialog.
        page.keyboard.press("Escape")
        expect(question).to_be_visible()
        page.keyboard.press("Escape")
        expect(question).to_be_hidden()
        expect(form.get_by_label("Items")).to_have_value("a\nb\nc")
    page.keyboard.press("Escape")
    press(question, "Discard")
    expect(form).to_be_hidden()
    assert len(items(ui, job)) == 2

    expect(open_editor(page).get_by_label("Items")).to_have_value("a\nb")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_saving_never_overwrites_a_change_made_elsewhere_unseen(page, ui, project):
    job = ui.add_job("true")
    form = open_editor(page)
    form.get_by_label("Items").fill("a\nb\nmine")
    ui.call("PATCH", f"jobs/{job}", items=["a", "b", "theirs"], options={"prompt": "Be brief"})
    press(form, "Save")
    expect(form.get_by_role("alert")).to_contain_text(re.compile("elsewhere.*theirs", re.DOTALL))
    expect(form.get_by_label("Items")).to_have_value("a\nb\nmine")
    expect(form.get_by_label("Global prompt")).to_have_value("Be brief")
    assert items(ui, job)[-1][0] == "theirs"

    form.get_by_label("Items").fill("a\nb\nmine\ntheirs")
    project.treadle("jobs", "edit", "j", "--attempts", "5")  # This touches no field of the user's.
    press(form, "Save")
    expect(form).to_be_hidden()
    assert [text for text, _ in items(ui, job)] == ["a", "b", "mine", "theirs"]
    assert ui.get(f"jobs/{job}")["options"] == {
        "runner": "true",
        "prompt": "Be brief",
        "attempts": 5,
    }


def test_an_item_of_several_lines_keeps_its_text_and_its_progress(page, ui, project):
    long = "Fix these:\n\n  - a ⏎ b\n  - c"
    todos = [{"text": long, "status": "done"}, {"text": "One\nTwo"}]
    entry = {"id": "j", "name": "j", "workingDirectory": ".", "runnerCommand": "true"}
    file = project.write(project.stage / "jobs.json", json.dumps([entry | {"todos": todos}]))
    project.treadle("jobs", "import", file)
    form = open_editor(page)
    field = form.get_by_label("Items")
    expect(field).to_have_value(re.compile("Two"))
    field.fill(f"New\n{field.input_value().replace('Two', 'Three')}")
    press(form, "Save")
    expect(form).to_be_hidden()
    assert items(ui, "j") == [("New", "pending"), (long, "done"), ("One\nThree", "pending")]


def test_an_error_names_the_forms_fields_and_no_flag(page, ui):
    ui.add_job("true", commit=True, protect=["a"])
    form = open_editor(page)
    form.get_by_text("More options").click()
    form.get_by_label("Commit").uncheck()
    press(form, "Save")
    expect(form.get_by_role("alert")).to_contain_text("has no effect without “Commit”")
    expect(form.get_by_role("alert")).not_to_contain_text("same command")


def test_the_command_of_an_acp_agent_stays_whole(page, ui):
    job = ui.add_job("true")
    agents = ["claude:opus", "acp:My-Agent --tools a,b --say 'one, two'", "codex"]
    form = open_editor(page)
    form.locator("select[name=by]").select_option("agents")
    form.locator("input[name=agents]").fill(", ".join(agents))
    press(form, "Save")
    expect(form).to_be_hidden()
    assert ui.get(f"jobs/{job}")["options"]["agents"] == agents
