"""The pages, in real Chromium."""

import json
import re

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits, press

RUNNER = (
    'until [ -e "go-$AGENT_SPACE_TODO_TEXT" ]; do sleep 0.05; done; '
    '[ ! -e broken ] || { echo "no luck" >&2; exit 1; }'
)


def test_the_validation_workflow_survives_a_restart_of_the_server(page, ui, project):
    folder = project.home / "work"
    press(page, "Add job")
    form = page.get_by_role("dialog")
    form.get_by_text("More options").click()
    typed = {"Name": "Two", "Directory": str(folder), "Runner command": RUNNER, "Items": "a\nb"}
    for label, text in (typed | {"Cooldown": "2"}).items():
        form.get_by_label(label).fill(text)
    press(form, "Save")
    expect(form.get_by_role("alert")).to_contain_text("does not exist")
    assert {label: form.get_by_label(label).input_value() for label in typed} == typed
    folder.mkdir()
    press(form, "Save")

    card = page.get_by_role("article", name="Two")
    expect(card).to_contain_text(re.compile("Idle.*0 of 2 done"))
    (folder / "go-a").touch()
    press(card, "Start")
    expect(card).to_contain_text(re.compile("Running.*1 of 2 done.*2 b"))
    expect(card.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "1")

    ui.stop()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    ui.start("--no-open")
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(card).to_contain_text(re.compile("Running.*attempt 1 of 3"))

    (folder / "broken").touch()
    (folder / "go-b").touch()
    expect(card).to_contain_text(re.compile(r"Next retry at \d+:\d\d.*Last error.*no luck"))
    expect(card).to_contain_text(re.compile("Paused.*1 blocked.*blocked after attempt 3"))

    (folder / "broken").unlink()
    press(card, "Reset Progress")
    press(page.get_by_role("dialog"), "Reset Progress")
    expect(card).to_contain_text(re.compile("Idle.*0 of 2 done"))
    press(card, "Start")
    expect(card).to_contain_text(re.compile("Done.*2 of 2 done"))
    expect(card).not_to_contain_text("Last error")

    press(card, "Edit")
    form.get_by_label("Items").fill("c\nb\na")
    press(form, "Save")
    expect(card).to_contain_text(re.compile("Paused.*2 of 3 done"))
    press(card, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("No jobs yet")).to_be_visible()


def test_an_uncertain_cost_says_so_for_the_run_the_task_and_the_step(page, project):
    project.backlog("Add a")
    message = {"id": "a", "model": "claude-haiku-4-5", "usage": {"input_tokens": 400_000}}
    project.agent(f"raw '{json.dumps({'type': 'assistant', 'message': message})}'; exit 1")
    project.run("--attempts", "1")
    cost = "at least $0.40 (estimate)"
    expect(page.get_by_text(cost)).to_have_count(1)
    page.get_by_role("link", name="TODO.md").click()
    page.get_by_role("tab", name="Attempts").click()
    expect(page.get_by_text(cost)).to_have_count(3)


def test_hostile_text_is_only_text_on_a_runs_page(page, ui, project):
    odd = '../"><b>&#?'
    tasks = [
        {"id": odd, "title": HOSTILE + "w" * 300, "description": HOSTILE},
        {"id": "__proto__", "title": HOSTILE, "blocked_by": [odd]},
    ]
    project.commit({"tasks.json": json.dumps(tasks)})
    project.agent(f"echo '{HOSTILE}' | tee '<img src=x>.txt'")
    project.agent(
        f'verdict fail; MESSAGE=$(printf %s "$MESSAGE" | sed "s,the evidence,{HOSTILE},")',
        role="verifier",
    )
    gate = f"echo '{HOSTILE}'"
    project.run("--gate", gate, "--rubric", "default", "--attempts", "1", source="tasks.json")

    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("link", name="tasks.json").click()
    expect(page.get_by_role("group", name="Task graph").get_by_role("button")).to_have_count(2)
    details = page.get_by_role("region", name="Details")
    page.get_by_role("tab", name="Attempts").focus()
    for tab in ("Attempts", "Log", "Diff", "Gates", "Verdict"):
        expect(details.get_by_role("tabpanel", name=tab)).to_contain_text(HOSTILE)
        assert (page.locator("main :is(img, script)").count(), fits(page)) == (0, True)
        page.keyboard.press("ArrowRight")

    project.agent("verdict pass", role="verifier")
    project.agent('echo more >> "<img src=x>.txt"')
    press(details, "Retry")
    press(page, "Run again")
    expect(page.get_by_role("article")).to_contain_text(re.compile("Done.*2 of 2 done"))


def test_a_waiting_flow_is_drawn_and_goes_on_with_the_answer(page, ui, project):
    page.goto(f"{ui.origin}/runs/{ui.asking_flow()}")
    card, flow = page.get_by_role("article"), page.get_by_role("group", name="Flow")
    expect(card).to_contain_text(re.compile(r"Needs you.*Red or <b>blue</b>\?"))
    expect(flow).to_contain_text(re.compile("Ask a person.?waiting for you"))
    project.agent('echo first; until [ -e "$STAGE/go" ]; do sleep 0.05; done; echo second; say ok')
    card.get_by_label("Your answer").fill("Blue, please")
    page.keyboard.press("Control+Enter")
    expect(flow).to_contain_text(re.compile("build.?running"))
    page.get_by_role("tab", name="Log").click()
    expect(page.get_by_role("log")).to_contain_text("first")
    (project.stage / "go").touch()
    expect(card).to_contain_text("Done")
    expect(page.get_by_role("log")).to_contain_text("firstsecond")
    assert "Blue, please" in project.prompt(3)


def test_a_long_list_draws_few_rows_and_is_worked_by_keyboard(page, ui):
    page.goto(f"{ui.origin}/jobs/{ui.add_job('true', [f'Item {n}' for n in range(1, 2001)])}")
    rows = page.get_by_role("listbox", name="Items")
    rows.focus()
    page.keyboard.press("End")
    page.keyboard.press("ArrowUp")
    expect(rows.get_by_role("option", selected=True)).to_have_text("1999 Item 1999")
    assert rows.get_by_role("option").count() < 40
    press(page.get_by_role("region", name="Details"), "Skip")
    expect(rows.get_by_role("option", selected=True)).to_have_accessible_name(re.compile("skipped"))
    page.get_by_label("Search").fill("item 777")
    expect(rows.get_by_role("option")).to_have_text(["777 Item 777"])
