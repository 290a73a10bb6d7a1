"""The landing queue alone, on a model of git, with random failures, conflicts and crashes."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.queue_model import Odds, QueueModel, changes_in
from treadle.core import events, landing_queue
from treadle.core.fold import apply
from treadle.core.results import Result
from treadle.core.state import State

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
seeds, workers = st.integers(0, 10**6), st.integers(1, 5)
COMBINATIONS = Odds(clash=0.04, conflict=0.1)
ANYTHING = Odds(bad=0.2, clash=0.03, conflict=0.1, crash=0.01, user_commit=0.02, reformat=0.1)


def states(model):
    """Yield each event with the state just after it."""
    state = State("run")
    for event, at in model.log:
        apply(state, event, at)
        yield event, state


def running(state, trait):
    steps = (state.step_of(each) for each in state.active_tasks.values() if each.phase == "running")
    return sum(getattr(step.traits, trait) for step in steps)


@seeded
@given(seed=seeds, workers=workers)
def test_every_task_lands_at_most_once_and_no_tree_lands_ungated(seed, workers):
    model = QueueModel(10, seed, ANYTHING, workers=workers).run_to_the_end()
    records = model.state.records
    completed = {name: each.commit for name, each in records.items() if each.outcome == "completed"}
    assert sorted(completed.items()) == sorted((name, commit) for name, commit, _ in model.landings)
    assert {tree for _, _, tree in model.landings} <= model.green
    for (_, _, before), (name, _, after) in pairwise([("", "", ""), *model.landings]):
        authors = {change.split("/")[0] for change in changes_in(after) - changes_in(before)}
        assert {author for author in authors if not author.startswith("user")} == {name}
        assert changes_in(before) < changes_in(after)
    assert (len(records), model.state.queue, model.state.active_tasks) == (10, {}, {})


@seeded
@given(seed=seeds, workers=workers)
def test_the_queue_gates_no_tree_of_a_task_twice(seed, workers):
    model = QueueModel(10, seed, ANYTHING, workers=workers).run_to_the_end()
    runs = Counter((id(entry), tree) for entry, tree in model.gate_runs)
    assert set(runs.values()) <= {1}


@seeded
@given(seed=seeds, workers=workers)
def test_a_failure_in_combination_costs_no_attempt_and_is_with_work_that_landed(seed, workers):
    model = QueueModel(10, seed, COMBINATIONS, workers=workers, attempts=1).run_to_the_end()
    landed = {"", *(tree for _, _, tree in model.landings)}
    own_failures, step = set(), {}
    for event, state in states(model):
        if isinstance(event, events.Started):
            step[event.task] = event.step
            if event.agent:
                assert state.active_tasks[event.task].base.tree in landed
        is_rejection = isinstance(event, events.Finished) and event.result.signal == "reject"
        if is_rejection and step[event.task] == "gate":
            own_failures.add(event.task)
    records = model.state.records
    assert {name for name in records if records[name].outcome != "completed"} == own_failures


@seeded
@given(seed=seeds, workers=workers, parallel_gates=st.integers(0, 3))
def test_no_more_run_at_once_than_the_options_allow(seed, workers, parallel_gates):
    options = {"workers": workers, "parallel_gates": parallel_gates}
    for _, state in states(QueueModel(12, seed, ANYTHING, **options).run_to_the_end()):
        assert running(state, "needs_agent") <= workers
        assert running(state, "runs_gates") <= (parallel_gates or workers)
        assert len(state.active_tasks) <= (2 * workers if workers > 1 else 1)
        statuses = list(landing_queue.statuses(state).values())
        assert "landing" not in statuses[1:]


def test_those_runs_meet_what_the_queue_is_for():
    seen = Counter()
    for seed in range(30):
        model, before = QueueModel(10, seed, ANYTHING, workers=4).run_to_the_end(), {}
        for event, state in states(model):
            now = landing_queue.statuses(state)
            seen["three gated at once"] += list(now.values()).count("gating") >= 3
            seen["cancelled"] += isinstance(event, events.Cancelled)
            seen["crash with a queue"] += isinstance(event, events.Opened) and len(now) >= 2
            seen["failure withdrawn"] += any(
                before.get(name) == "failed" and now[name] == "waiting" for name in now
            )
            before = now
    assert len(seen) == 4
    assert min(seen.values()) >= 5, seen


@pytest.mark.parametrize("size", [1, 6])
def test_one_worker_gates_each_task_once(size):
    model = QueueModel(size, 0, Odds(), workers=1).run()
    assert (len(model.landings), model.gate_runs) == (size, [])


def test_a_task_that_always_conflicts_runs_out_of_attempts():
    class AlwaysInConflict(QueueModel):
        def _confirm(self, active):
            return Result("conflict", "something has landed")

    record = AlwaysInConflict(1, 0, Odds(), attempts=2).run_to_the_end().state.records["0"]
    assert (record.outcome, record.attempts) == ("failed", 12)
