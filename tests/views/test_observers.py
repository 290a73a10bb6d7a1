import io
import time

import pytest
from msgspec.structs import replace

from treadle.core import events, flow
from treadle.core.fold import apply
from treadle.core.machine import Wait
from treadle.core.model import Task
from treadle.core.plan import Plan
from treadle.core.policy import AgentChoice, Policy
from treadle.core.records import TaskReport
from treadle.core.results import Claim, Result, Usage
from treadle.core.state import State
from treadle.views.announcement import wants_spanish
from treadle.views.live import LiveView
from treadle.views.screen import Screen

CLAUDE = AgentChoice("claude")


@pytest.fixture(autouse=True)
def english(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


class Replay:
    """A live view fed with events alone, as when it watches another process."""

    def __init__(self, tasks, steps=None):
        self.state, self.view = State("r"), LiveView(Screen(io.StringIO()))
        usual = flow.standard()
        graph = replace(usual, steps=usual.steps | (steps or {}))
        self.feed(events.Opened(Policy(agents=(CLAUDE,), workers=2), graph, "TODO.md"))
        self.feed(events.Listed(tuple(tasks), tuple(task.id for task in tasks)))

    def feed(self, *happenings):
        for event in happenings:
            apply(self.state, event, 100)
            self.view.event(self.state, event)

    def complete(self, name):
        self.feed(events.Picked(name), events.Started(name, "report"))
        self.feed(events.Finished(name, Result()), events.Listed())

    def frame(self, width=100):
        return [text.plain for text in self.view.frame(width, 24, 165).renderables]


def test_each_active_task_shows_its_step_attempt_agent_action_and_time():
    run = Replay([Task("1", "[red]One[/red]"), Task("2", "Two" * 60)], {"muse": flow.Step("gate")})
    run.feed(events.Picked("1"), events.Started("1", "work", CLAUDE))
    run.feed(events.Finished("1", Result("reject", "no good", usage=Usage(0.25))))
    run.feed(events.Started("1", "work", CLAUDE), events.Picked("2"), events.Started("2", "muse"))
    run.view.activity("1", "Edit:\x1b[2J a.py\n[/bold]")
    _, first, action, _, step, progress = run.frame()
    assert "1 [red]One[/red]" in first
    assert first.endswith("attempt 2/3 · claude · 1m 05s")
    assert (action, step) == ("  working  Edit: a.py [/bold]", "  running the gates")
    assert progress.endswith("0/2 tasks · 1m 05s · $0.25")
    assert max(map(len, run.frame(59))) == 59
    assert "1 attempt 1 of 3 failed: no good" in run.view.take_new_lines()


def test_a_question_stays_in_the_panel_until_it_is_answered():
    run = Replay([Task("1", "One"), Task("2", "Two")])
    asks = Result("block", "Stuck.", facts=(Claim(question="Which\x1b[2J port?"),))
    run.feed(events.Picked("1"), events.Started("1", "work", CLAUDE), events.Finished("1", asks))
    run.feed(events.Started("1", "shelve"), events.Finished("1", Result()), events.Listed())
    assert "? Which port?" in run.view.take_new_lines()
    run.complete("2")
    assert " ".join(run.frame()[1].split()) == '? 1 Which port? treadle answer 1 "TEXT"'
    run.feed(events.Decided("1", events.StoredOutcome(TaskReport("1", "One"), "key")))
    assert "port" not in "".join(run.frame())


def test_a_wait_shows_its_reason_and_the_local_time():
    run, until = Replay([Task("1", "One")]), time.time() + 3600
    run.view.waiting(run.state, Wait(until, "usage limit"))
    for text in ("\n".join(run.frame()), run.view.take_new_lines()):
        assert time.strftime("%H:%M:%S", time.localtime(until)) in text
        assert "usage limit" in text


def test_a_long_backlog_lists_twenty_ids_and_is_not_walked_again(monkeypatch):
    run = Replay([Task(str(n), "T") for n in range(2000)])
    monkeypatch.delattr(Plan, "unfinished")
    run.complete("0")
    assert "19, 20, … (1999 unblocked left)" in run.view.take_new_lines()
    assert "1/2000 tasks" in run.frame()[-1]


def test_a_task_is_not_called_the_last_while_others_wait_for_it():
    run = Replay([Task("1", "One"), Task("2", "Two", blocked_by=("1",))])
    run.complete("1")
    assert "1 One  nothing else is unblocked yet (1 task waiting)" in run.view.take_new_lines()
    run.complete("2")
    assert "2 Two  the last task" in run.view.take_new_lines()


@pytest.mark.parametrize(
    ("values", "spanish"),
    [
        (("", "", "es_MX.UTF-8"), True),
        (("", "es", "en_GB"), True),
        (("C", "es_ES", "es_ES"), False),
        (("", "", "estonian"), False),
    ],
)
def test_the_first_locale_variable_that_is_set_decides(monkeypatch, values, spanish):
    for name, value in zip(("LC_ALL", "LC_MESSAGES", "LANG"), values, strict=True):
        monkeypatch.setenv(name, value)
    assert wants_spanish() is spanish
