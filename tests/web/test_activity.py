"""The dashboard shows what a worker has done last."""

from tests.support.project import wait_for


def test_a_runners_last_line_is_shown_though_it_follows_another_at_once(ui):
    job = f"jobs/{ui.add_job('echo first; echo second; sleep 600', ['a'])}"
    ui.post(f"{job}/start")
    try:
        wait_for(lambda: [worker["action"] for worker in ui.get(job)["workers"]] == ["second"])
    finally:
        ui.post(f"{job}/pause")
