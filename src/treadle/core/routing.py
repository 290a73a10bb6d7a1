"""This module decides where a task goes when one of its steps has ended.

A task follows its flow's routes. A signal for which the step has no route means the following.

    reject, crash   The attempt is used. The next one starts, or the task is shelved as failed.
    block           The task is shelved as blocked.
    limit           The same step runs again once an agent is available.
    disturbed       The task is parked and picked again, so that it starts from the present tree.
    pause, halt     The run stops. The task is parked, and its attempt is not used.
    stall           The run stops. The task is parked only when the run resumes.
    ask             The same step runs again when a person has answered.
    kept            Parking left the work in the tree. The task goes on when the run does.
    again           The task gets one more attempt, beyond its limit.
    conflict        The task returns to the agent, with an attempt that does not count.
    partial         The same step runs again with a fresh agent, in the same attempt.
    restart         The attempt starts over.
    idle            The same skill runs again, as often as its script allows.

Parking takes a task's work out of the tree, so that it is not mistaken for the user's while no run
is alive. When the task is picked again, the work that is known to be its own is put back.
"""

from treadle.core import costs, facts, landing_queue, long_work
from treadle.core.active_task import ActiveTask
from treadle.core.events import Started, Stopping, StoredOutcome
from treadle.core.flow import BEGIN, END, ESCALATE, GATE, PARK, PREPARE, SHELVE
from treadle.core.phases import Phase
from treadle.core.policy import backoff
from treadle.core.records import TaskReport
from treadle.core.results import (
    BranchTaken,
    Claim,
    CutOff,
    LimitResets,
    Question,
    Result,
)
from treadle.core.state import State

SPARE_FREE_ATTEMPTS = 10
"""A conflict costs a task no attempt, up to a limit. The limit is the number of tasks that have
ended, plus this many for other causes, such as the user's commits. Later conflicts use the task's
ordinary attempts, so that it cannot go back to its agent all night."""


def start_step(state: State, active: ActiveTask, event: Started, at: float) -> None:
    if event.step == PARK and active.step != PARK:
        _note_resume_point(state, active)
    active.enter("running")
    active.step, active.step_started_at = event.step, at
    traits = state.step_of(active).traits
    costs.start_step(state, active, calls_agent=event.agent is not None)
    landing_queue.start_step(state, active)
    if event.agent:
        active.agent, active.cooldown_until = event.agent, 0
        if traits.role == "maker":
            active.maker, active.tree_before_call = event.agent, active.tree
            record = state.records[active.task.id]
            record.agent, record.attempts = str(event.agent), active.attempt_number


def _note_resume_point(state: State, active: ActiveTask) -> None:
    """Decide where the task goes on after it has been parked."""
    if active.step in (BEGIN, PREPARE):
        return  # It has not gone on since it was last parked.
    flow = state.flow
    step = flow.steps.get(active.step)
    if active.cost_pending:  # The step never ended. Parking may yet find what its call had done.
        long_work.forget_conversation(active)
    if active.step in (SHELVE, ESCALATE) or (step and step.skill):
        active.resume_at = active.step
    elif step is None or active.step == flow.entry:
        active.resume_at = flow.entry
        state.records[active.task.id].attempts = active.attempt_number - 1
    else:
        active.resume_at = flow.recheck


def finish_step(
    state: State, active: ActiveTask, result: Result, at: float
) -> StoredOutcome | None:
    """Apply the result of the task's step. Return the task's outcome if that is now settled."""
    ended_step = active.step
    _account_for(state, active, result, at)
    outcome = _route(state, active, result, at)
    landing_queue.finish_step(state, active, ended_step, result)
    return outcome


def _route(state: State, active: ActiveTask, result: Result, at: float) -> StoredOutcome | None:
    step = state.step_of(active)
    has_passed_gates = active.step == GATE and result.signal in ("ok", "doubt")
    if has_passed_gates and _has_unchecked_denial(state, active):
        result = Result("reject", "no gate or verifier passed the change")
    branch = result.find(BranchTaken)
    route = step.route(result.signal, branch.index if branch else None)
    if route is None:
        active.enter(_apply_signal(state, active, result, at))
        return None
    _follow_route(state, active, route.to, result, at)
    if route.to == END:
        return _settle(state, active, at)
    active.enter("ready")
    return None


def _account_for(state: State, active: ActiveTask, result: Result, at: float) -> None:
    """Record what the step took and found, whichever way the task goes next."""
    record, traits = state.records[active.task.id], state.step_of(active).traits
    record.seconds = round(record.seconds + at - active.step_started_at, 3)
    if active.step == PREPARE and result.signal != "pause":
        if result.signal == "restart" and active.earlier_work:
            active.unapplied_work = record.shelf or active.earlier_work[1]
        long_work.withdraw_shelf(state, active)
        active.earlier_work = None
    facts.absorb(state, active, result)
    if traits.role == "maker":
        long_work.finish_call(active, result)
    costs.finish_step(state, active, result)
    if traits.needs_agent and result.signal != "limit":
        state.invocation.limited_since, state.invocation.limit_hits = None, 0
    # A question and its answer last through parking, until the step that asked has run again.
    if active.step not in (PARK, BEGIN, PREPARE):
        active.question = active.answer = None
    if traits.waits_for_person and result.signal != "ask":
        state.pause_reason, active.skills.iterations = "", 0
        record.attempts = active.attempt_number


def _has_unchecked_denial(state: State, active: ActiveTask) -> bool:
    """Tell whether nothing shows that the agent found a way around a refused permission."""
    record, policy = state.records[active.task.id], state.policy
    if not active.denials or policy.grading:
        return False
    if policy.managed and policy.guard == "warn" and not record.changed_files:
        return True
    return not any(gate.exit_code == 0 for gate in record.gates)


def _follow_route(state: State, active: ActiveTask, to: str, result: Result, at: float) -> None:
    skills, script = active.skills, state.flow.script
    if state.step_of(active).kind == "skill":
        skills.iterations += 1
    active.step, skills.restarts = to, 0
    if result.find(BranchTaken):
        skills.route_reason = result.reason
    match result.signal:
        case "reformatted":
            active.reformatted = True
        case "accept":
            active.ending = "completed"
        case "abandon":
            active.ending = "skipped"
            state.records[active.task.id].reason = result.reason
    goes_to_skill = to != END and state.flow.steps[to].kind == "skill"
    if script and goes_to_skill and skills.iterations >= script.max_iterations:
        reason = f"max iterations ({script.max_iterations}) reached"
        _fail_attempt(state, active, Result("reject", reason), at)


def _apply_signal(state: State, active: ActiveTask, result: Result, at: float) -> Phase:
    """Act on a signal that the step has no route for, and return the task's next phase."""
    stage, script = state.step_of(active).traits.stage, state.flow.script
    match result.signal:
        case "ok" if active.step == PREPARE:
            active.step = _step_after_prepare(state, active)
        case "ok" if active.step == PARK:
            active.cut_off = result.find(CutOff) or active.cut_off
            _park(state, active)
            return "parked"
        case "kept":
            active.cut_off = result.find(CutOff) or active.cut_off
            active.step = active.resume_at or BEGIN
            return "suspended" if state.stop else "ready"
        case "ask":
            # In format 1, the result has no question, and the reason for the route serves as one.
            active.question = result.find(Question) or Question(active.skills.route_reason)
            active.waiting_reason = result.reason
            return "asking"
        case "disturbed":
            return "interrupted"
        case "halt":  # Whatever cut the step short also stops the run.
            return "suspended" if stage == "closing" else "ready"
        case "pause" | "stall":
            state.stop = state.stop or Stopping("paused", 3, result.reason)
            state.pause_reason = result.reason
            can_be_parked = result.signal == "pause" and stage not in ("cleanup", "closing")
            return "ready" if can_be_parked else "stuck"
        case "limit":
            _note_usage_limit(state, active, result, at)
        case "partial":
            active.handovers += 1
        case "restart":
            long_work.forget_work(active)
            _start_over(state, active)
        case "idle" if script and active.skills.restarts < script.max_restarts:
            active.skills.restarts += 1
        case "again":
            long_work.forget_conversation(active)  # The person may have edited the files.
            active.extra_attempts += 1
            _begin_next_attempt(state, active)
            _start_over(state, active)
        case "conflict" if active.extra_attempts < len(state.settled) + SPARE_FREE_ATTEMPTS:
            active.extra_attempts += 1
            _fail_attempt(state, active, result, at)
        case _:
            _fail_attempt(state, active, result, at)
    return "ready"


def _step_after_prepare(state: State, active: ActiveTask) -> str:
    if active.resume_at in state.flow.steps:
        return active.resume_at
    # The task is new, or the run was resumed with a flow that lacks the step.
    return state.flow.entry if active.ending == "completed" else SHELVE


def _fail_attempt(state: State, active: ActiveTask, result: Result, at: float) -> None:
    """Record why the attempt failed, and send the task to its next attempt or to its end."""
    record = state.records[active.task.id]
    record.reason = result.reason
    for denial in active.denials:
        record.reason = f"{record.reason.removesuffix('.')}; {denial}"
    record.last_error = f"{record.reason}\n{result.detail}".strip()
    active.gaps.clear()
    if result.signal == "reject":
        active.failures.append(record.last_error)

    if result.signal == "block":
        active.step, active.ending = SHELVE, "blocked"
        record.question = _question_of_blocked_task(record, result)
    elif active.attempt >= state.attempts(active):
        active.step = ESCALATE if ESCALATE in state.flow.steps else SHELVE
        active.ending = "failed"
    elif result.signal in ("crash", "idle"):
        active.cooldown_until = at + backoff(state.policy.cooldown, active.attempt)
        _begin_next_attempt(state, active)
        if not state.step_of(active).skill:  # A skill is tried again without those before it.
            _start_over(state, active)
    else:
        _begin_next_attempt(state, active)
        _start_over(state, active)


def _question_of_blocked_task(record: TaskReport, result: Result) -> str | None:
    """Return what a person is asked. An agent may put that in any line of its report."""
    if asked := result.find(Question):
        return asked.text
    claim = result.find(Claim)
    if claim is None:  # It was not the agent that blocked the task.
        return record.question
    return claim.question or claim.follow_up or (claim.summary if "?" in claim.summary else None)


def _begin_next_attempt(state: State, active: ActiveTask) -> None:
    active.attempt += 1
    active.ending, active.reformatted, active.skills.restarts = "completed", False, 0
    active.edited_by_hand, active.unapplied_work = (), ""
    # The next attempt's work is not what was graded. Only the text of the last verdict stays.
    record = state.records[active.task.id]
    record.gates, record.verdict, record.tests = (), None, None
    record.findings = record.added_tests = record.checks = ()
    active.passed_tree = active.gate_output = ""


def _start_over(state: State, active: ActiveTask) -> None:
    active.step, active.denials = state.flow.entry, ()
    active.skills.iterations, active.skills.handover = 0, ""


def _note_usage_limit(state: State, active: ActiveTask, result: Result, at: float) -> None:
    invocation = state.invocation
    invocation.limit_hits += 1
    invocation.limited_since = invocation.limited_since or at
    resets = result.find(LimitResets)
    if resets and resets.until > at:
        until = resets.until
    else:
        until = at + backoff(max(state.policy.cooldown, 1), invocation.limit_hits)
    if active.agent:
        state.limits[active.agent.name] = (until, result.reason)


def _park(state: State, active: ActiveTask) -> None:
    name = active.task.id
    landing_queue.return_to_own_work(state, active)
    tree = long_work.work_to_bring_back(state, active)
    if active.base and tree != active.base.tree and not active.earlier_work:
        active.earlier_work = (active.base.tree, tree)
    active.step, active.base, active.tree = BEGIN, None, ""
    active.message_refusal = active.tree_before_call = active.passed_tree = ""
    active.gaps.clear()
    if active.ending == "completed":
        state.records[name].verdict = None  # The work is graded again when it comes back.
    state.records[name].outcome = "pending"
    state.parked[name] = state.active_tasks.pop(name)


def _settle(state: State, active: ActiveTask, at: float) -> StoredOutcome:
    """Give the task its final outcome, and return what later runs are to know of it."""
    task, invocation = active.task, state.invocation
    record = state.records[task.id]
    del state.active_tasks[task.id]
    state.settled.add(task.id)
    state.stale = True
    record.outcome, record.finished_at = active.ending, at
    if active.ending == "completed":
        record.reason = record.last_error = record.shelf = None
        record.correcting = False
        record.gaps = tuple(dict.fromkeys((*active.denials, *active.gaps)))
        if not record.commit:  # A commit counts as soon as it is made, since others build on it.
            facts.note_accepted(state, record)
        invocation.failures_in_a_row = 0
        state.count_as_finished(task.id)
    else:
        record.expected_failures = {}
        invocation.failures += 1
        if active.ending == "failed":
            invocation.failures_in_a_row += 1
    return StoredOutcome(record, task.key, task.fingerprint)
