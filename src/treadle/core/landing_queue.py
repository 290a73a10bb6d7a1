"""The landing queue gates the finished tasks of an isolated run at once, and lands them in order.

A task joins the queue when it has passed its checks. It then takes these steps:

    rebase   Its change is put on top of those ahead of it, as if they had landed. The result is
             recorded as a speculative commit, which is on no branch, for the next task to build on.
    regate   The gates run on that tree, unless they have already run on it.
    confirm  Once the task is first, the branch must have exactly the tree that it was rebased onto.
    commit   The task lands.

If a task fails or conflicts, those behind it are at once rebased without it. The task itself keeps
its place, since a task ahead may be the cause. Its failure counts only at `confirm`, when all that
it was tried with has landed. If that does not land, the task is rebased and tried again.
"""

from treadle.core import facts
from treadle.core.active_task import ActiveTask
from treadle.core.flow import COMMIT, CONFIRM, PARK, REBASE, REGATE, REPORT
from treadle.core.queue_entry import BRANCH, QueueEntry
from treadle.core.records import QueueStatus
from treadle.core.results import Baseline, GateResults, HeldBack, Result, SpeculativeCommit
from treadle.core.state import State

FAILURES = ("conflict", "emptied", "reject", "crash")
"""With one of these signals from its rebase or its gates, a task cannot land where it is."""


def targets(state: State) -> dict[str, str | None]:
    """Return what each task must be rebased onto, or None if a task ahead must be rebased first."""
    found: dict[str, str | None] = {}
    target: str | None = BRANCH
    for name, entry in state.queue.items():
        found[name] = target
        if not _is_rebased_onto(state, name, target):
            target = None
        elif not entry.failure:
            target = entry.speculative_commit
    return found


def _is_rebased_onto(state: State, name: str, target: str | None) -> bool:
    active = state.active_tasks.get(name)
    if target is None or active is None or active.phase == "interrupted":
        return False
    return active.step in (REGATE, CONFIRM, COMMIT) and state.queue[name].onto == target


def next_step(state: State, name: str) -> str | None:
    """Return the step that a queued task can take now, or None if it waits for those ahead."""
    target, step = targets(state)[name], state.active_tasks[name].step
    if target is None:
        return None
    if not _is_rebased_onto(state, name, target):
        return REBASE
    return step if step == REGATE or name == first(state) else None


def first(state: State) -> str | None:
    return next(iter(state.queue), None)


def outdated_gates(state: State) -> list[str]:
    """Return the tasks whose gates run on a tree that will not land, and are not yet cancelled."""
    return [
        name
        for name, target in targets(state).items()
        if _is_running(state, name, REGATE) and state.queue[name].onto not in (None, target)
    ]


def is_moving_branch(state: State) -> bool:
    """Tell whether a task is being committed now."""
    return any(_is_running(state, name, COMMIT) for name in state.queue)


def _is_running(state: State, name: str, step: str) -> bool:
    active = state.active_tasks.get(name)
    return active is not None and active.phase == "running" and active.step == step


def statuses(state: State) -> dict[str, QueueStatus]:
    """Return how each queued task stands, in the order in which they would land."""
    return {name: _status(state, name, target) for name, target in targets(state).items()}


def _status(state: State, name: str, target: str | None) -> QueueStatus:
    active = state.active_tasks[name]
    if not _is_rebased_onto(state, name, target):
        return "rebasing" if _is_running(state, name, REBASE) else "waiting"
    if active.step == REGATE:
        return "gating" if active.phase == "running" else "waiting"
    if state.queue[name].failure:
        return "failed"
    return "landing" if active.phase == "running" else "passed"


def own_work(state: State, active: ActiveTask) -> tuple[Baseline | None, str]:
    """Return the task's baseline and snapshot, without the work of the tasks ahead of it."""
    entry = state.queue.get(active.task.id)
    return (entry.base, entry.tree) if entry else (active.base, active.tree)


def return_to_own_work(state: State, active: ActiveTask) -> None:
    """Forget what a task that is being parked was tried with, and how its gates ended there."""
    active.base, active.tree = own_work(state, active)
    entry = state.queue.get(active.task.id)
    if entry and (own_result := entry.gate_results.get(entry.tree)):
        facts.absorb(state, active, own_result)


def start_step(state: State, active: ActiveTask) -> None:
    """Note that a task starts the step that it is at."""
    name = active.task.id
    if entry := state.queue.get(name):
        if active.step == REBASE:
            entry.onto, entry.speculative_commit, entry.failure = targets(state)[name], "", None
        elif active.step == REGATE:
            active.expected_failures = _expected_failures_ahead(state, name)


def _expected_failures_ahead(state: State, name: str) -> dict[str, tuple[str, ...]]:
    """Return the tests that are red on purpose, including those that tasks ahead have written."""
    expected = dict(state.expected_failures)
    for ahead, entry in state.queue.items():
        if ahead == name:
            break
        if not entry.failure:
            for gate, tests in state.records[ahead].expected_failures.items():
                expected[gate] = tuple(dict.fromkeys((*expected.get(gate, ()), *tests)))
    return expected


def gates_broken_again(state: State, active: ActiveTask) -> list[str]:
    """Return the gates that the task was allowed to leave red, but that have since passed.

    A task ahead may make a gate pass while this one is being gated.
    """
    if active.writes_failing_tests:
        return []
    may_be_red = {*state.red_gates, *state.expected_failures}
    gates = state.records[active.task.id].gates
    return [gate.command for gate in gates if gate.exit_code and gate.command not in may_be_red]


def finish_step(state: State, active: ActiveTask, step: str, result: Result) -> None:
    """Bring the queue up to date, now that `step` has ended and the task has been routed."""
    name, entry = active.task.id, state.queue.get(active.task.id)
    following = state.flow.steps.get(active.step) if name in state.active_tasks else None
    is_landing = following is not None and following.traits.stage == "landing"
    if entry is None:
        if is_landing and state.policy.isolate:
            _join(state, active)
    elif is_landing:
        _note_result(state, active, entry, step, result)
    elif active.step != PARK:  # A task that could not be parked still needs its entry.
        _leave(state, name, has_landed=active.step == REPORT)


def _join(state: State, active: ActiveTask) -> None:
    assert active.base is not None
    entry = state.queue[active.task.id] = QueueEntry(active.base, active.tree)
    if active.passed_tree:
        record = state.records[active.task.id]
        gates = GateResults(
            record.gates,
            record.tests,
            record.added_tests,
            record.expected_failures,
            active.passed_tree,
            mark=active.gated_mark,
        )
        entry.gate_results[active.passed_tree] = Result(facts=(gates,))


def _note_result(
    state: State, active: ActiveTask, entry: QueueEntry, step: str, result: Result
) -> None:
    gates = result.find(GateResults)
    kept = Result(result.signal, result.reason, result.detail, (gates,) if gates else ())
    if step == REBASE:
        entry.rebases += 1
    if speculative := result.find(SpeculativeCommit):
        entry.speculative_commit = speculative.commit
    if step in (REBASE, REGATE) and result.signal in FAILURES:
        entry.failure = kept
    if step == REGATE and gates:
        entry.gate_results[active.tree] = kept
    if step == COMMIT and active.base:  # Its baseline has landed, and a hook may have made edits.
        entry.base, entry.tree = active.base, active.tree
        entry.held_back = result.find(HeldBack) or entry.held_back
        if gates:  # The step has withdrawn them, because they saw another mark.
            entry.gate_results.clear()
    # A task that needs no gates lands in a moment, and the next one had better start after that.
    if active.step == REGATE and state.policy.workers > 1:
        entry.has_freed_worker = True


def _leave(state: State, name: str, *, has_landed: bool) -> None:
    leaving = state.queue.pop(name)
    if has_landed:
        for entry in state.queue.values():
            if entry.onto == BRANCH:
                entry.onto = None
            elif entry.onto == leaving.speculative_commit:
                entry.onto = BRANCH
