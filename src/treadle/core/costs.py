"""Adding up what a run's agents cost, and noting what is missing from the sum."""

from treadle.core.events import Result, Usage
from treadle.core.flow import AGENT_KINDS
from treadle.core.state import ActiveTask, State


def start(state: State, active: ActiveTask) -> None:
    """The step `active.step` starts. If the one before never ended, its call was not counted."""
    if active.calling:
        _add(state, active, Usage(incomplete=True, uncounted=(lost_call(active),)))
    kind = state.flow.steps[active.step].kind
    active.calling = kind in AGENT_KINDS or (kind == "distill" and bool(active.failures))


def finish(state: State, active: ActiveTask, result: Result) -> None:
    if result.usage:
        _add(state, active, result.usage)
    elif active.calling and result.signal in ("halt", "pause"):
        # The engine has ended the step, as it does when a worker is gone.
        _add(state, active, Usage(incomplete=True))
    active.calling = False


def lost_call(active: ActiveTask) -> str:
    return f"the call for task {active.task.id} that was running when Treadle died"


def warning(state: State, uncounted: str) -> str:
    budget = " --budget cannot be enforced for that." if state.policy.budget else ""
    return f"The cost is incomplete: it leaves out {uncounted}.{budget}"


def _add(state: State, active: ActiveTask, usage: Usage) -> None:
    record = active.record
    record.input_tokens += usage.input_tokens
    record.output_tokens += usage.output_tokens
    if usage.cost_usd is not None:
        record.cost_usd = round((record.cost_usd or 0) + usage.cost_usd, 6)
        state.cost_usd = round((state.cost_usd or 0) + usage.cost_usd, 6)
        state.invocation.cost_usd = round(state.invocation.cost_usd + usage.cost_usd, 6)
    state.invocation.over_budget |= usage.over_budget
    if usage.estimated:
        record.cost_estimated = state.cost_estimated = True
    # Older journals have tokens without a cost, and no flag.
    if usage.incomplete or (usage.cost_usd is None and usage.input_tokens):
        record.cost_incomplete = state.cost_incomplete = True
    state.uncounted.extend(what for what in usage.uncounted if what not in state.uncounted)
