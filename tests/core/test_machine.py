"""The machine alone, on every flow, with random backlogs and steps that end at random."""

import random
from itertools import pairwise
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.simulation import SIGNALS, Simulation
from treadle.core import events, flow
from treadle.core.active_task import ActiveTask
from treadle.core.fold import apply
from treadle.core.migration import decode_event
from treadle.core.model import Task
from treadle.core.phases import TRANSITIONS
from treadle.core.plan import Plan
from treadle.core.policy import AgentChoice, Policy
from treadle.core.results import Signal
from treadle.core.script import Branch, Runtime, Script, Skill
from treadle.core.state import State
from treadle.core.step_kinds import STEP_KINDS

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)


@st.composite
def backlogs(draw):
    """Any graph: cycles, unknown blockers, finished and held tasks included."""
    size = draw(st.integers(1, 10))
    return tuple(
        Task(
            str(n),
            f"Task {n}",
            status=draw(st.sampled_from(["open"] * 5 + ["done", "held"])),
            blocked_by=tuple(map(str, draw(st.sets(st.integers(0, size), max_size=2)))),
            priority=(draw(st.integers(0, 2)),),
        )
        for n in range(size)
    )


def policy(**options):
    return Policy(agents=(AgentChoice("claude"),), max_failures=0, **options)


def script(*, routed):
    runtime = Runtime(AgentChoice("claude"))
    onward = (Branch(""), Branch("write"), Branch("write", blocked=True))
    skills = {
        "write": Skill("write", runtime, (Branch("review"),)),
        "review": Skill("review", runtime, onward),
    }
    return Script(name="loop", entry="write", skills=skills, routed=routed, max_iterations=6)


def standard(script=None, **options):
    return policy(**options), flow.standard(policy(**options), script)


GRADED = {"grading": True, "writeback": "comment", "write_lessons": True}
FLOWS = {
    "in place": standard(),
    "graded": standard(**GRADED),
    "interactive": standard(interactive=True, attempts=1, **GRADED),
    "one worktree": standard(isolate=True),
    "landing queue": standard(isolate=True, workers=3, **GRADED),
    "job": standard(managed=False),
    "by hand": (policy(**GRADED), flow.by_hand(policy(**GRADED))),
    "flow on its own": standard(script(routed=True), managed=False),
    "flow with markers": standard(script(routed=False)),
    "flow in worktrees": standard(script(routed=True), isolate=True, workers=2),
}


def first(choices):
    return choices[0]


def unlucky_run(tasks, name, seed):
    """Run with crashes and failures, and then without, so that the run must come to its end."""
    chance, trouble = random.Random(seed), iter(range(300))

    def choose(choices):
        is_unlucky = next(trouble, None) is not None and chance.random() < 0.35
        return chance.choice(choices) if is_unlucky else choices[0]

    crashes = iter([chance.random() < 0.03 for _ in range(400)])
    return Simulation(tasks, *FLOWS[name], choose, lambda: next(crashes, False)).run_to_the_end()


def replay(log):
    """Yield each event, read back from its stored form, with the state just before it."""
    state = State("run")
    for event, at in log:
        yield state, event
        apply(state, decode_event(events.encode(event)), at)


@pytest.mark.parametrize("name", FLOWS)
@seeded
@given(tasks=backlogs(), seed=st.integers(0, 10_000))
def test_no_task_starts_before_its_blockers_or_runs_twice(name, tasks, seed):
    simulation = unlucky_run(tasks, name, seed)

    def finished(state):
        completed = {key for key, record in state.records.items() if record.outcome == "completed"}
        return completed | {task.id for task in tasks if task.status == "done"}

    for state, event in replay(simulation.log):
        if isinstance(event, events.Picked):
            task = state.tasks[event.task]
            assert task.status == "open"
            assert set(task.blocked_by) <= finished(state)
            assert task.id not in state.settled | state.active_tasks.keys()
            assert len(state.active_tasks.keys() - state.queue) < state.policy.workers
        for active in state.active_tasks.values():
            assert active.attempt <= state.policy.attempts + active.extra_attempts
    assert state == simulation.state
    left = [task for task in tasks if task.status == "open" and task.id not in finished(state)]
    assert all(t.id in state.settled or not set(t.blocked_by) <= finished(state) for t in left)
    unexcused = [
        t for t in left if t.id not in state.settled or state.records[t.id].outcome != "skipped"
    ]
    assert state.stop.exit_code == (1 if unexcused else 0)
    assert not (state.active_tasks or state.parked)


# In worktrees this needs a model of the trees, which `test_landing_queue.py` has.
@pytest.mark.parametrize("name", [name for name in FLOWS if not FLOWS[name][0].isolate])
@seeded
@given(tasks=backlogs(), seed=st.integers(0, 10_000))
def test_a_task_is_completed_only_if_the_gates_passed_its_latest_work(name, tasks, seed):
    passed = set()
    for state, event in replay(unlucky_run(tasks, name, seed).log):
        if isinstance(event, events.Finished):
            step = state.step_of(state.active_tasks[event.task])
            traits = step.traits
            if traits.runs_gates and event.result.signal in ("ok", "doubt"):
                passed.add(event.task)
            elif traits.stage == "work" or event.result.signal == "reformatted":
                passed.discard(event.task)
            elif event.result.signal == "landed":  # The commit is the proof.
                passed.add(event.task)
        for key, record in state.records.items():
            assert record.outcome != "completed" or key in passed


def test_those_runs_meet_every_step_signal_and_transition(monkeypatch):
    transitions, endings, enter = set(), set(), ActiveTask.enter

    def spy(active, phase):
        transitions.add((active.phase, phase))
        enter(active, phase)

    monkeypatch.setattr(ActiveTask, "enter", spy)
    tasks = tuple(Task(str(n), "Work") for n in range(6))
    for name in FLOWS:
        for seed in range(40):
            for state, event in replay(unlucky_run(tasks, name, seed).log):
                if isinstance(event, events.Finished):
                    kind = state.step_of(state.active_tasks[event.task]).kind
                    endings.add((kind, event.result.signal))
    assert {(kind, signal) for kind in SIGNALS for signal in SIGNALS[kind]} - endings == set()
    assert {signal for _, signal in endings} == set(get_args(Signal))
    of_no_task = {"trial", "final"}
    assert {kind for kind, _ in endings} == STEP_KINDS.keys() - of_no_task
    assert transitions == {(old, new) for old in TRANSITIONS for new in TRANSITIONS[old]}


@seeded
@given(backlogs(), st.sampled_from(["plan", "listed", "id"]))
def test_the_plans_order_is_what_a_run_does_when_all_goes_well(tasks, order):
    log = Simulation(tasks, *standard(order=order), first).run().log
    picked = [event.task for event, _ in log if isinstance(event, events.Picked)]
    assert picked == Plan(tasks, (), policy(order=order)).forecast(())


@pytest.mark.parametrize("name", ["in place", "landing queue"])
def test_only_the_task_that_asks_waits_for_the_answer(name):
    asks = iter([True])

    def ask_once(choices):
        return "ask" if "ask" in choices and next(asks, False) else choices[0]

    tasks = (Task("1", "Asks"), Task("2", "Free"), Task("3", "Needs 1", blocked_by=("1",)))
    simulation = Simulation(tasks, *FLOWS[name], ask_once).run()
    state = simulation.state
    assert {key: record.outcome for key, record in state.records.items()} == {
        "1": "pending",
        "2": "completed",
    }
    assert (state.stop.status, state.stop.exit_code, state.is_unsettled) == ("paused", 3, False)
    assert [active.question.text for active in state.unanswered()] == ["Which?"]

    simulation.record(events.Answered("1", "This one"))
    simulation.run()
    answers = [
        state.active_tasks["1"].answer
        for state, event in replay(simulation.log)
        if event == events.Started("1", "guard")
    ]
    assert (answers, simulation.state.stop.status) == ([None, "This one"], "done")


def test_a_phase_cannot_change_against_the_table():
    with pytest.raises(AssertionError, match="from parked to running"):
        ActiveTask(Task("1", "One"), "parked").enter("running")


def always(signal):
    return lambda choices: signal if signal in choices else choices[0]


def test_cooldown_doubles_up_to_its_cap():
    log = Simulation((Task("1", "One"),), *standard(attempts=8), always("crash")).run().log
    starts = [at for event, at in log if isinstance(event, events.Started) and event.agent]
    assert [b - a for a, b in pairwise(starts)] == [15, 30, 60, 120, 240, 300, 300]


def test_a_limit_that_never_lifts_pauses_the_run_within_a_day():
    simulation = Simulation((Task("1", "One"),), *standard(), always("limit")).run()
    assert (simulation.state.stop.status, simulation.state.records["1"].attempts) == ("paused", 0)
    assert 86_000 < simulation.now <= 86_400
