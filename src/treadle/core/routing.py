"""Where a task goes when one of its steps has ended.

A task in flight follows its flow's routes. A signal that the step has no route for means:

    reject, crash   the attempt is used; start the next, or shelve the task as failed
    block           shelve the task as blocked
    limit           the same step again, once an agent is available
    disturbed       park the task and pick it again, so that it starts from the tree as it is now
    pause, halt     stop the run; the task is parked and its attempt is not used
    stall           stop the run; the task is parked only when the run resumes
    ask             stop the run; the same step runs again when a person has answered
    kept            parking left the work where it is; the task goes on when the run does
    again           one more attempt, past the cap
    conflict        back to the agent, with an attempt that does not count against the cap
    restart         the attempt starts over
    idle            the same skill again, as often as its script allows

Parking takes a task's work out of the tree, so that nothing is mistaken for the user's while no
run is alive. When the task is picked again, the work of its finished steps is put back.
"""

from treadle.core import costs, events
from treadle.core.events import Result, Stopping, StoredOutcome
from treadle.core.flow import (
    AGENT_KINDS,
    BEGIN,
    END,
    EPILOGUE,
    ESCALATE,
    LANDING,
    MAKER_KINDS,
    PARK,
    PREPARE,
    SHELVE,
    Flow,
)
from treadle.core.policy import backoff
from treadle.core.records import TaskReport
from treadle.core.state import ActiveTask, State


def start(state: State, active: ActiveTask, event: events.Started, at: float) -> None:
    if event.step == PARK and active.step != PARK:
        active.resume_at = _resume_point(state.flow, active)
    active.step, active.since, active.due = event.step, at, 0 if event.agent else active.due
    costs.start(state, active)
    active.landing = state.flow.steps[event.step].kind in LANDING
    active.agent = event.agent or active.agent
    if event.agent and state.flow.steps[event.step].kind in MAKER_KINDS:
        active.maker = event.agent
        active.record.agent, active.record.attempts = str(event.agent), active.attempt


def _resume_point(flow: Flow, active: ActiveTask) -> str:
    if active.step in (BEGIN, PREPARE):
        return active.resume_at
    if active.step in (SHELVE, ESCALATE):
        return active.step
    step = flow.steps.get(active.step)
    if step and step.skill:
        return active.step
    if step is None or active.step == flow.entry:
        active.record.attempts = active.attempt - 1
        return flow.entry
    return flow.recheck


def finish(state: State, active: ActiveTask, result: Result, at: float) -> StoredOutcome | None:
    active.record.seconds = round(active.record.seconds + at - (active.since or at), 3)
    active.since = None
    _absorb(state, active, result)
    step = state.flow.steps[active.step]
    if step.kind in AGENT_KINDS and result.signal != "limit":
        state.invocation.limited_since, state.invocation.limit_hits = None, 0
    if active.step == PREPARE and result.signal != "pause":
        active.carry = None
    if step.kind in ("handoff", "await") and result.signal != "ask":
        state.answer, state.trouble, active.iterations = None, "", 0
        active.record.attempts = active.attempt
    if step.kind == "gate" and result.signal == "ok" and _has_unchecked_denial(state, active):
        result = Result("reject", "no gate or verifier passed its change")
    if route := step.route(result.signal, result.branch):
        active.iterations += step.kind == "skill"
        return _follow(state, active, route.to, result, at)
    match result.signal:
        case "ok" if active.step == PREPARE:
            known = active.resume_at in state.flow.steps
            otherwise = state.flow.entry if active.ending == "completed" else SHELVE
            active.step = active.resume_at if known else otherwise
        case "restart":
            _start_over(state, active)
        case "idle" if state.flow.script and active.restarts < state.flow.script.max_restarts:
            active.restarts += 1
        case "kept":
            active.step, active.orphaned = active.resume_at or BEGIN, False
            active.kept = active.stalled = state.stop is not None
        case "ask":
            active.asking = active.kept = active.stalled = True
            state.stop = state.stop or Stopping("paused", 3, result.reason)
        case "conflict":
            active.granted += 1
            _fail(state, active, result, at)
        case "again":
            active.granted += 1
            _try_again(state, active)
        case "ok" if active.step == PARK:
            _park(state, active)
        case "limit":
            _limit(state, active, result, at)
        case "pause" | "stall":
            last = active.step in (PARK, SHELVE) or step.kind in EPILOGUE
            active.stalled = result.signal == "stall" or last
            state.stop = state.stop or Stopping("paused", 3, result.reason)
            state.trouble = result.reason
        case "disturbed":
            active.orphaned = True
        case "halt":  # Whatever cut the step short also stops the run.
            active.kept = active.stalled = step.kind in EPILOGUE
        case _:
            _fail(state, active, result, at)
    return None


def _has_unchecked_denial(state: State, active: ActiveTask) -> bool:
    """Whether nothing shows that the agent found a way around a refused permission."""
    record, policy = active.record, state.policy
    if not active.denials or record.verdict:
        return False
    if policy.managed and policy.guard == "warn" and not record.changed_files:
        return True
    return not any(gate.exit_code == 0 for gate in record.gates)


def _follow(
    state: State, active: ActiveTask, to: str, result: Result, at: float
) -> StoredOutcome | None:
    active.reformatted |= result.signal == "reformatted"
    active.orphaned, active.restarts, active.step = False, 0, to
    if result.signal == "moved":
        active.arrivals = result.reason or active.arrivals
    if result.branch is not None:
        active.routed_because = result.reason
    if result.signal == "accept":
        active.ending = "completed"
    elif result.signal == "abandon":
        active.ending, active.record.reason = "skipped", result.reason
    if to == END:
        return _settle(state, active)
    most = state.flow.script.max_iterations if state.flow.script else 0
    if state.flow.steps[to].kind == "skill" and active.iterations >= most:
        _fail(state, active, Result("reject", f"max iterations ({most}) reached"), at)
    return None


def _absorb(state: State, active: ActiveTask, result: Result) -> None:
    record = active.record
    active.base = result.base or active.base
    active.tree = result.tree or active.tree
    active.gaps.extend(result.gaps)
    state.notes.extend(result.notes)
    record.commit = result.commit or record.commit
    record.shelf = result.shelf or record.shelf
    record.log = result.log or record.log
    if result.changed_files is not None:
        record.changed_files = result.changed_files
    if result.gates is not None:
        record.gates = result.gates
    active.handover = result.handover or active.handover
    active.conflicts = result.conflicts or active.conflicts
    active.doubts = result.doubts or active.doubts
    active.denials = tuple(dict.fromkeys((*active.denials, *result.denials)))
    active.rubrics = result.rubrics or active.rubrics
    active.cap = result.attempts or active.cap
    record.writeback = result.writeback or record.writeback
    record.lessons += result.lessons
    if grading := result.grading:
        record.verdict, record.grading = grading.score, grading.text
        record.unscorable = grading.unscorable
    if claim := result.claim:
        record.summary = claim.summary or None
        record.verification = claim.verification or None
        record.follow_up = claim.follow_up or None
    costs.finish(state, active, result)
    for name in result.removed:
        if name in state.tasks and name not in state.records:
            why = f"removed from the backlog while {active.task.id} was being worked"
            state.remember(name, TaskReport(name, state.tasks[name].title, "skipped", why))
            state.notes.append(f'{name} "{state.tasks[name].title}" was {why}, and was not done.')


def _fail(state: State, active: ActiveTask, result: Result, at: float) -> None:
    record = active.record
    *earlier, last = result.reason, *active.denials
    record.reason = "; ".join((*(each.removesuffix(".") for each in earlier), last))
    record.last_error = f"{record.reason}\n{result.detail}".strip()
    active.gaps.clear()
    active.landing, active.arrivals = False, ""
    active.gate_output = record.last_error if result.gates else ""
    if result.signal == "reject":
        active.failures.append(record.last_error)
    if result.signal == "block":
        active.step, active.ending = SHELVE, "blocked"
    elif active.attempt >= state.attempts(active):
        active.step, active.ending = ESCALATE if ESCALATE in state.flow.steps else SHELVE, "failed"
    elif result.signal in ("crash", "idle"):
        active.due = at + backoff(state.policy.cooldown, active.attempt)
        _try_again(state, active, from_start=not state.flow.steps[active.step].skill)
    else:
        _try_again(state, active)


def _try_again(state: State, active: ActiveTask, *, from_start: bool = True) -> None:
    active.attempt += 1
    active.ending, active.reformatted, active.restarts = "completed", False, 0
    # The next attempt's work is not what was graded. The verdict's text stays, as the last one.
    active.record.gates, active.record.verdict = (), None
    if from_start:
        _start_over(state, active)


def _start_over(state: State, active: ActiveTask) -> None:
    active.step, active.iterations, active.handover = state.flow.entry, 0, ""
    active.denials = ()


def _limit(state: State, active: ActiveTask, result: Result, at: float) -> None:
    invocation = state.invocation
    invocation.limit_hits += 1
    invocation.limited_since = invocation.limited_since or at
    stated = result.until if result.until and result.until > at else None
    until = stated or at + backoff(max(state.policy.cooldown, 1), invocation.limit_hits)
    if active.agent:
        state.limits[active.agent.name] = (until, result.reason)


def _park(state: State, active: ActiveTask) -> None:
    if active.base and active.tree != active.base.tree and not active.carry:
        active.carry = (active.base.tree, active.tree)
    active.step, active.base, active.tree, active.orphaned = BEGIN, None, "", False
    active.gaps.clear()
    if active.ending == "completed":
        active.record.verdict = None
    active.record.outcome = "pending"
    state.parked[active.task.id] = state.active_tasks.pop(active.task.id)


def _settle(state: State, active: ActiveTask) -> StoredOutcome:
    task, record, invocation = active.task, active.record, state.invocation
    del state.active_tasks[task.id]
    state.settled.add(task.id)
    state.stale = True
    record.outcome = active.ending
    if active.ending == "completed":
        record.reason = record.last_error = record.shelf = None
        record.gaps = tuple(dict.fromkeys((*active.denials, *active.gaps)))
        state.red_gates -= {gate.command for gate in record.gates if gate.exit_code == 0}
        invocation.failures_in_a_row = 0
        state.count_as_finished(task.id)
    else:
        invocation.failures += 1
        invocation.failures_in_a_row += active.ending == "failed"
    return StoredOutcome(record, task.key, task.fingerprint)
