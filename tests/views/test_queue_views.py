"""The terminal's views of the landing queue, fed with the events of simulated runs."""

import io
import re
from collections import Counter

import pytest

from tests.support.queue_model import Odds, QueueModel
from treadle.core import events, landing_queue
from treadle.core.efforts import Efforts
from treadle.core.fold import apply
from treadle.core.report import run_report
from treadle.core.state import State
from treadle.views.live import LiveView
from treadle.views.markdown import markdown
from treadle.views.plain import PlainView
from treadle.views.report import report_lines
from treadle.views.screen import Screen

ANYTHING = Odds(bad=0.1, clash=0.02, conflict=0.05, crash=0.003, user_commit=0.01, reformat=0.1)
WORDS = {
    "waiting": "waiting|cancelling outdated gates|saving unfinished work",
    "rebasing": "rebasing",
    "gating": "running the gates",
    "passed": "ready to land",
    "failed": "fails a gate|has a conflict",
    "landing": "landing",
}


@pytest.fixture(autouse=True)
def english(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def states(model):
    """Yield each event of a run with the state just after it."""
    state = State("run")
    for event, at in model.run_to_the_end().log:
        apply(state, event, at)
        yield event, state


def replay(seed, **options):
    return states(QueueModel(24, seed, ANYTHING, **options))


def panel(view, height=24):
    return [text.plain for text in view.frame(79, height, 0).renderables]


def ids(lines):
    return [found[1] for line in lines if (found := re.match(r"\S (\d+) Work", line))]


def test_eight_workers_and_their_queue_fit_a_small_terminal():
    view, seen = LiveView(Screen(io.StringIO())), Counter()
    for event, state in replay(1, workers=8, parallel_gates=3):
        view.event(state, event)
        lines, statuses = panel(view), landing_queue.statuses(state)
        assert len(lines) <= 21
        assert max(map(len, lines)) <= 79
        working = [name for name in state.active_tasks if name not in statuses]
        assert ids(lines) == [*working, *statuses]
        assert lines[len(working) + 1].startswith("Landing queue") == bool(statuses)
        for line, status in zip(lines[len(working) + 2 :], statuses.values(), strict=False):
            assert re.match(WORDS[status], line[28:]), (line, status)
            seen[status] += 1
        if "gate slot" in "".join(lines):
            seen["gate slot"] += 1
            steps = [each.step for each in state.active_tasks.values() if each.phase == "running"]
            assert steps.count("gate") + steps.count("regate") == 3
    assert set(seen) == {*WORDS, "gate slot"}


def test_a_panel_that_is_too_tall_counts_the_tasks_that_it_leaves_out():
    view, most = LiveView(Screen(io.StringIO())), 0
    for event, state in replay(2, workers=8):
        view.event(state, event)
        lines = panel(view, height=12)
        left_out = sum(map(int, re.findall(r"and (\d+) more", "\n".join(lines))))
        assert len(lines) <= 9
        assert len(ids(lines)) + left_out == len(state.active_tasks)
        most = max(most, left_out)
    assert most > 4


def test_a_task_that_returns_from_the_queue_says_that_it_waits_for_a_worker():
    model, slowness = QueueModel(12, 0, Odds(clash=0.2), workers=2), {"regate": 1, "work": 2}
    model.choose = lambda running: min(running, key=lambda each: slowness.get(each.step, 0))
    view, waits = LiveView(Screen(io.StringIO())), 0
    for event, state in states(model):
        view.event(state, event)
        steps = [(each.step, each.phase) for each in state.active_tasks.values()]
        is_waiting = steps.count(("work", "running")) == 2 and ("work", "ready") in steps
        assert ("  waiting for a worker" in panel(view)) == is_waiting
        waits += is_waiting
    assert waits


def test_a_view_that_starts_with_a_resumed_run_shows_its_queue():
    event, state = next(each for each in replay(1, workers=8) if len(each[1].queue) > 2)
    view = LiveView(Screen(io.StringIO()))
    view.event(state, event)
    assert ids(panel(view))[-3:] == list(state.queue)


def test_only_a_failure_that_counts_is_called_a_failed_attempt():
    seen = Counter()
    for seed in range(4):
        output, steps = io.StringIO(), {}
        view = PlainView(Screen(output))
        for event, state in replay(seed, workers=4):
            start = output.tell()
            view.event(state, event)
            text = output.getvalue()[start:]
            if isinstance(event, events.Started):
                steps[event.task] = event.step
            elif isinstance(event, events.Finished) and text:
                step = steps[event.task]
                if step in ("rebase", "regate"):
                    assert re.fullmatch(
                        rf"  ○ {event.task} (fails a gate|has a conflict) on top of [\d, ]+.*\n",
                        text,
                    )
                elif step == "confirm":
                    assert re.match(rf"  ↻ {event.task} attempt \d+ of \d+ failed", text)
                seen[step] += 1
    assert min(seen["rebase"], seen["regate"], seen["confirm"]) > 0


def test_a_verdict_is_shown_though_the_task_joins_the_queue_with_it(project):
    project.backlog("Add a")
    project.agent("verdict pass pass", role="verifier")
    done = project.run("--workers", "2", "--rubric", "default")
    assert "1 verdict: PASS (2/2)" in done.stderr


def test_the_report_of_a_live_run_lists_its_queue_apart():
    state = next(state for _, state in replay(1, workers=8) if len(state.queue) > 2)
    report = run_report(state, 0, alive=True)
    assert [(each.id, each.status) for each in report.queue] == list(
        landing_queue.statuses(state).items()
    )
    text = Screen(io.StringIO()).render(report_lines(report))
    before, _, queue = text.partition("Landing queue  3 tasks")
    assert re.findall(r"(\d+) +Work", queue) == list(state.queue)
    assert not set(re.findall(r"(\d+) +Work", before)) & set(state.queue)
    assert re.findall(r"^\d\. `(\d+)`", markdown(report), re.MULTILINE) == list(state.queue)
    assert run_report(state, 0, alive=False).queue == ()


def test_work_is_never_said_to_build_on_a_speculative_commit():
    model, efforts = QueueModel(12, 0, Odds(), workers=4), Efforts()
    for event, state in states(model):
        on_branch = {"", "start", *(commit for _, commit, _ in model.landings)}
        efforts.observe(state, event)
        assert {effort.head for effort in efforts.found} <= on_branch
