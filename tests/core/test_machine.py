"""The machine alone, on random backlogs, with steps that end at random."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from treadle.core import events
from treadle.core.flow import standard
from treadle.core.fold import apply
from treadle.core.machine import Refresh, Wait, next_action
from treadle.core.model import Task
from treadle.core.plan import Plan, natural
from treadle.core.policy import AgentChoice, Policy
from treadle.core.state import State

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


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


def simulate(tasks, policy, choose, crash=lambda: False):
    """Drive a run to its end. Returns its state, and each event with the time."""
    state, log, now = State("run"), [], 0.0
    opened = events.Opened(policy, standard(), "source")

    def record(event):
        log.append((event, now))
        apply(state, event, now)

    record(opened)
    while action := next_action(state, now):
        assert len(log) < 5000
        running = [active for active in state.active_tasks.values() if active.since is not None]
        if crash():
            record(opened)
        elif isinstance(action, Refresh):
            record(events.Listed(tasks))
        elif isinstance(action, Wait) and running:
            active = choose(running)
            signals = {"work": ["reject", "crash", "block", "limit"], "gate": ["reject"]}
            signal = choose(["ok"] * 4 + signals.get(active.step, []))
            record(events.Finished(active.task.id, events.Result(signal)))
        elif isinstance(action, Wait):
            now = action.until
        else:
            record(action)
    return state, log


def policy(**options):
    return Policy(agents=(AgentChoice("claude"),), max_failures=0, **options)


@seeded
@given(backlogs(), st.integers(1, 4), st.randoms(use_true_random=False), st.booleans())
def test_no_task_starts_before_its_blockers_or_runs_twice(tasks, workers, random, crashes):
    fuse = iter([crashes and random.random() < 0.2 for _ in range(40)])
    state, log = simulate(tasks, policy(workers=workers), random.choice, lambda: next(fuse, False))
    finished = {task.id for task in tasks if task.status == "done"}
    settled, again = set(), State("run")
    for event, at in log:
        if isinstance(event, events.Picked):
            task = state.tasks[event.task]
            assert task.status == "open"
            assert set(task.blocked_by) <= finished
            assert task.id not in settled
            assert task.id not in again.active_tasks
            assert len(again.active_tasks) < workers
        if memory := apply(again, event, at):
            assert memory.record.attempts <= 3
            settled.add(memory.record.id)
            if memory.record.outcome == "completed":
                finished.add(memory.record.id)
    left = [task for task in tasks if task.status == "open" and task.id not in finished]
    assert all(task.id in settled or not set(task.blocked_by) <= finished for task in left)
    assert state.stop.exit_code == (1 if left else 0)
    assert again.records == state.records


@seeded
@given(backlogs(), st.sampled_from(["plan", "listed", "id"]))
def test_the_plans_order_is_what_a_run_does_when_all_goes_well(tasks, order):
    _, log = simulate(tasks, policy(order=order), lambda choices: choices[0])
    picked = [event.task for event, _ in log if isinstance(event, events.Picked)]
    assert picked == Plan(tasks, (), policy(order=order)).forecast(())


def test_cooldown_doubles_up_to_its_cap():
    _, log = simulate(
        (Task("1", "One"),), policy(attempts=8), lambda c: "crash" if "crash" in c else c[0]
    )
    starts = [at for event, at in log if isinstance(event, events.Started) and event.agent]
    assert [b - a for a, b in pairwise(starts)] == [
        15,
        30,
        60,
        120,
        240,
        300,
        300,
    ]


def test_a_limit_that_never_lifts_pauses_the_run_within_a_day():
    def always_limited(choices):
        return "limit" if "limit" in choices else choices[0]

    state, log = simulate((Task("1", "One"),), policy(), always_limited)
    assert (state.stop.status, state.records["1"].attempts) == ("paused", 0)
    assert 86_000 < log[-1][1] <= 86_400


def test_rank_is_priority_then_unlocks_then_criteria_then_id_with_notes_last():
    tasks = [
        Task("1", "A note", vague=True, priority=(0,)),
        Task("10", "Plain", priority=(1,)),
        Task("2", "Plain", priority=(1,)),
        Task("30", "With criteria", acceptance=("x",), priority=(1,)),
        Task("40", "Unlocks", priority=(1,)),
        Task("50", "Urgent", priority=(0,)),
        Task("60", "Later", blocked_by=("40",), priority=(1,)),
    ]
    assert Plan(tasks, (), Policy()).forecast(()) == ["50", "40", "30", "2", "10", "60", "1"]


def test_a_parent_is_never_worked_passes_on_its_blockers_and_finishes_with_its_children():
    tasks = [
        Task("after", "After", blocked_by=("epic",)),
        Task("epic", "Epic", children=("a", "b", "c"), blocked_by=("first", "a")),
        Task("a", "A", blocked_by=("epic",)),
        Task("b", "B"),
        Task("c", "C", status="held"),
        Task("first", "First"),
    ]
    assert Plan(tasks, (), Policy(order="listed")).forecast(()) == ["first", "a", "b", "after"]


def test_natural_order_copes_with_padding_and_huge_numbers():
    names = ["T10", "t2", "T033b", "T033", "9" * 5000, "1.10", "1.2"]
    assert sorted(names, key=natural) == ["1.2", "1.10", "9" * 5000, "t2", "T10", "T033", "T033b"]
