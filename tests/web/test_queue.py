"""The dashboard and `status` show a real run's landing queue, and what became of its failures."""

import signal

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits
from tests.support.project import wait_for

# Task 1 lands first. The others then join the queue in order, and their gates wait for the test.
AGENT = """meet 1 2 3 4
case $TREADLE_TASK_ID in
    2) until [ -e "$STAGE/../repo/1.txt" ]; do sleep 0.02; done;;
    3) await queued.2;;
    4) await queued.3;;
esac
work"""
GATE = """#!/bin/sh
await() { until [ -e "$STAGE/$1" ]; do sleep 0.02; done; }
[ -e 1.txt ] && [ "$TREADLE_ATTEMPT" = 1 ] || exit 0
touch "$STAGE/queued.$TREADLE_TASK_ID"
case $TREADLE_TASK_ID in
    2) await pass;;
    3) await fail; exit 1;;
    4) [ ! -e 3.txt ] || await never;;
esac
"""


def test_the_queue_is_shown_live_and_a_failure_in_it_counts_only_at_its_turn(page, ui, project):
    project.backlog("Add a", "Add b", f"Add c {HOSTILE}", "Add d")
    project.agent(AGENT)
    project.program("check", GATE)
    process = project.start_run("--workers", "4", "--gate", "check", until="queued.4")
    try:
        report = project.treadle("status", "--json").report
        assert [(each["id"], each["status"]) for each in report["queue"]] == [
            (name, "gating") for name in "234"
        ]
        run = f"runs/{report['run_id']}"
        page.goto(f"{ui.origin}/{run}")
        rows = page.get_by_role("list", name="Landing queue").get_by_role("listitem")
        expect(rows).to_contain_text(["Running the gates"] * 3)
        expect(page.get_by_role("list", name="At work")).to_have_count(0)

        (project.stage / "fail").touch()
        expect(rows).to_contain_text(["Add bRunning", "Fails a gate", "Add dReady to land"])
        shown = ui.get(run)
        assert [each["status"] for each in shown["queue"]] == ["gating", "failed", "passed"]
        waits = {each["task"]: each["waits_for"] for each in shown["workers"]}
        assert waits == {"2": None, "3": "queue", "4": "queue"}
        assert (shown["last_error"], shown["failed"]) == (None, 0)
        assert page.locator("main :is(img, script)").count() == 0
        page.set_viewport_size({"width": 360, "height": 700})
        assert fits(page)

        (project.stage / "pass").touch()
        wait_for(lambda: process.poll() is not None)
    finally:
        if process.poll() is None:
            process.send_signal(signal.SIGTERM)
        done = project.finish(process)
    assert (done.code, done.report["queue"]) == (0, [])
    expect(rows).to_have_count(0)

    def landing_steps(task):
        steps = ui.get(f"{run}/task", task=task)["attempts"][0]["steps"][3:]
        return [(s["step"], s["signal"], s["provisional"], s["cancelled"]) for s in steps]

    rebased = ("rebase", "moved", False, False)
    assert landing_steps("3") == [
        rebased,
        ("regate", "reject", True, False),
        ("confirm", "conflict", False, False),
    ]
    assert landing_steps("4")[:3] == [rebased, ("regate", "halt", False, True), rebased]
    details = page.get_by_role("region", name="Details")
    page.get_by_role("option", name="Add c").click()
    expect(details).to_contain_text("exited 1. This counts only if")
    page.get_by_role("option", name="Add d").click()
    expect(details).to_contain_text("Cancelled, because")
    expect(details).not_to_contain_text("Interrupted")
