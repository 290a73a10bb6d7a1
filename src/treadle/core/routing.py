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
from treadle.core.events import Memory, Result, Stopping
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
from treadle.core.state import Flight, State


def start(state: State, flight: Flight, event: events.Started, at: float) -> None:
    if event.step == PARK and flight.step != PARK:
        flight.resume_at = _resume_point(state.flow, flight)
    flight.step, flight.since, flight.due = event.step, at, 0 if event.agent else flight.due
    costs.start(state, flight)
    flight.landing = state.flow.steps[event.step].kind in LANDING
    flight.agent = event.agent or flight.agent
    if event.agent and state.flow.steps[event.step].kind in MAKER_KINDS:
        flight.maker = event.agent
        flight.record.agent, flight.record.attempts = str(event.agent), flight.attempt


def _resume_point(flow: Flow, flight: Flight) -> str:
    if flight.step in (BEGIN, PREPARE):
        return flight.resume_at
    if flight.step in (SHELVE, ESCALATE):
        return flight.step
    step = flow.steps.get(flight.step)
    if step and step.skill:
        return flight.step
    if step is None or flight.step == flow.entry:
        flight.record.attempts = flight.attempt - 1
        return flow.entry
    return flow.recheck


def finish(state: State, flight: Flight, result: Result, at: float) -> Memory | None:
    flight.record.seconds = round(flight.record.seconds + at - (flight.since or at), 3)
    flight.since = None
    _absorb(state, flight, result)
    step = state.flow.steps[flight.step]
    if step.kind in AGENT_KINDS and result.signal != "limit":
        state.stint.limited_since, state.stint.limit_hits = None, 0
    if flight.step == PREPARE and result.signal != "pause":
        flight.carry = None
    if step.kind in ("handoff", "await") and result.signal != "ask":
        state.answer, state.trouble, flight.iterations = None, "", 0
        flight.record.attempts = flight.attempt
    if step.kind == "gate" and result.signal == "ok" and _has_unchecked_denial(state, flight):
        result = Result("reject", "no gate or verifier passed its change")
    if route := step.route(result.signal, result.branch):
        flight.iterations += step.kind == "skill"
        return _follow(state, flight, route.to, result, at)
    match result.signal:
        case "ok" if flight.step == PREPARE:
            known = flight.resume_at in state.flow.steps
            otherwise = state.flow.entry if flight.ending == "completed" else SHELVE
            flight.step = flight.resume_at if known else otherwise
        case "restart":
            _start_over(state, flight)
        case "idle" if state.flow.script and flight.restarts < state.flow.script.max_restarts:
            flight.restarts += 1
        case "kept":
            flight.step, flight.orphaned = flight.resume_at or BEGIN, False
            flight.kept = flight.stalled = state.stop is not None
        case "ask":
            flight.asking = flight.kept = flight.stalled = True
            state.stop = state.stop or Stopping("paused", 3, result.reason)
        case "conflict":
            flight.granted += 1
            _fail(state, flight, result, at)
        case "again":
            flight.granted += 1
            _try_again(state, flight)
        case "ok" if flight.step == PARK:
            _park(state, flight)
        case "limit":
            _limit(state, flight, result, at)
        case "pause" | "stall":
            last = flight.step in (PARK, SHELVE) or step.kind in EPILOGUE
            flight.stalled = result.signal == "stall" or last
            state.stop = state.stop or Stopping("paused", 3, result.reason)
            state.trouble = result.reason
        case "disturbed":
            flight.orphaned = True
        case "halt":  # Whatever cut the step short also stops the run.
            flight.kept = flight.stalled = step.kind in EPILOGUE
        case _:
            _fail(state, flight, result, at)
    return None


def _has_unchecked_denial(state: State, flight: Flight) -> bool:
    """Whether nothing shows that the agent found a way around a refused permission."""
    record, policy = flight.record, state.policy
    if not flight.denials or record.verdict:
        return False
    if policy.managed and policy.guard == "warn" and not record.changed_files:
        return True
    return not any(gate.exit_code == 0 for gate in record.gates)


def _follow(state: State, flight: Flight, to: str, result: Result, at: float) -> Memory | None:
    flight.reformatted |= result.signal == "reformatted"
    flight.orphaned, flight.restarts, flight.step = False, 0, to
    if result.signal == "moved":
        flight.arrivals = result.reason or flight.arrivals
    if result.branch is not None:
        flight.routed_because = result.reason
    if result.signal == "accept":
        flight.ending = "completed"
    elif result.signal == "abandon":
        flight.ending, flight.record.reason = "skipped", result.reason
    if to == END:
        return _settle(state, flight)
    most = state.flow.script.max_iterations if state.flow.script else 0
    if state.flow.steps[to].kind == "skill" and flight.iterations >= most:
        _fail(state, flight, Result("reject", f"max iterations ({most}) reached"), at)
    return None


def _absorb(state: State, flight: Flight, result: Result) -> None:
    record = flight.record
    flight.base = result.base or flight.base
    flight.tree = result.tree or flight.tree
    flight.gaps.extend(result.gaps)
    state.notes.extend(result.notes)
    record.commit = result.commit or record.commit
    record.shelf = result.shelf or record.shelf
    record.log = result.log or record.log
    if result.changed_files is not None:
        record.changed_files = result.changed_files
    if result.gates is not None:
        record.gates = result.gates
    flight.handover = result.handover or flight.handover
    flight.conflicts = result.conflicts or flight.conflicts
    flight.doubts = result.doubts or flight.doubts
    flight.denials = tuple(dict.fromkeys((*flight.denials, *result.denials)))
    flight.rubrics = result.rubrics or flight.rubrics
    flight.cap = result.attempts or flight.cap
    record.writeback = result.writeback or record.writeback
    record.lessons += result.lessons
    if grading := result.grading:
        record.verdict, record.grading = grading.score, grading.text
        record.unscorable = grading.unscorable
    if claim := result.claim:
        record.summary = claim.summary or None
        record.verification = claim.verification or None
        record.follow_up = claim.follow_up or None
    costs.finish(state, flight, result)
    for name in result.removed:
        if name in state.tasks and name not in state.records:
            why = f"removed from the backlog while {flight.task.id} was being worked"
            state.remember(name, TaskReport(name, state.tasks[name].title, "skipped", why))
            state.notes.append(f'{name} "{state.tasks[name].title}" was {why}, and was not done.')


def _fail(state: State, flight: Flight, result: Result, at: float) -> None:
    record = flight.record
    *earlier, last = result.reason, *flight.denials
    record.reason = "; ".join((*(each.removesuffix(".") for each in earlier), last))
    record.last_error = f"{record.reason}\n{result.detail}".strip()
    flight.gaps.clear()
    flight.landing, flight.arrivals = False, ""
    flight.gate_output = record.last_error if result.gates else ""
    if result.signal == "reject":
        flight.failures.append(record.last_error)
    if result.signal == "block":
        flight.step, flight.ending = SHELVE, "blocked"
    elif flight.attempt >= state.attempts(flight):
        flight.step, flight.ending = ESCALATE if ESCALATE in state.flow.steps else SHELVE, "failed"
    elif result.signal in ("crash", "idle"):
        flight.due = at + backoff(state.policy.cooldown, flight.attempt)
        _try_again(state, flight, from_start=not state.flow.steps[flight.step].skill)
    else:
        _try_again(state, flight)


def _try_again(state: State, flight: Flight, *, from_start: bool = True) -> None:
    flight.attempt += 1
    flight.ending, flight.reformatted, flight.restarts = "completed", False, 0
    # The next attempt's work is not what was graded. The verdict's text stays, as the last one.
    flight.record.gates, flight.record.verdict = (), None
    if from_start:
        _start_over(state, flight)


def _start_over(state: State, flight: Flight) -> None:
    flight.step, flight.iterations, flight.handover = state.flow.entry, 0, ""
    flight.denials = ()


def _limit(state: State, flight: Flight, result: Result, at: float) -> None:
    stint = state.stint
    stint.limit_hits += 1
    stint.limited_since = stint.limited_since or at
    stated = result.until if result.until and result.until > at else None
    until = stated or at + backoff(max(state.policy.cooldown, 1), stint.limit_hits)
    if flight.agent:
        state.limits[flight.agent.name] = (until, result.reason)


def _park(state: State, flight: Flight) -> None:
    if flight.base and flight.tree != flight.base.tree and not flight.carry:
        flight.carry = (flight.base.tree, flight.tree)
    flight.step, flight.base, flight.tree, flight.orphaned = BEGIN, None, "", False
    flight.gaps.clear()
    if flight.ending == "completed":
        flight.record.verdict = None
    flight.record.outcome = "pending"
    state.parked[flight.task.id] = state.flights.pop(flight.task.id)


def _settle(state: State, flight: Flight) -> Memory:
    task, record, stint = flight.task, flight.record, state.stint
    del state.flights[task.id]
    state.settled.add(task.id)
    state.stale = True
    record.outcome = flight.ending
    if flight.ending == "completed":
        record.reason = record.last_error = record.shelf = None
        record.gaps = tuple(dict.fromkeys((*flight.denials, *flight.gaps)))
        state.red_gates -= {gate.command for gate in record.gates if gate.exit_code == 0}
        stint.failures_in_a_row = 0
        state.count_as_finished(task.id)
    else:
        stint.failures += 1
        stint.failures_in_a_row += flight.ending == "failed"
    return Memory(record, task.key, task.fingerprint)
